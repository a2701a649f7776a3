"""`client` runs a test with a local state, a shared state and a server. `quick` has a sandbox of its own."""

import pytest

import calor as library
from tests.cli.conftest import calor
from tests.server.conftest import server, web
from tests.shared_state.conftest import team

__all__ = ["calor", "server", "team", "web"]


@pytest.fixture
def name(tmp_path):
    """The server is shared, so each test's stack has a name of its own."""
    return "s-" + tmp_path.name.replace("_", "-")


@pytest.fixture(params=["local", *(pytest.param(each, marks=pytest.mark.slow) for each in ("shared", "server"))])
def place(request, calor, monkeypatch):
    """The arguments of `connect`."""
    if request.param == "local":
        return {"sandbox": True}
    if request.param == "shared":
        request.getfixturevalue("team")
        return {}
    served = request.getfixturevalue("server")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(served.clouds_file))
    return {"cloud": "calor", "server": served.url}


@pytest.fixture
def client(place):
    with library.connect(**place) as client:
        yield client


@pytest.fixture
def command(calor, place):
    """The command line, aimed at the same place as `client`."""
    flags = ["--sandbox"] if "sandbox" in place else ["--os-cloud=calor", "--remote"] if place else []
    return lambda line, expect=0: calor(line, *flags, expect=expect)


@pytest.fixture
def quick(calor):
    with library.SandboxClient() as client:
        yield client

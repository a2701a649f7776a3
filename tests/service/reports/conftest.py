import pytest

from tests.cli.conftest import calor
from tests.server.conftest import server
from tests.simulation.harness import Server

__all__ = ["calor", "server"]


@pytest.fixture
def served(world, sandbox):
    """A server on the virtual clock, whose one stack is named `s`."""
    served = Server(world)
    yield served
    served.close()


@pytest.fixture
def remote(calor, server, monkeypatch):
    """The command, with a login to a real server."""
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    monkeypatch.setenv("OS_CLOUD", "calor")
    return calor

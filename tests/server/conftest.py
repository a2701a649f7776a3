import contextlib

import pytest

from tests.cli.conftest import calor
from tests.server.serving import Server, Web

__all__ = ["calor"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test gives its stacks names of their own."""
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.stop()


@pytest.fixture
def start(tmp_path):
    """Starts servers that share one state folder."""
    with contextlib.ExitStack() as started:

        def start(*flags, **variables):
            server = Server(tmp_path, *flags, **variables)
            started.callback(server.stop)
            return server

        yield start


@pytest.fixture
def web():
    with contextlib.closing(Web()) as web:
        yield web

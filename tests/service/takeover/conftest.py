import contextlib
import json
import socket

import pytest

from tests.cli.conftest import calor
from tests.server.serving import Server

__all__ = ["calor"]


@pytest.fixture
def serve(tmp_path):
    """Starts a calor server on the cloud that has a Keystone. Each has the same state folder and address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with contextlib.ExitStack() as started:

        def serve(auth_url, username, password):
            (folder := tmp_path / "target").mkdir(exist_ok=True)
            account = {"auth_url": auth_url, "username": username, "password": password}
            settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in account.items())
            (folder / "calor.toml").write_text(f"[keystone]\n{settings}")
            server = Server(folder, "--config", folder / "calor.toml", f"--port={port}")
            started.callback(server.stop)
            return server

        yield serve

from tests.server.conftest import server, start, web

__all__ = ["server", "start", "web"]

import http.server
import threading

import pytest

from tests.acceptance.orchestration import Cloud


def pytest_configure(config):
    config.addinivalue_line("markers", "beyond_heat: calor must pass; Heat 27.0.1 does not")


@pytest.fixture
def cloud():
    cloud = Cloud()
    yield cloud
    cloud.clean_up()


@pytest.fixture
def publish():
    """Serve a text on loopback and return its URL."""
    pages = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pages[self.path].encode())

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def publish(name, text):
        pages[f"/{name}"] = text
        return f"http://127.0.0.1:{server.server_port}/{name}"

    yield publish
    server.shutdown()

"""An HTTP proxy between calor and a cloud. It makes a service fail for that calor alone."""

import http.client
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from calor.cloud.addresses import address_of
from tests.server.serving import PATIENCE_S

_SET_HERE = ("connection", "content-length", "transfer-encoding")


@dataclass
class _Fault:
    address: str
    how: int | str
    has_begun: bool
    only: str | None
    ended: threading.Event = field(default_factory=threading.Event)

    def hits(self, method, url):
        if not f"{url}/".startswith(f"{self.address}/"):
            return False
        self.has_begun |= method != "GET"
        return self.has_begun and self.only in (None, method)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body, url = self.rfile.read(int(self.headers.get("Content-Length") or 0)), urlsplit(self.path)
        if url.netloc not in self.server.hosts:
            return self.answer(403, [], b"This proxy leads only to the cloud")
        if (fault := self.server.fault) and fault.hits(self.command, self.path):
            if fault.how == "hangs up":
                return None
            if fault.how != "hangs":
                return self.answer(fault.how, [("Content-Type", "text/plain")], b"Out of order")
            fault.ended.wait()  # Like a paused process, it then carries out what it was sent.
        with closing(http.client.HTTPConnection(url.netloc, timeout=PATIENCE_S)) as connection:
            connection.request(self.command, self.path.split(url.netloc, 1)[1] or "/", body, dict(self.headers))
            reply = connection.getresponse()
            if url.query == "nocatalog" and reply.status == 201:
                self.server.issued.append(reply.headers["X-Subject-Token"])
            return self.answer(reply.status, reply.getheaders(), reply.read())

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _SET_HERE:
                self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


class Gateway(ThreadingHTTPServer):
    """`endpoints` has the cloud's plain HTTP URLs, by service. `issued` gets the tokens of the console's sessions."""

    request_queue_size = 128

    def __init__(self, endpoints):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.endpoints = f"http://127.0.0.1:{self.server_port}", endpoints
        self.hosts, self.fault, self.issued = {urlsplit(each).netloc for each in endpoints.values()}, None, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @contextmanager
    def breaking(self, service, how, *, at_first_write=False, only=None):
        """`how` is an HTTP status, "hangs" or "hangs up".

        `at_first_write` lets a plan be made and accepted first. `only` is the one method that fails.
        """
        self.fault = fault = _Fault(address_of(self.endpoints[service]), how, not at_first_write, only)
        try:
            yield
        finally:
            self.fault = None
            fault.ended.set()

    def handle_error(self, request, client_address):
        pass  # calor gives up on some of the requests that hang.

    def close(self):
        self.shutdown()
        self.server_close()

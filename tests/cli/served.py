"""The sandbox behind a real HTTP or HTTPS server on loopback."""

import ipaddress
import sqlite3
import ssl
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from calor.sandbox import Sandbox


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        reply = self.server.sandbox.handle(self.command, self.path, dict(self.headers), body)
        content = self.server.rewrite(self.path, reply.body)
        self.send_response_only(reply.status)
        for name, value in {**reply.headers, "content-length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *message):
        pass


class ServedSandbox(ThreadingHTTPServer):
    """`certificate` is a file with a key and its certificate, for HTTPS. `path` keeps the sandbox in a file."""

    request_queue_size = 128

    def __init__(self, certificate=None, path=None, profile=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.sandbox = Sandbox(path, base_url=self.url, pace=0, profile=profile)
        self.path = path
        self.rewrite = lambda path, body: body
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def copy_to(self, path):
        """A sandbox that is served from the copy is a clone: only its addresses differ."""
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
        return path

    def networks(self):
        return [network["name"] for network in self.sandbox.inventory()["networks"]]

    def close(self):
        self.shutdown()
        self.server_close()


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "calor tests")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    return path

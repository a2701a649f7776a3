"""Checking the server's certificate and key before it starts."""

from __future__ import annotations

import ssl

from calor.changes.errors import Refused
from calor.server.config import Server


def check_tls(server: Server) -> None:
    if server.tls_cert:
        try:
            # The empty password makes an encrypted key an error, not a prompt.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(server.tls_cert, server.tls_key or None, lambda: "")
        except OSError as error:
            cause = (
                "they are not a PEM certificate and its unencrypted key" if isinstance(error, ssl.SSLError) else None
            )
            raise Refused(f"Cannot use server.tls_cert and server.tls_key: {cause or error.strerror}") from None

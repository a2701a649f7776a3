"""The sandbox as a cloud that clients reach over HTTP, on the server's own port."""

import asyncio
import logging
import os
import ssl
import tempfile
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from calor.changes.errors import Refused
from calor.cloud.login import KeystoneRequest, password_auth
from calor.cloud.transport import DirectTransport
from calor.sandbox import ACCOUNTS, NoReply, Notification, Sandbox
from calor.server.front import SANDBOX_PREFIX
from calor.server.registration import catalogue_entries

log = logging.getLogger("calor.sandbox")
CLOUDS = {"calor": "demo", "calor-alt": "alt_demo", "calor-admin": "admin", "calor-reader": "reader"}
_MOST_BYTES = 1024 * 1024
_NOTIFY_TIMEOUT_S = 30


@dataclass(frozen=True)
class ServedSandbox:
    sandbox: Sandbox

    @classmethod
    def open(cls, folder: Path, base_url: str) -> "ServedSandbox":
        sandbox = Sandbox(folder / "sandbox.db", base_url=base_url + SANDBOX_PREFIX)
        for entry in catalogue_entries(base_url):
            sandbox.advertise(*entry)
        return cls(sandbox)

    @property
    def auth_url(self) -> str:
        return f"{self.sandbox.base_url}/identity/v3"

    def service_account(self) -> KeystoneRequest:
        account = ACCOUNTS["service"]
        auth = password_auth(account.username, account.password, account.project_name)
        return KeystoneRequest(DirectTransport(self.sandbox.handle, NoReply), self.auth_url, auth)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > _MOST_BYTES:
                    return await Response(status_code=413)(scope, receive, send)
        except ClientDisconnect:
            return None
        path = scope["raw_path"].decode("latin1").removeprefix(SANDBOX_PREFIX)
        url = f"{self.sandbox.base_url}{path}?{scope['query_string'].decode('latin1')}"
        reply = self.sandbox.handle(request.method, url, request.headers, body)
        for notification in self.sandbox.take_notifications():
            await asyncio.to_thread(self._notify, notification, scope)
        return await Response(reply.body, reply.status, reply.headers)(scope, receive, send)

    def _notify(self, notification: Notification, scope: Scope) -> None:
        """Only this server is ever called: the action gives the path, and the socket is the one that was just asked."""
        own_url = self.sandbox.base_url.removesuffix(SANDBOX_PREFIX)
        if not notification.url.startswith(f"{own_url}/"):
            log.warning("an alarm's action was not sent, because its URL is not this server's")
            return
        host, port = scope["server"]
        connection = HTTPConnection(host, port, _NOTIFY_TIMEOUT_S)
        if scope["scheme"] == "https":
            own = ssl.create_default_context()
            own.check_hostname, own.verify_mode = False, ssl.CERT_NONE  # The certificate is for a name, and is our own.
            connection = HTTPSConnection(host, port, timeout=_NOTIFY_TIMEOUT_S, context=own)
        headers = {**notification.headers, "Host": urlsplit(own_url).netloc}
        try:
            connection.request("POST", notification.url.removeprefix(own_url), notification.body, headers)
            if (status := connection.getresponse().status) >= 300:
                log.warning("an alarm's action was refused", extra={"status": status})
        except (OSError, HTTPException, ValueError) as error:  # Its message may quote the signed URL.
            log.warning("an alarm's action failed", extra={"error": type(error).__name__})
        finally:
            connection.close()

    def write_clouds(self, path: Path) -> None:
        """All at once, since scripts take the file's existence to mean that the server is ready."""
        domains = {"user_domain_name": "Default", "project_domain_name": "Default"}
        clouds = {}
        for name, user in CLOUDS.items():
            login = {key: getattr(ACCOUNTS[user], key) for key in ("username", "password", "project_name")}
            auth = {"auth_url": self.auth_url, **login, **domains}
            clouds[name] = {"auth": auth, "region_name": "RegionOne", "identity_api_version": "3"}
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, "clouds")
                draft.touch(0o600)
                draft.write_text(yaml.safe_dump({"clouds": clouds}, sort_keys=False))
                os.replace(draft, path)
        except OSError as error:
            raise Refused(f"Cannot write {path}: {error.strerror}") from None

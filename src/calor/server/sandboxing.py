"""The sandbox as a cloud that clients reach over HTTP, on the server's own port."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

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
    def open(cls, folder: Path, base_url: str, profile: str | None = None) -> "ServedSandbox":
        sandbox = Sandbox(folder / "sandbox.db", base_url=base_url + SANDBOX_PREFIX, profile=profile)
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
            await self._notify(notification, scope)
        return await Response(reply.body, reply.status, reply.headers)(scope, receive, send)

    async def _notify(self, notification: Notification, scope: Scope) -> None:
        """Send the POST that a sandbox alarm asks for, but only if its URL is this server's.

        It goes to the local address on which the current request (`scope`) arrived, so no other host is ever called.
        """
        import aiohttp
        from yarl import URL

        own_url = self.sandbox.base_url.removesuffix(SANDBOX_PREFIX)
        if not notification.url.startswith(f"{own_url}/"):
            log.warning("an alarm's action was not sent, because its URL is not this server's")
            return
        host, port = scope["server"]
        origin = URL.build(scheme=scope["scheme"], host=host, port=port)
        headers = {**notification.headers, "Host": URL(own_url).raw_authority}
        try:
            url = URL(f"{origin}{notification.url.removeprefix(own_url)}", encoded=True)
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_NOTIFY_TIMEOUT_S)) as session,
                # The certificate is this server's own, and is for its name rather than this address.
                session.post(url, data=notification.body, headers=headers, ssl=False, allow_redirects=False) as reply,
            ):
                if reply.status >= 300:
                    log.warning("an alarm's action was refused", extra={"status": reply.status})
        except (OSError, aiohttp.ClientError, ValueError) as error:  # The error's message may quote the signed URL.
            log.warning("an alarm's action failed", extra={"error": type(error).__name__})

    def write_clouds(self, path: Path) -> None:
        """Write clouds.yaml atomically, since scripts take its existence to mean that the server is ready."""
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

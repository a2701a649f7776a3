"""Carrying a request to a cloud and its reply back."""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from calor.cloud.errors import NoReply, Unavailable

if TYPE_CHECKING:
    import aiohttp

_LARGEST_REPLY = 32 * 1024 * 1024


class Reply(Protocol):
    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def body(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Received:
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: bytes


class Transport(Protocol):
    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received: ...
    async def close(self) -> None: ...


def _host_of(url: str) -> str:
    """A URL's host and port for a message, without any credentials."""
    from yarl import URL

    try:
        return URL(url).host_port_subcomponent or "the cloud"
    except ValueError:
        return "the cloud"


def _same_host_only(url: str) -> aiohttp.ClientMiddlewareType:
    """Middleware that refuses a redirect to another host, which would be sent the token and the body."""
    from yarl import URL

    async def check(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        asked, led_to = URL(url), request.url
        is_upgrade = (asked.scheme, led_to.scheme) == ("http", "https")
        if led_to.host != asked.host or not (is_upgrade or (led_to.scheme, led_to.port) == (asked.scheme, asked.port)):
            raise Unavailable("The cloud redirects to another address, to which calor sends no credentials")
        return await send(request)

    return check


class HttpTransport:
    def __init__(
        self, verify: bool | str = True, cert: str | tuple[str, str] | None = None, timeout_s: float = 120
    ) -> None:
        self._verify, self._cert, self._timeout_s = verify, cert, timeout_s
        self._session: aiohttp.ClientSession | None = None

    def _tls(self) -> ssl.SSLContext:
        import requests.certs

        # Trust the same certificate authorities as the login, which keystoneauth makes through requests.
        bundle = self._verify if isinstance(self._verify, str) else None
        bundle = bundle or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        bundle = bundle or requests.certs.where()  # type: ignore[attr-defined]
        is_folder = os.path.isdir(bundle)
        context = ssl.create_default_context(cafile=None if is_folder else bundle, capath=bundle if is_folder else None)
        if self._verify is False:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self._cert:
            context.load_cert_chain(*([self._cert] if isinstance(self._cert, str) else self._cert))
        return context

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        import aiohttp

        if self._session is None:
            # A short keep-alive: servers drop idle connections after a few seconds, and calor cannot tell whether a
            # create that was sent on a dropped one took effect.
            connector = aiohttp.TCPConnector(ssl=self._tls(), limit=0, keepalive_timeout=1)
            timeout = aiohttp.ClientTimeout(total=self._timeout_s, sock_connect=15)
            self._session = aiohttp.ClientSession(
                connector=connector, timeout=timeout, trust_env=True, cookie_jar=aiohttp.DummyCookieJar()
            )
        try:
            async with self._session.request(
                method, url, headers=headers, data=body or None, middlewares=[_same_host_only(url)]
            ) as reply:
                return Received(reply.status, {k.lower(): v for k, v in reply.headers.items()}, await reply.read())
        except aiohttp.ClientConnectorCertificateError as error:
            raise Unavailable(f"The certificate of {_host_of(url)} is not trusted: {error.certificate_error}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoReply(f"No reply from {_host_of(url)}: {error or 'timed out'}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


@dataclass(frozen=True)
class RestrictedTransport:
    """For a remote cloud that a user's template names: it checks each connection's address and each reply's size."""

    may_reach: Callable[[str], bool]
    ca_cert: str = ""
    insecure: bool = False

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        import aiohttp

        barred = []

        def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
            if not self.may_reach(str(target[4][0])):
                barred.append(target)
                raise OSError("not a public address")
            return socket.socket(*target[:3])

        try:
            tls = False if self.insecure else ssl.create_default_context(cadata=self.ca_cert or None)
        except (ssl.SSLError, TypeError):
            raise Unavailable("ca_cert is not a PEM certificate") from None
        connector, timeout = aiohttp.TCPConnector(ssl=tls, socket_factory=open_socket), aiohttp.ClientTimeout(120)
        try:
            async with (
                aiohttp.ClientSession(connector=connector, timeout=timeout) as session,
                session.request(
                    method, url, headers=headers, data=body or None, middlewares=[_same_host_only(url)]
                ) as reply,
            ):
                content = bytearray()
                async for chunk in reply.content.iter_any():
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        raise Unavailable(f"The other cloud's reply is larger than {_LARGEST_REPLY} bytes")
                return Received(reply.status, {k.lower(): v for k, v in reply.headers.items()}, bytes(content))
        except aiohttp.ClientConnectorCertificateError:
            raise Unavailable("The other cloud's certificate is not trusted; see ca_cert") from None
        except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
            raise Unavailable("The other cloud's URL is not an HTTP(S) URL") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            if barred:
                raise Unavailable(
                    "The other cloud's address is not public, and the operator has not allowed it"
                ) from None
            # Give only the error's type. Its message quotes the URL, which came from a Barbican secret.
            raise NoReply(f"No reply from the other cloud ({type(error).__name__})") from None

    async def close(self) -> None:
        pass


@dataclass(frozen=True)
class DirectTransport:
    """Calls a simulated cloud in this process. `silence` is the exception with which it simulates a lost reply."""

    handle: Callable[[str, str, Mapping[str, str], bytes], Reply]
    silence: type[Exception]

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        await asyncio.sleep(0)
        try:
            reply = self.handle(method, url, headers, body)
        except self.silence:
            raise NoReply("No reply from the sandbox: timed out") from None
        await asyncio.sleep(0)
        return Received(reply.status, {name.lower(): value for name, value in reply.headers.items()}, reply.body)

    async def close(self) -> None:
        pass

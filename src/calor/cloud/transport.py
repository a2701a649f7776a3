"""Carrying a request to a cloud and its reply back."""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from calor.classes import dataclass
from calor.cloud.errors import Misrouted, NoReply, Unavailable

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

_LARGEST_REPLY = 32 * 1024 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 5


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


def redirect_target(url: str, headers: Mapping[str, str]) -> URL:
    """Where a redirect of `url` leads. Raises `Unavailable` if credentials may not be sent there."""
    from yarl import URL

    asked = URL(url)
    try:
        led_to = asked.join(URL(headers["location"]))
    except (KeyError, ValueError):
        raise Unavailable("The cloud redirects, and does not say where to") from None
    is_upgrade = (asked.scheme, led_to.scheme) == ("http", "https")
    if led_to.host != asked.host or not (is_upgrade or (led_to.scheme, led_to.port) == (asked.scheme, asked.port)):
        raise Unavailable("The cloud redirects to another address, to which calor sends no credentials")
    return led_to


async def _following(method: str, url: str, send: Callable[[str | URL], Awaitable[Received]]) -> Received:
    """Send a request, and send the same again wherever it is redirected within its host.

    aiohttp would turn a POST into a GET, so that a create became a list. No other host gets the token and the body.
    """
    reply, hops = await send(url), 0
    while reply.status in _REDIRECTS:
        from yarl import URL

        led_to = redirect_target(url, reply.headers)
        # "See Other" to another path means that the request was carried out, so repeating it could do it twice.
        if reply.status == 303 and method not in ("GET", "HEAD") and led_to.path != URL(url).path:
            raise Misrouted(303, "Something other than the service answered; check any gateway in front of it")
        if (hops := hops + 1) > _MOST_REDIRECTS:
            raise Unavailable("The cloud redirects in a loop")
        reply, url = await send(led_to), str(led_to)
    return reply


def _proxy_for(origin: str) -> str | None:
    """The proxy that the environment names for an address. requests chooses it, as it does for the login."""
    from requests import RequestException, utils

    try:
        chosen = utils.select_proxy(origin, utils.get_environ_proxies(origin))
        proxy = chosen and utils.prepend_scheme_if_needed(chosen, "http")
    except (RequestException, ValueError):  # The error would quote the proxy's password.
        raise Unavailable(f"The proxy that the environment names for {_host_of(origin)} is not a URL") from None
    if proxy and not proxy.lower().startswith(("http://", "https://")):
        raise Unavailable(f"calor can use only an HTTP(S) proxy. Set another for {_host_of(origin)}, or use no_proxy.")
    return proxy or None


class HttpTransport:
    def __init__(
        self, verify: bool | str = True, cert: str | tuple[str, str] | None = None, timeout_s: float = 120
    ) -> None:
        self._verify, self._cert, self._timeout_s = verify, cert, timeout_s
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[str, str | None] = {}

    def prepare(self) -> None:
        """Do now the slow work that the first request would do. A bad certificate file is left for it to report."""
        import_module("aiohttp")
        with suppress(OSError):
            _ = self._tls

    @cached_property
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

    def _proxy(self, url: str | URL) -> str | None:
        origin = "/".join(str(url).split("/", 3)[:3])
        if origin not in self._proxies:
            self._proxies[origin] = _proxy_for(origin)
        return self._proxies[origin]

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        import aiohttp

        if self._session is None:
            # A short keep-alive: servers drop idle connections after a few seconds, and calor cannot tell whether a
            # create that was sent on a dropped one took effect.
            connector = aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=1)
            timeout = aiohttp.ClientTimeout(total=self._timeout_s, sock_connect=15)
            self._session = aiohttp.ClientSession(
                connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
            )
        session = self._session

        async def send_to(target: str | URL) -> Received:
            async with session.request(
                method, target, headers=headers, data=body or None, allow_redirects=False, proxy=self._proxy(target)
            ) as reply:
                return Received(reply.status, {k.lower(): v for k, v in reply.headers.items()}, await reply.read())

        try:
            return await _following(method, url, send_to)
        except aiohttp.ClientHttpProxyError as error:  # Its own text has the proxy's URL, with any password.
            message = f"The proxy did not connect to {_host_of(url)} (HTTP {error.status})"
            raise (NoReply if error.status >= 500 else Unavailable)(message) from None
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

        async def send_to(target: str | URL) -> Received:
            async with session.request(
                method, target, headers=headers, data=body or None, allow_redirects=False
            ) as reply:
                content = bytearray()
                async for chunk in reply.content.iter_any():
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        raise Unavailable(f"The other cloud's reply is larger than {_LARGEST_REPLY} bytes")
                return Received(reply.status, {k.lower(): v for k, v in reply.headers.items()}, bytes(content))

        try:
            async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
                return await _following(method, url, send_to)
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
        async def send_to(target: str | URL) -> Received:
            await asyncio.sleep(0)
            try:
                reply = self.handle(method, str(target), headers, body)
            except self.silence:
                raise NoReply("No reply from the sandbox: timed out") from None
            await asyncio.sleep(0)
            return Received(reply.status, {name.lower(): value for name, value in reply.headers.items()}, reply.body)

        return await _following(method, url, send_to)

    async def close(self) -> None:
        pass

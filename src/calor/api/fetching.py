"""Fetching URLs that users name, without letting them reach the server's private networks."""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from calor.changes.errors import Refused
from calor.service.decoding import to_text
from calor.template.values import Json

if TYPE_CHECKING:
    import aiohttp
    from aiohttp.abc import AbstractResolver

Network = IPv4Network | IPv6Network
LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1/128"))
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")  # Older versions of Python wrongly call most of this range global.
_MOST_REDIRECTS = 5


def is_permitted(host: str, allowed: Sequence[Network] = ()) -> bool:
    """Whether a numeric address is public, or in a network that the operator allows."""
    try:
        address = ip_address(host)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if any(address in network for network in allowed):
        return True
    is_unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return address.is_global and is_unicast and address not in _PROTOCOL_ASSIGNMENTS


def shown(url: str) -> str:
    """A URL without its login and query, which may be secret."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "the URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:300] if parts.scheme else parts.path[:300]


def url_problem(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            return f"Invalid URL scheme {parts.scheme[:30] or '(none)'}; only http and https are allowed"
        return None if parts.hostname and parts.port != 0 else "Invalid URL"
    except ValueError:
        return "Invalid URL"


class Fetcher:
    def __init__(
        self,
        allowed: Sequence[Network] = (),
        max_bytes: int = 8 * 1024 * 1024,
        timeout_s: float = 30,
        resolver: AbstractResolver | None = None,
    ) -> None:
        self._allowed, self._max_bytes, self._timeout_s, self._resolver = allowed, max_bytes, timeout_s, resolver

    async def text(self, url: str) -> str:
        try:
            async with self._request("GET", url) as reply:
                body = bytearray()
                async for chunk in reply.content.iter_chunked(65536):
                    body += chunk
                    if len(body) > self._max_bytes:
                        raise Refused(f"Template exceeds maximum allowed size ({self._max_bytes} bytes)")
            return to_text(bytes(body))
        except (Refused, UnicodeDecodeError) as error:
            cause = error if isinstance(error, Refused) else "it is not UTF-8 text"
            raise Refused(f"Failed to retrieve template {shown(url)}: {cause}") from None

    async def post(self, url: str, document: Json) -> None:
        async with self._request("POST", url, json=document, allow_redirects=False):
            pass

    @asynccontextmanager
    async def _request(self, method: str, url: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        import aiohttp

        if problem := url_problem(url):
            raise Refused(problem)
        barred = OSError("not a public address")

        def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
            # Every connection starts here, so the check also covers redirects, numeric hosts and changed DNS answers.
            if not is_permitted(str(target[4][0]), self._allowed):
                raise barred
            return socket.socket(*target[:3])

        connector = aiohttp.TCPConnector(resolver=self._resolver, socket_factory=open_socket)
        timeout = aiohttp.ClientTimeout(total=self._timeout_s)
        try:
            async with (
                aiohttp.ClientSession(connector=connector, timeout=timeout, headers={"User-Agent": "calor"}) as session,
                session.request(method, url, max_redirects=_MOST_REDIRECTS + 1, **options) as reply,
            ):
                if reply.status >= 300:
                    raise Refused(f"the reply was HTTP {reply.status}")
                yield reply
        except TimeoutError:
            raise Refused(f"no complete reply within {self._timeout_s:g} s") from None
        except aiohttp.TooManyRedirects:
            raise Refused(f"more than {_MOST_REDIRECTS} redirects") from None
        except aiohttp.RedirectClientError:
            raise Refused("it redirects to something other than an HTTP(S) URL") from None
        except aiohttp.ClientConnectorError as error:
            if str(error.os_error) == str(barred):
                raise Refused(f"{error.host} is not a public address, and the operator has not allowed it") from None
            raise Refused(f"could not connect to {error.host}") from None
        except (aiohttp.ClientError, ValueError) as error:
            # These errors' messages quote the whole URL, which may be secret.
            raise Refused(f"the request failed ({type(error).__name__})") from None

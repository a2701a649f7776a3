"""Downloading a file that the user's own command or template names by its URL."""

import asyncio
import re
import string
from urllib.parse import quote

import aiohttp
from yarl import URL

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=30)
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_HEADER_BYTES = 64 * 1024
_ORIGIN = re.compile(r"[^/?#]*//[^/?#]*")


def download(url: str, most: int) -> bytes:
    """Return up to `most` bytes, using the proxy that the environment sets. Raises `OSError` on any failure."""
    try:
        return asyncio.run(_download(url, most))
    except TimeoutError:
        raise OSError("timed out") from None
    except aiohttp.ClientConnectionError as error:
        raise OSError(str(error)) from None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        raise OSError("it is not a valid HTTP(S) URL, or redirects to something else") from None
    except aiohttp.ClientError as error:
        raise OSError(f"the reply is not valid HTTP ({type(error).__name__})") from None


async def _anonymous(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Remove the ~/.netrc login that `trust_env` adds. A template must not be able to send it to any host."""
    request.headers.popall("Authorization", None)
    return await send(request)


def _as_written(url: str) -> URL:
    """Quote only the characters that cannot be sent, because a signed URL stops working if it is quoted again."""
    origin = found[0] if (found := _ORIGIN.match(url)) else ""
    # aiohttp decodes invalid UTF-8 in a redirect's URL as surrogates. `surrogateescape` restores the original bytes.
    rest = quote(url.removeprefix(origin), safe=string.punctuation, errors="surrogateescape")
    return URL(f"{URL(origin)}{rest}", encoded=True)


async def _download(url: str, most: int) -> bytes:
    target = _as_written(url)
    async with aiohttp.ClientSession(
        headers={"User-Agent": "calor", "Accept-Encoding": "identity"},
        auto_decompress=False,  # A file that is stored compressed stays so, as with Heat's client.
        max_field_size=_HEADER_BYTES,
        timeout=_TIMEOUT,
        trust_env=True,
        middlewares=[_anonymous],
    ) as session:
        for _ in range(_MOST_REDIRECTS + 1):
            # Follow redirects here to quote each URL with `_as_written`. aiohttp would either requote it fully or not
            # at all.
            async with session.get(target, allow_redirects=False) as reply:
                if reply.status in _REDIRECTS and (location := reply.headers.get("Location")):
                    target = target.join(_as_written(location))
                    continue
                if reply.status >= 300:
                    raise OSError(f"HTTP Error {reply.status}: {reply.reason}")
                try:
                    return await reply.content.readexactly(most)
                except asyncio.IncompleteReadError as shorter:
                    return shorter.partial
    raise OSError("too many redirects")

"""Downloading a file that the user's own command or template names by its URL."""

import asyncio

import aiohttp
from yarl import URL

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=30)


def download(url: str, most: int) -> bytes:
    """The first `most` bytes, through the proxy that the environment names. Raises OSError with the cause."""
    try:
        return asyncio.run(_download(url, most))
    except TimeoutError:
        raise OSError("timed out") from None
    except aiohttp.TooManyRedirects:
        raise OSError("too many redirects") from None
    except aiohttp.ClientConnectionError as error:
        raise OSError(str(error)) from None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        raise OSError("it is not a valid HTTP(S) URL, or redirects to something else") from None
    except aiohttp.ClientError as error:
        raise OSError(f"the reply is not valid HTTP ({type(error).__name__})") from None


async def _anonymous(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """`trust_env` also adds the login from ~/.netrc, which a template must not be able to send to a host it picks."""
    request.headers.popall("Authorization", None)
    return await send(request)


async def _download(url: str, most: int) -> bytes:
    # A signed URL stops working if it is quoted again.
    target = URL(url, encoded=url.isascii() and url.isprintable() and " " not in url)
    async with (
        aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True, middlewares=[_anonymous]) as session,
        session.get(target, headers={"User-Agent": "calor"}) as reply,
    ):
        if reply.status >= 300:
            raise OSError(f"HTTP Error {reply.status}: {reply.reason}")
        try:
            return await reply.content.readexactly(most)
        except asyncio.IncompleteReadError as shorter:
            return shorter.partial

import asyncio

import pytest

from calor.cloud.errors import Unavailable
from calor.cloud.transport import HttpTransport, RestrictedTransport
from tests.server.serving import Web


@pytest.mark.parametrize("made", [HttpTransport, lambda: RestrictedTransport(lambda address: True)])
def test_a_token_follows_a_redirect_only_within_its_service(made):
    async def get(url):
        transport = made()
        try:
            return await transport.send("GET", url, {"X-Auth-Token": "secret"}, b"")
        finally:
            await transport.close()

    service, other = Web(), Web()
    service.pages = {
        "/near": (302, {"Location": "/here"}, b""),
        "/here": (200, {}, b"found"),
        "/far": (307, {"Location": f"{other.url}/there"}, b""),
    }
    try:
        assert asyncio.run(get(f"{service.url}/near")).body == b"found"
        with pytest.raises(Unavailable, match="redirects to another address"):
            asyncio.run(get(f"{service.url}/far"))
        assert other.seen == []
    finally:
        service.close()
        other.close()

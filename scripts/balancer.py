"""A load balancer for `scripts/cluster`: balancer.py PORT NODE_PORT... Each request goes to the next live node."""

import itertools
import sys

import aiohttp
from aiohttp import web
from yarl import URL

HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "content-length", "expect"}


def end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP]


async def application(ports):
    turns = itertools.cycle(ports)
    client = aiohttp.ClientSession(
        auto_decompress=False, cookie_jar=aiohttp.DummyCookieJar(), skip_auto_headers=("Accept", "Content-Type")
    )

    async def forward(request):
        body, first = await request.read(), ports.index(next(turns))
        for port in ports[first:] + ports[:first]:
            url, headers = URL(f"http://127.0.0.1:{port}{request.rel_url}", encoded=True), end_to_end(request.headers)
            try:
                async with client.request(
                    request.method, url, headers=headers, data=body, allow_redirects=False
                ) as reply:
                    return web.Response(status=reply.status, headers=end_to_end(reply.headers), body=await reply.read())
            except aiohttp.ClientConnectorError:
                continue  # The node got nothing, so the next one can be tried.
            except (aiohttp.ClientError, TimeoutError):
                break
        return web.Response(status=502, text="No node answered.")

    app = web.Application(client_max_size=64 * 1024 * 1024)
    app.router.add_route("*", "/{path:.*}", forward)
    app.on_cleanup.append(lambda _: client.close())
    return app


if __name__ == "__main__":
    own, *nodes = map(int, sys.argv[1:])
    web.run_app(application(nodes), host="127.0.0.1", port=own, print=None, shutdown_timeout=1)

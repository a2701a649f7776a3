"""Something in front of the sandbox, which may answer a request itself or change the reply."""

import json
from dataclasses import replace

import pytest

from calor.cloud.client import Cloud
from calor.cloud.transport import Received


def answer(status, body):
    headers = {"content-type": "application/json", "x-openstack-request-id": "req-front"}
    return Received(status, headers, json.dumps(body).encode())


def edited(reply, edit):
    edit(body := json.loads(reply.body))
    return replace(reply, body=json.dumps(body).encode())


class Front:
    """`before(method, path)` may return a reply. `after(method, path, reply)` returns the one to give."""

    def __init__(self, transport):
        self.transport, self.seen = transport, []
        self.before = lambda method, path: None
        self.after = lambda method, path, reply: reply

    async def send(self, method, url, headers, body):
        path = "/" + url.split("/", 3)[3].partition("?")[0]
        self.seen.append((method, path))
        self.body = body
        return self.before(method, path) or self.after(
            method, path, await self.transport.send(method, url, headers, body)
        )

    async def close(self):
        pass


def put_in_front(world):
    """Give the world a new client, which has not logged in yet, behind a `Front`."""
    if not world.sandbox:
        pytest.skip("needs the sandbox")
    front = Front(world.cloud.transport)
    world.cloud = Cloud(replace(world.cloud.login, transport=front), front, world.runtime)
    world.pipeline = replace(world.pipeline, cloud=world.cloud)
    return front

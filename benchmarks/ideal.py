"""The `servers` shape with no engine and no store: each call is sent as soon as what it depends on is ready."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass

import aiohttp
from openstack.connection import Connection

from benchmarks.life import PATIENCE_S, Times
from benchmarks.templates import CIDR, FLAVOR, IMAGE, Body

POLL_S = 0.5


@dataclass
class _Machine:
    """The URLs of one server's objects, as far as they have been created."""

    port: str = ""
    server: str = ""
    volume: str = ""
    attachment: str = ""


def _id(url: str) -> str:
    return url.rpartition("/")[2]


async def _together(work: Iterable[Awaitable[object]]) -> None:
    """Like `gather`, but wait for all before raising, so that everything that was created can be deleted."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


class _Script:
    def __init__(self, http: aiohttp.ClientSession, urls: list[str], size: int) -> None:
        self._http, self._name = http, f"ideal-{uuid.uuid4().hex[:8]}"
        self._nova, self._neutron, self._cinder, self._glance = urls
        self._machines, self._net, self._subnet = [_Machine() for _ in range(size)], "", ""

    async def _call(self, method: str, url: str, body: Body | None = None) -> Body:
        """Send a request and return its JSON. A GET that gets a 404 returns an empty map."""
        async with self._http.request(method, url, json=body) as reply:
            if (method, reply.status) == ("GET", 404):
                return {}
            if reply.status >= 300:
                raise RuntimeError(f"{method} {url}: {reply.status} {await reply.text()}")
            return await reply.json(content_type=None) or {}

    async def _make(self, url: str, kind: str, **fields: object) -> str:
        made = await self._call("POST", f"{url}/{kind}s", {kind: {"name": self._name, **fields}})
        return f"{url}/{kind}s/{made[kind]['id']}"

    async def _wait(self, url: str, wanted: str) -> None:
        async with asyncio.timeout(PATIENCE_S):
            while True:
                await asyncio.sleep(POLL_S)
                found = await self._call("GET", url)
                status = next(iter(found.values())).get("status", "").lower() if found else "gone"
                if status == wanted:
                    return
                if status == "gone" or (status.startswith("error") and wanted != "gone"):
                    raise RuntimeError(f"{url} is {status}")

    async def _remove(self, url: str, *, is_slow: bool = False) -> None:
        if url:
            await self._call("DELETE", url)
            if is_slow:
                await self._wait(url, "gone")

    async def create(self) -> None:
        async def make_network() -> None:
            self._net = await self._make(self._neutron, "network")
            self._subnet = await self._make(self._neutron, "subnet", network_id=_id(self._net), cidr=CIDR, ip_version=4)

        network = asyncio.create_task(make_network())
        images = asyncio.create_task(self._call("GET", f"{self._glance}/images?name={IMAGE}"))
        flavors = asyncio.create_task(self._call("GET", f"{self._nova}/flavors"))

        async def make_server(machine: _Machine) -> None:
            await network
            machine.port = await self._make(self._neutron, "port", network_id=_id(self._net))
            machine.server = await self._make(
                self._nova,
                "server",
                imageRef=(await images)["images"][0]["id"],
                flavorRef={each["name"]: each["id"] for each in (await flavors)["flavors"]}[FLAVOR],
                networks=[{"port": _id(machine.port)}],
                metadata={"knob": "fixed"},
            )
            await self._wait(machine.server, "active")

        async def make_volume(machine: _Machine) -> None:
            machine.volume = await self._make(self._cinder, "volume", size=1)
            await self._wait(machine.volume, "available")

        async def make(machine: _Machine) -> None:
            await _together([make_server(machine), make_volume(machine)])
            attachments, volume_id = f"{machine.server}/os-volume_attachments", _id(machine.volume)
            await self._call("POST", attachments, {"volumeAttachment": {"volumeId": volume_id}})
            machine.attachment = f"{attachments}/{volume_id}"
            await self._wait(machine.volume, "in-use")

        await _together(map(make, self._machines))

    async def delete(self) -> None:
        async def detach(machine: _Machine) -> None:
            if machine.attachment:
                await self._remove(machine.attachment)
                await self._wait(machine.volume, "available")

        async def remove_server(machine: _Machine, detached: Awaitable[None]) -> None:
            await detached
            await self._remove(machine.server, is_slow=True)
            await self._remove(machine.port)

        async def remove_volume(machine: _Machine, detached: Awaitable[None]) -> None:
            await detached
            await self._remove(machine.volume, is_slow=True)

        async def remove_network() -> None:
            await _together(map(remove_server, self._machines, detaching))
            await self._remove(self._subnet)
            await self._remove(self._net)

        detaching = [asyncio.create_task(detach(machine)) for machine in self._machines]
        await _together([remove_network(), *map(remove_volume, self._machines, detaching)])


def measure(sdk: Connection, size: int) -> Times:
    """Seconds to create and to delete. The login and the discovery of endpoints are not timed."""

    def versioned(url: str, version: str) -> str:
        return url.rstrip("/").removesuffix(version) + version

    urls = [
        sdk.compute.get_endpoint().rstrip("/"),
        versioned(sdk.network.get_endpoint(), "/v2.0"),
        sdk.block_storage.get_endpoint().rstrip("/"),
        versioned(sdk.image.get_endpoint(), "/v2"),
    ]

    async def both() -> Times:
        headers = {"X-Auth-Token": sdk.auth_token, "Accept": "application/json", "User-Agent": "ideal"}
        async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http:
            script, began = _Script(http, urls, size), time.monotonic()
            try:
                await script.create()
            finally:
                created = time.monotonic()
                await script.delete()
            return {"create": created - began, "delete": time.monotonic() - created}

    return asyncio.run(both())

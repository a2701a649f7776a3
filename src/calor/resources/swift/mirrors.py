"""Mirrors: the Swift objects that servers' agents poll for their metadata.

`data["mirrors"]` lists every mirror that the agent was ever given. All are kept current until the server is deleted,
because an agent learns of a new location from the old one. Each object has a marker that names its server, and only
that server's metadata is written to it.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable
from email.utils import parsedate_to_datetime
from typing import NotRequired, TypedDict, cast

from calor.cloud.client import Cloud
from calor.cloud.errors import NotFound
from calor.resources.swift import storage, temp_urls
from calor.resources.swift.containers import name_problems
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import Failure, Instance, Wait
from calor.types.fields import without_empty
from calor.types.notes import data_as

TRANSPORT, PLACE, POLL_TEMP_URL = "software_config_transport", "deployment_swift_data", "POLL_TEMP_URL"
_MARK, _SHARED = "x-object-meta-calor-owner", "x-container-meta-calor-mirrors"


class Mirror(TypedDict):
    container: str
    name: str
    mark: str  # the object's ownership marker: the ids of the root stack and of the server's record
    taken_from: NotRequired[str]  # the record id of the server that owned the object before


class _Notes(TypedDict, total=False):
    mirrors: list[Mirror]  # oldest first
    mirrors_closing: bool  # The mirrors are being deleted or are out of reach, so nothing may write to them.
    # The id of a metadata change that was made outside any step, and has not yet been copied to the mirrors.
    mirrors_behind: str


_notes = data_as(_Notes)


def problems(props: Json, has_agent: bool = True) -> Iterable[Invalid]:
    if has_agent:
        yield from guests.transport_problems(props, TRANSPORT, "POLL_SERVER_CFN, POLL_SERVER_HEAT or POLL_TEMP_URL")
    if isinstance(place := props.get(PLACE), dict) and without_empty(place):
        yield from name_problems(place.get("container"), PLACE, "container")
        if not has_agent or (isinstance(props[TRANSPORT], str) and props[TRANSPORT] != POLL_TEMP_URL):
            yield Invalid("warn-no-effect", f"{PLACE} has an effect only for an agent with {POLL_TEMP_URL}", PLACE)


def is_wanted(props: Json) -> bool:
    return bool(props.get(TRANSPORT) == POLL_TEMP_URL)


async def configure_agent(obj: Instance) -> None:
    """Store the agent's settings, and set up a mirror if it polls Swift. `publish` then writes the mirror."""
    _notes(obj).pop("mirrors_closing", None)
    if has_had_any(obj.data) and not is_wanted(obj.props) and not await storage.is_offered(obj.cloud):
        _notes(obj)["mirrors_closing"] = True  # Swift was withdrawn. That must not stop a move to another transport.
    guests.store_agent_settings(obj, obj.props[TRANSPORT], await _open(obj) if is_wanted(obj.props) else None)


async def publish(obj: Instance) -> None:
    if _notes(obj).get("mirrors"):
        await obj.mirror(obj.guest_endpoint.record_id)


async def _open(obj: Instance) -> str | None:
    given, where = obj.props.get(PLACE, {}), obj.guest_endpoint
    if container := given.get("container"):
        name = given.get("object") or obj.name
        await _open_shared(obj, container)
        url: str | None = await temp_urls.account_url(obj, "GET", container, name)
    else:
        container, name = await temp_urls.open_own(obj), given.get("object") or "metadata"
        url = temp_urls.own_url(obj.data, "GET", name)
    mirrors = _notes(obj).get("mirrors", [])
    mirror = next((each for each in mirrors if (each["container"], each["name"]) == (container, name)), None)
    mirror = mirror or {"container": container, "name": name, "mark": f"{where.root_id} {where.record_id}"}
    if (found := await storage.head(obj.cloud, container, name)) and found.get(_MARK) != mirror["mark"]:
        root_id, _, record_id = found.get(_MARK, "").partition(" ")
        if root_id != where.root_id:
            raise Failure(f"The object {name} in the container {container} already exists, and is not this stack's")
        mirror["taken_from"] = record_id  # the server that this one replaces
    _notes(obj)["mirrors"] = [*(each for each in mirrors if each is not mirror), mirror]
    return url


async def _open_shared(obj: Instance, container: str) -> None:
    """Create a container that several servers may share. If calor creates it, deleting the last server deletes it."""
    key = f"container {container}"
    async with temp_urls.write_lock(obj.guest_endpoint.project_id):
        if not await storage.head(obj.cloud, container):
            obj.forget(key)
            await obj.make(key, lambda _: storage.creation(obj.cloud, container, {_SHARED: "true"}))


async def close(obj: Instance) -> Wait | None:
    """Delete a server's mirrors."""
    if "mirrors" in _notes(obj) and not _notes(obj).get("mirrors_closing"):
        # Commit this flag before deleting, or a deployment in another stack could write the mirrors again afterwards.
        _notes(obj)["mirrors_closing"] = True
        return Wait("deleting its metadata", 0)
    named = [each["container"] for each in _notes(obj).get("mirrors", ())]
    made = [name for key, name in obj.made.items() if key.startswith("container ")]
    containers = dict.fromkeys([*named, *made])
    if containers and not await storage.is_offered(obj.cloud):
        for container in sorted(containers.keys() - {temp_urls.own_container(obj.data) or ""}):
            temp_urls.note_unreachable(obj, container)
        return await temp_urls.close_own(obj)
    for mirror in _notes(obj).get("mirrors", ()):
        found = await storage.head(obj.cloud, mirror["container"], mirror["name"])
        if found and found.get(_MARK) == mirror["mark"]:
            await storage.delete(obj.cloud, mirror["container"], mirror["name"])
        # This server took the mirror from the one that it was to replace. If that replacement is being rolled back, the
        # old server still exists and needs its mirror written again.
        if "taken_from" in mirror:
            await obj.mirror(mirror["taken_from"])
    for container in containers:
        if _SHARED in (await storage.head(obj.cloud, container) or {}):
            await storage.delete(obj.cloud, container)  # Swift refuses unless the container is empty.
    return await temp_urls.close_own(obj)


def has_had_any(data: Json) -> bool:
    return "mirrors" in cast(_Notes, data)


def held(data: Json) -> list[Mirror]:
    """The mirrors that must be kept in sync with a server's metadata."""
    notes = cast(_Notes, data)
    return [] if notes.get("mirrors_closing") else list(notes.get("mirrors", ()))


def unwritten_change(data: Json) -> str | None:
    """The id of a change to the server's metadata that its mirrors do not have yet."""
    return cast(_Notes, data).get("mirrors_behind")


def note_unwritten(data: Json, change_id: str) -> None:
    cast(_Notes, data)["mirrors_behind"] = change_id


def note_written(data: Json) -> None:
    del cast(_Notes, data)["mirrors_behind"]


async def write(cloud: Cloud, mirror: Mirror, is_polled: bool, read: Callable[[], Awaitable[Json | None]]) -> None:
    """Write the result of `read` to a mirror. `read` returns None once the server is deleted.

    Other processes may be writing too. Each reads again after it has written, so the last write is never a stale one.
    """
    names, written = (mirror["container"], mirror["name"]), None
    async with temp_urls.write_lock(*names):
        while (metadata := await read()) is not None and (body := json.dumps(metadata).encode()) != written:
            found = await storage.head(cloud, *names)
            if found and found.get(_MARK) != mirror["mark"]:
                if not _may_take(mirror, found, is_polled):
                    return
            elif found and found.get("etag", "").strip('"') == hashlib.md5(body, usedforsecurity=False).hexdigest():
                return
            await asyncio.sleep(_until_next_second(found or {}))
            headers = {"Content-Type": "application/json", _MARK: mirror["mark"]}
            try:
                await storage.put(cloud, *names, headers=headers, body=(written := body))
            except NotFound:
                if is_polled:
                    raise Failure(f"The container {names[0]}, which holds the server's metadata, is gone") from None
                return


def _may_take(mirror: Mirror, found: storage.Headers, is_polled: bool) -> bool:
    return is_polled and found.get(_MARK, "").partition(" ")[2] == mirror.get("taken_from")


def _until_next_second(found: storage.Headers) -> float:
    """Seconds to wait before writing.

    os-collect-config compares Last-Modified, so it misses two writes in one second.
    """
    if "last-modified" not in found or "date" not in found:
        return 0
    modified, now = (parsedate_to_datetime(found[name]).timestamp() for name in ("last-modified", "date"))
    # Swift rounds Last-Modified up, and Ceph's RGW rounds it down. X-Timestamp is exact in both.
    if (second := found.get("x-timestamp", "").partition(".")[0]).isdecimal():
        modified = int(second) + 1
    return min(max(modified - now, 0), 2)

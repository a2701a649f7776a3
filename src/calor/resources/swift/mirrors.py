"""A mirror is the object in Swift that a server's agent polls for its metadata.

`data["mirrors"]` has every one that the agent was ever told of. All are kept current until the server goes, because
the old one is where an agent learns of a move. Each object bears its server's mark, and only that server's metadata is
written to it.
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
from calor.types.fields import filled
from calor.types.notes import data_as

TRANSPORT, PLACE, POLL_TEMP_URL = "software_config_transport", "deployment_swift_data", "POLL_TEMP_URL"
_MARK, _SHARED = "x-object-meta-calor-owner", "x-container-meta-calor-mirrors"


class Mirror(TypedDict):
    container: str
    name: str
    mark: str  # on the object, to show whose it is: the ids of the root stack and of the server's record
    taken_from: NotRequired[str]  # the record of the server that had the object before


class _Notes(TypedDict, total=False):
    mirrors: list[Mirror]  # oldest first
    mirrors_closing: bool  # They are being deleted, so nobody may write them again.
    mirrors_behind: str  # the id of a change that no resource's step will write to them


_notes = data_as(_Notes)


def problems(props: Json, has_agent: bool = True) -> Iterable[Invalid]:
    if has_agent:
        yield from guests.transport_problems(props, TRANSPORT, "POLL_SERVER_CFN, POLL_SERVER_HEAT or POLL_TEMP_URL")
    if isinstance(place := props.get(PLACE), dict) and filled(place):
        yield from name_problems(place.get("container"), PLACE, "container")
        if not has_agent or (isinstance(props[TRANSPORT], str) and props[TRANSPORT] != POLL_TEMP_URL):
            yield Invalid("warn-no-effect", f"{PLACE} has an effect only for an agent with {POLL_TEMP_URL}", PLACE)


def is_wanted(props: Json) -> bool:
    return bool(props.get(TRANSPORT) == POLL_TEMP_URL)


async def equip(obj: Instance) -> None:
    """Give a server's agent its settings, and a mirror if it polls one. `publish` then fills that."""
    _notes(obj).pop("mirrors_closing", None)
    guests.equip(obj, obj.props[TRANSPORT], await _open(obj) if is_wanted(obj.props) else None)


async def publish(obj: Instance) -> None:
    if _notes(obj).get("mirrors"):
        await obj.mirror(obj.guest_endpoint.record_id)


async def _open(obj: Instance) -> str | None:
    given, where = obj.props.get(PLACE, {}), obj.guest_endpoint
    if container := given.get("container"):
        name = given.get("object") or obj.name
        await _open_shared(obj, container)
        key = await temp_urls.account_key(obj)
        url: str | None = temp_urls.signed(await storage.account_url(obj.cloud), key, "GET", container, name)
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
    """Many servers may name one container. If calor had to make it, the last of them deletes it."""
    key = f"container {container}"
    async with temp_urls.turn(obj.guest_endpoint.project_id):
        if not await storage.head(obj.cloud, container):
            obj.forget(key)
            await obj.make(key, lambda _: storage.creation(obj.cloud, container, {_SHARED: "true"}))


async def close(obj: Instance) -> Wait | None:
    """Delete a server's mirrors."""
    if "mirrors" in _notes(obj) and not _notes(obj).get("mirrors_closing"):
        _notes(obj)["mirrors_closing"] = True  # Stored first, so that no deployment of another stack writes them again.
        return Wait("deleting its metadata", 0)
    for mirror in _notes(obj).get("mirrors", ()):
        found = await storage.head(obj.cloud, mirror["container"], mirror["name"])
        if found and found.get(_MARK) == mirror["mark"]:
            await storage.delete(obj.cloud, mirror["container"], mirror["name"])
        if "taken_from" in mirror:  # After a rollback, that server is still there.
            await obj.mirror(mirror["taken_from"])
    named = [each["container"] for each in _notes(obj).get("mirrors", ())]
    made = [name for key, name in obj.made.items() if key.startswith("container ")]
    for container in dict.fromkeys([*named, *made]):
        if _SHARED in (await storage.head(obj.cloud, container) or {}):
            await storage.delete(obj.cloud, container)  # Swift refuses while it holds anything.
    return await temp_urls.close_own(obj)


def has_had_any(data: Json) -> bool:
    return "mirrors" in cast(_Notes, data)


def held(data: Json) -> list[Mirror]:
    """The mirrors that must follow a server's metadata."""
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
    """Make an object equal to what `read` gives, which is None once the server has gone.

    Other processes may be writing too. Each reads again after it has written, so the last write is never a stale one.
    """
    names, written = (mirror["container"], mirror["name"]), None
    async with temp_urls.turn(*names):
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
    """os-collect-config fetches only if Last-Modified has moved on, so it would miss a second write in one second."""
    if "last-modified" not in found or "date" not in found:
        return 0
    ahead = parsedate_to_datetime(found["last-modified"]) - parsedate_to_datetime(found["date"])
    return min(max(ahead.total_seconds(), 0), 2)

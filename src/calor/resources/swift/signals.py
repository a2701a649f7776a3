"""Signals that guests write to Swift, which calor must poll for."""

import json
import re
from collections.abc import Collection

from calor.cloud.client import Cloud
from calor.cloud.errors import NotFound
from calor.cloud.transport import Received
from calor.resources.swift import storage
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Failure

TEMP_URL_SIGNAL = "TEMP_URL_SIGNAL"
OBJECT = "signal"
# Swift's legacy versioning saves an overwritten object under this prefix, followed by its timestamp.
_EARLIER = f"{len(OBJECT):03x}{OBJECT}/"
_TIME = re.compile(r"\d+\.\d{5}")
_MOST_VERSIONS = 20_000
_DEEPEST = 100


def is_wanted(props: Json) -> bool:
    return bool(props.get("signal_transport") == TEMP_URL_SIGNAL)


def look_again_s(waited_s: float) -> float:
    return min(max(0.5, waited_s / 10), 10)


def _time(text: str) -> str:
    found = _TIME.match(text)
    return found[0] if found else text


async def unseen(cloud: Cloud, container: str, seen: Collection[str], most: int) -> dict[str, Received]:
    """Read the new signals, oldest first, keyed by write time. Each is a version of the handle's Swift object."""
    try:
        has_ids = storage.VERSIONED in (await storage.head(cloud, container) or {})
        found = await (_by_id if has_ids else _by_copy)(cloud, container, seen, most)
    except NotFound:
        raise Failure(f"The container {container}, which takes its signals, is gone") from None
    return {time: found[time] for time in sorted(found) if time not in seen}


async def _by_id(cloud: Cloud, container: str, seen: Collection[str], most: int) -> dict[str, Received]:
    found = {}
    for each in await storage.listing(cloud, container, _MOST_VERSIONS, OBJECT, versions=True):
        if (id := each["version_id"]) not in seen and (
            version := await storage.get(cloud, container, OBJECT, most, id)
        ):
            found[id] = version
    return found


async def _by_copy(cloud: Cloud, container: str, seen: Collection[str], most: int) -> dict[str, Received]:
    # Read the current object before the copies, so that every earlier version is already among them.
    newest = await storage.get(cloud, container, OBJECT, most)
    found = {_time(newest.headers.get("x-timestamp", "")): newest} if newest else {}
    for name in (each["name"] for each in await storage.listing(cloud, container, _MOST_VERSIONS, _EARLIER)):
        time = _time(name.removeprefix(_EARLIER))
        if time not in seen and time not in found and (copy := await storage.get(cloud, container, name, most)):
            found[time] = copy
    return found


def parse(body: bytes, most: int) -> Json:
    """Parse and validate a signal as the API would, since Swift accepts any bytes. Errors never quote the signal."""
    if len(body) > most:
        raise Invalid("bad-signal", f"a signal may have at most {most} bytes")
    try:
        details = json.loads(body) if body.strip() else {}
        json.dumps(details, allow_nan=False, ensure_ascii=False).encode()  # Rejects NaN and lone surrogates.
    except (ValueError, RecursionError):
        raise Invalid("bad-signal", "it is not valid JSON") from None
    if not isinstance(details, dict):
        raise Invalid("bad-signal", "it is not a JSON object")
    level: list[object] = [details]
    for _ in range(_DEEPEST):
        if any(isinstance(each, str) and "\0" in each for each in level):
            raise Invalid("bad-signal", "it holds a NUL character")
        inside = ([*each, *each.values()] if isinstance(each, dict) else each for each in level)
        if not (level := [item for each in inside if isinstance(each, list) for item in each]):
            return details
    raise Invalid("bad-signal", f"it is nested more than {_DEEPEST} deep")

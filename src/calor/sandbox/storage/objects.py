"""Objects, and the two ways of keeping their earlier versions: under ids, or as copies in a container."""

import hashlib
import math
import re
from email.utils import formatdate

from calor.sandbox.storage.common import (
    VERSIONS_ENABLED,
    VERSIONS_LOCATION,
    Place,
    get_container,
    is_rgw,
    not_found,
    with_metadata,
)
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, SandboxCall

_DELETE_MARKER = "application/x-deleted;swift_versions_deleted=1"
_TICK_S = 1e-5


def _stamp(time: float) -> str:
    return f"{time:016.5f}"


def _find(call: SandboxCall, place: Place) -> Json:
    get_container(call, place)
    version = call.param("version-id") if call.world.profile.object_versioning == "by id" else None
    if version and version != "null":
        found = call.store.get("object_versions", f"{version}/{place.object_id}")
    else:
        found = call.store.get("objects", place.object_id)
    if found is None:
        raise not_found("NoSuchKey")
    return found


def _headers(call: SandboxCall, record: Json) -> dict[str, str]:
    # Swift rounds Last-Modified up to a whole second, and RGW rounds it down.
    modified = math.floor(record["time"]) if is_rgw(call) else math.ceil(record["time"])
    headers = {"etag": record["hash"], "last-modified": formatdate(modified, usegmt=True)}
    return headers | ({"x-object-version-id": record["version_id"]} if "version_id" in record else {})


def _matches(call: SandboxCall, header: str, record: Json) -> bool:
    return bool({"*", record["hash"]} & {each.strip(' "') for each in call.headers[header].split(",")})


def show(call: SandboxCall, place: Place) -> Answer:
    record = _find(call, place)
    if record["content_type"] == _DELETE_MARKER:
        raise not_found("NoSuchKey")
    headers = record["headers"] | _headers(call, record) | {"x-timestamp": _stamp(record["time"])}
    if "if-match" in call.headers and not _matches(call, "if-match", record):
        raise ApiError(412, "A precondition for this request was not met.", "PreconditionFailed")
    if "if-none-match" in call.headers and _matches(call, "if-none-match", record):
        return Answer(304, None, headers)
    data, status = record["data"].encode("latin1"), 200
    if call.method == "GET" and (asked := re.fullmatch("bytes=([0-9]+)-([0-9]*)", call.headers.get("range", ""))):
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        if first > last:
            raise ApiError(416, "The Range requested is not available.", "InvalidRange")
        headers["content-range"] = f"bytes {first}-{last}/{len(data)}"
        data, status = data[first : last + 1], 206
    return Answer(status, data, headers | {"content-type": record["content_type"], "content-length": str(len(data))})


def _new(call: SandboxCall, place: Place, data: bytes, content_type: str) -> Json:
    # Versions are told apart by their times, and a virtual clock may stand still.
    last = call.store.get("counters", "object_time") or {"id": "object_time", "time": 0}
    time = round(max(call.world.time, last["time"] + _TICK_S), 5)
    call.store.put("counters", last | {"time": time})
    return {
        **_located(place),
        "time": time,
        "data": data.decode("latin1"),
        "bytes": len(data),
        "hash": hashlib.md5(data, usedforsecurity=False).hexdigest(),
        "content_type": content_type,
        "headers": with_metadata(call, {}, "object"),
    }


def _located(place: Place) -> Json:
    return {
        "id": place.object_id,
        "name": place.name,
        "project_id": place.project_id,
        "container_id": place.container_id,
    }


def _keep_version(call: SandboxCall, record: Json) -> None:
    record["version_id"] = _stamp(record["time"])
    call.store.put("object_versions", record | {"id": f"{record['version_id']}/{record['id']}"})


def _copies_place(container: Json, place: Place) -> Place | None:
    """Where an object's earlier versions are copied. Each has its time after this name."""
    location = container["headers"].get(VERSIONS_LOCATION)
    return Place(place.project_id, location, f"{len(place.name):03x}{place.name}/") if location else None


def put(call: SandboxCall, place: Place) -> Answer:
    container, old = get_container(call, place), call.store.get("objects", place.object_id)
    if len(place.name.encode()) > 1024:
        raise ApiError(400, "The object's name is longer than 1024 bytes.", "InvalidObjectName")
    # Swift can create an object only if it is new, and has no other conditional write. RGW ignores even that header.
    if "if-none-match" in call.headers and not is_rgw(call):
        if call.headers["if-none-match"] != "*":
            raise ApiError(400, "If-None-Match only supports *")
        if old:
            raise ApiError(412, "A precondition for this request was not met.")
    record = _new(call, place, call.raw, call.headers.get("content-type") or "application/octet-stream")
    if call.headers.get("etag", record["hash"]).strip('"').lower() != record["hash"]:
        raise ApiError(422, "Unable to process the contained instructions", "UnprocessableEntity")
    if container["headers"].get(VERSIONS_ENABLED) == "True":
        if old and "version_id" not in old:
            _keep_version(call, old)
        _keep_version(call, record)
    elif old and (copies := _copies_place(container, place)):
        if call.store.get("containers", copies.container_id) is None:
            raise ApiError(412, "The container for earlier versions is missing.", "PreconditionFailed")
        time = _stamp(old["time"]) + "0" * is_rgw(call)  # RGW gives microseconds here.
        call.store.put("objects", old | _located(copies._replace(name=copies.name + time)))
    return Answer(201, None, _headers(call, call.store.put("objects", record)))


def update(call: SandboxCall, place: Place) -> Answer:
    """Unlike a container's, an object's metadata is replaced as a whole."""
    record = _find(call, place) | {"headers": with_metadata(call, {}, "object")}
    if call.param("version-id"):
        raise ApiError(400, "An earlier version cannot be changed.", "InvalidArgument")
    if "version_id" in record:
        _keep_version(call, record)
    call.store.put("objects", record)
    return Answer(202)


def delete(call: SandboxCall, place: Place) -> Answer:
    container, record = get_container(call, place), _find(call, place)
    if record["id"] != place.object_id:
        call.store.delete("object_versions", record["id"])
        if (call.store.get("objects", place.object_id) or {}).get("version_id") == record["version_id"]:
            call.store.delete("objects", place.object_id)
        return NO_CONTENT
    call.store.delete("objects", record["id"])
    if container["headers"].get(VERSIONS_ENABLED) == "True" and not call.param("version-id"):
        _keep_version(call, _new(call, place, b"", _DELETE_MARKER))
    elif copies := _copies_place(container, place):
        # The newest copy takes the object's place.
        held = call.store.find("objects", "container_id", copies.container_id)
        if earlier := [each for each in held if each["name"].startswith(copies.name)]:
            call.store.delete("objects", earlier[-1]["id"])
            call.store.put("objects", earlier[-1] | _located(place))
    return NO_CONTENT


HANDLERS = {"GET": show, "HEAD": show, "PUT": put, "POST": update, "DELETE": delete}

"""Accounts and containers, and their listings."""

from calor.sandbox.storage.access import is_owner
from calor.sandbox.storage.common import (
    VERSIONS_ENABLED,
    VERSIONS_LOCATION,
    Place,
    get_account,
    get_container,
    is_rgw,
    with_metadata,
)
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, SandboxCall, pick, whole
from calor.sandbox.world import timestamp

_LONGEST_LISTING = 10_000
_ACLS = ("x-container-read", "x-container-write")
_FOR_OWNERS = (*_ACLS, "x-container-meta-temp-url-key", "x-container-meta-temp-url-key-2")


def wants_json(call: SandboxCall) -> bool:
    return call.param("format") == "json" or ("format" not in call.query and "json" in call.headers.get("accept", ""))


def _listing(call: SandboxCall, entries: list[Json], headers: dict[str, str]) -> Answer:
    """`entries` are in order, and a name that has several versions has them newest first."""
    if call.method == "HEAD":
        return Answer(204, None, headers)
    if (limit := whole(call.param("limit") or _LONGEST_LISTING, "limit")) > _LONGEST_LISTING:
        raise ApiError(412, f"Maximum limit is {_LONGEST_LISTING}", "PreconditionFailed")
    prefix, marker, end, delimiter, version = (
        call.param(name) or "" for name in ("prefix", "marker", "end_marker", "delimiter", "version_marker")
    )
    shown: list[Json] = []
    for entry in entries:
        name = entry["name"]
        is_later = name > marker or (name == marker and entry.get("version_id", version) < version)
        if not (name.startswith(prefix) and is_later) or (end and name >= end):
            continue
        if not delimiter or (cut := name.find(delimiter, len(prefix))) < 0:
            shown.append(entry)
        elif (folder := {"subdir": name[: cut + len(delimiter)]}) not in shown[-1:] and folder["subdir"] != marker:
            shown.append(folder)
    if wants_json(call):
        return Answer(200, shown[:limit], headers)
    lines = "".join(f"{each.get('subdir') or each['name']}\n" for each in shown[:limit])
    return Answer(200 if lines else 204, lines.encode(), {**headers, "content-type": "text/plain; charset=utf-8"})


def _usage(call: SandboxCall, container: Json) -> Json:
    held = call.store.find("objects", "container_id", container["id"])
    return {"name": container["name"], "count": len(held), "bytes": sum(each["bytes"] for each in held)}


def show_account(call: SandboxCall, place: Place) -> Answer:
    found = [_usage(call, each) for each in call.store.find("containers", "project_id", place.project_id)]
    counts = {
        "x-account-container-count": str(len(found)),
        "x-account-object-count": str(sum(each["count"] for each in found)),
        "x-account-bytes-used": str(sum(each["bytes"] for each in found)),
    }
    return _listing(call, sorted(found, key=lambda each: each["name"]), get_account(call, place)["headers"] | counts)


def update_account(call: SandboxCall, place: Place) -> Answer:
    account = get_account(call, place)
    call.store.put("accounts", account | {"headers": with_metadata(call, account["headers"], "account")})
    return NO_CONTENT


def _entry(record: Json) -> Json:
    modified = timestamp(record["time"], f".{int(record['time'] % 1 * 1e6):06d}")
    return pick(record, "name", "hash", "bytes", "content_type") | {"last_modified": modified}


def show_container(call: SandboxCall, place: Place) -> Answer:
    container = get_container(call, place)
    usage, headers = _usage(call, container), container["headers"]
    headers = {name: value for name, value in headers.items() if name not in _FOR_OWNERS or is_owner(call, place)}
    headers |= {"x-container-object-count": str(usage["count"]), "x-container-bytes-used": str(usage["bytes"])}
    current = call.store.find("objects", "container_id", container["id"])
    if "versions" not in call.query or call.world.profile.object_versioning != "by id":
        return _listing(call, sorted(map(_entry, current), key=lambda each: each["name"]), headers)
    versions = call.store.find("object_versions", "container_id", container["id"])[::-1]
    newest: dict[str, Json] = {}
    entries = [
        _entry(each)
        | {"version_id": each.get("version_id", "null"), "is_latest": newest.setdefault(each["name"], each) is each}
        for each in (*(each for each in current if "version_id" not in each), *versions)
    ]
    return _listing(call, sorted(entries, key=lambda each: each["name"]), headers)


def _configure(call: SandboxCall, container: Json) -> None:
    versioning = call.world.profile.object_versioning
    if versioning == "none" and call.headers.get(VERSIONS_LOCATION):
        raise ApiError(412, "Versioned Writes is disabled", "PreconditionFailed")
    known = (*_ACLS, VERSIONS_LOCATION, *([VERSIONS_ENABLED] if versioning == "by id" else []))
    headers = with_metadata(call, container["headers"], "container", *known)
    if VERSIONS_ENABLED in headers:
        if VERSIONS_LOCATION in headers:
            raise ApiError(400, "Cannot enable object versioning on a container that has a versions location.")
        headers[VERSIONS_ENABLED] = str(headers[VERSIONS_ENABLED].lower() == "true")
    call.store.put("containers", container | {"headers": headers})


def create_container(call: SandboxCall, place: Place) -> Answer:
    if len(place.container.encode()) > (255 if is_rgw(call) else 256) or (is_rgw(call) and place.container[0] == "."):
        raise ApiError(400, "The container's name is not valid.", "InvalidBucketName")
    existing = call.store.get("containers", place.container_id)
    new = {"id": place.container_id, "name": place.container, "project_id": place.project_id, "headers": {}}
    _configure(call, existing or new)
    return Answer(202 if existing else 201)


def update_container(call: SandboxCall, place: Place) -> Answer:
    _configure(call, get_container(call, place))
    return NO_CONTENT


def delete_container(call: SandboxCall, place: Place) -> Answer:
    id_ = get_container(call, place)["id"]
    if any(call.store.first(kind, "container_id", id_) for kind in ("objects", "object_versions")):
        raise ApiError(409, "There was a conflict when trying to complete your request.", "BucketNotEmpty")
    call.store.delete("containers", id_)
    return NO_CONTENT


OF_ACCOUNT = {"GET": show_account, "HEAD": show_account, "POST": update_account}
HANDLERS = {
    "GET": show_container,
    "HEAD": show_container,
    "PUT": create_container,
    "POST": update_container,
    "DELETE": delete_container,
}

"""Snapshots and backups of volumes."""

from calor.sandbox.store import Json
from calor.sandbox.volume import volumes
from calor.sandbox.volume.common import MICROSECONDS, check_quota, routes
from calor.sandbox.web import (
    ACCEPTED,
    Answer,
    ApiError,
    SandboxCall,
    check_fields,
    listing,
    matching,
    pick,
    public,
    string_map,
    truth,
)
from calor.sandbox.world import World, forget, step

_LABELS = ("name", "description", "display_name", "display_description")


def _get(call: SandboxCall, kind: str, id_: str) -> Json:
    return call.owned(kind, id_, f"{kind[:-1].title()} {id_} could not be found.")


def _start_copy(call: SandboxCall, kind: str, body: Json, *, in_use_is_fine: bool) -> Json:
    world, volume = call.world, volumes.get_volume(call, body["volume_id"])
    is_forced = in_use_is_fine or truth(body.get("force") or False, "force")
    volumes.require_status(volume, "available", *(["in-use"] if is_forced else []))
    if kind == "snapshots":
        check_quota(world, call.project_id, volume["volume_type"], {kind: 1, "gigabytes": volume["size"]})
    else:
        check_quota(world, call.project_id, None, {kind: 1, "backup_gigabytes": volume["size"]})
    copy = {
        "id": world.uuid(),
        "name": None,
        "description": None,
        **volumes.labels(body),
        "status": "creating",
        "volume_id": volume["id"],
        "size": volume["size"],
        "metadata": string_map(body.get("metadata") or {}),
        "project_id": call.project_id,
        "created_at": world.stamp(MICROSECONDS),
        "updated_at": None,
    }
    if kind == "backups":
        copy["_contents"] = pick(volume, "bootable", "volume_image_metadata")
    world.later(finish_copy, kind, copy["id"], "error" if world.faults.breaks(kind) else "available")
    return call.store.put(kind, copy)


@step
def finish_copy(world: World, kind: str, id_: str, status: str) -> None:
    if copy := world.store.get(kind, id_):
        world.store.put(kind, copy | {"status": status, "updated_at": world.stamp(MICROSECONDS)})


def _delete(call: SandboxCall, kind: str, id_: str) -> Answer:
    copy = _get(call, kind, id_)
    if copy["status"] not in ("available", "error"):
        raise ApiError(400, f"Invalid {kind[:-1]}: {kind[:-1].title()} status must be available or error")
    call.store.put(kind, copy | {"status": "deleting"})
    call.world.later(forget, kind, id_)
    return ACCEPTED


def snapshot_view(snapshot: Json) -> Json:
    shown = public(snapshot)
    shown["os-extended-snapshot-attributes:project_id"] = shown.pop("project_id")
    return shown


@routes.on("POST", "/snapshots")
def create_snapshot(call: SandboxCall) -> Answer:
    body = check_fields(
        "snapshot", call.envelope("snapshot"), (*_LABELS, "volume_id", "force", "metadata"), ["volume_id"]
    )
    return Answer(
        202, {"snapshot": snapshot_view(_start_copy(call, "snapshots", body, in_use_is_fine=call.version >= 66))}
    )


@routes.on("GET", "/snapshots", "/snapshots/detail")
def list_snapshots(call: SandboxCall) -> Json:
    found = matching(call, call.listed("snapshots"), "name", "status", "volume_id")
    return listing(call, "snapshots", found, snapshot_view, bad_marker=404)


@routes.on("GET", "/snapshots/*")
def show_snapshot(call: SandboxCall, id_: str) -> Json:
    return {"snapshot": snapshot_view(_get(call, "snapshots", id_))}


@routes.on("PUT", "/snapshots/*")
def update_snapshot(call: SandboxCall, id_: str) -> Json:
    changes = volumes.labels(check_fields("snapshot", call.envelope("snapshot"), _LABELS))
    return {"snapshot": snapshot_view(call.store.put("snapshots", _get(call, "snapshots", id_) | changes))}


@routes.on("DELETE", "/snapshots/*")
def delete_snapshot(call: SandboxCall, id_: str) -> Answer:
    return _delete(call, "snapshots", id_)


@routes.on("POST", "/backups")
def create_backup(call: SandboxCall) -> Answer:
    allowed = (*_LABELS, "volume_id", "force", "metadata", "container", "incremental", "snapshot_id")
    body = check_fields("backup", call.envelope("backup"), allowed, ["volume_id"])
    if not call.world.profile.has_backups:
        raise ApiError(503, "Service cinder-backup could not be found.")
    return Answer(202, {"backup": pick(_start_copy(call, "backups", body, in_use_is_fine=False), "id", "name")})


@routes.on("GET", "/backups", "/backups/detail")
def list_backups(call: SandboxCall) -> Json:
    found = matching(call, call.listed("backups"), "name", "status", "volume_id")
    return listing(call, "backups", found, public, bad_marker=404)


@routes.on("GET", "/backups/*")
def show_backup(call: SandboxCall, id_: str) -> Json:
    return {"backup": public(_get(call, "backups", id_))}


@routes.on("DELETE", "/backups/*")
def delete_backup(call: SandboxCall, id_: str) -> Answer:
    return _delete(call, "backups", id_)


@routes.on("POST", "/backups/*/restore")
def restore_backup(call: SandboxCall, id_: str) -> Answer:
    backup, body = _get(call, "backups", id_), call.body.get("restore") or {}
    if body.get("volume_id"):
        volume = volumes.get_volume(call, body["volume_id"])
        volumes.require_status(volume, "available")
        volumes.save(call.world, volume, status="restoring-backup")
        call.world.later(volumes.settle_volume, volume["id"], "restoring-backup", backup.get("_contents", {}))
    else:
        volume = volumes.add_volume(
            call, {"backup_id": backup["id"], "name": body.get("name") or f"restore_backup_{id_}"}
        )
    return Answer(202, {"restore": {"backup_id": id_, "volume_id": volume["id"], "volume_name": volume["name"]}})

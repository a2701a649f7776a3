"""Volumes, and Cinder's part in attaching them."""

import json

from calor.sandbox.image import find_image, visible_images
from calor.sandbox.store import Json
from calor.sandbox.volume.common import MICROSECONDS, check_quota, find_type, of_type, routes
from calor.sandbox.web import (
    ACCEPTED,
    Answer,
    ApiError,
    SandboxCall,
    check_fields,
    fields_at,
    listing,
    matching,
    one_of,
    pick,
    public,
    string_map,
    text,
    truth,
    whole,
)
from calor.sandbox.world import HOST, ZONE, World, step

_CREATE_FIELDS = (
    "size name description display_name display_description volume_type metadata snapshot_id source_volid "
    "consistencygroup_id availability_zone multiattach image_id imageRef"
)
_STRICT_SINCE = 53


def get_volume(call: SandboxCall, id_: str) -> Json:
    return call.owned("volumes", id_, f"Volume {id_} could not be found.")


def save(world: World, volume: Json, **changes: object) -> Json:
    volume.update(changes, updated_at=world.stamp(MICROSECONDS))
    return world.store.put("volumes", volume)


def view(call: SandboxCall, volume: Json) -> Json:
    shown = public(volume)
    shown["os-vol-tenant-attr:tenant_id"] = project_id = shown.pop("project_id")
    shown["links"] = [{"rel": "self", "href": f"{call.world.base_url}/volume/v3/{project_id}/volumes/{volume['id']}"}]
    shown["metadata"] = volume["metadata"] | volume["_admin_metadata"]
    if call.is_admin:
        shown |= {"os-vol-host-attr:host": HOST, "migration_status": None}
    return shown


def invalid_volume(reason: str) -> ApiError:
    return ApiError(400, f"Invalid volume: {reason}")


def require_status(volume: Json, *allowed: str) -> None:
    if volume["status"] not in allowed:
        wanted = " or ".join(allowed)
        raise invalid_volume(
            f"Volume {volume['id']} status must be {wanted}, but current status is: {volume['status']}."
        )


def labels(body: Json) -> Json:
    """The name and description in a request, which may also call them `display_name` and `display_description`."""
    given = {key: body[name] for key in ("name", "description") for name in (f"display_{key}", key) if name in body}
    return {key: None if value is None else text(value, key) for key, value in given.items()}


def _source(call: SandboxCall, body: Json) -> Json:
    """What a new volume inherits from the image, snapshot, volume or backup that fills it."""
    image_ref = body.get("imageRef") or body.get("image_id")
    if sum(map(bool, (image_ref, *map(body.get, ("snapshot_id", "source_volid", "backup_id"))))) > 1:
        raise ApiError(400, "Invalid input received: a volume can have only one source.")
    inherited = ("size", "volume_type", "bootable", "volume_image_metadata")
    if id_ := body.get("snapshot_id"):
        snapshot = call.owned("snapshots", id_, f"Snapshot {id_} could not be found.")
        if snapshot["status"] != "available":
            raise ApiError(400, "Invalid snapshot: Originating snapshot status must be one of 'available' values")
        return pick(call.store.load("volumes", snapshot["volume_id"]), *inherited) | pick(snapshot, "size")
    if id_ := body.get("source_volid"):
        original = get_volume(call, id_)
        require_status(original, "available", "in-use")
        return pick(original, *inherited)
    if id_ := body.get("backup_id"):
        backup = call.owned("backups", id_, f"Backup {id_} could not be found.")
        if backup["status"] != "available":
            raise ApiError(400, "Invalid backup: Backup status must be available")
        return pick(backup, "size") | dict(backup.get("_contents", {}))
    if not image_ref:
        return {}
    image = find_image(call, image_ref) or next((i for i in visible_images(call) if i["name"] == image_ref), None)
    if image is None:
        raise ApiError(400, "Invalid image identifier or unable to access requested image.")
    metadata = {"image_id": image["id"], "image_name": image["name"]}
    return {"bootable": "true", "volume_image_metadata": metadata, "min_disk": image["min_disk"]}


def _is_multiattach(volume_type: Json) -> bool:
    return bool(volume_type["extra_specs"].get("multiattach") == "<is> True")


def add_volume(call: SandboxCall, body: Json, *, at_once: bool = False) -> Json:
    """Create a volume. It normally becomes available after a delay.

    `at_once` skips the delay. It is for a volume that is made while a server is built, since the build has its own
    delay.
    """
    world, source = call.world, _source(call, body)
    if body.get("multiattach") is not None and truth(body["multiattach"], "multiattach"):
        raise ApiError(400, "multiattach parameter has been removed. Use a volume type that allows it.")
    size = whole(source.get("size") if body.get("size") is None else body["size"], "size", least=1)
    if size < source.get("size", 0):
        raise ApiError(400, f"Invalid input received: Volume size '{size}'GB cannot be smaller than its source.")
    if size < (least := source.get("min_disk", 0)):
        reason = f"Volume size {size}GB cannot be smaller than the image minDisk size {least}GB."
        raise ApiError(400, f"Invalid input received: {reason}")
    if body.get("availability_zone") not in (None, "", *world.zones("volume")):
        raise ApiError(400, f"Availability zone '{body['availability_zone']}' is invalid.")
    volume_type = find_type(call, body.get("volume_type") or source.get("volume_type") or "__DEFAULT__")
    check_quota(world, call.project_id, volume_type["name"], {"volumes": 1, "gigabytes": size})
    volume = {
        "id": world.uuid(),
        "name": None,
        "description": None,
        **labels(body),
        "status": "creating",
        "size": size,
        "availability_zone": body.get("availability_zone") or ZONE,
        "volume_type": volume_type["name"],
        "snapshot_id": body.get("snapshot_id"),
        "source_volid": body.get("source_volid"),
        "metadata": string_map(body.get("metadata") or {}),
        "project_id": call.project_id,
        "user_id": call.user_id,
        "bootable": "false",
        "encrypted": False,
        "multiattach": _is_multiattach(volume_type),
        "replication_status": None,
        "consistencygroup_id": None,
        "attachments": [],
        "created_at": world.stamp(MICROSECONDS),
        "updated_at": None,
        "_admin_metadata": {},
    }
    outcome = {"status": "available", **pick(source, "bootable", "volume_image_metadata")}
    if world.faults.breaks("volumes"):
        outcome = {"status": "error"}
    if at_once:
        return save(world, volume, **outcome)
    world.later(settle_volume, volume["id"], "creating", outcome)
    return call.store.put("volumes", volume)


@step
def settle_volume(world: World, id_: str, during: str, changes: Json) -> None:
    volume = world.store.get("volumes", id_)
    if volume and volume["status"] == during:
        save(world, volume, **{"status": resting_status(volume), **changes})


def resting_status(volume: Json) -> str:
    if volume["attachments"]:
        return "in-use"
    return "reserved" if volume.get("_reserved_for") else "available"


@routes.on("POST", "/volumes")
def create_volume(call: SandboxCall) -> Answer:
    body = call.envelope("volume")
    allowed = fields_at(call.version, _CREATE_FIELDS, {"group_id": 13, "backup_id": 47})
    if call.version >= _STRICT_SINCE:
        check_fields("volume", body, allowed)
    return Answer(202, {"volume": view(call, add_volume(call, pick(body, *allowed)))})


@routes.on("GET", "/volumes", "/volumes/detail")
def list_volumes(call: SandboxCall) -> Json:
    latest = call.latest("volumes", sort="updated_at:desc")
    found = matching(call, call.listed("volumes") if latest is None else latest, "name", "status", "availability_zone")
    if wanted := call.param("metadata"):
        try:
            pairs = json.loads(wanted if '"' in wanted else wanted.replace("'", '"')).items()
        except (ValueError, AttributeError):
            raise ApiError(400, "The metadata filter must be a map.") from None
        found = [volume for volume in found if pairs <= volume["metadata"].items()]
    if call.param("sort") == "updated_at:desc":
        found.sort(key=lambda volume: volume["updated_at"] or "", reverse=True)
    if "bootable" in call.query:
        found = [volume for volume in found if truth(volume["bootable"]) == call.flag("bootable")]

    def shown(volume: Json) -> Json:
        return view(call, volume) if call.path.endswith("detail") else pick(view(call, volume), "id", "name", "links")

    return listing(call, "volumes", found, shown, bad_marker=404)


@routes.on("GET", "/volumes/*")
def show_volume(call: SandboxCall, id_: str) -> Json:
    return {"volume": view(call, get_volume(call, id_))}


@routes.on("PUT", "/volumes/*")
def update_volume(call: SandboxCall, id_: str) -> Json:
    allowed = ("name", "description", "display_name", "display_description", "metadata")
    body = check_fields("volume", call.envelope("volume"), allowed)
    changes = labels(body) | ({"metadata": string_map(body["metadata"] or {})} if "metadata" in body else {})
    return {"volume": view(call, save(call.world, get_volume(call, id_), **changes))}


@routes.on("DELETE", "/volumes/*")
def delete_volume(call: SandboxCall, id_: str) -> Answer:
    volume = get_volume(call, id_)
    has_snapshots = call.store.first("snapshots", "volume_id", id_) and not call.flag("cascade")
    if volume["status"] not in ("available", "error") or has_snapshots:
        raise invalid_volume(
            "Volume status must be available or error or error_restoring or error_extending or error_managing "
            "and must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, "
            "or be disassociated from snapshots after volume transfer."
        )
    start_deleting(call.world, volume)
    return ACCEPTED


def start_deleting(world: World, volume: Json) -> None:
    save(world, volume, status="deleting")
    world.later(remove_volume, volume["id"])


@step
def remove_volume(world: World, id_: str) -> None:
    with world.along_with(id_):
        for snapshot in world.store.find("snapshots", "volume_id", id_):
            world.store.delete("snapshots", snapshot["id"])
    world.store.delete("volumes", id_)


@routes.on("GET", "/volumes/*/metadata")
def show_metadata(call: SandboxCall, id_: str) -> Json:
    return pick(get_volume(call, id_), "metadata")


@routes.on("PUT", "/volumes/*/metadata")
@routes.on("POST", "/volumes/*/metadata")
def set_metadata(call: SandboxCall, id_: str) -> Json:
    volume = get_volume(call, id_)
    kept = volume["metadata"] if call.method == "POST" else {}
    return pick(save(call.world, volume, metadata=kept | string_map(call.envelope("metadata"))), "metadata")


@routes.on("DELETE", "/volumes/*/metadata/*")
def delete_metadata(call: SandboxCall, id_: str, key: str) -> Answer:
    if "/" in key:
        raise ApiError(404, "The resource could not be found.")
    # Cinder reads a ".json" ending as the reply's format, and not as part of the key.
    volume, key = get_volume(call, id_), key.removesuffix(".json")
    if volume["metadata"].pop(key, None) is None:
        raise ApiError(404, f"Volume {id_} has no metadata with key {key}.")
    save(call.world, volume)
    return Answer(200)


@routes.on("POST", "/volumes/*/action")
def act_on_volume(call: SandboxCall, id_: str) -> Answer:
    world, volume, action = call.world, get_volume(call, id_), next(iter(call.body), "")
    match action:
        case "os-extend":
            body = check_fields(action, call.body[action], ["new_size"], ["new_size"])
            size = whole(body["new_size"], "new_size", least=1)
            require_status(volume, "available", *(["in-use"] if call.version >= 42 else []))
            if size <= volume["size"]:
                raise ApiError(400, "Invalid input received: New size for extend must be greater than current size.")
            check_quota(world, volume["project_id"], volume["volume_type"], {"gigabytes": size - volume["size"]})
            save(world, volume, status="extending")
            world.later(settle_volume, id_, "extending", {"size": size})
        case "os-retype":
            body = check_fields(action, call.body[action], ["new_type", "migration_policy"], ["new_type"])
            one_of(body.get("migration_policy"), "migration_policy", None, "never", "on-demand")
            require_status(volume, "available", "in-use")
            new = find_type(call, body["new_type"])
            if new["name"] == volume["volume_type"]:
                raise ApiError(400, "Invalid input received: New volume type is the same as the current one.")
            check_quota(world, volume["project_id"], None, of_type(new["name"], volumes=1, gigabytes=volume["size"]))
            save(world, volume, status="retyping")
            world.later(
                settle_volume, id_, "retyping", {"volume_type": new["name"], "multiattach": _is_multiattach(new)}
            )
        case "os-update_readonly_flag":
            body = check_fields(action, call.body[action], ["readonly"], ["readonly"])
            require_status(volume, "available")
            save(world, volume, _admin_metadata={"readonly": str(truth(body["readonly"], "readonly"))})
        case "os-set_bootable":
            save(world, volume, bootable=str(truth(call.envelope(action).get("bootable"), "bootable")).lower())
            return Answer(200)
        case "os-reset_status":
            call.require_admin("volume_extension:volume_admin_actions:reset_status")
            save(world, volume, **pick(call.envelope(action), "status"))
        case _:
            raise ApiError(400, f"There is no such action: {action}")
    return ACCEPTED


def reserve(world: World, volume: Json, server_id: str) -> None:
    """Reserve the volume for a server. Cinder does not show which server."""
    save(world, volume, status="reserved", _reserved_for=[*volume.get("_reserved_for", []), server_id])


def _let_go(volume: Json, server_id: str) -> None:
    volume["attachments"] = [each for each in volume["attachments"] if each["server_id"] != server_id]
    volume["_reserved_for"] = [each for each in volume.get("_reserved_for", []) if each != server_id]


def attach(world: World, volume: Json, server_id: str, device: str | None, attachment_id: str) -> None:
    attachment = {
        "id": volume["id"],
        "volume_id": volume["id"],
        "attachment_id": attachment_id,
        "server_id": server_id,
        "host_name": None,
        "device": device,
        "attached_at": world.stamp(MICROSECONDS),
    }
    _let_go(volume, server_id)
    save(world, volume, status="in-use", attachments=[*volume["attachments"], attachment])


def detach(world: World, volume: Json, server_id: str, *, stays_reserved: bool = False) -> None:
    _let_go(volume, server_id)
    if stays_reserved:
        volume["_reserved_for"].append(server_id)
    is_held = volume["status"] in ("reserved", "attaching", "in-use", "detaching")
    save(world, volume, status=resting_status(volume) if is_held else volume["status"])

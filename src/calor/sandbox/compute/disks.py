"""A server's volumes."""

from itertools import product
from string import ascii_lowercase

from calor.sandbox.compute.common import get_server, require_state, require_unlocked, routes, save
from calor.sandbox.compute.history import record_failure
from calor.sandbox.store import Json
from calor.sandbox.volume import volumes
from calor.sandbox.web import (
    ACCEPTED,
    Answer,
    ApiError,
    SandboxCall,
    check_fields,
    fields_at,
    invalid,
    is_uuid,
    pick,
    truth,
)
from calor.sandbox.world import World, step

ROOT_DEVICE = "/dev/sda"
_CHANGEABLE = ("active", "paused", "stopped", "resized")
_SHELVED = ("shelved", "shelved_offloaded")


def boots_from_volume(server: Json) -> bool:
    return any(disk["device"] == ROOT_DEVICE for disk in server["disks"])


def _free_device(server: Json) -> str:
    taken = {ROOT_DEVICE, *(disk["device"] for disk in server["disks"])}
    names = (f"/dev/sd{first}{last}" for first, last in product(("", *ascii_lowercase), ascii_lowercase))
    return next(name for name in names if name not in taken)


def add_disk(world: World, server: Json, volume_id: str, details: Json, *, is_root: bool = False) -> Json:
    """Add a volume under the next free device name. Nova ignores the name that a request asks for."""
    disk = {
        "volume_id": volume_id,
        "device": ROOT_DEVICE if is_root else _free_device(server),
        "tag": details.get("tag"),
        "delete_on_termination": truth(details.get("delete_on_termination", False), "delete_on_termination"),
        "attachment_id": world.uuid(),
        "bdm_uuid": world.uuid(),
    }
    server["disks"].append(disk)
    return disk


def reserve(call: SandboxCall, server: Json, volume: Json) -> None:
    if any(disk["volume_id"] == volume["id"] for disk in server["disks"]):
        raise volumes.invalid_volume(f"volume {volume['id']} already attached")
    if volume["multiattach"] and call.version < 60:
        raise ApiError(400, "Multiattach volumes are only supported starting with compute API version 2.60.")
    volumes.require_status(volume, "available", *(["in-use", "reserved"] if volume["multiattach"] else []))
    volumes.reserve(call.world, volume, server["id"])


def connect(world: World, server: Json, disk: Json) -> None:
    if volume := world.store.get("volumes", disk["volume_id"]):
        volumes.attach(world, volume, server["id"], disk["device"], disk["attachment_id"])


def connect_all(world: World, server: Json) -> None:
    for disk in server["disks"]:
        disk["device"] = disk["device"] or _free_device(server)
        connect(world, server, disk)


def _release(world: World, server: Json, disk: Json) -> bool:
    """Detach a volume, and delete it if it has delete_on_termination. Returns whether it is being deleted."""
    if (volume := world.store.get("volumes", disk["volume_id"])) is None:
        return False
    volumes.detach(world, volume, server["id"])
    is_needed = volumes.resting_status(volume) != "available" or world.store.first(
        "snapshots", "volume_id", volume["id"]
    )
    if is_needed or not disk["delete_on_termination"]:
        return False
    volumes.start_deleting(world, volume)
    return True


def release_all(world: World, server: Json) -> None:
    """Detach a deleted server's volumes, and delete those with delete_on_termination."""
    # Volumes that are being deleted stay in the server's record, or they would be logged as detached as well.
    save(world, server, disks=[disk for disk in server["disks"] if _release(world, server, disk)])


def _require_changeable(call: SandboxCall, server: Json, action: str) -> None:
    require_unlocked(call, server)
    require_state(server, action, *_CHANGEABLE, *(_SHELVED if call.version >= 20 else ()))


def _view(call: SandboxCall, server: Json, disk: Json) -> Json:
    shown = {"serverId": server["id"], "volumeId": disk["volume_id"], "id": disk["volume_id"]}
    shown |= pick(disk, *sorted(fields_at(call.version, "device", {"tag": 70, "delete_on_termination": 79})))
    if call.version >= 89 and call.method != "POST":
        del shown["id"]
        shown |= pick(disk, "attachment_id", "bdm_uuid")
    return shown


def _find(server: Json, volume_id: str) -> Json | None:
    return next((disk for disk in server["disks"] if disk["volume_id"] == volume_id), None)


def _get(server: Json, volume_id: str) -> Json:
    if (disk := _find(server, volume_id)) is None:
        raise ApiError(404, f"Instance {server['id']} is not attached to volume {volume_id}")
    return disk


@routes.on("GET", "/servers/*/os-volume_attachments")
def list_attachments(call: SandboxCall, id_: str) -> Json:
    server = get_server(call, id_)
    return {"volumeAttachments": [_view(call, server, disk) for disk in server["disks"]]}


@routes.on("GET", "/servers/*/os-volume_attachments/*")
def show_attachment(call: SandboxCall, id_: str, volume_id: str) -> Json:
    server = get_server(call, id_)
    return {"volumeAttachment": _view(call, server, _get(server, volume_id))}


@routes.on("POST", "/servers/*/os-volume_attachments")
def attach_volume(call: SandboxCall, id_: str) -> Answer:
    allowed = fields_at(call.version, "volumeId device", {"tag": 49, "delete_on_termination": 79})
    body = check_fields("volumeAttachment", call.envelope("volumeAttachment"), allowed, ["volumeId"])
    if not is_uuid(body["volumeId"]):
        raise invalid("volumeId", body["volumeId"], "It is not a 'uuid'")
    if body.get("device") is not None and not str(body["device"]).startswith("/dev/"):
        raise invalid("device", body["device"], "It is not a device's path")
    server = get_server(call, id_)
    _require_changeable(call, server, "attach_volume")
    volume, is_offloaded = volumes.get_volume(call, body["volumeId"]), server["vm_state"] == "shelved_offloaded"
    if is_offloaded and body.get("tag"):
        raise ApiError(400, "A volume cannot be attached with a tag to a shelved-offloaded instance.")
    if is_offloaded and volume["multiattach"]:
        raise ApiError(400, "A multiattach volume cannot be attached to a shelved-offloaded instance.")
    reserve(call, server, volume)
    disk = add_disk(call.world, server, body["volumeId"], body)
    if is_offloaded:
        # An offloaded server is on no host, so Nova attaches the volume at once. The volume gets its device name only
        # when the server is unshelved.
        disk["device"] = None
        connect(call.world, server, disk)
    else:
        call.world.later(finish_attaching, id_, disk["volume_id"])
    save(call.world, server)
    return ACCEPTED if call.version >= 101 else Answer(200, {"volumeAttachment": _view(call, server, disk)})


@step
def finish_attaching(world: World, server_id: str, volume_id: str) -> None:
    if (server := world.store.get("servers", server_id)) and (disk := _find(server, volume_id)):
        connect(world, server, disk)


@routes.on("PUT", "/servers/*/os-volume_attachments/*")
def update_attachment(call: SandboxCall, id_: str, volume_id: str) -> Answer:
    later_fields = dict.fromkeys(("delete_on_termination", "device", "tag", "serverId", "id"), 85)
    allowed = fields_at(call.version, "volumeId", later_fields)
    body = check_fields("volumeAttachment", call.envelope("volumeAttachment"), allowed, ["volumeId"])
    server = get_server(call, id_)
    if call.version < 85 or body["volumeId"] != volume_id:
        raise ApiError(403, "Policy doesn't allow os_compute_api:os-volumes-attachments:swap to be performed.")
    disk = _get(server, volume_id)
    if any(body.get(name, disk[name]) != disk[name] for name in ("device", "tag")):
        raise ApiError(400, "Only delete_on_termination can be changed.")
    if "delete_on_termination" in body:
        disk["delete_on_termination"] = truth(body["delete_on_termination"], "delete_on_termination")
    save(call.world, server)
    return ACCEPTED


@routes.on("DELETE", "/servers/*/os-volume_attachments/*")
def detach_volume(call: SandboxCall, id_: str, volume_id: str) -> Answer:
    server, volume = get_server(call, id_), volumes.get_volume(call, volume_id)
    if (disk := _get(server, volume_id))["device"] == ROOT_DEVICE:
        raise ApiError(400, "Cannot detach a root device volume")
    _require_changeable(call, server, "detach_volume")
    if server["vm_state"] == "shelved_offloaded":
        # For an offloaded server, Nova detaches with the code that cleans up after a deleted server. So a volume with
        # delete_on_termination is deleted, though the request was only to detach it.
        server["disks"].remove(disk)
        save(call.world, server)
        _release(call.world, server, disk)
        return ACCEPTED
    volumes.require_status(volume, "in-use")
    volumes.save(call.world, volume, status="detaching")
    call.world.later(give_up_detaching if call.world.faults.breaks("detachments") else finish_detaching, id_, volume_id)
    return ACCEPTED


@step
def give_up_detaching(world: World, server_id: str, volume_id: str) -> None:
    if (server := world.store.get("servers", server_id)) and (disk := _find(server, volume_id)):
        record_failure(world, server, "detach_volume", f"Device detach failed for {disk['device']}: the guest kept it")
        volumes.settle_volume(world, volume_id, "detaching", {})


@step
def finish_detaching(world: World, server_id: str, volume_id: str) -> None:
    if (server := world.store.get("servers", server_id)) and (disk := _find(server, volume_id)):
        server["disks"].remove(disk)
        save(world, server)
        if volume := world.store.get("volumes", volume_id):
            volumes.detach(world, volume, server_id)

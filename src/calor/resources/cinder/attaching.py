"""Attaching and detaching volumes. Nova does both, and Cinder shows the progress.

Cinder's `reserved` status is ambiguous. A volume has it briefly while being attached, but also indefinitely while its
server is shelved and offloaded, or is in ERROR because Nova found no host.
"""

import asyncio
from dataclasses import replace

from calor.cloud.client import Cloud
from calor.cloud.collection import SERVERS, VOLUMES, Collection, Document
from calor.resources import halted_servers, server_history
from calor.template.values import Json, Value
from calor.types.contract import BlockedBy, Claim, Failure, Instance, Wait
from calor.types.fields import without_empty
from calor.types.notes import scratch_as

IN_TRANSITION = frozenset(
    {
        "creating",
        "downloading",
        "uploading",
        "reserved",
        "attaching",
        "detaching",
        "extending",
        "retyping",
        "backing-up",
        "restoring-backup",
        "maintenance",
        "deleting",
    }
)
FIRST_DEVICE = "(/dev/)?(v|s|xv|h)da1?"
_RESERVED = "reserved"
_SHELVED, _MULTIATTACH, _DELETE_ON_TERMINATION, SET_TERMINATION = "2.20", "2.60", "2.79", "2.85"


def volume_claim(volume_id: Value, property: str, *, lendable: bool = True) -> Claim:
    return Claim(("volume", volume_id), property, f"volume {volume_id}", lendable)


def attachments_of(server_id: str) -> Collection:
    path = f"/servers/{server_id}/os-volume_attachments"
    return Collection("compute", path, "volumeAttachment", "volumeAttachments", id_key="volumeId")


def servers_of(volume: Document) -> list[str]:
    return [each["server_id"] for each in volume["attachments"]]


def is_made_by_nova(volume: Document) -> bool:
    """Whether Nova seems to have created the volume at boot: it has no name, and came from an image or snapshot."""
    return not volume["name"] and bool(volume["snapshot_id"] or volume.get("volume_image_metadata"))


def transition(volume: Document) -> Wait | None:
    return Wait(f"volume {volume['id']} is {volume['status']}") if volume["status"] in IN_TRANSITION else None


def _volumes_of(server: Document) -> dict[str, bool]:
    listed = server.get("os-extended-volumes:volumes_attached", ())
    return {each["id"]: bool(each.get("delete_on_termination")) for each in listed}


async def reserved_for(cloud: Cloud, volume: Document) -> Document | None:
    """The server, if any, that keeps this volume `reserved` indefinitely because it is offloaded or in ERROR."""
    if volume["status"] != _RESERVED:
        return None
    statuses = (halted_servers.OFFLOADED, "ERROR")
    groups = await asyncio.gather(*(SERVERS.having(cloud, "status", each) for each in statuses))
    holders = (server for group in groups for server in group if volume["id"] in _volumes_of(server))
    return next((server for server in holders if halted_servers.is_in(server, statuses)), None)


async def wait_until_idle(cloud: Cloud, volume: Document, server_id: str | None = None) -> Wait | None:
    """Wait while the volume is busy.

    Raises BlockedBy if it is reserved indefinitely for a server other than this one.
    """
    if (holder := await reserved_for(cloud, volume)) is None:
        return transition(volume)
    if holder["id"] != server_id:
        raise BlockedBy(holder["id"], _held_by(holder, volume))
    return None


def _held_by(server: Document, volume: Document) -> str:
    remedy = (
        "Detach it, or unshelve the server" if server["status"] == halted_servers.OFFLOADED else "Delete the server"
    )
    return f"Volume {volume['id']} is reserved for server {server['id']}, which is {server['status']}. {remedy}"


def is_attached(volume: Document, server_id: str) -> bool:
    """Whether the volume is attached to the server. Valid only once `wait_until_idle` has returned None for it."""
    return volume["status"] == _RESERVED or server_id in servers_of(volume)


async def existing_volume(cloud: Cloud, volume_id: str | None) -> Document:
    if not volume_id or (volume := await VOLUMES.get(cloud, volume_id)) is None:
        raise Failure(f"Volume {volume_id} no longer exists")
    return volume


async def describe_attachment(cloud: Cloud, server_id: str, volume_id: str) -> Json | None:
    """What `ask_to_attach` needs to put an attachment back as it is now."""
    found = await replace(attachments_of(server_id), version=_DELETE_ON_TERMINATION).get(cloud, volume_id)
    return found and {name: found.get(name) for name in ("device", "tag", "delete_on_termination")}


def refuse_if_taken(volume: Document, server_id: str) -> None:
    if not volume.get("multiattach") and (others := [each for each in servers_of(volume) if each != server_id]):
        raise Failure(f"Volume {volume['id']} is already attached to server {others[0]}")


async def ask_to_attach(cloud: Cloud, server_id: str, volume: Document, details: Json) -> None:
    fields = without_empty({name: value or None for name, value in details.items()})
    if "device" in fields and not fields["device"].startswith("/dev/"):
        fields["device"] = f"/dev/{fields['device']}"
    version = _MULTIATTACH if volume.get("multiattach") or "tag" in fields else _SHELVED
    if "delete_on_termination" in fields:
        version = _DELETE_ON_TERMINATION
    await replace(attachments_of(server_id), version=version).create(cloud, {"volumeId": volume["id"], **fields})


async def require_attachable(cloud: Cloud, server_id: str, volume_id: str) -> None:
    if (server := await SERVERS.get(cloud, server_id)) and halted_servers.is_in(server, halted_servers.FOR_VOLUMES):
        raise Failure(halted_servers.explained(server, f"take volume {volume_id}"))


# `reattach` adds a key to `obj.scratch` for each attachment that it has requested from Nova.
_asked = scratch_as(dict[str, bool])


async def reattach(obj: Instance, server_id: str, volume_id: str, details: Json) -> Wait | None:
    """Restore an attachment that was removed temporarily. `obj` is the server or volume being changed."""
    cloud, asked = obj.cloud, _asked(obj)
    volume, key = await existing_volume(cloud, volume_id), f"attach {volume_id} to {server_id}"
    if wait := await wait_until_idle(cloud, volume, server_id):
        return wait
    if is_attached(volume, server_id):
        return None
    if key not in asked:
        refuse_if_taken(volume, server_id)
        await require_attachable(cloud, server_id, volume_id)
        await ask_to_attach(cloud, server_id, volume, details)
        asked[key] = True
    elif await attachments_of(server_id).get(cloud, volume_id) is None:
        raise Failure(f"Nova could not attach volume {volume_id} to server {server_id}")
    return Wait(f"attaching volume {volume_id}")


async def set_termination(cloud: Cloud, server_id: str, volume_id: str, deletes: bool) -> None:
    """Set whether Nova deletes a volume with its server."""
    if not await cloud.supports("compute", SET_TERMINATION):
        cannot = f"Nova can change that only from version {SET_TERMINATION} of its API. Detach the volume yourself"
        raise Failure(f"Volume {volume_id} has delete_on_termination on server {server_id}, and {cannot}")
    body = {"volumeAttachment": {"volumeId": volume_id, "delete_on_termination": deletes}}
    await cloud.call("compute", "PUT", attachments_of(server_id).url(volume_id), body, version=SET_TERMINATION)


async def detach(obj: Instance, server_id: str, volume_id: str) -> Wait | None:
    """Detach a volume. Returns None once the server, the volume or the attachment is gone."""
    cloud = obj.cloud
    volume, api = await VOLUMES.get(cloud, volume_id), replace(attachments_of(server_id), version=_SHELVED)
    if volume is None:
        return None
    is_reserved, is_known_to_cinder = volume["status"] == _RESERVED, server_id in servers_of(volume)
    if not is_reserved and (wait := transition(volume)):
        return wait
    # Cinder shows a detach as finished before Nova does. Wait for Nova too, since until then it refuses to attach the
    # volume again.
    if not is_known_to_cinder and await api.get(cloud, volume_id) is None:
        return None
    server = await SERVERS.get(cloud, server_id)
    if server is None or server["status"] == "DELETED":
        return None
    if task := server.get("OS-EXT-STS:task_state"):
        return Wait(f"server {server_id} is {task}")
    if server["status"] in halted_servers.FOR_VOLUMES:
        if not (is_known_to_cinder or is_reserved):
            return None  # Nova still lists the volumes of a server that failed to start, but has detached them.
        raise halted_servers.blocked(server, f"give up volume {volume_id}")
    if server["status"] == halted_servers.OFFLOADED:
        # When Nova detaches a volume from a shelved, offloaded server, it deletes the volume if `delete_on_termination`
        # is set. So clear that flag first.
        if _volumes_of(server).get(volume_id):
            await set_termination(cloud, server_id, volume_id, False)
    elif is_reserved or not is_known_to_cinder:
        return Wait(f"Nova is still attaching or detaching volume {volume_id}")
    await server_history.require_willing(obj, server_id, "detach_volume", what := f"volume {volume_id}")
    if not await api.delete(cloud, volume_id):
        return None
    server_history.note_asked(obj, server_id, what)
    return Wait(f"detaching {what}")

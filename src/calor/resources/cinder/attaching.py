"""Attaching and detaching volumes. Nova does both, and Cinder shows how far it has got."""

from dataclasses import replace

from calor.cloud.client import Cloud
from calor.cloud.collection import VOLUMES, Collection, Document
from calor.resources.contract import Claim, Failure, Wait
from calor.resources.fields import filled
from calor.template.values import Json, Value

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
_MULTIATTACH, _DELETE_ON_TERMINATION = "2.60", "2.79"


def volume_claim(volume_id: Value, property: str, *, lendable: bool = True) -> Claim:
    return Claim(("volume", volume_id), property, f"volume {volume_id}", lendable)


def attachments_of(server_id: str) -> Collection:
    path = f"/servers/{server_id}/os-volume_attachments"
    return Collection("compute", path, "volumeAttachment", "volumeAttachments", id_key="volumeId")


def servers_of(volume: Document) -> list[str]:
    return [each["server_id"] for each in volume["attachments"]]


def transition(volume: Document) -> Wait | None:
    return Wait(f"volume {volume['id']} is {volume['status']}") if volume["status"] in IN_TRANSITION else None


async def existing_volume(cloud: Cloud, volume_id: str | None) -> Document:
    if not volume_id or (volume := await VOLUMES.get(cloud, volume_id)) is None:
        raise Failure(f"Volume {volume_id} no longer exists")
    return volume


async def describe_attachment(cloud: Cloud, server_id: str, volume_id: str) -> Json | None:
    """What `ask_to_attach` needs to put an attachment back as it is now."""
    version = _DELETE_ON_TERMINATION if await cloud.supports("compute", _DELETE_ON_TERMINATION) else None
    found = await replace(attachments_of(server_id), version=version).get(cloud, volume_id)
    return found and {name: found.get(name) for name in ("device", "tag", "delete_on_termination")}


def refuse_if_taken(volume: Document, server_id: str) -> None:
    if not volume.get("multiattach") and (others := [each for each in servers_of(volume) if each != server_id]):
        raise Failure(f"Volume {volume['id']} is already attached to server {others[0]}")


async def ask_to_attach(cloud: Cloud, server_id: str, volume: Document, details: Json) -> None:
    fields = filled({name: value or None for name, value in details.items()})
    if "device" in fields and not fields["device"].startswith("/dev/"):
        fields["device"] = f"/dev/{fields['device']}"
    version = _MULTIATTACH if volume.get("multiattach") or "tag" in fields else None
    if "delete_on_termination" in fields:
        version = _DELETE_ON_TERMINATION
    await replace(attachments_of(server_id), version=version).create(cloud, {"volumeId": volume["id"], **fields})


async def reattach(cloud: Cloud, server_id: str, volume_id: str, details: Json, asked: Json) -> Wait | None:
    """Put back an attachment that was there before. `asked` must last from one call to the next."""
    volume, key = await existing_volume(cloud, volume_id), f"attach {volume_id} to {server_id}"
    if wait := transition(volume):
        return wait
    if server_id in servers_of(volume):
        return None
    if key not in asked:
        refuse_if_taken(volume, server_id)
        await ask_to_attach(cloud, server_id, volume, details)
        asked[key] = True
    elif await attachments_of(server_id).get(cloud, volume_id) is None:
        raise Failure(f"Nova could not attach volume {volume_id} to server {server_id}")
    return Wait(f"attaching volume {volume_id}")


async def detach(cloud: Cloud, server_id: str, volume_id: str) -> Wait | None:
    """Done when the server, the volume or the attachment is gone."""
    volume, api = await VOLUMES.get(cloud, volume_id), attachments_of(server_id)
    if volume is None:
        return None
    if wait := transition(volume):
        return wait
    # Nova forgets an attachment after Cinder does, and refuses to attach the volume again until then.
    is_known_to_nova = await (api.delete if server_id in servers_of(volume) else api.get)(cloud, volume_id)
    return Wait(f"detaching volume {volume_id}") if is_known_to_nova else None

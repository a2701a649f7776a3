"""Describing a project's volumes and their attachments for `calor generate`."""

import re
from collections.abc import AsyncIterator

from calor.cloud.collection import SERVERS_WITH_FLAVOR_IDS, VOLUMES, Document
from calor.resources.cinder.attaching import FIRST_DEVICE, is_made_by_nova
from calor.resources.cinder.names import VOLUME_TYPE
from calor.resources.zones import has_several_zones
from calor.types.contract import ResourceType
from calor.types.fields import TOKEN_KEY, without_empty
from calor.types.listing import Description, IdOf, Project

_CINDERS_KEYS = ("readonly", "attached_mode", TOKEN_KEY)


async def disks_of(project: Project, server: Document) -> tuple[Document | None, list[Document]]:
    """A server's boot volume, if it has one, and its others in the order of their devices, as Nova lists them."""
    disks = []
    for disk in server.get("os-extended-volumes:volumes_attached", ()):
        volume = await project.get(VOLUMES, disk["id"]) or {}
        devices = [each["device"] for each in volume.get("attachments", ()) if each["server_id"] == server["id"]]
        disks.append(
            disk | {"device": next(iter(devices), None) or "", "is_bootable": volume.get("bootable") == "true"}
        )
    disks.sort(key=lambda disk: (len(disk["device"]), disk["device"]))
    if server["image"] or not disks:
        return None, disks

    def likelihood(disk: Document) -> tuple[bool, ...]:
        # Only administrators see the root device. It is the first on its bus, but so is a CD-ROM beside it.
        device = disk["device"]
        is_root = device == server.get("OS-EXT-SRV-ATTR:root_device_name")
        return is_root, bool(re.fullmatch(FIRST_DEVICE, device)), disk["is_bootable"], "vd" in device

    root = max(disks, key=likelihood)
    return root, [disk for disk in disks if disk is not root]


async def volumes(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    if not (listed := await project.objects(VOLUMES)):
        return
    default_type = (await project.get(VOLUME_TYPE.api, "default") or {}).get("name")
    is_zoned = await has_several_zones(project, VOLUMES.service)
    for found in listed:
        image, kind = (found.get("volume_image_metadata") or {}).get("image_id"), found["volume_type"]
        props = {
            "name": found["name"],
            "description": found["description"],
            "size": found["size"],
            "image": image and IdOf(image, "glance.image", is_inline=True),
            "volume_type": IdOf(kind, VOLUME_TYPE.kind, is_inline=True) if kind not in (None, default_type) else None,
            "availability_zone": found["availability_zone"] if is_zoned else None,
            "read_only": found["metadata"].get("readonly") == "True" or None,
            "metadata": {key: value for key, value in sorted(found["metadata"].items()) if key not in _CINDERS_KEYS},
        }
        servers = [each["server_id"] for each in found["attachments"]]
        volume = Description(found["id"], found["name"], without_empty(props), named_after=servers[:1])
        if is_made_by_nova(found) and any(map(project.is_held, servers)):
            volume.part_of = servers
        if found["status"] not in ("available", "in-use"):
            volume.left_out = f"it is in status {found['status']}"
        if found["snapshot_id"] or found["source_volid"]:
            volume.remarks.append("It was filled from a snapshot or a volume, and a copy is not.")
        yield volume


async def attachments(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    await project.objects(VOLUMES)
    for server in await project.objects(SERVERS_WITH_FLAVOR_IDS):
        earlier: list[str] = []
        for disk in (await disks_of(project, server))[1]:
            props = {"instance_uuid": IdOf(server["id"]), "volume_id": IdOf(disk["id"])}
            # Nova names devices in the order of attaching, whatever `mountpoint` asks for.
            yield Description(
                disk["id"],
                None,
                props,
                part_of=[server["id"]],
                after=earlier,
                named_after=[disk["id"]],
                noun="attachment",
                key=(key := f"{disk['id']} on {server['id']}"),
            )
            earlier = [key]

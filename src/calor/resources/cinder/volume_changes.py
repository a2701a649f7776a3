"""Updating an existing volume to match its properties."""

from collections.abc import Collection as Names

from calor.cloud.collection import SERVERS, VOLUMES, Collection, Document
from calor.resources.cinder import attaching, metadata
from calor.resources.cinder.backups import BACKUPS
from calor.resources.cinder.notes import volume_notes, volume_scratch
from calor.template.values import Json
from calor.types.contract import Failure, Instance, Wait
from calor.types.differences import is_renamed

_TYPES = Collection(VOLUMES.service, "/types", "volume_type", "volume_types")
_EXTEND_IN_USE = "3.42"


def labels(obj: Instance) -> Json:
    return {"name": obj.props.get("name") or obj.name, "description": obj.props.get("description") or None}


async def converge(obj: Instance, volume: Document, names: Names[str]) -> Wait | None:
    """Take the next step in updating the named properties. The volume must not be busy."""
    if wait := await _change_while_detached(obj, volume, names):
        return wait
    if "volume_type" in names and (wait := await _retype(obj, volume)):
        return wait
    if "size" in names and (wait := await _extend(obj, volume)):
        return wait
    # Restoring a backup also overwrites the name, description and metadata, so set them again.
    is_restored = "backup_id" in names
    await _relabel(obj, volume, ("name", "description") if is_restored else names)
    return await metadata.converge(obj, volume) if is_restored or "metadata" in names else None


async def _act(obj: Instance, action: str, details: Json, version: str | None = None) -> None:
    await obj.cloud.call(VOLUMES.service, "POST", f"/volumes/{obj.id}/action", {action: details}, version=version)


async def drift(obj: Instance, volume: Document) -> Json:
    props, wanted = obj.props, labels(obj)
    drifted = metadata.drift(obj, volume)
    if is_renamed(obj, volume["name"] or "", wanted["name"]):
        drifted["name"] = volume["name"] or ""
    if (volume["description"] or None) != wanted["description"]:
        drifted["description"] = volume["description"]
    if volume["size"] < props.get("size", 0):
        drifted["size"] = volume["size"]
    is_read_only = volume["metadata"].get("readonly") == "True"
    if is_read_only != props.get("read_only", False) and "readonly" not in props["metadata"]:
        drifted["read_only"] = is_read_only
    if props.get("volume_type") not in (None, volume["volume_type"]):
        # Cinder gives a volume's type by name, while the property holds an id. If the name cannot be looked up, as when
        # the project has lost access to the type, report no drift.
        ids = [each["id"] for each in await _TYPES.having(obj.cloud, "name", volume["volume_type"], is_filter=False)]
        if ids and props["volume_type"] not in ids:
            drifted["volume_type"] = ids[0]
    return drifted


async def _relabel(obj: Instance, volume: Document, names: Names[str]) -> None:
    stale = {name: text for name, text in labels(obj).items() if name in names and text != (volume[name] or None)}
    if stale:
        await VOLUMES.update(obj.cloud, volume["id"], stale)


async def _extend(obj: Instance, volume: Document) -> Wait | None:
    # The volume may be larger than requested: some back ends round up, and an extension cannot be undone.
    size = obj.props.get("size", 0)
    if volume["size"] >= size:
        return None
    if volume_scratch(obj).get("extended"):
        raise Failure(f"Cinder could not extend the volume to {size} GiB")
    if wait := await attaching.wait_until_idle(obj.cloud, volume):
        return wait
    await _act(obj, "os-extend", {"new_size": size}, _EXTEND_IN_USE if volume["attachments"] else None)
    volume_scratch(obj)["extended"] = True
    return Wait("extending")


async def _retype(obj: Instance, volume: Document) -> Wait | None:
    if "volume_type" not in volume_scratch(obj):
        type_id = obj.props.get("volume_type") or "default"
        found = (await obj.cloud.call(VOLUMES.service, "GET", f"/types/{type_id}"))["volume_type"]
        volume_scratch(obj)["volume_type"] = [found["id"], found["name"]]
    type_id, type_name = volume_scratch(obj)["volume_type"]
    if volume["volume_type"] in (type_id, type_name):
        return None
    if volume_scratch(obj).get("retyped"):
        raise Failure(f"Cinder could not give the volume type {type_name} without moving it to another back end")
    if wait := await attaching.wait_until_idle(obj.cloud, volume):
        return wait
    await _act(obj, "os-retype", {"new_type": type_id, "migration_policy": "never"})
    volume_scratch(obj)["retyped"] = True
    return Wait("retyping")


async def _change_while_detached(obj: Instance, volume: Document, names: Names[str]) -> Wait | None:
    """Restore a backup or change the access mode. Cinder allows both only while the volume is detached."""
    backup_id, read_only = obj.props.get("backup_id"), obj.props.get("read_only", False)
    restores = "backup_id" in names and backup_id and backup_id != volume_notes(obj).get("backup_id")
    flips = "read_only" in names and read_only != (volume["metadata"].get("readonly") == "True")
    if not (restores or flips):
        return await _restore_attachments(obj)
    if wait := await attaching.wait_until_idle(obj.cloud, volume) or await _detach_temporarily(obj, volume):
        return wait
    if flips:
        await _act(obj, "os-update_readonly_flag", {"readonly": read_only})
        return Wait("changing the access mode", 0)
    await obj.cloud.call(BACKUPS.service, "POST", f"/backups/{backup_id}/restore", {"restore": {"volume_id": obj.id}})
    volume_notes(obj)["backup_id"] = backup_id
    return Wait("restoring the backup")


async def _detach_temporarily(obj: Instance, volume: Document) -> Wait | None:
    borrowed = volume_notes(obj).setdefault("borrowed_from", {})
    if unnoted := [server_id for server_id in attaching.servers_of(volume) if server_id not in borrowed]:
        for server_id in unnoted:
            borrowed[server_id] = await attaching.describe_attachment(obj.cloud, server_id, volume["id"])
        # Commit the attachments before detaching, or a crash would lose track of where to reattach the volume.
        return Wait("detaching", 0)
    for server_id in borrowed:
        if wait := await attaching.detach(obj, server_id, volume["id"]):
            return wait
    return None


async def _restore_attachments(obj: Instance) -> Wait | None:
    assert obj.id
    borrowed = volume_notes(obj).get("borrowed_from", {})
    for server_id, details in list(borrowed.items()):
        # The server may have been deleted meanwhile.
        wanted = details if details and await SERVERS.get(obj.cloud, server_id) else None
        if wanted and (wait := await attaching.reattach(obj, server_id, obj.id, wanted)):
            return wait
        del borrowed[server_id]
    return None

"""A server's disks, from `block_device_mapping` or `block_device_mapping_v2`."""

import asyncio
import re
from collections.abc import Iterator
from functools import partial

from calor.cloud.collection import VOLUMES, Document
from calor.cloud.errors import CloudError
from calor.cloud.features import Microversion
from calor.resources.cinder import attaching
from calor.resources.nova.server.notes import server_notes, server_scratch
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, Unknown, Value
from calor.types.contract import Claim, Failure, Instance, Wait
from calor.types.dependents import Dependent, Standing
from calor.types.fields import surely_given, without_empty

OLD, NEW = "block_device_mapping", "block_device_mapping_v2"
REIMAGE = Microversion("compute", "2.93")  # From this on, a rebuild writes the image to a boot volume.
_VOLUME_SOURCES = {"volume_id": "volume", "snapshot_id": "snapshot", "image": "image"}
_PASSED_ON = ("device_name", "device_type", "disk_bus", "volume_size", "volume_type", "delete_on_termination")


def _entries(props: Json) -> Iterator[tuple[str, int, Json]]:
    for name in (OLD, NEW):
        if isinstance(props.get(name), list):
            for index, entry in enumerate(props[name]):
                if isinstance(entry, dict):
                    yield name, index, without_empty(entry)


def _boot_index(name: str, entry: Json) -> int | Unknown:
    if name == NEW:
        index: int | Unknown = entry.get("boot_index", 0 if entry.keys() & _VOLUME_SOURCES.keys() else -1)
        return index
    device = entry.get("device_name", "")
    return device if isinstance(device, Unknown) else 0 if re.fullmatch(attaching.FIRST_DEVICE, device) else -1


def root(props: Json) -> tuple[str, int] | None:
    """The (property, index) of the boot volume's entry, or None if the server does not boot from a volume."""
    return next(((name, index) for name, index, entry in _entries(props) if _boot_index(name, entry) == 0), None)


def root_image(props: Json) -> Value:
    """The image from which Nova made the boot volume, or None if that is an existing volume or a snapshot's copy."""
    return next((entry.get("image") for name, _, entry in _entries(props) if _boot_index(name, entry) == 0), None)


def problems(props: Json) -> Iterator[Invalid]:
    if len(both := surely_given(props, (OLD, NEW))) > 1:
        yield exclusive(both, NEW)
    roots: list[str] = []
    lists = [props.get(OLD, []), props.get(NEW, [])]
    may_boot = "image" in props or any(
        isinstance(each, Unknown) or any(isinstance(entry, Unknown) for entry in each) for each in lists
    )
    for name, index, entry in _entries(props):
        sources = (*_VOLUME_SOURCES, "swap_size", "ephemeral_size" if "ephemeral_size" in entry else "ephemeral_format")
        if len(given := surely_given(entry, sources)) > 1:
            yield exclusive(given, name, index)
        elif not entry.keys() & set(sources):
            choice = (
                "volume_id or snapshot_id" if name == OLD else "volume_id, snapshot_id, image or a local disk's size"
            )
            yield Invalid("missing-property", f"Either {choice} must be specified", name, index)
        boot_index = _boot_index(name, entry)
        may_boot = may_boot or boot_index == 0 or isinstance(boot_index, Unknown)
        if name == NEW and boot_index == 0:
            roots += surely_given(entry, _VOLUME_SOURCES)[:1]
    if not may_boot:
        yield Invalid("missing-property", "Neither image nor bootable volume is specified")
    if len(roots + surely_given(props, ["image"])) > 1:
        hint = "a volume with no boot_index is booted from; give the others `boot_index: -1`"
        yield Invalid("conflicting-properties", "Multiple bootable sources for the server", NEW, hint=hint)


def claims(props: Json) -> Iterator[Claim]:
    for name, _, entry in _entries(props):
        if "volume_id" in entry:
            # Nova never detaches the volume that a server boots from.
            yield attaching.volume_claim(entry["volume_id"], name, lendable=_boot_index(name, entry) != 0)


def given_volumes(props: Json) -> dict[str, Json]:
    return {entry["volume_id"]: entry for _, _, entry in _entries(props) if "volume_id" in entry}


def needs_volume_types(props: Json) -> bool:
    return any("volume_type" in entry for _, _, entry in _entries(props))


def _mapping(name: str, entry: Json) -> Json:
    source = next((key for key in _VOLUME_SOURCES if key in entry), None)
    if source:
        mapping = {"source_type": _VOLUME_SOURCES[source], "uuid": entry[source], "destination_type": "volume"}
    else:
        mapping = {
            "source_type": "blank",
            "destination_type": "local",
            "guest_format": "swap" if "swap_size" in entry else entry.get("ephemeral_format"),
            "volume_size": entry.get("swap_size") or entry.get("ephemeral_size"),
        }
    mapping |= {"boot_index": _boot_index(name, entry), "delete_on_termination": source is None}
    return without_empty(mapping) | {key: entry[key] for key in _PASSED_ON if key in entry and entry[key] is not None}


async def for_boot(obj: Instance) -> Json:
    """The request's fields for the server's image and disks."""
    mappings = [_mapping(name, entry) for name, _, entry in _entries(obj.props)]
    for mapping in mappings:
        if mapping.get("volume_size") == 0:
            del mapping["volume_size"]
        # With `delete_on_termination`, a failed boot would make Nova delete the user's existing volume. So boot without
        # the flag, and let `converge` set it once the server is up.
        if mapping["source_type"] == "volume":
            mapping["delete_on_termination"] = False
    if root(obj.props):
        return {"imageRef": "", NEW: mappings}
    image = obj.props["image"]
    local = {"source_type": "image", "uuid": image, "destination_type": "local", "delete_on_termination": True}
    return {"imageRef": image} | ({NEW: [local | {"boot_index": 0}, *mappings]} if mappings else {})


def name_of(props: Json) -> str:
    """The name of the mapping property that the server uses."""
    return OLD if props.get(OLD) else NEW


def attached(server: Document) -> dict[str, bool]:
    """Map the id of each attached volume to its `delete_on_termination` flag."""
    listed = server.get("os-extended-volumes:volumes_attached", ())
    return {each["id"]: bool(each.get("delete_on_termination")) for each in listed}


async def _set_termination(obj: Instance, volume_id: str, deletes: bool) -> None:
    await attaching.set_termination(obj.cloud, str(obj.id), volume_id, deletes)


async def converge(obj: Instance, server: Document) -> Wait | None:
    """Reattach the template's existing volumes that were detached, and set `delete_on_termination` on each."""
    present = attached(server)
    for volume_id, entry in given_volumes(obj.props).items():
        if volume_id not in present or volume_id in server_scratch(obj).get("returning", ()):
            server_scratch(obj)["returning"] = sorted({volume_id, *server_scratch(obj).get("returning", ())})
            details = {"device": entry.get("device_name")}
            if wait := await attaching.reattach(obj, server["id"], volume_id, details):
                return wait
        if (deletes := entry.get("delete_on_termination", False)) == present.get(volume_id, False):
            continue
        if deletes and not await obj.cloud.supports("compute", attaching.SET_TERMINATION):
            # This Nova could never clear the flag again, so no replacement could keep the volume.
            server_notes(obj)["deletes_volumes"] = True
        else:
            await _set_termination(obj, volume_id, deletes)
    return None


async def spare(obj: Instance, server: Document) -> None:
    """Before a replaced server is deleted, stop Nova from deleting the existing volumes that the template gave it.

    The replacement may use them, and so may a rollback.
    """
    for volume_id, deletes in attached(server).items():
        if deletes and volume_id in given_volumes(obj.props):
            await _set_termination(obj, volume_id, False)


def note_booted(obj: Instance, server: Document) -> None:
    """Record the volumes that Nova created at boot.

    Later they could not be told from volumes that Nova created for another server and someone attached to this one.
    """
    if own := attached(server).keys() - given_volumes(obj.props).keys():
        server_notes(obj)["booted_with"] = sorted(own)


async def possible_roots(obj: Instance, server: Document) -> list[str]:
    """The volumes of which one is the boot volume, if Nova made that from an image.

    Only administrators see a server's root device. It is the first on its bus, but so is `sda` beside a root on `vda`.
    """
    found = []
    for id in sorted(attached(server).keys() - given_volumes(obj.props).keys()):
        volume = await attaching.existing_volume(obj.cloud, id)
        devices = [each["device"] for each in volume["attachments"] if each["server_id"] == obj.id and each["device"]]
        is_later = any(not re.fullmatch(attaching.FIRST_DEVICE, each) for each in devices)
        if volume.get("volume_image_metadata") and id in server_notes(obj).get("booted_with", [id]) and not is_later:
            found.append(id)
    return found


async def deleted_with_server(obj: Instance, server: Document) -> list[Dependent]:
    """The volumes that Nova would delete with a server."""

    has_made_some = not obj.props or any(each.keys() & {"image", "snapshot_id"} for _, _, each in _entries(obj.props))

    async def describe(id: str) -> Dependent | None:
        if (volume := await VOLUMES.get(obj.cloud, id)) is None:
            return None
        # A server that was imported or is still booting has no `booted_with` list. Then the first two tests decide.
        was_made_for_it = (
            has_made_some and attaching.is_made_by_nova(volume) and id in server_notes(obj).get("booted_with", [id])
        )
        is_its_own = id in given_volumes(obj.props) or was_made_for_it
        standing = Standing.PART if is_its_own else Standing.OBJECT
        return Dependent("volume", id, volume["name"], standing, spare=partial(_set_termination, obj, id, False))

    found = await asyncio.gather(*(describe(id) for id, deletes in attached(server).items() if deletes))
    return [each for each in found if each]


def left_to_delete(obj: Instance, server: Document) -> list[str]:
    """The volumes with `delete_on_termination` that calor must delete after the server, because Nova will not."""
    if obj.spared or not server_notes(obj).get("deletes_volumes"):
        return []
    given = given_volumes(obj.props)
    return [id for id in attached(server) if given.get(id, {}).get("delete_on_termination")]


async def delete_left(obj: Instance) -> Wait | None:
    """Delete the volumes that `left_to_delete` gave. Like Nova, leave one that is in use or has snapshots."""
    # An update that resumes a stopped deletion may need the volumes for the server's replacement.
    left = [] if obj.spared else server_scratch(obj).get("deleting_volumes", [])
    for id in list(left):
        status = (await VOLUMES.get(obj.cloud, id) or {}).get("status")
        try:
            if status == "deleting" or (status == "available" and await VOLUMES.delete(obj.cloud, id)):
                return Wait(f"volume {id} is deleting")
        except Failure:
            pass  # The gate refuses if a resource owns the volume, and then that decides what becomes of it.
        except CloudError as error:
            if error.status != 400:
                raise
            obj.note(f"Volume {id} stays, since Cinder will not delete it: {error.message}")
        left.remove(id)
    return None


async def until_free(obj: Instance, volume_ids: list[str]) -> Wait | None:
    """Wait until a deleted server's volumes are detached or gone. Removes each from `volume_ids` when it is."""
    for volume_id in list(volume_ids):
        volume = await VOLUMES.get(obj.cloud, volume_id)
        if volume and (obj.id in attaching.servers_of(volume) or volume["status"] in ("detaching", "deleting")):
            return Wait(f"volume {volume_id} is {volume['status']}")
        volume_ids.remove(volume_id)
    return None

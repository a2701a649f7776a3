"""OS::Cinder::Volume."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace

from calor.cloud.client import Cloud
from calor.cloud.collection import VOLUMES, Document
from calor.cloud.errors import CloudError
from calor.resources.cinder import attaching, backups, listing, users
from calor.resources.cinder.names import VOLUME
from calor.resources.cinder.notes import volume_notes, volume_scratch
from calor.resources.cinder.usage import VolumeQuota
from calor.resources.cinder.volume_changes import converge, drift, labels
from calor.resources.cinder.volume_type import settings_of
from calor.template.constraints import Custom, Range
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, Unknown, is_known, same
from calor.types.contract import SELF, BlockedBy, Failure, Health, Instance, Key, ResourceType, Wait
from calor.types.dependents import UsedBy
from calor.types.differences import hide_secrets
from calor.types.fields import TOKEN_KEY, as_strings, surely_given, without_empty
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.schema import IN_PLACE, REPLACE, SHOW, Attr, Effect, Harm, Prop
from calor.types.search import Creation, Search

_SOURCES = ("image", "snapshot_id", "source_volid")
_CREATE_FROM_BACKUP = "3.47"
# How long a delete waits for a server outside the stack to detach the volume.
_PATIENCE_S = 30
_ATTACHMENT = dict.fromkeys(("id", "attachment_id", "volume_id", "server_id", "host_name", "device", "attached_at"))
_METADATA_CHANGES = ("metadata", "read_only", "backup_id")


async def _note_as_usable(existing: "Existing[Volume]") -> None:
    volume_notes(existing.obj).update({"was_usable": True, "backup_id": existing.obj.props.get("backup_id")})
    if "image" in existing.obj.props and existing.stated is not None:  # The name may now mean a newer image.
        volume = await VOLUMES.get(existing.obj.cloud, existing.obj.id or "") or {}
        if image := (volume.get("volume_image_metadata") or {}).get("image_id"):
            existing.resolved["image"] = image


class Volume(ResourceType):
    """A block storage volume."""

    name = "OS::Cinder::Volume"
    service = "block-storage"
    lookup = VOLUME
    quota = VolumeQuota()
    dependents = UsedBy(users.of_volumes)
    loss = Harm.DATA_LOSS
    holds = "what is on the volume"
    takes_snapshot_policy = True
    properties = {
        "availability_zone": Prop("string", "The zone to make it in."),
        "size": Prop("integer", "In GiB. It can only grow.", change=Effect(how="extend"), constraints=[Range(1)]),
        "snapshot_id": Prop("string", "A snapshot to fill it from.", constraints=[Custom("cinder.snapshot")]),
        "backup_id": Prop(
            "string",
            "A backup to fill it from. A new one overwrites the volume.",
            change=Effect(harm=Harm.DATA_LOSS, how="restore"),
            constraints=[Custom("cinder.backup")],
        ),
        "name": Prop("string", "Its display name.", change=IN_PLACE),
        "description": Prop("string", "What it is for.", change=IN_PLACE),
        "volume_type": Prop(
            "string", "The kind of storage.", change=Effect(how="retype"), constraints=[Custom("cinder.vtype")]
        ),
        "metadata": Prop("map", "Keys and values to keep with it.", default={}, change=IN_PLACE),
        "imageRef": Prop("string", "The old spelling of `image`.", status="HIDDEN", renamed_to="image"),
        "image": Prop("string", "An image to fill it from.", constraints=[Custom("glance.image")]),
        "source_volid": Prop("string", "A volume to copy.", constraints=[Custom("cinder.volume")]),
        "scheduler_hints": Prop("map", "Hints on where to place it."),
        "read_only": Prop(
            "boolean",
            "Whether servers may only read it. It is detached while this changes.",
            change=Effect(harm=Harm.INTERRUPTION, how="reattach"),
        ),
        "multiattach": Prop("boolean", "Insists that its type lets servers share it.", default=False, status="HIDDEN"),
    }
    attributes = {
        "availability_zone": Attr("string", "The zone that it is in."),
        "size": Attr("string", "In GiB."),
        "snapshot_id": Attr("string", "The snapshot that it was filled from."),
        "display_name": Attr("string", "Its name.", changes_with=["name"], echoes=["name"]),
        "display_description": Attr("string", "What it is for.", changes_with=["description"], echoes=["description"]),
        "volume_type": Attr("string", "The name of its type."),
        "metadata": Attr("string", "Its metadata, as JSON text.", changes_with=_METADATA_CHANGES),
        "source_volid": Attr("string", "The volume that it is a copy of."),
        "status": Attr("string", "Its status in Cinder.", live=True),
        "created_at": Attr("string", "When it was made."),
        "bootable": Attr("string", "Whether a server can boot from it.", changes_with=["backup_id"]),
        "metadata_values": Attr("map", "Its metadata.", changes_with=_METADATA_CHANGES, echoes=["metadata"]),
        "encrypted": Attr("string", "Whether it is encrypted.", changes_with=["volume_type"]),
        "attachments": Attr("string", "Its attachments, as text.", live=True, status="DEPRECATED"),
        "attachments_list": Attr("list", "Its attachments.", live=True, shape=[_ATTACHMENT]),
        "multiattach": Attr("boolean", "Whether servers can share it.", changes_with=["volume_type"]),
        "show": SHOW,
    }
    importer = ById(_note_as_usable, outlives=["image"], listing=Listing(listing.volumes, 100))

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["multiattach"] is True and "volume_type" not in props:
            hint = "name a `volume_type` that allows it"
            yield Invalid("unsupported", "Cinder no longer takes multiattach on its own", "multiattach", hint=hint)
        if "backup_id" in props:
            return
        if len(sources := surely_given(props, _SOURCES)) > 1:
            yield exclusive(sources, sources[-1], hint="a volume is filled from one source")
        if not props.keys() & {"size", "snapshot_id", "source_volid"}:
            hint = "only a copy of a snapshot, a volume or a backup can leave it out"
            yield Invalid("missing-property", "Property size not assigned", hint=hint)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "size":
            return self._effect_of_size(old, new)
        if name == "backup_id" and name not in new:
            return IN_PLACE  # Removing backup_id leaves the restored data in place.
        if name == "read_only" and old.get(name, False) == new.get(name, False):
            return None
        return super().effect(name, old, new)

    def _effect_of_size(self, old: Json, new: Json) -> Effect:
        def may_change(name: str) -> bool:
            return not same(old.get(name) or None, new.get(name) or None)

        before, after = old.get("size"), new.get("size")
        if before is None or after is None or (is_known(after) and after >= before):
            return self.properties["size"].change
        if "backup_id" in new and may_change("backup_id"):
            # Cinder cannot shrink a volume. But restoring another backup discards its data anyway, so replace it.
            return REPLACE
        is_replaced = any(may_change(name) for name, prop in self.properties.items() if prop.change.replaces)
        if is_replaced or isinstance(after, Unknown):
            return self.properties["size"].change
        hint = f"keep it at {before} or more, or rename the resource to get a new, empty volume"
        raise Invalid(
            "refused-change", f"Shrinking volume is not supported: {before} to {after} GiB", "size", hint=hint
        )

    def awaits(self, props: Json) -> Iterable[Key]:
        return [settings_of(props["volume_type"])] if "volume_type" in props else []

    def predict(self, props: Json) -> Json:
        known = {"display_description": props.get("description") or None}
        return known | ({"display_name": props["name"]} if props.get("name") and is_known(props["name"]) else {})

    def _creation(self, obj: Instance, token: str) -> Creation:
        props, api = obj.props, VOLUMES
        fields = labels(obj) | {name: props.get(name) for name in ("size", "availability_zone", "volume_type")}
        fields["metadata"] = as_strings(props["metadata"]) | {TOKEN_KEY: token}
        if "backup_id" in props:
            fields["backup_id"], api = props["backup_id"], replace(VOLUMES, version=_CREATE_FROM_BACKUP)
        else:
            fields |= {"imageRef" if name == "image" else name: props.get(name) for name in _SOURCES}
        hints = without_empty({"OS-SCH-HNT:scheduler_hints": props.get("scheduler_hints")})

        async def send() -> str:
            return str((await api.create(obj.cloud, without_empty(fields), **hints))["id"])

        return Creation(send, Search(VOLUMES, {"name": fields["name"]}, {"metadata": {TOKEN_KEY: token}}))

    async def create(self, obj: Instance) -> Wait | None:
        if not obj.id:
            volume_notes(obj)["backup_id"] = obj.props.get("backup_id")
            await obj.make(SELF, lambda token: self._creation(obj, token))
            return Wait("creating")
        # Updating the metadata also removes the recovery token.
        return await self._converge(obj, {"metadata"} | obj.props.keys() & {"read_only", "backup_id"})

    async def update(self, obj: Instance) -> Wait | None:
        return await self._converge(obj, obj.changed)

    async def _converge(self, obj: Instance, names: Collection[str]) -> Wait | None:
        volume = await attaching.existing_volume(obj.cloud, obj.id)
        if volume["status"].startswith("error"):
            raise Failure(f'Went to status {volume["status"]} due to "{await _last_error_message(obj)}"')
        # A volume stays `reserved` for as long as its server is shelved, so do not wait for that to end. Cinder can
        # still rename it, and the changes that need an idle volume do their own waiting.
        is_held = await attaching.reserved_for(obj.cloud, volume)
        if wait := (None if is_held else attaching.transition(volume)) or await converge(obj, volume, names):
            return wait
        if obj.props["multiattach"] and not volume.get("multiattach"):
            raise Failure(f"multiattach is set, but volume type {volume['volume_type']} does not allow it")
        was_sized = (
            not volume_notes(obj).get("was_usable") or volume_scratch(obj).get("extended") or "backup_id" in names
        )
        if was_sized and volume["size"] > obj.props.get("size", volume["size"]):
            volume_notes(obj)["rounded_to"] = volume["size"]  # Rounding by the back end is not drift.
        volume_notes(obj)["was_usable"] = True
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        volume = await self._fetch(obj)
        if volume is None:
            return None
        if volume["status"] == "error_deleting":
            raise Failure(f'Went to status error_deleting due to "{await _last_error_message(obj)}"')
        if wait := await attaching.wait_until_idle(obj.cloud, volume):
            return wait
        if volume["attachments"]:
            servers = attaching.servers_of(volume)
            cause = f"Volume in use: it is attached to server {', '.join(servers)}"
            if obj.elapsed_s > _PATIENCE_S:
                raise BlockedBy(servers[0], cause) if servers else Failure(cause)
            return Wait(cause)
        worth_saving = (
            obj.deletion_policy == "Snapshot" and volume_notes(obj).get("was_usable") and volume["status"] != "error"
        )
        if worth_saving and (wait := await backups.back_up(obj)):
            return wait
        return Wait("deleting") if await VOLUMES.delete(obj.cloud, volume["id"]) else None

    async def snapshot(self, obj: Instance) -> Wait | None:
        return await backups.back_up(obj)

    def restore(self, props: Json, snapshot: Json) -> Json:
        kept = {name: value for name, value in props.items() if name not in _SOURCES}
        return kept | {"backup_id": snapshot["backup_id"]}

    async def delete_snapshot(self, cloud: Cloud, snapshot: Json) -> Wait | None:
        return await backups.delete_copy(cloud, backups.BACKUPS, snapshot["backup_id"])

    async def _fetch(self, obj: Instance) -> Document | None:
        return await VOLUMES.get(obj.cloud, obj.id) if obj.id else None

    async def observe(self, obj: Instance) -> Health:
        volume = await self._fetch(obj)
        if volume is None or volume["status"] == "deleting":
            return Health.GONE
        if volume["status"] in ("error", "error_deleting"):
            return Health.BROKEN
        # Report other errors, such as a failed extend, as BUSY: the data is intact, and a replacement would lose it.
        return Health.READY if volume["status"] in ("available", "in-use") else Health.BUSY

    def rewrites(self, changed: Collection[str], props: Json) -> Collection[str]:
        return [*changed, "name", "description", "metadata"] if "backup_id" in changed else changed

    async def drift(self, obj: Instance) -> Json:
        volume = await self._fetch(obj)
        return hide_secrets(obj, await drift(obj, volume)) if volume else {}

    async def mismatches(self, obj: Instance) -> Json:
        volume, props = await self._fetch(obj), obj.props
        if volume is None:
            return {}
        stated = (name for name in ("availability_zone", "snapshot_id", "source_volid") if props.get(name))
        # A volume restored from a backup ignores its other source properties.
        names = [name for name in stated if name == "availability_zone" or "backup_id" not in props]
        found = {name: volume[name] for name in names if volume.get(name) not in (None, props[name])}
        is_grown = "size" in props and volume["size"] > max(props["size"], volume_notes(obj).get("rounded_to", 0))
        return found | ({"size": volume["size"]} if is_grown else {})

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        volume = await self._fetch(obj)
        if volume is None:
            return {}
        special = {
            "display_name": volume["name"],
            "display_description": volume["description"] or None,
            "metadata": json.dumps(volume["metadata"]),
            "metadata_values": volume["metadata"],
            "attachments_list": volume["attachments"],
            "multiattach": bool(volume.get("multiattach")),
            "show": volume,
        }
        # Templates rely on the other attributes being strings, as in Heat: "1", "False", even "None".
        return {name: special[name] if name in special else str(volume.get(name)) for name in names}


async def _last_error_message(obj: Instance) -> str:
    """The latest Cinder user message about the volume. Volumes have no `fault` field to explain an error."""
    try:
        query = {"resource_uuid": obj.id}
        messages = (await obj.cloud.call(VOLUMES.service, "GET", "/messages", query=query, version="3.5"))["messages"]
    except CloudError:
        messages = []
    return str(max(messages, key=lambda each: each["created_at"])["user_message"]) if messages else "Unknown"

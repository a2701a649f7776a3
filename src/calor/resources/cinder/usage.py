"""How much quota volumes use. Cinder may also limit each volume type."""

from collections.abc import Callable
from collections.abc import Collection as Names

from calor.cloud.collection import IMAGES, VOLUMES, Document
from calor.resources.cinder.names import BACKUP, SNAPSHOT, VOLUME_TYPE
from calor.resources.cinder.notes import volume_notes
from calor.template.redaction import redact
from calor.template.values import Json, Unknown, Value, secret_texts
from calor.types.demand import Demand, Meter, in_sequence, step, undone
from calor.types.fields import without_empty
from calor.types.usage import Item, Limits, Quota

STORAGE = "block-storage"


class _Limits(Limits):
    def shown(self, name: str, hidden: Names[str]) -> str:
        kind, _, volume_type = name.partition("_")
        return f"{kind}_{redact(volume_type, [volume_type])}" if volume_type in hidden else name


LIMITS = _Limits(STORAGE, "Cinder", "/os-quota-sets/{}", "quota_set", query={"usage": "true"})


def _limits_types(item: Item) -> bool:
    return any(name.startswith(("volumes_", "gigabytes_")) for name in item.measures.own_limits(STORAGE))


def _storage(item: Item, count: int, size: int, type_name: Callable[[], str | None]) -> Demand:
    demand = step(Meter(STORAGE, "volumes"), count) | step(Meter(STORAGE, "gigabytes"), size)
    return demand | _of_type(item, count, size, type_name)


def _of_type(item: Item, count: int, size: int, type_name: Callable[[], str | None]) -> Demand:
    if not _limits_types(item):
        return {}
    if not (name := type_name()):
        return item.cannot_tell()
    return step(Meter(STORAGE, f"volumes_{name}"), count) | step(Meter(STORAGE, f"gigabytes_{name}"), size)


def _type_name(item: Item, id: Value) -> str | None:
    name: str | None = (item.measures.object(VOLUME_TYPE.api, id) or {}).get("name")
    if name and id in secret_texts(item.given):
        item.measures.hidden.add(name)
    return name


def new_volume(item: Item, props: Json) -> Demand:
    measures = item.measures

    def type_name() -> str | None:
        if "volume_type" in props:
            return _type_name(item, props["volume_type"])
        if "backup_id" not in props and props.keys() & {"snapshot_id", "source_volid"}:
            snapshot = measures.object(SNAPSHOT.api, props.get("snapshot_id")) or {}
            original = measures.object(VOLUMES, snapshot.get("volume_id") or props.get("source_volid")) or {}
            return original.get("volume_type")
        image = measures.object(IMAGES, props.get("image")) or {}
        return image.get("cinder_img_volume_type") or _type_name(item, "default")

    size = props.get("size")
    if not size:
        sources = ((BACKUP.api, "backup_id"), (SNAPSHOT.api, "snapshot_id"), (VOLUMES, "source_volid"))
        size = next((each["size"] for api, key in sources if (each := measures.object(api, props.get(key)))), None)
    if not isinstance(size, int):
        item.cannot_tell()
    return _storage(item, 1, size if isinstance(size, int) else 1, type_name)


def existing_volume(item: Item, volume: Document | None) -> Demand:
    return _storage(item, 1, volume["size"], lambda: volume["volume_type"]) if volume else {}


class VolumeQuota(Quota):
    limits = LIMITS

    def made(self, item: Item) -> Demand:
        return new_volume(item, without_empty(item.props))

    def held(self, item: Item) -> Demand:
        return existing_volume(item, item.real(VOLUMES)) if item.record else self.made(item)

    def changed(self, item: Item) -> Demand:
        props, old = item.props, item.old
        retypes = props.get("volume_type") != old.get("volume_type")
        if not (retypes or props.get("size") != old.get("size")) or not (volume := item.real(VOLUMES)):
            return {}

        def type_name() -> str | None:
            return _type_name(item, props.get("volume_type") or "default") if retypes else volume["volume_type"]

        parts, size, asked = [], volume["size"], props.get("size") or 0
        if retypes and _limits_types(item) and type_name() != volume["volume_type"]:
            parts = [_of_type(item, 1, size, type_name), undone(_of_type(item, 1, size, lambda: volume["volume_type"]))]
        if isinstance(asked, Unknown):
            return in_sequence(parts) | item.cannot_tell()
        return in_sequence([*parts, _storage(item, 0, max(asked - size, 0), type_name)])

    def saved(self, item: Item) -> Demand:
        volume = item.real(VOLUMES) if item.record and volume_notes(item.record.notes).get("was_usable") else None
        if not volume or volume["status"] == "error":
            return {}
        return step(Meter(STORAGE, "backups"), 1) | step(Meter(STORAGE, "backup_gigabytes"), volume["size"])

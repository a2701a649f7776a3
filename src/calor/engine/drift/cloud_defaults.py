"""Recording the defaults that the cloud chose for omitted properties, to tell them from manual changes later."""

from collections.abc import Iterator

from calor.model import Record
from calor.template.values import Json, Value, reveal
from calor.types.contract import ResourceType

_SPECS = "value_specs"
# Read-only fields, which no request can set.
_BOOKKEEPING = frozenset({"id", "project_id", "created_at", "updated_at", "revision_number", "status"})


def scalar_values(props: Json) -> Iterator[tuple[str, str | None, Value]]:
    """Yield (property, None, value) for each scalar property, and (property, key, value) for each scalar in a map."""
    for name, value in props.items():
        entries = value.items() if isinstance(value, dict) else [(None, value)]
        for key, item in entries:
            if item is not None and not isinstance(reveal(item), dict | list):
                yield name, key, item


def path_of(name: str, key: str | None) -> str:
    return name if key is None else f"{name}.{key}"


def _paths(props: Json) -> set[str]:
    return {path_of(name, key) for name, key, _ in scalar_values(reveal(props))}


def shown_values(type: ResourceType, shown: Value) -> Json:
    """Return the non-empty scalars in an object's `show` attribute that an update can set, keyed by path."""
    if not isinstance(shown := reveal(shown), dict):
        return {}
    fields = {name: prop.sent_as or name for name, prop in type.properties.items()}
    values = {name: shown.get(field) for name, field in fields.items()}
    if _SPECS in values:
        taken = _BOOKKEEPING.union(fields.values())
        values[_SPECS] = {field: value for field, value in shown.items() if field not in taken}
    props = type.properties
    settable = {name: each for name, each in values.items() if not (props[name].change.replaces or props[name].secret)}
    return {path_of(name, key): value for name, key, value in scalar_values(settable) if value != ""}


def has_cloud_defaults(type: ResourceType) -> bool:
    can_change = any(not (prop.change.replaces or prop.renamed_to) for prop in type.properties.values())
    return bool(type.service) and can_change and "show" in type.attributes


def record_cloud_defaults(record: Record, type: ResourceType, props: Json, shown: Value) -> None:
    """At the end of a step, record the values that the cloud chose for the properties that the template omits.

    After an update, only the properties that the update removed from the template are recorded. Those that were already
    omitted may have been changed manually, so their present values may not be defaults.
    """
    stated, found = _paths(props), shown_values(type, shown)
    if not record.origin.is_made:
        record.observed.unstated = {path: value for path, value in found.items() if path not in stated}
    elif dropped := _paths(record.spec.properties) - stated:
        kept = {path: value for path, value in (record.observed.unstated or {}).items() if path not in dropped}
        record.observed.unstated = kept | {path: value for path, value in found.items() if path in dropped}

"""What the cloud chose for the values that a template leaves unstated, to tell that from a hand's work later."""

from collections.abc import Iterator

from calor.model import Record
from calor.template.values import Json, Value, reveal
from calor.types.contract import ResourceType

_SPECS = "value_specs"
# Fields that no request sets.
_BOOKKEEPING = frozenset({"id", "project_id", "created_at", "updated_at", "revision_number", "status"})


def single_values(props: Json) -> Iterator[tuple[str, str | None, Value]]:
    """(property, None, value), and (property, key, value) for the entries of a map."""
    for name, value in props.items():
        entries = value.items() if isinstance(value, dict) else [(None, value)]
        for key, item in entries:
            if item is not None and not isinstance(reveal(item), dict | list):
                yield name, key, item


def path_of(name: str, key: str | None) -> str:
    return name if key is None else f"{name}.{key}"


def _paths(props: Json) -> set[str]:
    return {path_of(name, key) for name, key, _ in single_values(reveal(props))}


def shown_values(type: ResourceType, shown: Value) -> Json:
    """By path, the single values in an object's `show` attribute that an update can set. Empty ones are left out."""
    if not isinstance(shown := reveal(shown), dict):
        return {}
    fields = {name: prop.sent_as or name for name, prop in type.properties.items()}
    values = {name: shown.get(field) for name, field in fields.items()}
    if _SPECS in values:
        taken = _BOOKKEEPING.union(fields.values())
        values[_SPECS] = {field: value for field, value in shown.items() if field not in taken}
    props = type.properties
    settable = {name: each for name, each in values.items() if not (props[name].change.replaces or props[name].secret)}
    return {path_of(name, key): value for name, key, value in single_values(settable) if value != ""}


def is_worth_noting(type: ResourceType) -> bool:
    can_change = any(not (prop.change.replaces or prop.renamed_to) for prop in type.properties.values())
    return bool(type.service) and can_change and "show" in type.attributes


def note_unstated(record: Record, type: ResourceType, props: Json, shown: Value) -> None:
    """At the end of a step. An update notes only what it stopped stating: a hand may have been at the rest."""
    stated, found = _paths(props), shown_values(type, shown)
    if not record.origin.is_made:
        record.observed.unstated = {path: value for path, value in found.items() if path not in stated}
    elif dropped := _paths(record.spec.properties) - stated:
        kept = {path: value for path, value in (record.observed.unstated or {}).items() if path not in dropped}
        record.observed.unstated = kept | {path: value for path, value in found.items() if path in dropped}

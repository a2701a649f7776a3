"""Overrides: an object keeps values from a restore, an import or a rollback until the template changes them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from calor.model import Address, Override, Record, format_address
from calor.plan.context import PlanContext
from calor.plan.desired import Desired
from calor.template.values import Json, Value, reveal, same
from calor.types.contract import BY_HAND
from calor.types.properties import map_names


def _applied(desired: Desired, overrides: Mapping[str, Override]) -> Desired:
    props = desired.props | {name: each.actual for name, each in overrides.items()}
    dropped = [name for name, each in overrides.items() if each.actual is None]
    props = {name: value for name, value in props.items() if name not in dropped}
    return structs.replace(desired, props=props, overrides={**desired.overrides, **overrides})


def _forms(desired: Desired, name: str, copies: Sequence[Record]) -> list[Value]:
    """The template's value for a property, both as written and with ids in place of names.

    If a later template gives either form, it has not changed the property, so the override stays.
    """
    if name not in desired.stated:
        return []
    ids = {key: id for record in reversed(copies) for key, id in record.spec.names.items()}
    written = {name: reveal(desired.props.get(name))}
    with_ids = map_names(written, desired.type.properties, lambda kind, given, _: ids.get(f"{kind} {given}", given))
    return [written[name], with_ids[name]]


def restored(desired: Desired, copies: Sequence[Record], context: PlanContext) -> Desired:
    """During a restore, `desired` with the properties that make its object start from the snapshot."""
    restoration = context.inputs.options.restore
    saved = restoration and restoration.resources.get(format_address(desired.address))
    if not (restoration and saved and saved["implementation"] == desired.type.name):
        return desired
    plain = reveal(desired.props)
    after = desired.type.restore(reveal(desired.props), saved["saved"])
    differing = [name for name in {**plain, **after} if plain.get(name) != after.get(name)]
    overrides = {name: Override(stated=_forms(desired, name, copies), actual=after.get(name)) for name in differing}
    return structs.replace(_applied(desired, overrides), restoration_id=restoration.id) if overrides else desired


def members_in_snapshot(address: Address, present: Iterable[Record], context: PlanContext) -> Collection[str]:
    """During a restore, the resources that a nested stack had at the snapshot: those with data in it, or still here."""
    restoration = context.inputs.options.restore
    if restoration is None:
        return ()
    prefix = f"{format_address(address)}/"
    inside = (each.removeprefix(prefix) for each in restoration.resources if each.startswith(prefix))
    old = (each.name for each in present if each.has_served and each.created_at < restoration.taken_at)
    return dict.fromkeys(sorted({*old, *(each.partition("/")[0] for each in inside)}))


def overridden(desired: Desired, record: Record) -> Desired:
    """`desired` with the record's overrides, for the properties that the template has not changed since."""
    if not record.spec.overrides or record.implementation != desired.type.name or desired.pin:
        return desired
    holding = {}
    for name, override in record.spec.overrides.items():
        if override.stated is None:
            override = replace(override, stated=_forms(desired, name, [record]))
        if name in desired.stated:
            holds = any(same(each, reveal(desired.props.get(name))) is True for each in override.stated or ())
        else:
            holds = not override.stated
        if holds and name not in desired.overrides:
            holding[name] = override
    return _applied(desired, holding)


def keeping(desired: Desired, declared: Desired, name: str, value: Value, record: Record) -> Desired:
    """In a rollback, `desired` with a value that cannot be undone, such as the size of a volume that has grown."""
    kept = _applied(
        desired, {name: Override(stated=_forms(declared, name, [record]), actual=value, is_irreversible=True)}
    )
    # Without `stated`, there is no telling when a later template changes the property.
    return kept if desired.type.service else structs.replace(kept, overrides=desired.overrides)


def as_found(desired: Desired, drifted: Json) -> Desired:
    """For an import, `desired` with the object's real values for the properties that the template does not state."""
    overrides = {
        name: Override(stated=[], actual=real)
        for name, real in drifted.items()
        if name not in desired.stated and not name.endswith(BY_HAND)
        if real is not None or desired.type.properties[name].default is None
    }
    return _applied(desired, overrides)

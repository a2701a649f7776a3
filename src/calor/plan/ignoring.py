"""`calor:ignore`: properties, or keys inside them, that someone else manages once the object exists."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import structs

from calor.model import Record, format_address
from calor.plan.annotations import IGNORE
from calor.plan.changes import Change, Plan
from calor.plan.claims import claims_of
from calor.plan.context import PlanContext
from calor.plan.desired import Desired, resolved
from calor.plan.harm import is_only_a_record
from calor.template.values import leaves, reveal
from calor.types.entries import with_part
from calor.types.former_names import is_same_type


def with_ignored(desired: Desired, record: Record) -> Desired:
    """`desired` with the record's values for what is ignored, so that the template's values cause no change."""
    if not _applies(desired, record):
        return desired
    props, stored = desired.props, record.spec.properties
    for name, *keys in desired.marks.ignored:
        prop = desired.type.properties[name]
        # A map with a schema is valid only as a whole, and a type counts on a property that has a default.
        lacks_map = keys and prop.keys and not (name in props and name in stored)
        lacks_default = not keys and prop.default is not None and name not in stored
        if not (lacks_map or lacks_default or name in desired.overrides):
            props = with_part(props, stored, [name, *keys])
    return structs.replace(desired, props=props)


def resolved_for(desired: Desired, record: Record, context: PlanContext) -> Desired:
    """The values for an existing object, with ids for names. An ignored name is not looked up: it may mean nothing."""
    if not _applies(desired, record):
        return resolved(desired, record.spec.names, context)
    whole = {path[0] for path in desired.marks.ignored if len(path) == 1} - desired.overrides.keys()
    whole = {name for name in whole if name in record.spec.properties or desired.type.properties[name].default is None}
    rest = structs.replace(desired, props={name: value for name, value in desired.props.items() if name not in whole})
    found = with_ignored(resolved(rest, record.spec.names, context), record)
    return structs.replace(found, names=_still_used(record.spec.names, found, context) | found.names)


def review_ignored(plan: Plan, changes: Iterable[Change], context: PlanContext) -> None:
    """Warn of each ignored property that names an object which the plan deletes, and so will not get its successor.

    The plan is refused if the property keeps that object from being deleted.
    """
    going = {each.physical_id: each for each in context.state.records.values() if _is_deleted(each, plan, context)}
    for change in changes:
        desired = change.desired
        if not (desired and desired.marks.ignored and change.record) or plan.may_remove(change.record):
            continue
        for name in dict.fromkeys(path[0] for path in desired.marks.ignored):
            ids = (each for each in leaves(reveal(desired.props.get(name))) if isinstance(each, str))
            for used in filter(None, map(going.get, dict.fromkeys(ids))):
                user_at, used_at = format_address(change.address), format_address(context.state.address(used))
                message = f"The {name} of `{user_at}` is ignored, so it goes on naming the old `{used_at}`"
                at, hint = desired.properties_at / name, f"to have it follow, take it out of {IGNORE} for this update"
                if _keeps_in_use(desired, name, used, plan, context) and not context.rolls_back:
                    context.problems.error("refused-change", f"{message}, which cannot be deleted in use", at, hint)
                else:
                    context.problems.warn("ignored-reference", message, at, hint)


def _is_deleted(record: Record, plan: Plan, context: PlanContext) -> bool:
    """Whether the object that has the record's id goes. A link, such as an attachment, has the id of what it links."""
    if not plan.will_remove(record) or plan.retains(record) or is_only_a_record(record, context):
        return False
    found = context.catalog.get(record.implementation)
    return not (found and found.importer.is_link)


def _keeps_in_use(user: Desired, name: str, used: Record, plan: Plan, context: PlanContext) -> bool:
    """Whether a property holds the object, as an attachment does its volume. Others, such as a source, only name it."""
    found, change = context.catalog.get(used.implementation), plan.changes.get(context.state.address(used))
    if not found or found.deletes_in_use or (change and change.record is used and change.decision.is_gone):
        return False
    return any(each.property == name and used.physical_id in each.key for each in claims_of(user.type, user.props))


def _applies(desired: Desired, record: Record) -> bool:
    is_managed = record.origin.is_made and not (desired.external_id or record.origin.is_external or desired.pin)
    return bool(desired.marks.ignored) and is_managed and is_same_type(desired.type, record.implementation)


def _still_used(names: Mapping[str, str], desired: Desired, context: PlanContext) -> dict[str, str]:
    ids = {each for each in leaves(reveal(desired.props)) if isinstance(each, str)}
    return {key: id for key, id in names.items() if id in ids and id not in context.own_ids}

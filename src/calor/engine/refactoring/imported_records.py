"""Building the record of one resource in an import. Each function raises `Failure` with the reason if it cannot."""

from __future__ import annotations

import json
import random
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from msgspec import structs

from calor.engine.contexts import ReadContext
from calor.engine.existing_objects import fill_in
from calor.engine.new_records import fresh_record
from calor.engine.observer import Observer, stored_attributes
from calor.model import COMPLETE, Record, Stack, reasons
from calor.plan.desired import Desired
from calor.plan.facts import Named
from calor.plan.overrides import as_found
from calor.runtime import Runtime
from calor.template.values import MASK, Json, conceal, has_secret, is_known, reveal
from calor.types.contract import Failure, Health
from calor.types.differences import without_ignored

GONE = "the cloud has no such object"


def blank(runtime: Runtime, root: Stack, desired: Desired) -> Record:
    record = fresh_record(runtime, root, desired.address[-1], desired.declared_type, desired.type)
    record.set_status("ADOPT", COMPLETE, reasons.STATE_CHANGED)
    record.origin.is_made, record.spec.ignored = True, [list(path) for path in desired.marks.ignored]
    record.spec.properties, record.spec.names, record.hides_id = desired.props, desired.names, desired.hides_id
    record.spec.metadata = desired.metadata if isinstance(desired.metadata, dict) and is_known(desired.metadata) else {}
    return record


async def find(observer: Observer, desired: Desired) -> str | None:
    """The id of the existing object that a resource's properties mean, as a server and a volume mean an attachment."""
    search = desired.type.importer.find
    obj = ReadContext(blank(observer.cloud.runtime, observer.state.root, desired), observer)
    return await search(obj) if search else None


async def of_object(observer: Observer, desired: Desired, id: str, deleted: Collection[Named]) -> Record:
    """The record of a cloud object. `deleted` has the names that mean no object, and were taken as ids."""
    found, record = desired.type, blank(observer.cloud.runtime, observer.state.root, desired)
    record.origin.was_imported = True
    await fill_in(record, found, id, {}, partial(ReadContext, record, observer), GONE, desired.stated)
    obj, is_at_rest = ReadContext(record, observer), found.importer.is_at_rest
    health = await found.observe(obj)
    if health is Health.BROKEN or (health is Health.BUSY and not (is_at_rest and await is_at_rest(obj))):
        raise Failure("the object is broken, or in the middle of a change")
    names = stored_attributes(found)
    values = await found.read(obj, [*names, *({"show"} & found.attributes.keys())])
    record.observed.attributes = {name: values.get(name) for name in names}
    shown = values.get("show") or {}
    owner = shown.get("project_id") or shown.get("tenant_id") or shown.get("owner")
    if owner and owner not in (observer.state.root.project_id, *obj.props.values()):
        raise Failure("the object belongs to another project")
    if "name" in found.properties and not obj.props.get("name") and "name" in shown:
        record.physical_name = shown["name"] or ""  # Keep the object's name, even if it is empty.
    drifted = without_ignored(found, await found.drift(obj), record.spec.properties, desired.marks.ignored)
    _require_in_use(desired, deleted, {name: value for name, value in obj.props.items() if name not in drifted})
    # `fill_in` may have found that the object uses another image than its name now means.
    kept = as_found(structs.replace(desired, props=record.spec.properties), drifted)
    record.spec.properties, record.spec.overrides = kept.props, kept.overrides
    if odd := without_ignored(found, await found.mismatches(obj), record.spec.properties, desired.marks.ignored):
        listed = "; ".join(_mismatch(name, desired.props.get(name), actual) for name, actual in odd.items())
        raise Failure(f"the object differs in what cannot be changed in place ({listed})")
    return record


def _require_in_use(desired: Desired, deleted: Collection[Named], real: Json) -> None:
    """A name that means no object must be the very id that this object still has. Otherwise it is a mistake."""
    schema, outlived = desired.type.properties, desired.type.importer.outlives
    in_use = {Named(schema[name].names_kind or "", real[name]) for name in outlived if name in real}
    if any(f"{each.kind} {each.name}" in desired.names and each not in in_use for each in deleted):
        raise Failure("it names an object that does not exist")


def _mismatch(name: str, stated: object, actual: object) -> str:
    stated, actual = (MASK, MASK) if has_secret(stated) else (json.dumps(reveal(stated)), json.dumps(actual))
    return f"{name} is {actual}, not {stated}"


async def make(observer: Observer, record: Record, desired: Desired, id: str, value: str | None) -> None:
    """Complete the record of a resource that exists only in calor. `value` is what the user gave, if anything."""
    found, runtime, digest = desired.type, observer.cloud.runtime, observer.context.inputs.digest
    assert digest, "Only a check has no key, and it imports nothing"
    # The operation must get the same values as its plan. They may be credentials, so the seed is a secret.
    chance = random.Random(await runtime.blocking(partial(digest, f"import {record.id}")))

    def view() -> ReadContext:
        obj = ReadContext(record, observer)
        obj.runtime = replace(runtime, chance=chance)
        return obj

    try:
        await fill_in(record, found, id, {} if value is None else {"value": value}, view, GONE, desired.stated)
    except RuntimeError:  # A plug-in's `create` may do what only an operation can.
        raise Failure("it can be made only by an update") from None
    values = await found.read(view(), names := stored_attributes(found))
    record.observed.attributes = {name: values.get(name) for name in names}
    if found.referenced_by:
        record.observed.reference = conceal(values.get(found.referenced_by))

"""Filling in the record of an existing object, for an import or a takeover from Heat."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from functools import partial

from calor.engine.run import Run
from calor.engine.verbs import ApplyContext, perform
from calor.model import Record
from calor.template.values import MASK, Json, conceal, has_secret, leaves, reveal
from calor.types.contract import SELF, Failure, Health, Instance, ResourceType
from calor.types.importer import OUTDATED, Existing, create_notes

_GENERATED_NAME = re.compile(r".+-[a-z0-9]{12}")


async def _refuse_to_write() -> None:
    raise Failure("Adopting it would have changed something in the cloud")


async def take_over(run: Run, record: Record, found: ResourceType, id: str | None, facts: Json) -> None:
    async def look(_: Instance) -> None:
        gone = f"Heat has it on record, but {MASK if record.hides_id else id or record.name} is gone from the cloud"
        await fill_in(record, found, id, facts, partial(ApplyContext, record, run), gone)

    await perform(run, record, False, look)


async def fill_in(
    record: Record,
    found: ResourceType,
    id: str | None,
    facts: Json,
    view: Callable[[], Instance],
    if_gone: str,
    stated: Collection[str] | None = None,
) -> None:
    """Set a record's id and notes from an existing object. Raises `Failure(if_gone)` if the object is missing."""
    # Some resources only change a setting, and have no object with an id. Use the resource's name, as Heat does.
    record.physical_id, record.notes.data = id or record.name, {}
    record.notes.made = {SELF: id} if id and found.service else {}
    if id and _GENERATED_NAME.fullmatch(id) and f"-{record.name}-" in id:
        record.physical_name = id
    obj = view()
    with obj.cloud.guarded(_refuse_to_write):
        await _run_importer(Existing(obj, found, record.notes.made, facts, stated), record)
        if found.importer.must_exist and await found.observe(obj) is Health.GONE:
            raise Failure(if_gone)
        if found.service and "show" in found.attributes:
            _keep_name(record, (await found.read(obj, ["show"])).get("show"))


async def _run_importer(existing: Existing[ResourceType], record: Record) -> None:
    if write_notes := existing.type.importer.fill_in or (None if existing.type.service else create_notes):
        await write_notes(existing)
    for name, id in existing.resolved.items():
        _pin(record, name, id)
    # Some real values must change after a takeover, such as an alarm's URLs that still point to Heat. Store those in
    # place of the template's values, so that the next plan sees a difference and updates them.
    record.spec.properties = record.spec.properties | {
        name: conceal(value)
        for name, value in (existing.facts.get(OUTDATED) or {}).items()
        if name in record.spec.properties and value != reveal(record.spec.properties[name])
    }


def _pin(record: Record, name: str, id: str) -> None:
    """Make the property `name` refer to `id`, the object really in use, even if a lookup by name now finds another."""
    stated = record.spec.properties[name]
    record.spec.names = {key: id if known == reveal(stated) else known for key, known in record.spec.names.items()}
    record.spec.properties = record.spec.properties | {name: conceal(id) if has_secret(stated) else id}


def _keep_name(record: Record, shown: object) -> None:
    """If Heat generated the object's name, store it. Otherwise the next update would rename the object."""
    name = shown.get("name") if isinstance(shown, dict) else None
    if isinstance(name, str) and _GENERATED_NAME.fullmatch(name) and name not in leaves(reveal(record.spec.properties)):
        record.physical_name = name

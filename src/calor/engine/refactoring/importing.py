"""Importing an existing object as a resource of the template."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from functools import partial

from calor.cloud.errors import CloudError, Unavailable
from calor.engine.contexts import ReadContext
from calor.engine.existing_objects import fill_in
from calor.engine.new_records import fresh_record
from calor.engine.observer import stored_attributes
from calor.engine.ownership import Owners
from calor.engine.refactoring.editor import Editor
from calor.model import COMPLETE, FAILED, Record, format_address, reasons
from calor.plan.changes import Change, Import, Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.plan.overrides import as_found
from calor.template.diagnostics import NOWHERE, Diagnostic, one_of
from calor.template.redaction import redact
from calor.template.values import MASK, first_unknown, has_secret, is_known, reveal, secret_texts
from calor.types.contract import Failure, Health


class Importer:
    """Imports each resource once its properties are known, which may depend on an earlier import."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._observer = editor, editor.observer
        self._waiting: dict[str, str] = dict(editor.observer.context.options.imports)
        self._owners = editor.observer.installation and Owners(editor.observer.installation, editor.state)
        self._refusals: dict[str, str] = {}
        self.imported: list[Import] = []

    async def import_those_ready(self, plan: Plan) -> bool:
        ready = [
            (change, change.desired, self._waiting.pop(format_address(address)))
            for address, change in (plan.changes.items() if self._waiting else ())
            if format_address(address) in self._waiting and change.desired and is_known(change.desired.props)
        ]
        before = len(self.imported)
        records = await asyncio.gather(*(self._examine(*each) for each in ready))
        for record, (_, desired, _) in zip(records, ready, strict=True):
            if record:
                self._add(record, desired, plan)
        return len(self.imported) > before

    async def _examine(self, change: Change, desired: Desired, given: str) -> Record | None:
        try:
            if change.is_nested or desired.external_id or not desired.type.service:
                raise Failure("only a resource that manages one object of the cloud can be imported")
            id = await self._id_of(desired, given)
            held = None if change.record and change.record.origin.is_external else change.record
            if held and held.physical_id == id:
                return None
            if held and (held.physical_id or held.status != FAILED):
                raise Failure("it has an object already; forget or remove that first")
            record = await self._record_for(desired, id)
            assert self._owners
            await self._owners.require_unowned(record)
            return record
        except (Failure, CloudError, Unavailable) as error:
            self._refusals[format_address(desired.address)] = redact(str(error), secret_texts(desired.props))
            return None

    async def _id_of(self, desired: Desired, given: str) -> str:
        if desired.type.lookup is None:
            return given
        ids = (await desired.type.lookup.find(self._observer.cloud, given)).ids
        if len(ids) > 1:
            raise Failure(f"{len(ids)} objects are named {given}; give an id: {', '.join(ids[:5])}")
        return ids[0] if ids else given

    async def _record_for(self, desired: Desired, id: str) -> Record:
        found, observer = desired.type, self._observer
        record = fresh_record(
            observer.cloud.runtime, observer.state.root, desired.address[-1], desired.declared_type, found
        )
        record.set_status("ADOPT", COMPLETE, reasons.STATE_CHANGED)
        record.origin.is_made = record.origin.was_imported = True
        record.spec.properties, record.spec.names, record.hides_id = desired.props, desired.names, desired.hides_id
        record.spec.metadata = (
            desired.metadata if isinstance(desired.metadata, dict) and is_known(desired.metadata) else {}
        )
        view = partial(ReadContext, record, observer)
        await fill_in(record, found, id, {}, view, "the cloud has no such object", desired.stated)
        obj = ReadContext(record, observer)
        if await found.observe(obj) in (Health.BROKEN, Health.BUSY):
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
        kept = as_found(desired, await found.drift(obj))
        record.spec.properties, record.spec.overrides = kept.props, kept.overrides
        if odd := await found.mismatches(obj):
            listed = "; ".join(_mismatch(name, desired.props.get(name), actual) for name, actual in odd.items())
            raise Failure(f"the object differs in what cannot be changed in place ({listed})")
        return record

    def _add(self, record: Record, desired: Desired, plan: Plan) -> None:
        editor, state, address = self._editor, self._editor.state, desired.address
        # Ids are derived from this seed. It includes the revision, so that an object that is imported, forgotten and
        # imported again gets a new record id the second time.
        seed = f"{state.root.id} {state.root.good_revision_id} {format_address(address)} {record.physical_id}"
        record.stack_id = editor.stack_at(address[:-1], plan, editor.seeded(seed)).id
        # The id cannot be random: the user approves a preview that lists records by id, and the operation then repeats
        # this import and must get the same id.
        record.id = editor.seeded(f"{seed} {len(state.copies(record.stack_id, record.name))} record").new_id()
        editor.add(record)
        editor.announce(record, reasons.imported(record.shown_id))
        self._observer.context.own_ids.add(record.physical_id or "")
        self.imported.append(Import(address, desired.declared_type, record.shown_id or "", record.physical_id or ""))

    def problems(self, plan: Plan) -> Iterator[Diagnostic]:
        wanted = self._observer.context.options.imports
        changes = {format_address(address): change for address, change in plan.changes.items()} if wanted else {}
        for address in wanted:
            change, why, hint = changes.get(address), self._refusals.get(address), ""
            if change is None or change.desired is None:
                why, hint = "the template has no such resource", one_of(address, changes)
            elif address in self._waiting:
                unknown = first_unknown(change.desired.props)
                why, hint = f"it needs {unknown and unknown.source}", "import that too, or create it first"
            elif not why and change.decision.action is Action.REPLACE:
                why = f"it would be replaced: {change.decision.reason or ', '.join(sorted(change.decision.changed))}"
            if why:
                at = change.desired.at if change and change.desired else NOWHERE
                yield Diagnostic("bad-import", f"`{address}` cannot be imported: {why}", at, hint)


def _mismatch(name: str, stated: object, actual: object) -> str:
    stated, actual = (MASK, MASK) if has_secret(stated) else (json.dumps(reveal(stated)), json.dumps(actual))
    return f"{name} is {actual}, not {stated}"

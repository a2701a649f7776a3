"""Importing existing objects as resources of the template."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.names import Lookup
from calor.engine.ownership import Owners
from calor.engine.refactoring import imported_records
from calor.engine.refactoring.editor import Editor
from calor.model import FAILED, Address, Record, format_address, reasons
from calor.plan.changes import Change, Import, Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.plan.facts import Answer, DriftOf, Named
from calor.template.diagnostics import NOWHERE, Diagnostic, one_of
from calor.template.redaction import redact
from calor.template.values import MASK, first_unknown, is_known, leaves, reveal, secret_texts
from calor.types.contract import Failure
from calor.types.schema import Harm

_REFUSALS = (Failure, CloudError, Unavailable)


class Importer:
    """Imports each resource once its properties are known, which may depend on an earlier import.

    It also imports the links to those objects, and makes the resources they need that exist only in calor.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor, self._observer, self._context = editor, editor.observer, editor.observer.context
        self._waiting: dict[str, str] = dict(self._context.options.imports)
        self._owners = editor.observer.installation and Owners(editor.observer.installation, editor.state)
        self._refusals: dict[str, str] = {}
        self._tried: set[Address] = set()
        self._deleted: dict[Named, Answer] = {}  # the real answers for the names that are assumed to exist
        self.imported: list[Import] = []

    async def run(self, plan: Plan) -> Plan:
        """Edit the records, and return the plan for them."""
        if not self._waiting:
            return plan
        while await self._import_ready(plan) or await self._make_needed(plan) or self._assume_deleted_names(plan):
            plan = await self._observer.plan()
        # An object may have seemed to drift by something that was imported after it, as a group does by its rules.
        answers = self._context.facts.answers
        outdated = [each for each, answer in answers.items() if isinstance(each, DriftOf) and answer.value]
        for question in outdated:
            del answers[question]
        answers.update(self._deleted.items())
        return await self._observer.plan() if outdated or self._deleted else plan

    async def _import_ready(self, plan: Plan) -> bool:
        ids = {each.physical_id for each in self._editor.state.records.values() if each.origin.was_imported}
        addresses = {each.address for each in self.imported}

        def may_be_found(change: Change, desired: Desired) -> bool:
            if change.record or desired.external_id or not desired.type.importer.find or self._context.rolls_back:
                return False
            needs = ((*change.address[:-1], name) for name in change.needs)
            return not (addresses.isdisjoint(needs) and ids.isdisjoint(leaves(reveal(desired.props))))

        ready = [
            (change, desired, self._waiting.pop(format_address(address), None))
            for address, change in plan.changes.items()
            if (desired := change.desired) and address not in self._tried and is_known(desired.props)
            if format_address(address) in self._waiting or may_be_found(change, desired)
        ]
        self._tried.update(change.address for change, _, _ in ready)
        records = await asyncio.gather(*(self._examine(*each, plan) for each in ready))
        for record, (_, desired, given) in zip(records, ready, strict=True):
            if record:
                self._add(record, desired, plan)
                if given is None and desired.type.service:  # The planner compares only these with the cloud.
                    imports = self._context.options.imports | {
                        format_address(desired.address): record.physical_id or ""
                    }
                    self._context.inputs = replace(
                        self._context.inputs, options=replace(self._context.options, imports=imports)
                    )
        return any(records)

    async def _examine(self, change: Change, desired: Desired, given: str | None, plan: Plan) -> Record | None:
        """The record for a resource, or None if there is nothing to import. `given` is None if nobody asked for it."""
        try:
            if change.is_nested or desired.external_id:
                raise Failure("only a resource that manages one object can be imported")
            if not desired.type.service:
                return await self._local_record(change, desired, given, plan)
            if (id := await self._id_of(desired, given)) is None:
                return None
            held = None if change.record and change.record.origin.is_external else change.record
            if held and held.physical_id == id:
                return None
            if held and (held.physical_id or held.status != FAILED):
                raise Failure("it has an object already; forget or remove that first")
            record = await imported_records.of_object(self._observer, desired, id, self._deleted)
            assert self._owners
            await self._owners.require_unowned(record)
            return record
        except _REFUSALS as error:
            self._refuse(desired, error, given if desired.type.importer.takes_value else None)
            return None

    async def _id_of(self, desired: Desired, given: str | None) -> str | None:
        if given is None or desired.type.importer.is_link:
            if (id := await imported_records.find(self._observer, desired)) is None and given is not None:
                raise Failure(imported_records.GONE)
            return id
        if desired.type.lookup is None:
            return given
        ids = (await desired.type.lookup.find(self._observer.cloud, given)).ids
        if len(ids) > 1:
            raise Failure(f"{len(ids)} objects are named {given}; give an id: {', '.join(ids[:5])}")
        return ids[0] if ids else given

    async def _local_record(self, change: Change, desired: Desired, given: str | None, plan: Plan) -> Record | None:
        if given is None:
            is_found = await imported_records.find(self._observer, desired)
            return await self._made(desired, plan) if is_found else None
        if not desired.type.importer.takes_value:
            raise Failure("it exists only in calor, so it has no object to give; an import makes it by itself")
        if change.record is None:
            return await self._made(desired, plan, given)
        if change.record.observed.attributes.get("value") != given:
            raise Failure("it has another value already; forget or remove that first")
        return None

    async def _made(self, desired: Desired, plan: Plan, value: str | None = None) -> Record:
        seed = self._seed(desired.address, "")
        record = imported_records.blank(self._editor.seeded(seed), self._editor.state.root, desired)
        self._place(record, desired.address, seed, plan)  # A URL among its attributes may hold the record's id.
        await imported_records.make(self._observer, record, desired, self._editor.seeded(f"{seed} id").new_id(), value)
        return record

    def _refuse(self, desired: Desired, error: Exception, value: str | None = None) -> None:
        secrets = [*secret_texts(desired.props), *filter(None, [value])]
        self._refusals[format_address(desired.address)] = redact(str(error), secrets)

    def _needed(self, plan: Plan, addresses: list[str]) -> list[Change]:
        """The resources without a record whose values those at `addresses` may read, directly or not."""
        inside: dict[Address, list[Address]] = {}
        for address in plan.changes:
            inside.setdefault(address[:-1], []).append(address)
        # A resource in a nested stack also reads what is passed to that stack.
        paths = [tuple(each.split("/")) for each in addresses]
        askers = [plan.changes[at] for path in paths for n in range(len(path)) if (at := path[: n + 1]) in plan.changes]
        pending, seen = [(*each.address[:-1], name) for each in askers for name in each.needs], set[Address]()
        while pending:
            if (address := pending.pop()) not in seen and address in plan.changes:
                seen.add(address)
                pending += [*inside.get(address, ()), *((*address[:-1], name) for name in plan.changes[address].needs)]
        return [each for at, each in plan.changes.items() if at in seen and not (each.record or each.is_nested)]

    async def _make_needed(self, plan: Plan) -> bool:
        before = len(self.imported)
        for change in self._needed(plan, list(self._waiting)):
            desired = change.desired
            if not desired or change.address in self._tried or desired.external_id or not desired.is_known:
                continue
            found = desired.type
            if found.importer.is_made_by_import and not found.service and found.loss is not Harm.DATA_LOSS:
                self._tried.add(change.address)
                try:
                    self._add(await self._made(desired, plan), desired, plan)
                except _REFUSALS as error:
                    self._refuse(desired, error)
        return len(self.imported) > before

    def _assume_deleted_names(self, plan: Plan) -> bool:
        """Take each missing image, or the like, as an id for now. The record of an object that has it keeps that id."""
        types = (
            each.desired.type
            for at, each in plan.changes.items()
            if each.desired and format_address(at) in self._waiting
        )
        kinds = {each.properties[name].names_kind for each in types for name in each.importer.outlives}
        facts = self._context.facts
        missing = {
            question: answer
            for question, answer in facts.answers.items()
            if isinstance(question, Named) and question.kind in kinds and question not in facts.local_names
            if isinstance(answer.value, Lookup) and not answer.value.ids
        }
        self._deleted |= missing
        facts.answers.update({question: Answer(Lookup((question.name,))) for question in missing})
        return bool(missing)

    def _seed(self, address: Address, id: str) -> str:
        # Ids are derived from this seed. It includes the revision, so that an object that is imported, forgotten and
        # imported again gets a new record id the second time.
        root = self._editor.state.root
        return f"{root.id} {root.good_revision_id} {format_address(address)} {id}"

    def _place(self, record: Record, address: Address, seed: str, plan: Plan) -> None:
        editor = self._editor
        record.stack_id = editor.stack_at(address[:-1], plan, editor.seeded(seed)).id
        # The id cannot be random: the user approves a preview that lists records by id, and the operation then repeats
        # this import and must get the same id.
        record.id = editor.seeded(f"{seed} {len(editor.state.copies(record.stack_id, record.name))} record").new_id()

    def _add(self, record: Record, desired: Desired, plan: Plan) -> None:
        id = record.physical_id or ""
        if desired.type.service:
            self._place(record, desired.address, self._seed(desired.address, id), plan)
            shown, reason = record.shown_id or "", reasons.imported(record.shown_id)
        elif desired.type.importer.takes_value:
            shown, reason = MASK, reasons.imported(MASK)
        else:
            # An approval covers the id that is shown, and each plan of a new stack gives this one another.
            shown, reason = "", reasons.STATE_CHANGED
        self._editor.add(record)
        self._editor.announce(record, reason)
        self._context.own_ids.add(id)
        self.imported.append(Import(desired.address, desired.declared_type, shown, id))

    def _advice(self, address: str, plan: Plan) -> str:
        for change in self._needed(plan, [address]):
            if change.desired and change.desired.type.importer.takes_value:
                return f"import the value that it was made with too: {format_address(change.address)}=VALUE"
        return "import that too, or create it first"

    def problems(self, plan: Plan) -> Iterator[Diagnostic]:
        wanted = dict.fromkeys([*self._context.options.imports, *self._refusals])
        changes = {format_address(address): change for address, change in plan.changes.items()} if wanted else {}
        for address in wanted:
            change, why, hint = changes.get(address), self._refusals.get(address), ""
            if change is None or change.desired is None:
                why, hint = "the template has no such resource", one_of(address, changes)
            elif address in self._waiting:
                unknown = first_unknown(change.desired.props)
                why, hint = f"it needs {unknown and unknown.source}", self._advice(address, plan)
            elif not why and change.decision.action is Action.REPLACE:
                why = f"it would be replaced: {change.decision.reason or ', '.join(sorted(change.decision.changed))}"
            if why:
                at = change.desired.at if change and change.desired else NOWHERE
                yield Diagnostic("bad-import", f"`{address}` cannot be imported: {why}", at, hint)

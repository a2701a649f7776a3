"""Checking the policies again during an operation, as the values and nested stacks that a plan lacked become known."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial

from msgspec import structs

from calor.cloud.names import is_uuid
from calor.engine.run import Run
from calor.model import Address, Record, format_address
from calor.plan.assess import Assessment
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action
from calor.plan.document import PlanDocument, id_to_come
from calor.rego.checking import DENIED, Verdict, binding, check_plan
from calor.template.diagnostics import TemplateError
from calor.template.values import Unknown, map_leaves


class PolicyRecheck:
    """Keeps its own copy of the plan, with the values that are known by now. Steps that wait together share a check."""

    def __init__(self, run: Run) -> None:
        self._run, context = run, run.context
        # An automatic rollback must be able to return to what was there. A user's own rules end with the operation.
        self._rule_sets = [] if context.rolls_back else binding(context, with_users=not run.operation.is_done)
        self._new_ids: dict[str, Unknown] = {}
        self._plan = self._copy(run.plan) if self._rule_sets else Plan()
        # After a crash, the engine's plan has values that no check has seen. So the first step always checks.
        self._is_stale, self._lock = True, asyncio.Lock()
        self._denials: list[Verdict] = []
        self._waiting: dict[str, asyncio.Event] = {}

    async def require_step(self, assessment: Assessment) -> None:
        """Raise `TemplateError` if the policies deny the plan, now that this step's values are known."""
        planned = self._plan.changes.get(assessment.desired.address)
        if planned is None or assessment.decision.action is Action.KEEP:
            return
        decision = planned.decision if planned.is_nested else assessment.decision
        change = self._as_planned(structs.replace(planned, desired=assessment.desired, decision=decision))
        if _values(change) != _values(planned):
            self._plan.changes[change.address], self._is_stale = change, True
        await self._require(change.address)

    async def require_nested(self, holder: Change, late: Plan) -> None:
        """Raise `TemplateError` if the policies deny a nested stack that has only now been planned."""
        if self._rule_sets:
            self._plan.absorb(self._copy(late))
            self._plan.changes[holder.address], self._is_stale = self._frozen(holder), True
            await self._require(holder.address)

    def note_object(self, address: Address, record: Record) -> None:
        """Go on showing a new object's id as the plan did, so that a step that learns only such ids needs no check."""
        planned = self._plan.changes.get(address)
        was_new = planned and planned.decision.action in (Action.CREATE, Action.REPLACE)
        if was_new and record.physical_id and is_uuid(record.physical_id):
            self._new_ids[record.physical_id] = id_to_come(address)

    def _as_planned(self, change: Change) -> Change:
        if not (change.desired and self._new_ids):
            return change
        props = map_leaves(change.desired.props, lambda v: self._new_ids.get(v, v) if isinstance(v, str) else v)
        return structs.replace(change, desired=structs.replace(change.desired, props=props))

    def _frozen(self, change: Change) -> Change:
        """A change whose record stays as it was before the operation."""
        return self._as_planned(structs.replace(change, record=change.record and change.record.copy()))

    def _copy(self, plan: Plan) -> Plan:
        copy = replace(Plan(findings=plan.findings), moves=plan.moves, imports=plan.imports)
        copy.absorb(plan)
        copy.changes = {address: self._frozen(each) for address, each in plan.changes.items()}
        return copy

    async def _require(self, address: Address) -> None:
        own = format_address(address)
        self._waiting[own] = asyncio.Event()
        try:
            async with self._lock:
                if self._is_stale and not self._denials:
                    self._is_stale = False
                    self._denials = await self._check_or_stay_stale()
            if not self._denials:
                return
            # No step goes on after a denial, but the step that it names is the one to fail.
            named = [each.address for each in self._denials if each.address in self._waiting]
            if named and own not in named:
                await self._waiting[named[0]].wait()
            self._run.control.check()
            raise TemplateError(each.diagnostic for each in self._denials)
        finally:
            self._waiting.pop(own).set()

    async def _check_or_stay_stale(self) -> list[Verdict]:
        try:
            denials = await self._check(self._plan)
            if denials and self._run.context.scales:
                # A rule may be newer than the stack. A group can still scale, unless that breaks a rule anew.
                old = {(each.address, each.diagnostic.message) for each in await self._check(Plan())}
                is_old = [e.diagnostic.code == DENIED and (e.address, e.diagnostic.message) in old for e in denials]
                denials = [each for each, was in zip(denials, is_old, strict=True) if not was]
        except BaseException:
            self._is_stale = True
            raise
        return denials

    async def _check(self, plan: Plan) -> list[Verdict]:
        run, root = self._run, self._run.state.root
        is_partial = run.operation.is_done or run.context.options.target
        # The document is built here and not in the thread, since other steps are changing the records.
        document = PlanDocument(plan, run.context, "update" if is_partial else run.operation.action.lower(), root.tags)
        found = await run.runtime.planning(root.project_id, partial(check_plan, document, self._rule_sets))
        return [each for each in found if each.diagnostic.severity == "error"]


def _values(change: Change) -> object:
    return change.decision.action, change.decision.is_certain, change.desired and change.desired.props

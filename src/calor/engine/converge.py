"""Creating and updating a stack's resources to match its template, without exceeding the plan."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from msgspec import structs

from calor.engine import gate
from calor.engine.adopt_data import (
    adoption_entry,
    is_takeover,
    notes_for_members,
    require_same_resources,
    retain_leftovers,
)
from calor.engine.control import StopReason
from calor.engine.deletion import begin, clean_up, fail_nested
from calor.engine.early_outputs import EarlyOutputs
from calor.engine.early_references import note_reference, trial_reference
from calor.engine.hooks import pause_at_hook
from calor.engine.left_out import leave_behind
from calor.engine.membership import prepare, publish
from calor.engine.new_records import fresh_stack
from calor.engine.pacing import paced
from calor.engine.policy_recheck import PolicyRecheck
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.engine.steps import (
    apply_object,
    delete_old_first,
    first_action,
    make_current,
    new_record,
    store_properties,
    store_safeguards,
    store_settings,
)
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Address, Record, Stack, reasons
from calor.plan.assess import Assessment, assess, enter, expand, register_peer, review
from calor.plan.changes import Change, Plan
from calor.plan.claims import HeldClaims
from calor.plan.consent import needed_for
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired, declare
from calor.plan.implied_order import name_given
from calor.plan.outcomes import NestedOutcome, ObjectOutcome, reference_or_none
from calor.plan.parameters import stored_parameters
from calor.plan.partial_planner import PartialPlanner
from calor.plan.safeguards import decisive, safeguard_for, stated_safeguards
from calor.plan.scope import Node, Outcome, Scope
from calor.template.diagnostics import TemplateError
from calor.template.values import Value, first_unknown, is_known
from calor.types.contract import Failure
from calor.types.nesting import Expansion, NestingType


def copy_template_to_stack(stack: Stack, scope: Scope, plan: Plan) -> bool:
    """Copy the template's parameters, description and resource list to the stack. Return whether any changed."""
    template, before = scope.template, (stack.parameters, stack.declared, stack.description, stack.template)
    # A rollback may return a nested stack to values that lack a parameter of its template.
    stack.parameters = {name: each for name, each in stored_parameters(scope).items() if is_known(each["value"])}
    stack.description = template.description
    stack.declared = {
        name: {"type": node.definition.shown_type, "needs": _needs(scope, name, plan)}
        for name, node in scope.nodes.items()
    }
    # Add empty outputs now, since clients list a stack's outputs before they have values.
    for name, output in template.outputs.items():
        stack.outputs.setdefault(
            scope.stored_name(name), {"value": None, "description": output.description, "error": None, "pending": True}
        )
    if scope.path:
        stack.template = template.data if template.at.path else template.at.source.name
    return before != (stack.parameters, stack.declared, stack.description, stack.template)


def _needs(scope: Scope, name: str, plan: Plan) -> list[str]:
    change = plan.changes.get((*scope.path, name))
    return [needed for needed in change.needs if needed in scope.nodes] if change else scope.nodes[name].needs


class Convergence:
    def __init__(self, run: Run, held: Collection[Address] = ()) -> None:
        """`held` has the addresses of group members that must not be touched."""
        self.run, self.holdings, self._held = run, HeldClaims(run.context), held
        self._outputs, self._policies = EarlyOutputs(run), PolicyRecheck(run)

    async def converge(self, scope: Scope, root: Stack) -> None:
        async with self._outputs.storing():
            await self._converge(scope, root)

    async def _converge(
        self,
        scope: Scope,
        stack: Stack,
        expansion: Expansion | None = None,
        publish_without: Callable[[Collection[str]], Awaitable[None]] | None = None,
        done: Callable[[str], None] | None = None,
        group: Record | None = None,
    ) -> None:
        run, records = self.run, dict[str, Record]()
        run.scopes[stack.id] = scope
        if is_root_of_takeover := is_takeover(run) and not scope.path:
            require_same_resources(run, (), scope.nodes)
        was_behind, stack.is_behind = stack.is_behind, False
        if copy_template_to_stack(stack, scope, run.plan) or was_behind:
            run.journal.save(stack)
        self._outputs.advance(stack.id)
        skipped = {name for name in stack.declared if (*scope.path, name) in run.plan.skipped}
        for name in (name for name in stack.declared if (*scope.path, name) in self._held) if self._held else ():
            skipped.add(name)
            for copy in run.state.copies(stack.id, name):
                run.settled.update(each.id for each in (copy, *run.state.beneath(copy)))
        reached = ((name, each["needs"]) for name, each in stack.declared.items() if name not in skipped)
        needs = {name: [each for each in needed if each not in skipped] for name, needed in reached}

        async def step(name: str) -> None:
            run.control.check()
            try:
                records[name] = await self._step(scope, stack, scope.nodes[name], [records[n].id for n in needs[name]])
            except StepFailed:
                run.control.stop(StopReason.FAILURE)
                raise
            if done:
                done(name)

        batches = [[name for name in each if name not in skipped] for each in (expansion.batches if expansion else ())]
        if not (expansion and any(batches) and publish_without and group):
            await run_graph(needs, step, run.journal)
            return retain_leftovers(run) if is_root_of_takeover else None
        batched = {name for batch in batches for name in batch}
        needs = {name: [] for name in needs}  # Members of a group never depend on each other.
        await run_graph({name: [] for name in needs if name not in batched}, step, run.journal)
        async for batch in paced(run, group, list(filter(None, batches)), expansion.pause_s):
            await publish_without(batch)
            await run_graph({name: [] for name in batch}, step, run.journal)
            await publish_without(())
            await clean_up(run, stack, batch)
        return await self._delete_temporary_members(stack, [records[name] for name in expansion.transient])

    async def _delete_temporary_members(self, stack: Stack, temporary: list[Record]) -> None:
        run = self.run
        for record in temporary:
            for each in (record, *run.state.beneath(record)):
                run.settled.discard(each.id)
                run.plan.replaced[each.id] = True
            stack.declared = {name: each for name, each in stack.declared.items() if name != record.name}
            run.journal.save(stack)
        await clean_up(run, stack, [record.name for record in temporary])

    async def _step(self, scope: Scope, stack: Stack, node: Node, needs: list[str]) -> Record:
        run, name = self.run, node.definition.name
        planned = run.plan.changes[*scope.path, name]
        hooks = planned.desired.hooks if planned.desired and not is_takeover(run) else ()
        kind = "update" if planned.record and planned.record.origin.is_made else "create"
        await pause_at_hook(run, stack, name, f"pre-{kind}", hooks)
        try:
            assessment = await self._assess(scope, node, planned)
            await self._policies.require_step(assessment)
            self._check_consent(stack, assessment)
        except (TemplateError, Failure) as error:
            raise self._refuse(stack, node, planned, error) from None
        desired, record, decision = assessment.desired, assessment.record, assessment.decision
        if record is None or decision.action is Action.REPLACE:
            await pause_at_hook(run, stack, name, "pre-create", hooks)
            record, kind = new_record(run, stack, name, desired.declared_type, desired.type), "create"
        make_current(run, record)
        run.settled.add(record.id)
        outcome: Outcome
        if isinstance(desired.type, NestingType):
            if planned.is_partial and record.origin.is_made:
                record.spec.needs = list(dict.fromkeys([*record.spec.needs, *needs]))
                run.journal.save(record)
            else:
                store_settings(run, record, desired, needs)
            if planned.is_partial:
                leave_behind(run, record, in_part=True)
            outcome = await self.nested(scope, stack, node, record, desired, planned)
        else:
            if decision.changes_metadata:
                # Commit the status together with the new metadata, or after a crash the update would look finished.
                record.action, record.status = "UPDATE", IN_PROGRESS
            store_settings(run, record, desired, needs)
            await apply_object(run, self.holdings, record, desired, decision)
            outcome = ObjectOutcome(run.context, desired.address, desired.type, desired.props, record)
            self._policies.note_object(desired.address, record)
        scope.outcomes[name] = outcome
        self._outputs.advance(stack.id)
        reference, _ = await run.observer.evaluate(lambda: reference_or_none(outcome))
        if record.observed.reference != reference and is_known(reference):
            record.observed.reference = reference
            run.journal.save(record)
        register_peer(run.context, reference, desired, record)
        if named := name_given(desired):
            run.context.named[named] = reference
        await pause_at_hook(run, stack, name, f"post-{kind}", hooks)
        return record

    def _check_consent(self, stack: Stack, assessment: Assessment) -> None:
        """Raise `Failure` now if the gate would refuse this change halfway through."""
        run, desired, record, decision = self.run, assessment.desired, assessment.record, assessment.decision
        if record is None or is_takeover(run):
            return
        # A deletion policy or protection may come from a value that was unknown during planning, such as another
        # resource's attribute. Store both now, so that the check below respects them.
        for copy in run.state.copies(stack.id, record.name):
            if safeguard := safeguard_for(copy, desired, run.installation.catalog):
                store_safeguards(run, {copy.id: safeguard})
        if decision.is_gone:
            run.known_gone.add(record.id)
        elif not (record.is_nested or (decision.action is Action.REPLACE and run.plan.retains(record))):
            gate.require(run, record, needed_for(decision))

    async def _assess(self, scope: Scope, node: Node, planned: Change) -> Assessment:
        run = self.run
        if is_takeover(run):
            return await self._assess_anew(scope, node)
        # Another step may already have deleted the planned record, to free something that it held.
        record = planned.record if planned.record and planned.record.id in run.state.records else None
        if planned.desired and planned.decision.is_certain and not planned.is_nested and planned.desired.is_known:
            return Assessment(planned.desired, record, planned.decision if record else Decision(Action.CREATE))

        # If the plan was certain of a replacement, don't reconsider it. Other steps expect a new object, and may
        # already have taken something from the old one, such as its fixed address.
        must_replace = planned.decision.action is Action.REPLACE and planned.decision.is_certain

        def evaluate() -> Assessment:
            declared = declare(scope, node)
            assert declared, "The plan has seen its type"
            found = assess(run.context, declared, [record] if record and not must_replace else [])
            review(scope, found.desired, found.decision)
            return found

        assessment, problems = await run.observer.evaluate(evaluate)
        problems.raise_errors()
        desired, decision = assessment.desired, assessment.decision
        if unknown := first_unknown([desired.props, desired.metadata, desired.deletion_policy, desired.external_id]):
            if desired.pin:
                raise Failure(f"What it used has been deleted, and {unknown.source} was left out. Update the stack")
            raise Failure(f"It needs {unknown.source}, which comes later; add a depends_on")
        if planned.is_partial and decision.action is Action.UPDATE:  # Its own changes are left out.
            return structs.replace(assessment, decision=planned.decision)
        if decision.exceeds(planned.decision):
            more = f"{decision.action} ({decision.harm.label})"
            raise Failure(f"The plan was to {planned.decision.action} it, but it now needs: {more}. Plan again")
        return assessment

    async def _assess_anew(self, scope: Scope, node: Node) -> Assessment:
        """Assess a resource during a takeover from Heat, reusing the record of an earlier attempt if there is one.

        The result is not compared with the plan, since a takeover changes no object.
        """

        def evaluate() -> Assessment:
            declared = declare(scope, node)
            assert declared, "The plan has seen its type"
            return assess(self.run.context, declared, [])

        found, problems = await self.run.observer.evaluate(evaluate)
        problems.raise_errors()
        if unknown := first_unknown([found.desired.props, found.desired.metadata, found.desired.external_id]):
            raise Failure(f"It needs {unknown.source}, which comes later; add a depends_on")
        copies = self.run.state.copies(str(scope.stack_id), node.definition.name)
        record = next((each for each in copies if each.implementation == found.desired.type.name), None)
        if record:
            record.observed.is_unhealthy = False
        return structs.replace(found, record=record)

    def _refuse(self, stack: Stack, node: Node, planned: Change, error: Exception) -> StepFailed:
        """Mark a resource as failed before its step has changed anything, and return the error to raise."""
        run, record = self.run, planned.record
        if record is None or record.id not in run.state.records:
            record = new_record(run, stack, node.definition.name, node.definition.shown_type, node.type)
            record.is_nested = planned.is_nested
            # The new record has no object, and exists only to show the failure. Mark it unhealthy, so that the next
            # attempt replaces the record instead of resuming it.
            record.observed.is_unhealthy = True
        reason = run.failure(error, record)
        failure = StepFailed("UPDATE" if record.origin.is_made else "CREATE", planned.address, reason)
        was_sound = record.status == COMPLETE or record.progress.was_interrupted
        run.mark(record, failure.action, FAILED, failure.resource_reason(len(planned.address) - 1))
        record.progress.was_interrupted = was_sound
        return failure

    async def nested(
        self, scope: Scope, parent: Stack, node: Node, record: Record, desired: Desired, planned: Change
    ) -> NestedOutcome:
        run = self.run
        takes_over = is_takeover(run)
        action = "UPDATE" if record.origin.is_made and not takes_over else first_action(run)
        acts = planned.decision.action is not Action.KEEP
        # A stack that is left out in part keeps its definition and notes, unless a rollback must put those back.
        is_left_in_part = planned.is_partial or bool(
            desired.pin and desired.pin.is_left_in_part and not record.progress.pin
        )
        stays_behind = is_left_in_part and record.origin.is_made
        with run.failing(record, action):
            stack = self._stack_for(parent, record)
            if takes_over:
                record.notes.data = notes_for_members(run, desired)
            if acts:
                begin(run, record, action)
                if record.origin.is_made:
                    stack.updated_at = max(run.runtime.now(), stack.updated_at or 0)
                run.mark_stack(stack, action, IN_PROGRESS, reasons.stack_started(action))
            if not record.origin.is_made:
                await delete_old_first(run, self.holdings, record, desired)
            await prepare(run, record, desired.props)
            # Plan the nested stack now if its contents were unknown during planning. That includes an adopted group,
            # whose list of members has only just been copied into the record's notes.
            if planned.waits_for or (action == "ADOPT" and record.notes.data):
                planned = await self._plan_late(scope, node, record, desired, planned)

            def open_scope() -> tuple[Expansion, NestedOutcome, Value]:
                at_once = takes_over or (self._held and record.origin.is_made)
                expansion = expand(scope, desired, record, None if at_once else planned.changing)
                outcome = enter(scope, node, desired, expansion, record)
                return expansion, outcome, trial_reference(outcome) if acts else None

            (expansion, outcome, trial), problems = await run.observer.evaluate(open_scope)
            problems.raise_errors()
            if takes_over:
                require_same_resources(run, desired.address, outcome.scope.nodes)
        if acts:
            note_reference(run, record, outcome, trial)
        if record.notes.data != expansion.data and not stays_behind:
            record.notes.data = expansion.data
            run.journal.save(record)
        timer = None
        if acts and expansion.timeout_mins:
            stack.timeout_mins = expansion.timeout_mins
            run.waits.deadlines[stack.id] = record.progress.started_at + 60 * expansion.timeout_mins
            left_s = run.waits.deadlines[stack.id] - run.runtime.now()
            timer = asyncio.get_running_loop().call_later(left_s, run.control.stop, StopReason.TIMEOUT)

        async def publish_without(names: Collection[str]) -> None:
            with run.failing(record, action):
                await publish(run, record, desired.props, lambda name: name not in names)

        def done(name: str) -> None:
            if expansion.note_done and not stays_behind and expansion.note_done(record.notes.data, name):
                run.journal.save(record)

        scope.begun[node.definition.name] = outcome
        try:
            await self._converge(outcome.scope, stack, expansion, publish_without, done, record)
        except StepFailed as failure:
            fail_nested(run, record, action, failure)
            raise
        finally:
            if timer:
                timer.cancel()
                del run.waits.deadlines[stack.id]
        members = (each for each in run.state.within(stack.id) if each.id not in run.plan.untouched)
        await publish_without({each.name for each in members} - outcome.scope.nodes.keys())
        if not stays_behind:
            store_properties(run, record, desired)
        record.origin.is_made, record.progress.displaced_for = True, ""
        if acts:
            run.mark_stack(stack, action, COMPLETE, reasons.stack_completed(action))
            run.mark(record, action, COMPLETE)
        return outcome

    def _stack_for(self, parent: Stack, record: Record) -> Stack:
        run = self.run
        if record.physical_id is None:
            given = adoption_entry(run, (*parent.path, record.name))
            if is_takeover(run) and "resources" in given:
                record.physical_id, record.physical_name = given["resource_id"], given["stack_name"]
            record.physical_id = record.physical_id or run.runtime.new_id()
            remembered = given.get("resource_data")
            record.notes.data = dict(remembered) if isinstance(remembered, dict) else {}
            stack = run.state.stacks[record.physical_id] = fresh_stack(run.runtime, parent, record)
            run.journal.save(stack)
        return run.state.stacks[record.physical_id]

    async def _plan_late(self, scope: Scope, node: Node, record: Record, desired: Desired, guess: Change) -> Change:
        """Plan a nested stack whose contents depended on values that were unknown until now."""
        run = self.run

        def plan() -> tuple[Change, Plan]:
            change, planner = structs.replace(guess, waits_for=None), PartialPlanner(run.context, run.plan, self._held)
            planner.plan_nested(scope, node, change, desired, record)
            return change, planner.finish()

        evaluate = partial(run.observer.evaluate, plan, lambda result: result[1].changes.values())
        (change, late), problems = await evaluate()
        # When a group shrinks, the deletion policy or protection of the members that it drops may be known only now. If
        # that affects their deletion, store it and plan again.
        if needed := decisive(stated_safeguards(late, run.context), late, run.context):
            store_safeguards(run, needed)
            (change, late), problems = await evaluate()
        problems.raise_errors()
        if change.waits_for:
            raise Failure(f"It needs {change.waits_for.source}, which comes later")
        await self._policies.require_nested(change, late)
        run.plan.absorb(late)
        return change

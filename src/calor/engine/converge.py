"""Bringing a scope's resources to what its template says, within what was planned."""

from __future__ import annotations

from collections.abc import Callable

from calor.engine.control import Halt
from calor.engine.objects import apply_object, make_current, new_record, restate, take_properties
from calor.engine.removal import begin, fail_nested
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Record, Stack, spelled
from calor.plan.assess import Assessment, assess, check_restrictions, enter, expand
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired, declare
from calor.plan.handover import Holdings
from calor.plan.implied import name_given
from calor.plan.outcomes import NestedOutcome, ObjectOutcome
from calor.plan.parameters import stored_parameters
from calor.plan.planner import Planner
from calor.plan.scope import Node, Outcome, Scope
from calor.resources.contract import Failure
from calor.resources.nesting import NestingType
from calor.template.diagnostics import Invalid, TemplateError
from calor.template.values import Value, first_unknown, is_known


def describe(stack: Stack, scope: Scope, plan: Plan) -> bool:
    """Put what a scope declares into its stack, and tell whether that changed anything."""
    template, before = scope.template, (stack.parameters, stack.declared, stack.description, stack.template)
    stack.parameters, stack.description = stored_parameters(scope), template.description
    stack.declared = {
        name: {"type": node.definition.type, "needs": _needs(scope, name, plan)} for name, node in scope.nodes.items()
    }
    if scope.path:
        stack.template = template.data if template.at.path else template.at.source.name
    return before != (stack.parameters, stack.declared, stack.description, stack.template)


def _needs(scope: Scope, name: str, plan: Plan) -> list[str]:
    change = plan.changes.get((*scope.path, name))
    return [needed for needed in change.needs if needed in scope.nodes] if change else scope.nodes[name].needs


def _reference_or_none(outcome: Outcome) -> Value:
    try:
        return outcome.reference()
    except Invalid:  # A broken OS::stack_id output fails only those that read it.
        return None


class Convergence:
    def __init__(self, run: Run) -> None:
        self.run, self.holdings = run, Holdings(run.setting)

    async def converge(self, scope: Scope, stack: Stack) -> None:
        run, records = self.run, dict[str, Record]()
        run.scopes[stack.id] = scope
        if describe(stack, scope, run.plan):
            run.journal.save(stack)

        async def step(name: str) -> None:
            run.control.check()
            try:
                needs = [records[needed].id for needed in stack.declared[name]["needs"]]
                records[name] = await self._step(scope, stack, scope.nodes[name], needs)
            except StepFailed:
                run.control.stop(Halt.FAILURE)
                raise

        await run_graph({name: each["needs"] for name, each in stack.declared.items()}, step)

    async def _step(self, scope: Scope, stack: Stack, node: Node, needs: list[str]) -> Record:
        run, name = self.run, node.definition.name
        planned = run.plan.changes[*scope.path, name]
        try:
            assessment = await self._assess(scope, node, planned)
        except (TemplateError, Failure) as error:
            raise self._refuse(stack, node, planned, error) from None
        desired, record, decision = assessment.desired, assessment.record, assessment.decision
        if record is None or decision.action is Action.REPLACE:
            record = new_record(run, stack, name, desired.declared_type, desired.type.name)
        make_current(run, record)
        run.settled.add(record.id)
        outcome: Outcome
        if isinstance(desired.type, NestingType):
            restate(run, record, desired, needs)
            outcome = await self._nested(scope, stack, node, record, desired, planned)
        else:
            if decision.changes_metadata:
                # Marked together with the new metadata, so that a crash cannot make the update look done.
                record.status = IN_PROGRESS
            restate(run, record, desired, needs)
            await apply_object(run, self.holdings, record, desired, decision)
            outcome = ObjectOutcome(run.setting, desired.address, desired.type, desired.props, record)
        scope.outcomes[name] = outcome
        reference, _ = await run.observer.evaluate(lambda: _reference_or_none(outcome))
        if record.reference != reference and is_known(reference):
            record.reference = reference
            run.journal.save(record)
        if named := name_given(desired):
            run.setting.named[named] = reference
        return record

    async def _assess(self, scope: Scope, node: Node, planned: Change) -> Assessment:
        run = self.run
        # Another step may have had to delete it first.
        record = planned.record if planned.record and planned.record.id in run.state.records else None
        if planned.desired and planned.decision.is_certain and not planned.is_nested and planned.desired.is_known:
            return Assessment(planned.desired, record, planned.decision if record else Decision(Action.CREATE))

        # Others were planned on the promise of a new object, and may already have taken from the old one.
        must_replace = planned.decision.action is Action.REPLACE and planned.decision.is_certain

        def evaluate() -> Assessment:
            declared = declare(scope, node)
            assert declared, "The plan has seen its type"
            found = assess(run.setting, declared, [record] if record and not must_replace else [])
            check_restrictions(scope, found.desired, found.decision)
            return found

        assessment, problems = await run.observer.evaluate(evaluate)
        problems.raise_errors()
        desired, decision = assessment.desired, assessment.decision
        if unknown := first_unknown([desired.props, desired.metadata, desired.deletion_policy, desired.external_id]):
            raise Failure(f"It needs {unknown.source}, which comes later; add a depends_on")
        if decision.exceeds(planned.decision):
            more = f"{decision.action} ({decision.harm.label})"
            raise Failure(f"The plan was to {planned.decision.action} it, but it now needs: {more}. Plan again")
        return assessment

    def _refuse(self, stack: Stack, node: Node, planned: Change, error: Exception) -> StepFailed:
        """Fail a step that has not touched anything."""
        run, record = self.run, planned.record
        if record is None or record.id not in run.state.records:
            implementation = node.type.name if node.type else ""
            record = new_record(run, stack, node.definition.name, node.definition.type, implementation)
            record.is_nested = planned.is_nested
            # Nothing can carry on from here, so the next attempt starts afresh.
            record.is_unhealthy = True
        failure = StepFailed("UPDATE" if record.is_made else "CREATE", planned.address, run.explain(error))
        was_sound = record.status == COMPLETE or record.was_interrupted
        run.mark(record, failure.action, FAILED, failure.seen_from(len(planned.address) - 1))
        record.was_interrupted = was_sound
        return failure

    async def _nested(
        self, scope: Scope, parent: Stack, node: Node, record: Record, desired: Desired, planned: Change
    ) -> NestedOutcome:
        run = self.run
        action = "UPDATE" if record.is_made else "CREATE"
        acts = planned.decision.action is not Action.KEEP
        with run.failing(record, action):
            expansion, problems = await run.observer.evaluate(
                lambda: expand(scope, node, desired, record if record.physical_id else None)
            )
            stack = self._stack_for(parent, record)
            if acts:
                begin(run, record, action)
                stack.updated_at = run.runtime.now() if record.is_made else None
                run.mark_stack(stack, action, IN_PROGRESS, f"Stack {action} started")
            problems.raise_errors()
            if planned.waits_for:
                await self._plan_late(lambda: enter(scope, node, desired, expansion, record))
            outcome, problems = await run.observer.evaluate(lambda: enter(scope, node, desired, expansion, record))
            problems.raise_errors()
        if record.data != expansion.data:
            record.data = expansion.data
            run.journal.save(record)
        try:
            await self.converge(outcome.scope, stack)
        except StepFailed as failure:
            fail_nested(run, record, action, failure)
            raise
        take_properties(run, record, desired)
        record.is_made = True
        if acts:
            run.mark_stack(stack, action, COMPLETE, f"Stack {action} completed successfully")
            run.mark(record, action, COMPLETE)
        return outcome

    def _stack_for(self, parent: Stack, record: Record) -> Stack:
        run = self.run
        if record.physical_id is None:
            record.physical_id = run.runtime.new_id()
            stack = run.state.stacks[record.physical_id] = Stack(
                id=record.physical_id,
                root_id=parent.root_id,
                parent_id=parent.id,
                name=record.physical_name,
                project_id=parent.project_id,
                region=parent.region,
                user_name=parent.user_name,
                timeout_mins=parent.timeout_mins,
                created_at=run.runtime.now(),
                path=[*parent.path, record.name],
            )
            run.journal.save(stack)
        return run.state.stacks[record.physical_id]

    async def _plan_late(self, entered: Callable[[], NestedOutcome]) -> None:
        """Plan a scope whose shape has only now become known."""
        run = self.run

        def plan() -> Plan:
            outcome, planner = entered(), Planner(run.setting, run.plan)
            if outcome.waits_for and not run.setting.facts.missing and not run.setting.problems.error_count:
                raise Failure(f"`{spelled(outcome.address)}` needs {outcome.waits_for.source}, which comes later")
            planner.walk(outcome.scope)
            return planner.finish()

        late, problems = await run.observer.evaluate(plan)
        problems.raise_errors()
        run.plan.absorb(late)

"""A cancel without rollback: the stack fails at once, no new step starts, and the steps in flight run to their ends."""

from __future__ import annotations

from contextlib import suppress

from msgspec import structs

from calor.engine.control import Stopped, StopReason
from calor.engine.deletion import abort_unfinished, remove
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import finish_all
from calor.engine.steps import apply_object
from calor.model import FAILED, IN_PROGRESS, Record, Stack, reasons
from calor.plan.claims import HeldClaims
from calor.plan.decide import Action, Decision, Why
from calor.plan.outcomes import ObjectOutcome, reference_or_none
from calor.template.values import is_known


async def wind_down(run: Run, stack: Stack) -> None:
    """Finish the steps that the cancelled operation had begun, and then stop the run."""
    in_flight = [each for each in run.state.records.values() if each.status == IN_PROGRESS and not each.is_nested]
    try:
        if in_flight:
            # Don't keep the user waiting for the status: a step may be stuck, which is often why they cancelled.
            abort_unfinished(run, only_nested=True)
            if stack.status == IN_PROGRESS:
                run.mark_stack(stack, stack.action, FAILED, reasons.stack_cancelled(stack.action))
            await _finish(run, in_flight)
    finally:
        if run.control.halt is StopReason.TIMEOUT:
            abort_unfinished(run)
        run.control.stop(StopReason.CANCEL)


async def _finish(run: Run, in_flight: list[Record]) -> None:
    # The gate judges each request by the plan. Without a sound one, the steps are aborted instead.
    run.context.facts.services = frozenset((await run.cloud.session()).endpoints)
    plan = await run.observer.plan()
    if plan.errors:
        return
    run.plan, run.context.is_planning = plan, False
    holdings = HeldClaims(run.context)

    async def finish(record: Record) -> None:
        with suppress(StepFailed, Stopped):
            if record.action == "DELETE":
                await remove(run, record)
            elif record.action in ("CREATE", "UPDATE"):
                await _finish_change(run, holdings, record)

    await finish_all(map(finish, in_flight))


async def _finish_change(run: Run, holdings: HeldClaims, record: Record) -> None:
    change = run.plan.changes.get(run.state.address(record))
    if not (change and change.desired and record.is_current and change.desired.type.name == record.implementation):
        return
    # Go on toward the values that the step began with, which were stored before its first request.
    props = record.spec.properties if record.progress.pending is None else record.progress.pending
    desired = structs.replace(change.desired, props=props)
    action = Action.UPDATE if record.origin.is_made else Action.CREATE
    run.settled.add(record.id)
    await apply_object(run, holdings, record, desired, Decision(action, why=Why.CARRYING_ON))
    outcome = ObjectOutcome(run.context, desired.address, desired.type, props, record)
    reference, _ = await run.observer.evaluate(lambda: reference_or_none(outcome))
    if is_known(reference):
        record.observed.reference = reference
        run.journal.save(record)

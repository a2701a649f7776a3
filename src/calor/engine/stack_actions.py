"""Suspend, resume, check and snapshot: operations that act on every resource without changing the template."""

from __future__ import annotations

from calor.engine import gate
from calor.engine.control import StopReason
from calor.engine.deletion import begin, fail_nested
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import finish_all, run_graph
from calor.engine.verbs import ApplyContext, perform
from calor.engine.visibility import UNSEEN, health_if_visible
from calor.model import (
    COMPLETE,
    FAILED,
    IN_PROGRESS,
    ActionName,
    Reason,
    Record,
    Snapshot,
    Stack,
    format_address,
    reasons,
)
from calor.plan.graph import acyclic, reversed_graph
from calor.template.values import leaves
from calor.types.contract import Failure, Health, Instance, Wait
from calor.types.notes import snapshot_scratch

STACK_ACTIONS = ("SUSPEND", "RESUME", "CHECK", "SNAPSHOT")
_STILL_MARKED = "It is still marked unhealthy"
_NEVER_CREATED = "It was never created"
_FINDINGS = {
    Health.GONE: "It no longer exists",
    Health.BROKEN: "The cloud reports it as broken",
    Health.BUSY: "It is not ready",
}


async def run_stack_action(run: Run, stack: Stack) -> None:
    action = run.operation.action
    records = {each.id: each for each in run.state.within(stack.id) if each.is_current}
    needs = acyclic(
        {id: record.spec.needs if action in ("SUSPEND", "RESUME") else [] for id, record in records.items()}
    )

    async def step(id: str) -> None:
        run.control.check()
        record = records[id]
        try:
            if record.is_nested and record.physical_id:
                await _visit_inner(run, record, action)
            elif not record.origin.is_made and action == "CHECK" and record.action != "ADOPT":
                await _check_unfinished(run, record)
            elif not record.origin.is_made:
                cause = reasons.still_failed(record.name, record.state, record.status_reason)
                raise StepFailed(action, run.state.address(record), cause)
            elif not record.origin.is_external or action == "CHECK":
                await _visit_object(run, record, action)
        except StepFailed:
            if action in ("SUSPEND", "RESUME"):
                run.control.stop(StopReason.FAILURE)
            raise

    await run_graph(reversed_graph(needs) if action == "SUSPEND" else needs, step, run.journal)
    if action == "CHECK":
        # Otherwise a check would give a half-built stack a status that says that all is well.
        for name in stack.declared:
            if not run.state.copies(stack.id, name):
                raise StepFailed(action, (*stack.path, name), reasons.failed("It does not exist"))


async def _visit_inner(run: Run, record: Record, action: ActionName) -> None:
    stack = run.state.stacks[record.physical_id or ""]
    # Both would change the nested stack's status, and it could then not be resumed.
    if stack.is_suspended_alone and action == "SNAPSHOT":
        raise StepFailed(action, run.state.address(record), reasons.failed("It is suspended"))
    if not (stack.is_suspended_alone and action == "CHECK"):
        stack.operation_id = None
        await visit_nested(run, record, action)


async def visit_nested(run: Run, record: Record, action: ActionName) -> None:
    stack = run.state.stacks[record.physical_id or ""]
    begin(run, record, action)
    run.mark_stack(stack, action, IN_PROGRESS, reasons.stack_started(action))
    try:
        await run_stack_action(run, stack)
    except StepFailed as failure:
        fail_nested(run, record, action, failure)
        raise
    run.mark_stack(stack, action, COMPLETE, reasons.stack_completed(action))
    _complete(run, record, action)


def _complete(run: Run, record: Record, action: ActionName) -> None:
    run.mark(record, action, COMPLETE)
    if record.observed.is_unhealthy:
        run.mark(record, "CHECK", FAILED, reasons.failed(_STILL_MARKED))


async def _check_unfinished(run: Run, record: Record) -> None:
    """Check a resource whose creation failed or was stopped. Whatever is found, the next update must still make it."""
    was_interrupted, health = record.progress.was_interrupted, Health.GONE

    async def observe(obj: Instance) -> None:
        nonlocal health
        if obj.id and not record.observed.is_unhealthy:
            health = await run.type_of(record).observe(obj)

    begin(run, record, "CHECK")
    try:
        with run.failing(record, "CHECK"):
            await perform(run, record, False, observe)
            if health is not Health.READY:
                raise Failure(_FINDINGS[health] if record.physical_id else _NEVER_CREATED)
    except StepFailed:
        # An object that is merely still being built is no reason for the next update to replace it.
        record.progress.was_interrupted = was_interrupted and health is Health.BUSY
        raise
    run.mark(record, "CHECK", COMPLETE, reasons.note("It exists, and the next update will finish its creation"))


async def _visit_object(run: Run, record: Record, action: ActionName) -> None:
    snapshot = next((each for each in run.snapshots if each.id == run.operation.options.snapshot_id), None)
    address = format_address(run.state.address(record))
    if snapshot and address in snapshot.resources and record.state in ("SNAPSHOT_COMPLETE", "CHECK_FAILED"):
        return
    if record.observed.is_unhealthy and action in ("SUSPEND", "RESUME"):
        with run.failing(record, action):
            if await run.type_of(record).observe(ApplyContext(record, run)) in (Health.GONE, Health.BROKEN):
                return  # The object is already marked unhealthy, and there is nothing to suspend or resume.

    async def check(obj: Instance) -> Wait | None:
        health = await health_if_visible(found, obj, run.installation)
        if health is None:
            obj.note(f"It was not checked, since {UNSEEN}")
        elif health in (Health.GONE, Health.BROKEN):
            raise Failure(_FINDINGS[health])
        if record.observed.is_unhealthy:
            raise Failure(_STILL_MARKED)
        return None

    begin(run, record, action)
    own = record.notes.scratch.setdefault("made before", list(record.notes.made))
    with run.failing(record, action):
        found = run.type_of(record)
        verb = {"SUSPEND": found.suspend, "RESUME": found.resume, "SNAPSHOT": found.snapshot, "CHECK": check}[action]
        try:
            await perform(run, record, bool(found.service) and action != "CHECK", verb)
        finally:
            if snapshot and "snapshot" in (saved := snapshot_scratch(record.notes)):
                snapshot.resources[address] = {"implementation": found.name, "saved": saved["snapshot"]}
                run.journal.save(snapshot)
    # A software deployment's script may have run on suspend or resume, and reported new outputs. Read them again.
    if found.more_attributes and action in ("SUSPEND", "RESUME"):
        values = await found.read(ApplyContext(record, run), list(record.observed.attributes))
        record.observed.attributes = {name: values.get(name) for name in record.observed.attributes}
    # Objects created for a snapshot belong to the snapshot, so drop them from the record.
    record.notes.made, record.notes.scratch = {key: id for key, id in record.notes.made.items() if key in own}, {}
    _complete(run, record, action)


def end_snapshots(run: Run, reason: Reason | None) -> None:
    """Give this operation's snapshot its final status, and fail any that an earlier operation left unfinished."""
    for snapshot in run.snapshots:
        if (snapshot.action, snapshot.status) == ("CREATE", IN_PROGRESS):
            why = reason if snapshot.id == run.operation.options.snapshot_id else reasons.stack_cancelled("SNAPSHOT")
            snapshot.status = FAILED if why else COMPLETE
            snapshot.reason = (why or reasons.stack_completed("SNAPSHOT")).text
            run.journal.save(snapshot)


async def delete_snapshot(run: Run, snapshot: Snapshot) -> None:
    async def delete(implementation: str, saved: dict[str, object]) -> None:
        with run.cloud.gated(gate.only(set(leaves(saved)))):
            while wait := await run.installation.catalog[implementation].delete_snapshot(run.cloud, saved):
                await run.control.pause(wait.seconds or 1)

    await finish_all(delete(**each) for each in snapshot.resources.values())
    run.snapshots.remove(snapshot)
    run.journal.remove(snapshot)

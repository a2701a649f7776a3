"""Finding the steps that a stack failed on or is waiting for. These functions block on the database."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import Struct

from calor.engine.waits import STACK_TYPE
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Reason, State, reasons
from calor.model.waits import StoredWait
from calor.service.reports.steps import Step, steps_of
from calor.store.attempts import INTERRUPTED, Attempt, attempt, events_of, openings
from calor.store.store import Store
from calor.store.unsettled import stored_waits

_ATTEMPTS_READ = 20


class FailedStep(Struct, frozen=True):
    step: Step  # a step with an empty address represents the stack itself
    during: Attempt | None  # the attempt that ran the step; None between operations, as when a group is scaled


def failed_steps(store: Store, state: State) -> list[FailedStep]:
    """Return the failed steps in order of failure, and then the waiting steps, longest wait first."""
    attempts = list(_with_causes(store, state.root.id))
    if not attempts:
        return []
    newest, found, waits = attempts[0], [], stored_waits(store, state.root.id)
    for each in reversed(attempts):
        if not each.is_complete:
            steps = steps_of(events_of(store, each))
            chosen = list(_failures(steps))
            if each.status == IN_PROGRESS:
                chosen += _waiting(steps, waits) or ([] if chosen else [_of_stack(each)])
            elif each.status == INTERRUPTED and each.opening.action == "ROLLBACK" and not chosen:
                continue  # The operation that took its place says that it was cancelled.
            found += [FailedStep(step, each) for step in chosen or _without_failure(each, steps, state)]
    if newest.is_complete:
        steps = _of_records(state)
        found += [FailedStep(step, None) for step in (*_failures(steps), *_waiting(steps, waits))]
    return found


def _with_causes(store: Store, root_id: str) -> Iterator[Attempt]:
    """Yield the newest operation. If that is a rollback, go back to the operation that it undoes."""
    for age, opening in enumerate(openings(store, root_id, limit=_ATTEMPTS_READ)):
        found = attempt(store, opening)
        if age and found.is_complete:
            return
        yield found
        if opening.action != "ROLLBACK":
            return


def _failures(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps that failed themselves: not aborted ones, or nested stacks that failed because of a child."""
    for step in sorted((each for each in steps if each.has_failed), key=lambda each: each.last or 0):
        if not (step.is_nested and step.reason.failure.get("within")):
            yield step


def _innermost(steps: Sequence[Step]) -> list[Step]:
    around = {step.address[:depth] for step in steps for depth in range(len(step.address))}
    return [step for step in steps if step.address not in around]


def _waiting(steps: Sequence[Step], waits: Sequence[StoredWait]) -> list[Step]:
    """Return a step for each stored wait, and the innermost steps that are in progress without one."""
    found = [
        Step(
            tuple(filter(None, each["address"].split("/"))),
            each["type"],
            each["action"],
            each["since"],
            reason=reasons.waiting(each["what"]),
            hook=each.get("hook"),
            until=each["until"],
        )
        for each in waits
    ]
    told = {step.address[:depth] for step in found for depth in range(len(step.address) + 1)}
    for step in _innermost([each for each in steps if each.status == IN_PROGRESS]):
        if step.address not in told:
            found.append(replace(step, reason=reasons.waiting(step.reason.waits_for or f"its {step.action} to finish")))
    return sorted(found, key=lambda step: step.began)


def _of_stack(found: Attempt) -> Step:
    status = IN_PROGRESS if found.status == IN_PROGRESS else FAILED
    step = Step((), STACK_TYPE, found.opening.action, found.opening.began, status=status, ended=found.ended)
    if found.status == IN_PROGRESS:
        step.reason = reasons.note("No step is running: it is being planned, or its outputs are being read")
    elif found.status == INTERRUPTED:
        step.reason = Reason("aborted", f"The {found.opening.action} was cancelled")
    else:
        step.reason = Reason(found.reason.kind, found.reason.text, {"failure": reasons.as_own_failure(found.reason)})
    return step


def _without_failure(found: Attempt, steps: Sequence[Step], state: State) -> list[Step]:
    """Return the steps to blame when an operation failed but no step did, as in a timeout."""
    own = _of_stack(found)
    if found.reason.kind == "timed-out":
        late = _innermost([step for step in steps if step.was_aborted or step.status == IN_PROGRESS])
        return [_timed_out(step, found) for step in late] or [own]
    failure = found.reason.failure
    if address := tuple(failure.get("within", ())):  # The resource's change was refused before its step began.
        for record in state.records.values():
            if state.address(record) == address:
                return [replace(own, address=address, type=record.type, action=failure["action"], reason=found.reason)]
    return [own]


def _timed_out(step: Step, found: Attempt) -> Step:
    waited = step.reason.waits_for
    text = f"The {found.opening.action} timed out" + (f" while this waited for {waited}" if waited else "")
    return replace(step, status=FAILED, reason=Reason("timed-out", text), ended=found.ended)


def _of_records(state: State) -> list[Step]:
    """Return a step for each resource that is failed or in progress, according to its record.

    This finds work done outside any operation, such as scaling, which the stack's status does not show.
    """
    unsound = [each for each in state.records.values() if each.is_current and each.status != COMPLETE]
    return [
        Step(
            state.address(record),
            record.type,
            record.action,
            record.progress.started_at if record.action != "CHECK" else record.updated_at,
            last=place,
            ended=None if record.status == IN_PROGRESS else record.updated_at,
            status=record.status,
            reason=record.status_reason,
            is_nested=record.is_nested,
        )
        for place, record in enumerate(sorted(unsound, key=lambda each: each.updated_at))
    ]

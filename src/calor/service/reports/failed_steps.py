"""Which steps a stack failed on, or waits for. Everything here blocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from calor.model import COMPLETE, FAILED, IN_PROGRESS, Address, State, reasons
from calor.service.reports.steps import Step, steps_of
from calor.store.attempts import INTERRUPTED, Attempt, attempt, events_of, openings
from calor.store.store import Store


@dataclass(frozen=True)
class FailedStep:
    step: Step  # with no address, it is the stack itself
    during: Attempt | None  # None between operations, as when a group is scaled


def failed_steps(store: Store, state: State, waits: Mapping[Address, str]) -> list[FailedStep]:
    """Failures in the order in which they came, and then waits, the longest first."""
    attempts = [attempt(store, each) for each in openings(store, state.root.id, limit=2)]
    if not attempts:
        return []
    newest, found = attempts[0], []
    # A rollback only follows from the operation before it.
    for each in reversed(attempts if newest.opening.action == "ROLLBACK" else [newest]):
        if not each.is_complete:
            steps = steps_of(events_of(store, each))
            chosen = list(_failures(steps))
            if each.status == IN_PROGRESS:
                chosen += _waiting(steps, waits) or ([] if chosen else [_of_stack(each)])
            found += [FailedStep(step, each) for step in chosen or _without_failure(each, steps, state)]
    if newest.is_complete:
        steps = _of_records(state)
        found += [FailedStep(step, None) for step in (*_failures(steps), *_waiting(steps, waits))]
    return found


def _failures(steps: Sequence[Step]) -> Iterator[Step]:
    """Not those that were aborted, nor nested stacks that only pass a failure up."""
    for step in sorted((each for each in steps if each.has_failed), key=lambda each: each.last or 0):
        if not (step.is_nested and step.reason.failure.get("within")):
            yield step


def _innermost(steps: Sequence[Step]) -> list[Step]:
    around = {step.address[:depth] for step in steps for depth in range(len(step.address))}
    return [step for step in steps if step.address not in around]


def _waiting(steps: Sequence[Step], waits: Mapping[Address, str]) -> list[Step]:
    def described(step: Step) -> Step:
        what = waits.get(step.address) or step.reason.waits_for
        return replace(step, reason=reasons.waiting(what or f"its {step.action} to finish"))

    return [described(step) for step in _innermost([each for each in steps if each.status == IN_PROGRESS])]


def _of_stack(found: Attempt) -> Step:
    status = IN_PROGRESS if found.status == IN_PROGRESS else FAILED
    step = Step((), "OS::Heat::Stack", found.opening.action, found.opening.began, status=status, ended=found.ended)
    if found.status == IN_PROGRESS:
        step.reason = reasons.note("No step is running: it is being planned, or its outputs are being read")
    elif found.status == INTERRUPTED:
        step.reason = reasons.failed(f"The {found.opening.action} was cancelled")
    else:
        step.reason = reasons.failed(found.reason.text, reasons.as_own_failure(found.reason))
    return step


def _without_failure(found: Attempt, steps: Sequence[Step], state: State) -> list[Step]:
    """The operation ended although no step failed."""
    own = _of_stack(found)
    if found.reason.kind == "timed-out":
        late = _innermost([step for step in steps if step.was_aborted or step.status == IN_PROGRESS])
        return [_timed_out(step, found) for step in late] or [own]
    failure = found.reason.failure
    if address := tuple(failure.get("within", ())):  # It was refused, and its record left as it was.
        for record in state.records.values():
            if state.address(record) == address:
                return [replace(own, address=address, type=record.type, action=failure["action"], reason=found.reason)]
    return [own]


def _timed_out(step: Step, found: Attempt) -> Step:
    waited = step.reason.waits_for
    text = f"The {found.opening.action} timed out" + (f" while this waited for {waited}" if waited else "")
    return replace(step, status=FAILED, reason=reasons.failed(text), ended=found.ended)


def _of_records(state: State) -> list[Step]:
    """What happens between operations leaves the stack's status as it is."""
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

"""The stretches of an operation in which no step of its critical path ran, and what the time went to."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from calor.model import Event, format_address
from calor.model.waits import Delay, DelayKind, StoredWait
from calor.service.reports.steps import Step

# If several causes apply to the same moment, the one that is listed first is given.
_CAUSES: dict[DelayKind, str] = {
    "pause": "a pause between batches",
    "obstacle": "waiting for another stack to delete what is in the way",
    "snapshots": "deleting snapshots",
    "outputs": "reading the outputs",
    "planning": "planning",
    "other-object": "changing an object that has no step of its own",
    "cloud": "reading from the cloud",
    "stopped": "calor was not running",
}
_NOT_BEGUN = "waiting for calor to begin"
_STOPPING = "stopping the other steps"
_BUSY = "working on other steps"
_BUSY_S = 0.25  # Events that follow each other this closely show that calor was busy, as it is in a wide stack.


class Gap(NamedTuple):
    start: float
    end: float
    cause: str | None


def gaps(
    path: Sequence[Step], steps: Sequence[Step], events: Sequence[Event], waits: Sequence[StoredWait], until: float
) -> Iterator[Gap]:
    """Yield, in order, what the path's innermost steps leave uncovered between the first event and `until`.

    `waits` has the delays that have not ended, and so are in no event yet.
    """
    causes, holders = list(_causes(path, steps, events, waits, until)), {step.holder for step in path}
    reached = events[0].time
    for step in path:
        if step not in holders:
            yield from _explained(reached, min(step.began, until), causes)
            reached = max(reached, until if step.ended is None else step.ended)
    yield from _explained(reached, until, causes)


def _causes(
    path: Sequence[Step], steps: Sequence[Step], events: Sequence[Event], waits: Sequence[StoredWait], until: float
) -> Iterator[Gap]:
    delays = [delay for event in events for delay in (event.details or {}).get("delays", ())]
    delays += [
        Delay(kind=each["delay"], since=each["since"], until=until, address=each["address"])
        for each in waits
        if "delay" in each
    ]
    critical = {format_address(step.address) for step in path}
    for delay in sorted(delays, key=lambda each: list(_CAUSES).index(each["kind"])):
        if delay["since"] is None:
            # Signals and cleared hooks have their events as soon as the work resumes, hence the strict comparison.
            last = next((each for each in reversed(events) if each.time < delay["until"]), events[0])
            yield Gap(last.time, delay["until"], _NOT_BEGUN if last is events[0] else _CAUSES["stopped"])
        elif delay["kind"] != "pause" or delay["address"] in critical:
            yield Gap(delay["since"], delay["until"], _CAUSES[delay["kind"]])
    yield Gap(events[0].time, steps[0].began if steps else until, _CAUSES["planning"])
    if (failures := [step.ended or 0 for step in steps if step.has_failed]) and (aborted := _last_abort(steps, until)):
        yield Gap(min(failures), aborted, _STOPPING)
    pairs = itertools.pairwise(event.time for event in events[1:])
    for is_busy, found in itertools.groupby(pairs, lambda pair: pair[1] - pair[0] < _BUSY_S):
        if is_busy and (run := list(found))[-1][1] - run[0][0] >= _BUSY_S:
            yield Gap(run[0][0], run[-1][1], _BUSY)


def _last_abort(steps: Sequence[Step], until: float) -> float | None:
    return max((step.ended or until for step in steps if step.was_aborted or step.ended is None), default=None)


def _explained(start: float, end: float, causes: Sequence[Gap]) -> Iterator[Gap]:
    if end <= start:
        return
    causes = [each for each in causes if each.start < end and each.end > start]
    cuts = sorted({start, end, *(time for each in causes for time in each[:2] if start < time < end)})
    parts = [
        Gap(since, until, next((each.cause for each in causes if each.start <= since and until <= each.end), None))
        for since, until in itertools.pairwise(cuts)
    ]
    for cause, found in itertools.groupby(parts, lambda part: part.cause):
        alike = list(found)
        yield Gap(alike[0].start, alike[-1].end, cause)

"""The steps of an operation, put together from its events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from calor.model import COMPLETE, FAILED, IN_PROGRESS, Address, Event, Reason, reasons

HOOK = "HOOK"  # the action of a step that is a pause at a hook


@dataclass(slots=True, eq=False)
class Step:
    address: Address
    type: str
    action: str
    began: float
    # The positions of the step's first and last events. Timestamps can tie, and differ between nodes.
    first: int = 0
    last: int | None = None
    ended: float | None = None
    status: str = IN_PROGRESS
    reason: Reason = reasons.STATE_CHANGED  # how the step ended, or what it last waited for
    hook: str | None = None
    until: float | None = None  # for a step that waits: when it gives up
    physical_id: str | None = None
    is_nested: bool = False
    holder: Step | None = None  # the step of the nested stack that contains this step
    inside: list[Step] = field(default_factory=list)

    @property
    def deletes(self) -> bool:
        return self.action == "DELETE" or self.hook in ("pre-delete", "post-delete")

    @property
    def was_aborted(self) -> bool:
        return self.status == FAILED and self.reason.kind in ("aborted", "timed-out")

    @property
    def has_failed(self) -> bool:
        """Whether the step or one inside it failed, as opposed to being stopped with the operation."""
        return self.status == FAILED and not self.was_aborted


def steps_of(events: Iterable[Event]) -> list[Step]:
    """Return the steps in the order in which they began."""
    reader = _Reader()
    for place, event in enumerate(events):
        if event.address:
            reader.take(place, event, tuple(event.address.split("/")))
    return reader.steps


class _Reader:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._open: dict[Address, list[Step]] = defaultdict(list)
        self._finished: set[tuple[Address, str, str | None]] = set()

    def take(self, place: int, event: Event, address: Address) -> None:
        if event.kind == "refused":
            return
        if event.is_of_stack:
            for step in self._open[address]:
                step.is_nested |= step.action == event.action
        elif event.kind == "hook-reached" and event.details:
            step = self._begin(place, event, address, HOOK)
            step.hook = event.details["hook"]
            step.reason = reasons.waiting(f"its {step.hook} hook to be cleared")
        elif event.kind == "hook-cleared":
            if held := self._running(event, address, HOOK):
                self._end(held, place, event, COMPLETE)
        elif event.status == IN_PROGRESS:
            self._progress(place, event, address)
        elif running := self._running(event, address, event.action):
            self._end(running, place, event, event.status)
        elif event.status == FAILED:  # The step was refused before it began.
            self._end(self._begin(place, event, address, event.action), place, event, FAILED)

    def _progress(self, place: int, event: Event, address: Address) -> None:
        step = self._running(event, address, event.action)
        if event.kind == "transition":
            # If a running step starts again, it is resuming after a crash. But a DELETE with another physical id is a
            # new step, which deletes another of the resource's objects.
            if step is None or (event.action == "DELETE" and step.physical_id not in (None, event.physical_id)):
                self._begin(place, event, address, event.action)
        elif step and event.kind == "waiting":
            step.reason = event.status_reason

    def _running(self, event: Event, address: Address, action: str) -> Step | None:
        found = [step for step in self._open[address] if step.action == action]
        return min(found, key=lambda step: step.physical_id != event.physical_id, default=None)

    def _begin(self, place: int, event: Event, address: Address, action: str) -> Step:
        step = Step(address, event.type, action, event.time, place, physical_id=event.physical_id)
        around = (each for depth in range(len(address) - 1, 0, -1) for each in self._open[address[:depth]])
        if holder := next((each for each in around if each.is_nested), None):
            step.holder = holder
            holder.inside.append(step)
        self._open[address].append(step)
        self.steps.append(step)
        return step

    def _end(self, step: Step, place: int, event: Event, status: str) -> None:
        step.last, step.ended, step.status = place, max(event.time, step.began), status
        step.reason = event.status_reason
        self._open[step.address].remove(step)
        if step.is_nested and status == COMPLETE:
            # After a restart, the engine goes through a finished nested stack again if it still has old objects.
            if (key := (step.address, step.action, step.physical_id)) in self._finished and not step.inside:
                self.steps.remove(step)
                if step.holder:
                    step.holder.inside.remove(step)
            self._finished.add(key)

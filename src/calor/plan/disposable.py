"""`calor:disposable`: a resource holds nothing worth keeping, so losing its object only interrupts.

The mark lowers the harm that a plan shows. It changes neither protection nor what an operation may destroy. It counts
only if it is stored and the request keeps it, so that one update cannot both add the mark and use it.
"""

from __future__ import annotations

from collections.abc import Iterable

from calor.model import Address, Record, State
from calor.plan.annotations import DISPOSABLE
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action
from calor.types.schema import Harm


class StatedMarks:
    """What the templates of a plan say."""

    def __init__(self, plan: Plan, state: State) -> None:
        staying = (each.desired for each in plan.changes.values() if each.desired)
        stated = (*plan.dropped, *plan.unreached, *plan.guessed, *staying)
        self._marks = {each.address: each.marks.is_disposable for each in stated}
        self._state = state

    def says(self, address: Address, record: Record | None = None) -> bool | None:
        """The mark of a resource, or else of the nearest stack around it. None if the templates do not have it."""
        if address not in self._marks:
            return None
        for depth in range(len(address), 0, -1):
            if address[:depth] not in self._marks and record:  # The plan is of a stack that is nested in this one.
                return self._state.lineage(record)[depth - 1].spec.is_disposable
            if (mark := self._marks.get(address[:depth])) is not None:
                return mark
        return False

    def withdrawn_from(self, record: Record) -> bool:
        """Whether a marked record loses its mark. One that the templates lack follows the stacks around it."""
        if not record.spec.is_disposable:
            return False
        for each in reversed(self._state.lineage(record)):
            if (mark := self.says(self._state.address(each), each)) is not None:
                return each.spec.is_disposable and not mark
        return False


def apply_marks(whole: Plan, changes: Iterable[Change], state: State) -> None:
    """Set `is_disposable` on those of `changes` that destroy only data that is not worth keeping."""
    losing = [(each, each.record) for each in changes if each.record and each.decision.harm is Harm.DATA_LOSS]
    if not losing:
        return
    stated = StatedMarks(whole, state)
    for change, record in losing:
        if not record.is_nested:
            change.is_disposable = record.spec.is_disposable and not stated.withdrawn_from(record)
            if not change.is_disposable and stated.says(change.address, record):
                change.notes.append(f"{DISPOSABLE} counts only once an earlier update has applied it")
    for change, record in losing:
        if record.is_nested and change.decision.action is Action.REPLACE:
            inside = filter(None, (whole.deletions.get(each.id) for each in state.beneath(record)))
            change.is_disposable = all(each.harm < Harm.DATA_LOSS for each in inside)


def overrule_mark(plan: Plan, record: Record, state: State, why: str) -> None:
    """Show the full harm of losing a marked record's object, since more than the object would be lost."""
    for each in state.lineage(record):
        change = plan.changes.get(state.address(each)) if each.id in plan.replaced else plan.deletions.get(each.id)
        if change and change.is_disposable:
            change.is_disposable = False
            change.notes += [f"{DISPOSABLE} does not count: {why}"] * (each is record)

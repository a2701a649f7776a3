"""Giving a record another address."""

from __future__ import annotations

from calor.engine.refactoring.editor import Editor
from calor.model import Address, Record, State, spelled
from calor.plan.changes import Move, Plan
from calor.plan.outcomes import stale_attributes
from calor.resources.schema import ITS_ADDRESS


def move(editor: Editor, plan: Plan, record: Record, old: Address, new: Address) -> Move:
    state, desired = editor.state, plan.changes[new].desired
    assert desired
    stack = editor.stack_at(new[:-1], plan, editor.seeded(f"{record.id} {len(record.former_places)}"))
    former = state.stacks[record.stack_id]
    ties = _ties(state, record) if stack is not former else []
    place = {"address": list(old), "stack_id": former.id, "stack_name": former.name}
    state.remove(record)
    record.stack_id, record.name, record.former_places = stack.id, new[-1], [*record.former_places, place]
    record.stale = sorted(stale_attributes(desired.type, [ITS_ADDRESS], ()).union(record.stale))
    editor.add(record)
    for each in (record, *state.beneath(record)):
        if inner := state.stacks.get(each.physical_id or "") if each.is_nested else None:
            inner.parent_id, inner.path = each.stack_id, list(state.address(each))
            editor.save(inner)
    for user, used in ties:
        _keep_order(editor, user, used)
    editor.announce(record, f"Moved from {spelled(old)}")
    return Move(record.id, old, new, desired.declared_type, desired.at)


def _lineage(state: State, record: Record) -> list[Record]:
    """The nested stacks that hold a record, outermost first, and then the record."""
    stack = state.stacks[record.stack_id]
    if stack.parent_id is None:
        return [record]
    holder = next(each for each in state.copies(stack.parent_id, stack.path[-1]) if each.physical_id == stack.id)
    return [*_lineage(state, holder), record]


def _ties(state: State, record: Record) -> list[tuple[Record, Record]]:
    """Each (user, used) that the record is part of, itself or through a stack that holds it."""
    ties = []
    for each in _lineage(state, record):
        ties += [(record, state.records[id]) for id in (*each.needs, *each.former_needs) if id in state.records]
        siblings = state.within(each.stack_id)
        ties += [(other, record) for other in siblings if each.id in other.needs or each.id in other.former_needs]
    return ties


def _keep_order(editor: Editor, user: Record, used: Record) -> None:
    """Order is kept among siblings, and the stack may be deleted before the update has worked it out anew."""
    for later, first in zip(_lineage(editor.state, user), _lineage(editor.state, used), strict=False):
        if later is not first:
            if first.id not in (*later.needs, *later.former_needs):
                later.former_needs = [*later.former_needs, first.id]
                editor.save(later)
            return

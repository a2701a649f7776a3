"""Moving a resource to another address without touching its object."""

from __future__ import annotations

from calor.engine.refactoring.editor import Editor
from calor.model import Address, Record, State, format_address, reasons
from calor.model.records import FormerPlace
from calor.plan.changes import Move, Plan
from calor.plan.harm import worst_harm
from calor.plan.outcomes import stale_attributes
from calor.types.schema import ITS_ADDRESS, Harm


def move(editor: Editor, plan: Plan, record: Record, old: Address, new: Address) -> Move:
    state, desired = editor.state, plan.changes[new].desired
    assert desired
    stack = editor.stack_at(new[:-1], plan, editor.seeded(f"{record.id} {len(record.origin.former_places)}"))
    former = state.stacks[record.stack_id]
    dependencies = _dependencies(state, record) if stack is not former else []
    place: FormerPlace = {"address": list(old), "stack_id": former.id, "stack_name": former.name}
    was_protected, copies = _is_in_protected_stack(state, record), list(state.copies(former.id, record.name))
    # An unfinished replacement leaves a resource with older records. Move those too, since a rollback needs them. The
    # current record goes last, because `editor.add` makes each record current.
    for copy in reversed(copies):
        state.remove(copy)
        copy.stack_id, copy.name, copy.origin.former_places = stack.id, new[-1], [*copy.origin.former_places, place]
        copy.observed.stale = sorted(stale_attributes(desired.type, [ITS_ADDRESS], ()).union(copy.observed.stale))
        editor.add(copy, is_moved=True)
        for each in (copy, *state.beneath(copy)):
            if inner := state.stacks.get(each.physical_id or "") if each.is_nested else None:
                inner.parent_id, inner.path = each.stack_id, list(state.address(each))
                editor.save(inner)
        # A resource that leaves a protected stack stays protected. Lifting protection takes a separate update.
        needs_protection = copy.is_nested or worst_harm(copy, editor.observer.context) > Harm.NONE
        copy.spec.is_protected |= needs_protection and was_protected and not _is_in_protected_stack(state, copy)
    for user, used in dependencies:
        _keep_order(editor, user, used)
    editor.announce(record, reasons.moved(format_address(old)))
    return Move(tuple(each.id for each in copies), old, new, desired.declared_type, desired.at)


def reorder(editor: Editor, plan: Plan) -> None:
    """Replace each record's stored dependencies with those in the plan.

    Moving a resource from one nested stack to another can reverse which of the two stacks depends on the other.
    """
    for address, change in plan.changes.items():
        siblings = (plan.changes.get((*address[:-1], name)) for name in change.needs)
        needs, record = [each.record.id for each in siblings if each and each.record], change.record
        if record and set(needs) != set(record.spec.needs):
            record.spec.former_needs = record.needs_other_than(needs)
            record.spec.needs = needs
            editor.save(record)


def _is_in_protected_stack(state: State, record: Record) -> bool:
    return any(holder.spec.is_protected for holder in state.lineage(record)[:-1])


def _dependencies(state: State, record: Record) -> list[tuple[Record, Record]]:
    """Return each (dependent, dependency) pair that involves the record, directly or through a parent stack."""
    dependencies = []
    for each in state.lineage(record):
        dependencies += [
            (record, state.records[id]) for id in (*each.spec.needs, *each.spec.former_needs) if id in state.records
        ]
        siblings = state.within(each.stack_id)
        dependencies += [
            (other, record) for other in siblings if each.id in other.spec.needs or each.id in other.spec.former_needs
        ]
    return dependencies


def _keep_order(editor: Editor, user: Record, used: Record) -> None:
    """Store that `user` must be deleted before `used`, in case the stack is deleted before the update ends."""
    for later, first in zip(editor.state.lineage(user), editor.state.lineage(used), strict=False):
        if later is not first:
            if first.id not in (*later.spec.needs, *later.spec.former_needs):
                later.spec.former_needs = [*later.spec.former_needs, first.id]
                editor.save(later)
            return

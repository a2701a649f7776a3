"""Refusing to delete, replace or rebuild what is protected.

Protection counts if it is in the stored records or in the request, so lifting it takes an update of its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from calor.model import Address, Record, format_address
from calor.plan.annotations import MOVED_FROM, PROTECT
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.plan.findings import ProtectionChanges
from calor.plan.harm import worst_harm
from calor.template.diagnostics import NOWHERE, Hint
from calor.types.schema import Harm

WHOLE_STACK = "/"
_NAMED = 5


def refuse_stack_deletion(context: PlanContext) -> None:
    root = context.state.root
    if PROTECT in root.tags and not context.rolls_back and not _is_waived((), context):
        advice = f"take the tag {PROTECT} off in an update first"
        hint = Hint(f"{advice}, or add `--unprotect {WHOLE_STACK}`", advice, ("unprotect", WHOLE_STACK))
        context.problems.error("protected", f"Stack {root.name} is protected from deletion", NOWHERE, hint)


def refuse_harm(plan: Plan, changes: Iterable[Change], context: PlanContext) -> None:
    state, guarded = context.state, _protected_addresses(plan, context)
    refused: dict[Address, list[tuple[str, Change]]] = defaultdict(list)
    if not guarded:
        return
    for change in changes:
        if not (change.record and (verb := _harmful_verb(change, change.record, context))):
            continue
        address = state.address(change.record)
        # A resource inherits an enclosing stack's protection, with two exceptions: if losing its object is harmless, or
        # if a scaling signal is deleting it to shrink a group.
        shrinks = verb == "delete" and context.scales
        inherits = worst_harm(change.record, context) > Harm.NONE and not shrinks
        around = (address[:depth] for depth in range(0 if inherits else len(address), len(address) + 1))
        guard = next((each for each in around if each in guarded), None)
        if guard is not None and not _is_waived(address, context):
            refused[guard].append((verb, change))
    for guard, found in refused.items():
        _report(guard, found, plan, context)


def _protected_addresses(plan: Plan, context: PlanContext) -> set[Address]:
    state = context.state
    guarded = {state.address(record) for record in state.records.values() if record.spec.is_protected}
    guarded |= {address for address, each in plan.changes.items() if each.desired and each.desired.marks.is_protected}
    return guarded | {()} if PROTECT in (*state.root.tags, *context.inputs.tags) else guarded


def is_protected(record: Record, context: PlanContext) -> bool:
    """Whether the stored records forbid the running operation to destroy an object."""
    state = context.state
    inherits = not context.scales and worst_harm(record, context) > Harm.NONE
    is_guarded = record.spec.is_protected or (
        inherits and (PROTECT in state.root.tags or any(each.spec.is_protected for each in state.lineage(record)))
    )
    return (
        is_guarded and record.has_served and not (context.is_new(record) or _is_waived(state.address(record), context))
    )


def _harmful_verb(change: Change, record: Record, context: PlanContext) -> str | None:
    decision = change.decision
    if record.origin.is_external or not record.has_served or (context.rolls_back and context.is_new(record)):
        return None
    if decision.action is Action.DELETE:
        return None if change.only_forgets and decision.harm is Harm.NONE else "delete"
    if decision.action is Action.REPLACE:
        return None if decision.is_gone else "replace"
    return "rebuild" if decision.action is Action.UPDATE and decision.harm is Harm.DATA_LOSS else None


def _is_waived(address: Address, context: PlanContext) -> bool:
    waived = {each.strip("/") for each in context.options.unprotect}
    return any(format_address(address[:depth]) in waived for depth in range(len(address) + 1))


def _report(guard: Address, found: list[tuple[str, Change]], plan: Plan, context: PlanContext) -> None:
    actions = [
        f"{'would' if change.decision.is_certain else 'may'} {verb} "
        + ("it" if change.address == guard else f"`{format_address(change.address)}`")
        for verb, change in found[:_NAMED]
    ]
    more = f", and {len(found) - _NAMED:,} more" if len(found) > _NAMED else ""
    who = f"`{format_address(guard)}`" if guard else f"Stack {context.state.root.name}"
    declared = (each.desired.at for each in (found[0][1], plan.changes.get(guard)) if each and each.desired)
    waiver = format_address(found[0][1].address) if len(found) == 1 else format_address(guard) or WHOLE_STACK
    advice = f"take {PROTECT} off in an update of its own first"
    if found[0][0] == "delete" and any(_could_be_renamed(found[0][1], each) for each in plan.changes.values()):
        advice = f"if it is only renamed, add {MOVED_FROM} to the new resource's metadata; otherwise {advice}"
    hint = Hint(f"{advice}, or add `--unprotect {waiver}` for this change alone", advice, ("unprotect", waiver))
    message = f"{who} is protected, and this plan {', '.join(actions)}{more}"
    context.problems.error("protected", message, next(declared, NOWHERE), hint)


def _could_be_renamed(deletion: Change, other: Change) -> bool:
    return other.decision.action is Action.CREATE and other.type == deletion.type


def protection_changes(plan: Plan, context: PlanContext) -> ProtectionChanges:
    pairs = [("", PROTECT in context.state.root.tags, PROTECT in context.inputs.tags)] + [
        (format_address(address), bool(each.record and each.record.spec.is_protected), each.desired.marks.is_protected)
        for address, each in plan.changes.items()
        if each.desired and each.desired.marks.is_protected is not None and not each.is_partial
    ]
    outside = (
        context.state.records[id] for id, each in plan.safeguards.items() if each.is_protected and id in plan.untouched
    )
    pairs += [
        (format_address(context.state.address(each)), each.spec.is_protected, True)
        for each in outside
        if each.is_current
    ]
    return {
        "added": [address for address, old, new in pairs if new and not old],
        "lifted": [address for address, old, new in pairs if old and not new],
    }

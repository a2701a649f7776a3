"""Taking out of a plan what `--only` leaves for later."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import structs

from calor.model import COMPLETE, Address, Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import KEEP, Action, Decision, Why
from calor.plan.harm import loss_of
from calor.plan.outcomes import ObjectOutcome
from calor.plan.scope import Opaque, OutputValue, Scope
from calor.plan.selected import around
from calor.plan.users import Users
from calor.template.diagnostics import Hint
from calor.template.values import Unknown
from calor.types.former_names import is_same_type
from calor.types.schema import Harm

_NAMED = 5


def leave_out(plan: Plan, context: PlanContext) -> list[Change]:
    """Move the changes outside the selection to `plan.left`. Returns the resources outside it that would not change."""
    state, selected = context.state, context.selected
    outside = [plan.changes.pop(address) for address in list(plan.changes) if selected.leaves(address)]
    plan.skipped |= {each.address for each in outside}
    plan.untouched = {id for id, each in state.records.items() if not selected.includes(state.address(each))}
    plan.left = [each for each in outside if each.decision.action is not Action.KEEP]
    plan.left += [plan.deletions.pop(id) for id in list(plan.deletions) if id in plan.untouched]
    plan.replaced = {id: is_certain for id, is_certain in plan.replaced.items() if id not in plan.untouched}
    plan.unreached = [each.desired for each in outside if each.desired]
    plan.unreached += [each for each in plan.guessed if not selected.includes(each.address)]
    plan.guessed = [each for each in plan.guessed if selected.includes(each.address)]
    plan.parameters = [each for each in plan.parameters if not (each.stack and selected.leaves(each.stack))]
    behind = around(each.address for each in plan.left)
    _spare_used(plan, {*behind, *(each.address for each in plan.left)}, context)
    for address in sorted(filter(selected.enters, plan.changes), key=len, reverse=True):
        _narrow(plan.changes[address], address in behind, plan)
    return [each for each in outside if each.decision.action is Action.KEEP]


def outputs_without_left(plan: Plan, root: Scope) -> dict[str, OutputValue]:
    """The outputs as they will be. The walk gave them the values that they will have once nothing is left."""
    context = root.context
    for name in {each.address[0] for each in plan.left} & root.outcomes.keys():
        if context.selected.includes((name,)):
            continue
        record, found = next(iter(context.state.copies(str(root.stack_id), name)), None), root.nodes[name].type
        if (
            record
            and found
            and record.origin.is_made
            and not record.is_nested
            and is_same_type(found, record.implementation)
        ):
            root.outcomes[name] = ObjectOutcome(context, (name,), found, record.spec.properties, record)
        else:
            root.outcomes[name] = Opaque(Unknown(f"`{name}`, which has changes left out"))
    root.outputs.clear()
    with context.capturing():  # The walk has reported their mistakes.
        return {name: root.output(name) for name in plan.outputs}


def _narrow(holder: Change, is_behind: bool, plan: Plan) -> None:
    """Fit a nested stack's own change to the part of its contents that is selected."""

    def is_reached(name: str) -> bool:
        return (*holder.address, name) in plan.changes

    holder.changing = list(filter(is_reached, holder.changing))
    holder.batches = list(filter(None, (list(filter(is_reached, batch)) for batch in holder.batches)))
    holder.is_partial = is_behind
    if is_behind and holder.record and holder.record.origin.is_made:
        plan.left.append(structs.replace(holder))
        inside = [each for each in plan if each.address[: len(holder.address)] == holder.address and each is not holder]
        is_certain = holder.record.status != COMPLETE or any(each.decision.is_certain for each in inside)
        holder.decision = Decision(Action.UPDATE, is_certain=is_certain) if inside or is_certain else KEEP


def _spare_used(plan: Plan, behind: Collection[Address], context: PlanContext) -> None:
    """Keep each old object that a resource which is left out may still use, and what that object uses in turn."""
    assert context.options.selection
    state, users = context.state, Users(context)
    removed = (state.records[id] for id in plan.deletions | plan.replaced)
    going = {each.id: each for each in removed if not plan.retains(each)}
    plan.lingering = {id: [] for id in context.options.selection.lingering if id in going}
    for id, record in going.items():
        readers = (each for each in users.reading(record) if state.address(each) in behind)
        if found := {state.address(each) for each in (*users.naming(record), *readers) if each.id in plan.untouched}:
            plan.lingering[id] = sorted(found)
    count = 0
    while count < len(plan.lingering):
        count = len(plan.lingering)
        for record in (each for id, each in going.items() if id not in plan.lingering):
            tied = (*users.naming(record), *users.reading(record), *state.beneath(record))
            holders = (each for each in state.lineage(record)[:-1] if each.id in going)
            if found_id := next((each.id for each in (*tied, *holders) if each.id in plan.lingering), None):
                plan.lingering[record.id] = plan.lingering[found_id]
    for id in plan.lingering:
        _postpone(going[id], plan, context)


def _postpone(record: Record, plan: Plan, context: PlanContext) -> None:
    address, deletion = context.state.address(record), plan.deletions.get(record.id)
    if deletion and deletion.decision.is_certain:
        # It stays among `replaced`, so that it can still give up a claim, such as a fixed address.
        plan.left.append(plan.deletions.pop(record.id))
        plan.replaced[record.id] = True
    elif not deletion:
        harm = Harm.NONE if record.is_nested else loss_of(record, context)
        decision = Decision(Action.DELETE, harm, plan.replaced[record.id], why=Why.OLD_COPY)
        plan.left.append(Change(address, record.type, decision, record, is_nested=record.is_nested))
        plan.changes[address].notes.append(f"the old one stays until a later update{why_lingering(record, plan)}")


def why_lingering(record: Record, plan: Plan) -> str:
    users = [f"`{format_address(each)}`" for each in plan.lingering[record.id]]
    if not users:
        return ""
    named = ", ".join(users[:_NAMED]) + " and more" * (len(users) > _NAMED)
    return f", since {named} {'is' if len(users) == 1 else 'are'} left out and may use it"


def refuse_lingering(change: Change, old: Record, plan: Plan, context: PlanContext, lent: str = "") -> None:
    """Report a change for which an object that has to stay must be deleted first, or must give up what `lent` names."""
    assert change.desired
    address = context.state.address(old)
    who = "its old object" if address == change.address else f"`{format_address(address)}`"
    need = f"{lent} from {who}" if lent else f"{who} deleted first"
    message = f"`{format_address(change.address)}` needs {need}, but that must stay as it is{why_lingering(old, plan)}"
    hint = Hint("drop --only", "update the whole stack")
    if users := [format_address(each) for each in plan.lingering[old.id][:_NAMED]]:
        named = ", ".join(f"`{each}`" for each in users)
        hint = Hint("add " + " ".join(f"--only {each}" for each in users), f"include {named} in the update")
    context.problems.error("refused-change", message, change.desired.at, hint)

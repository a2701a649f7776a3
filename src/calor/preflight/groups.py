"""Notes on groups in a plan: how many members go down at once, and which member indexes stay removed."""

from __future__ import annotations

from calor.model import COMPLETE, Address, Record, State, format_address
from calor.model.references import reference_so_far
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.template.values import reveal
from calor.types.nesting import NestingType
from calor.types.schema import Harm


def review(plan: Plan, context: PlanContext) -> None:
    plan.findings["removed_members"] = []
    harmed = None
    for change in plan.changes.values():
        type = change.desired.type if change.is_nested and change.desired else None
        if not (isinstance(type, NestingType) and type.rolls):
            continue
        members = context.state.within(change.record.physical_id or "") if change.record else []
        if members and change.decision.action is not Action.KEEP and not change.waits_for:
            harmed = _harmed(plan) if harmed is None else harmed
            serving = {each.name for each in members if each.is_current and each.status == COMPLETE}
            change.notes += filter(None, [_downtime(change, serving, harmed, plan)])
        if removed := _removed(type, change, members, context.state):
            plan.findings["removed_members"].append({"address": format_address(change.address), "indexes": removed})


def _harmed(plan: Plan) -> dict[Address, bool]:
    """Map each address that has a disruptive change at or below it to whether that change is certain."""
    found: dict[Address, bool] = {}
    for change in plan:
        if change.harm > Harm.NONE and change.record and change.record.is_current:
            for depth in range(1, len(change.address) + 1):
                found[change.address[:depth]] = found.get(change.address[:depth]) or change.decision.is_certain
    return found


def _downtime(group: Change, serving: set[str], harmed: dict[Address, bool], plan: Plan) -> str | None:
    is_replaced = group.decision.action is Action.REPLACE
    hit = {name for name in (serving if is_replaced else group.changing) if (*group.address, name) in harmed} & serving
    if not hit:
        return None
    is_certain = all(harmed[*group.address, name] for name in hit)

    def go_down(count: int, singly: str = " at a time") -> str:
        verb = ("goes" if count == 1 else "go") if is_certain else "may go"
        members = f"{len(serving):,} member{'s' * (len(serving) != 1)}"
        return f"{count:,} of its {members} {verb} down" + (singly if count == 1 else " together")

    if is_replaced:
        return f"{go_down(len(hit))}, since the group is replaced as a whole"
    if not group.batches:
        return f"{go_down(len(hit), singly='')}, since it has no rolling update policy"
    in_service, largest, fewest = set(serving), 0, len(serving)
    for batch in group.batches:
        down = len(hit.intersection(batch))
        largest, fewest = max(largest, down), min(fewest, len(in_service) - down)
        in_service.update(batch)
    # Count the members that a scaling group swaps for new ones instead of updating. They are being deleted, so they are
    # not in `plan.changes`.
    swapped = sum((*group.address, name) not in plan.changes for name in hit)
    parts = [go_down(largest)] if largest else []
    if swapped:
        how = "is swapped for a new one" if swapped == 1 else "are swapped for new ones"
        parts.append(f"{swapped:,} of its members {how}")
    fewest = min(fewest, len(in_service) - swapped)
    return f"{', and '.join(parts)}; at least {fewest:,} {'stays' if fewest == 1 else 'stay'} in service"


def _removed(type: NestingType, group: Change, members: list[Record], state: State) -> list[str]:
    assert group.desired
    if group.record is None or group.decision.action is Action.REPLACE:
        return type.removed_members(group.desired.props, {}, ())
    names = ((str(reveal(reference_so_far(each, state.copies))), each.name) for each in members)
    return type.removed_members(group.desired.props, group.record.notes.data, names)

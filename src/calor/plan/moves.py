"""Finding the resources that have only moved to another address, so that their objects are kept."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from calor.model import Address, Record, format_address
from calor.plan.annotations import MOVED_FROM
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action, decide
from calor.plan.desired import Desired
from calor.plan.harm import worst_harm
from calor.template.diagnostics import Diagnostic, Invalid
from calor.template.values import is_known
from calor.types.former_names import is_same_type
from calor.types.schema import Harm

_MOST_COMPARISONS = 20_000


def _without_objects(plan: Plan) -> Iterator[Desired]:
    """The resources that have no object yet, including those whose creation did not finish."""
    return (each.desired for each in plan.changes.values() if each.desired and not _has_object(each))


def _has_object(change: Change) -> bool:
    return change.record is not None and (change.record.origin.is_made or change.record.is_nested)


def _removed(plan: Plan) -> dict[Address, Record]:
    """By address, the records of resources that the template no longer has."""
    unplaced = (*plan.deletions.values(), *plan.kept.values())
    going = (each for each in unplaced if each.decision.is_certain and each.address not in plan.changes)
    return {each.address: each.record for each in going if each.record and each.record.is_current}


def find_moves(plan: Plan, context: PlanContext, moved: Collection[str]) -> list[tuple[Record, Address]]:
    """Each record that moves and its new address, outermost first. `moved` has the ids of records already moved."""
    removed = {address: each for address, each in _removed(plan).items() if each.id not in moved}
    # Index the removed records by the addresses that they were once moved from. If such an address comes back, as in a
    # rollback, the record moves back without needing `moved_from`.
    returning: dict[object, Record] = {}
    for record in removed.values():
        for place in record.origin.former_places:
            returning[tuple(place["address"])] = returning[place["stack_id"], place["address"][-1]] = record
    found: dict[str, tuple[Record, Address]] = {}
    destinations = sorted(_without_objects(plan), key=lambda each: each.marks.moved_from is None) if removed else []
    for desired in destinations:
        address, holder = desired.address, plan.changes.get(desired.address[:-1])
        stack_id = (holder.record and holder.record.physical_id) if holder else context.state.root.id
        named = removed.get(desired.marks.moved_from or ())
        source = named or returning.get(address) or returning.get((stack_id, address[-1]))
        if source and is_same_type(desired.type, source.implementation) and not _is_within(address, source, context):
            found.setdefault(source.id, (source, address))
    return sorted(found.values(), key=lambda move: len(move[1]))


def _is_within(address: Address, record: Record, context: PlanContext) -> bool:
    outer = context.state.address(record)
    return address[: len(outer)] == outer


def review_moves(plan: Plan, context: PlanContext) -> Iterator[Diagnostic]:
    """Report each `moved_from` that could not be carried out, since the object might be deleted instead of moved."""
    going = {each.address: each for each in plan.deletions.values() if each.record and each.record.is_current}
    claimed = {move.old: move for move in plan.moves}
    for desired in (*_without_objects(plan), *plan.guessed):
        source, here = desired.marks.moved_from, f"`{format_address(desired.address)}`"
        if source is None or source == desired.address:
            continue
        there, staying = f"`{format_address(source)}`", plan.changes.get(source)
        if (deletion := going.get(source)) and deletion.record:
            if not is_same_type(desired.type, deletion.record.implementation):
                why = f"it has another type, {deletion.type}"
            else:
                why = "one of them is in a stack whose contents are known only later; move it in an update of its own"
            yield Diagnostic("bad-move", f"{here} cannot take the place of {there}: {why}", desired.at)
        elif source in claimed and claimed[source].at != desired.at:
            message = f"{here} and `{format_address(claimed[source].new)}` both say that they were {there}"
            yield Diagnostic("bad-move", message, desired.at)
        elif staying and staying.record:
            message = f"{here} is made anew, since {there} is still in the template and keeps its object"
            hint = "to reuse a name, move in one update and add the new resource in the next"
            yield Diagnostic("not-moved", message, desired.at, hint, "warning")
    yield from _review_occupied_destinations(plan, going)
    if context.rolls_back:
        yield from _review_moves_not_undone(plan.kept.values(), context)
    for move in plan.moves:
        if all(id in plan.deletions for id in move.record_ids):
            message = (
                f"`{format_address(move.old)}` cannot move to `{format_address(move.new)}`, whose stack may be replaced"
            )
            yield Diagnostic("bad-move", message, move.at, "make the move in an update of its own")


def _review_occupied_destinations(plan: Plan, going: Mapping[Address, Change]) -> Iterator[Diagnostic]:
    """Report a `moved_from` whose source and destination both already have an object."""
    marked = [
        (change, change.desired, change.desired.marks.moved_from)
        for change in plan.changes.values()
        if change.desired and change.desired.marks.moved_from and _has_object(change)
    ]
    places = (place for change, _, _ in marked if change.record for place in change.record.origin.former_places)
    done = {tuple(place["address"]) for place in places}
    for change, desired, source in marked:
        here, there, staying = (
            f"`{format_address(desired.address)}`",
            f"`{format_address(source)}`",
            plan.changes.get(source),
        )
        if source in done or source == desired.address:
            continue
        if source in going and going[source].decision.is_certain:
            message = f"{here} cannot take the place of {there}: it has an object already, so {there} would be deleted"
            hint = f"free the name in an update of its own first, or take {MOVED_FROM} off to let {there} go"
            yield Diagnostic("bad-move", message, desired.at, hint)
        elif staying and staying.record and change.decision.action is not Action.KEEP:
            message = f"{here} keeps its own object, since {there} is still in the template"
            hint = "to swap names, go through a third, one update at a time"
            yield Diagnostic("not-moved", message, desired.at, hint, "warning")


def _review_moves_not_undone(going: Iterable[Change], context: PlanContext) -> Iterator[Diagnostic]:
    """Report each moved resource that a rollback cannot move back, and would delete instead.

    No user approves an automatic rollback, so it must stop rather than lose the object.
    """
    for change in going:
        record = change.record
        if (
            record
            and record.is_current
            and record.origin.former_places
            and not change.only_forgets
            and change.decision.is_certain
        ):
            older = (each for each in (record, *context.state.beneath(record)) if not context.is_new(each))
            if any(worst_harm(each, context) > Harm.NONE for each in older):
                origin = format_address(tuple(record.origin.former_places[-1]["address"]))
                message = f"`{format_address(change.address)}` cannot move back to `{origin}`, and would be deleted"
                yield Diagnostic("bad-move", message, hint="nothing was rolled back; update the stack instead")


def suggest_moves(plan: Plan, context: PlanContext) -> None:
    """Add a `moved_from` hint to each new resource that looks like one which the plan deletes."""
    removed: dict[str, list[Record]] = defaultdict(list)
    for record in _removed(plan).values():
        is_worth_keeping = (
            record.is_nested or plan.deletions[record.id].harm > Harm.NONE or _is_in_cloud(record, context)
        )
        if (
            record.origin.is_made
            and is_worth_keeping
            and not record.origin.is_external
            and not _is_member(record, context)
        ):
            removed[record.implementation].append(record)
    budget, taken = itertools.count(), dict[Address, Address]()
    if not removed:
        return
    for desired in _without_objects(plan):
        address = desired.address
        if desired.marks.moved_from or _beneath(address, taken) or _is_new_member(address, plan):
            continue
        candidates = removed[desired.type.name]
        within_budget = itertools.takewhile(lambda _: next(budget) < _MOST_COMPARISONS, candidates)
        differences = [(_difference(desired, each), each.name != address[-1], each) for each in within_budget]
        alike = [each for each in differences if each[0] is not None]
        if alike:
            record = min(alike, key=lambda each: each[:2])[2]
            candidates.remove(record)
            taken[address] = context.state.address(record)
            _suggest(plan.changes[address], taken[address])


def _is_in_cloud(record: Record, context: PlanContext) -> bool:
    return bool((found := context.catalog.get(record.implementation)) and found.service)


def _beneath(address: Address, outer: Collection[Address]) -> bool:
    return any(address[:depth] in outer for depth in range(1, len(address)))


def _is_member(record: Record, context: PlanContext) -> bool:
    """Whether a record is inside a group, at any depth. Members are interchangeable, so no move is suggested."""
    stack = context.state.stacks[record.stack_id]
    while stack.parent_id and not isinstance(stack.template, dict):
        stack = context.state.stacks[stack.parent_id]
    return bool(stack.parent_id)


def _is_new_member(address: Address, plan: Plan) -> bool:
    holders = (plan.changes[address[:depth]].desired for depth in range(1, len(address)))
    return any(each and each.type.name != "template" for each in holders)


def _difference(desired: Desired, record: Record) -> int | None:
    """How many properties would certainly change; None if the object could not be reused without harm."""
    if record.is_nested:
        return 0 if record.type == desired.declared_type else None
    try:
        decision = decide(desired, record, None, Harm.NONE, {})
    except Invalid:
        return None
    # Ignore properties whose new value is unknown. Such a value may be the id of another renamed resource, and would
    # not change if that resource were moved too.
    sure = [cause for cause in decision.causes if cause.is_certain and is_known(cause.new)]
    is_unfit = any(cause.effect.replaces or cause.effect.harm for cause in sure) or decision.why is not None
    return None if is_unfit and decision.action is not Action.KEEP else len(sure)


def _suggest(change: Change, old: Address) -> None:
    scope = change.address[:-1]
    written = format_address(old[len(scope) :]) if old[: len(scope)] == scope else f"/{format_address(old)}"
    change.notes.append(
        f"looks like `{format_address(old)}`, which is deleted; "
        f'to keep that, add `metadata: {{"{MOVED_FROM}": "{written}"}}`'
    )

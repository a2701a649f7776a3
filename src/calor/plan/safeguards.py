"""Safeguards: the deletion policies `Retain` and `Snapshot`, protection, and the withdrawal of `calor:disposable`.

A safeguard that an update adds takes effect at once, even outside `--only`, and stays even if the update then fails.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from calor.model import Address, Record, Safeguard, State
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.desired import Desired
from calor.plan.disposable import StatedMarks
from calor.template.values import is_known
from calor.types.contract import ResourceType
from calor.types.nesting import NestingType

_POLICIES = ("Delete", "Snapshot", "Retain")  # from the weakest to the strongest


def strongest(policies: Iterable[str]) -> str:
    return max(policies, key=_POLICIES.index)


def safeguard_for(record: Record, desired: Desired, catalog: Mapping[str, ResourceType]) -> Safeguard | None:
    """What a resource's definition adds to the safeguards of one of its objects, if anything."""
    policy, found = desired.deletion_policy, catalog.get(record.implementation)
    if not isinstance(policy, str) or (policy == "Snapshot" and not (found and found.takes_snapshot_policy)):
        policy = "Delete"
    is_stronger = policy != record.spec.deletion_policy == min(policy, record.spec.deletion_policy, key=_POLICIES.index)
    protects = bool(desired.marks.is_protected)
    if (record.has_served or record.is_nested) and (is_stronger or (protects and not record.spec.is_protected)):
        return Safeguard(deletion_policy=policy, is_protected=protects)
    return None


def stated_safeguards(plan: Plan, context: PlanContext) -> dict[str, Safeguard]:
    """The safeguards that a plan's templates add, keyed by record id."""
    state, found = context.state, _policies_and_protection(plan, context)
    if marked := [each for each in state.records.values() if each.spec.is_disposable]:
        withdrawn = filter(StatedMarks(plan, state).withdrawn_from, marked)
        return merged(found, {each.id: Safeguard(is_no_longer_disposable=True) for each in withdrawn})
    return found


def _policies_and_protection(plan: Plan, context: PlanContext) -> dict[str, Safeguard]:
    """The deletion policies and protection that a plan's templates add.

    They cover all of a resource's records, including those of replaced objects. A member that a group removes gets the
    safeguards of its own definition or, if those are unknown, of another member's.
    """
    staying = [*(each.desired for each in plan.changes.values() if each.desired), *plan.guessed, *plan.unreached]
    definitions = [*plan.dropped, *staying]
    stated = {each.address: each for each in definitions if each.deletion_policy != "Delete" or each.marks.is_protected}
    if not stated:
        return {}
    told = (each for each in plan.dropped if is_known(each.deletion_policy) and each.marks.is_protected is not None)
    declared = {each.address for each in (*staying, *told)}
    groups, found = set[Address](), {}
    for each in sorted(definitions, key=lambda each: len(each.address)):
        if isinstance(each.type, NestingType) and each.type.rolls:
            groups.add(_of_any_member(each.address, groups))
    of_members = {_of_any_member(address, groups): each for address, each in stated.items()}
    for record in context.state.records.values():
        desired = stated.get(address := context.state.address(record))
        if desired is None and address not in declared:
            desired = of_members.get(_of_any_member(address, groups))
        if desired and (safeguard := safeguard_for(record, desired, context.catalog)):
            found[record.id] = safeguard
    return found


def decisive(safeguards: Mapping[str, Safeguard], plan: Plan, context: PlanContext) -> dict[str, Safeguard]:
    """The new safeguards that affect what the plan removes, so that it must be made again with them applied.

    Protection of a resource that stays in the template is omitted, since the planner has already allowed for it.
    """
    state, found = context.state, {}
    for id, each in safeguards.items():
        if plan.may_remove(record := state.records[id]):
            is_protected = each.is_protected and state.address(record) not in plan.changes
            if is_protected or each.deletion_policy != "Delete":
                found[id] = replace(each, is_protected=is_protected)
    return found


def _of_any_member(address: Address, groups: Collection[Address]) -> Address:
    """The same address, with an empty name for each member of a group."""
    general: Address = ()
    for name in address:
        general += ("" if general in groups else name,)
    return general


def policies_of_removals(plan: Plan) -> dict[str, str]:
    """The deletion policy of each record that a plan removes with `Retain` or `Snapshot`, keyed by record id."""
    going = (each.record for each in plan if each.record and plan.may_remove(each.record))
    policies = {each.id: "Retain" if plan.retains(each) else each.spec.deletion_policy for each in going}
    return {id: policy for id, policy in policies.items() if policy != "Delete"}


def shown_policies(plan: Plan) -> dict[str, Safeguard]:
    """The `Retain` and `Snapshot` policies of the records that a plan removes, as safeguards to store again.

    An operation that is still running might clear a policy after the user has seen it in this plan. Storing it again
    keeps the plan's promise. Only a record's own policy is included, not one inherited from an enclosing stack.
    """
    going = (each.record for each in plan if each.record and plan.may_remove(each.record))
    return {
        each.id: Safeguard(deletion_policy=each.spec.deletion_policy)
        for each in going
        if each.spec.deletion_policy != "Delete"
    }


def merged(earlier: Mapping[str, Safeguard], later: Mapping[str, Safeguard]) -> dict[str, Safeguard]:
    both = {
        id: Safeguard(
            deletion_policy=strongest([earlier[id].deletion_policy, later[id].deletion_policy]),
            is_protected=earlier[id].is_protected or later[id].is_protected,
            is_no_longer_disposable=earlier[id].is_no_longer_disposable or later[id].is_no_longer_disposable,
        )
        for id in earlier.keys() & later.keys()
    }
    return {**earlier, **later, **both}


def apply_safeguards(safeguards: Mapping[str, Safeguard], state: State) -> list[Record]:
    """Write safeguards to the records that they cover, and return those records."""
    records = [state.records[id] for id in safeguards if id in state.records]
    for record in records:
        record.spec.deletion_policy = strongest([record.spec.deletion_policy, safeguards[record.id].deletion_policy])
        record.spec.is_protected |= safeguards[record.id].is_protected
        record.spec.is_disposable &= not safeguards[record.id].is_no_longer_disposable
    return records

"""Checking that a new plan does no more than the plan that a user approved, of which a `Bound` is the summary."""

from __future__ import annotations

from calor.model import Bound, format_address
from calor.plan.changes import Plan
from calor.plan.decide import Action, Decision
from calor.plan.safeguards import policies_of_removals, strongest
from calor.types.schema import Harm


def bound_of(plan: Plan) -> Bound:
    changes = {format_address(change.address): change.decision.severity for change in plan if change.desired}
    removals, policies = [*plan.deletions, *plan.replaced], policies_of_removals(plan)
    unfinished = [id for id, each in plan.deletions.items() if each.record and not each.record.has_served]
    return Bound(
        changes=dict(changes),
        removals=removals,
        refactorings=_refactorings(plan),
        policies=policies,
        unfinished=unfinished,
    )


def finished_since(plan: Plan, bound: Bound) -> list[str]:
    """The deletions that were approved as harmless because the object was not fully created, but now do harm.

    This happens if the creation finishes while the plan waits for approval.
    """
    deletions = filter(None, map(plan.deletions.get, bound.unfinished))
    return [f"delete {format_address(each.address)}" for each in deletions if each.harm > Harm.NONE]


def _refactorings(plan: Plan) -> list[str]:
    moves = [f"move {format_address(each.old)} to {format_address(each.new)}" for each in plan.moves]
    return [*moves, *(f"import {each.shown_id} as {format_address(each.address)}" for each in plan.imports)]


def excess_over_bound(plan: Plan, bound: Bound, retries: bool = False) -> list[str]:
    """What a plan would do that a bound does not allow. With `retries`, creations that failed may be done again."""
    removals, approved = set(bound.removals), set(bound.refactorings)
    excess = [each for each in _refactorings(plan) if each not in approved]
    policies = policies_of_removals(plan) if bound.policies else {}
    for change in plan:
        address = format_address(change.address)
        severity, harm = bound.changes.get(address, (0, 0))
        is_redone = (
            retries and change.record is not None and not (change.record.origin.is_made or change.record.is_nested)
        )
        if change.decision.action is Action.DELETE:
            allowed = is_redone or (change.record is not None and change.record.id in removals)
        elif is_redone:
            allowed = Decision(Action.CREATE).severity[0] <= severity
        else:
            allowed = change.decision.severity[0] <= severity and change.decision.harm <= harm
        if change.record and plan.may_remove(change.record) and (shown := bound.policies.get(change.record.id)):
            policy = policies.get(change.record.id, "Delete")
            allowed = allowed and strongest([shown, policy]) == policy
        if not allowed:
            excess.append(f"{change.decision.action} {address}")
    return excess

"""`calor:delete_first`: an old object is deleted before its replacement is made, and not at the end of the update."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field

from msgspec import structs

from calor.classes import dataclass
from calor.model import Record, format_address
from calor.plan.annotations import DELETE_FIRST
from calor.plan.changes import Change, Plan
from calor.plan.claims import claims_of, goes_with_holder, key_text
from calor.plan.context import PlanContext
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired
from calor.plan.harm import loss_of, worst_harm
from calor.plan.leaving import refuse_lingering
from calor.plan.users import Users
from calor.template.values import leaves, reveal
from calor.types.contract import Claim
from calor.types.schema import Harm


@dataclass
class EarlyWork:
    """What must happen before a replacement is made."""

    # The ids of the records to delete, each with those of its users that go before it.
    going: dict[str, list[str]] = field(default_factory=dict)
    # Users that stay, each with a claim that ties it to one of those, as a volume's attachment has.
    releases: list[tuple[Record, Claim]] = field(default_factory=list)
    waiting: list[Record] = field(default_factory=list)  # all the users that stay, and do without it meanwhile
    blockers: list[tuple[Record, Record]] = field(default_factory=list)  # a user that stays, and what it keeps in use


def asks_to_go_first(desired: Desired, copies: Iterable[Record], context: PlanContext) -> bool:
    """An earlier template may lack the mark, but going back to it needs room just as much."""
    return bool(desired.marks.deletes_first or (context.goes_back and any(each.spec.deletes_first for each in copies)))


def going_with(decision: Decision, record: Record, first: set[str], context: PlanContext) -> Decision:
    """Make certain the possible replacement of something that depends on one of the records in `first`.

    A pool member must leave before its server does, which is before anyone knows whether the address will differ.
    """
    found = context.catalog.get(record.implementation)
    is_possible = (
        decision.action is Action.REPLACE and not decision.is_certain and not first.isdisjoint(record.spec.needs)
    )
    if is_possible and found and found.service and not record.is_nested and found.loss < Harm.DATA_LOSS:
        return structs.replace(decision, is_certain=True)
    return decision


def early_work(old: Sequence[Record], plan: Plan, users: Users, context: PlanContext) -> EarlyWork:
    work, pending = EarlyWork({each.id: [] for each in old}), list(old)
    while pending:
        used = pending.pop()
        parts = {each.id: each for each in (used, *context.state.beneath(used))}
        found = [each for each in users.needing(used) if _is_in_cloud(each, context) or each.is_nested]
        going = [each for each in found if _goes(each, used, plan, context) and loss_of(each, context) < Harm.DATA_LOSS]
        work.blockers += [(each, used) for each in found if _relies_on(each, used, context)]
        for part in (each for each in parts.values() if not plan.retains(each)):
            naming = (each for each in users.naming(part) if not each.is_nested and each.id not in parts)
            going += [each for each in naming if _settle(each, part, work, plan, context)]
        work.going[used.id] = list(dict.fromkeys(each.id for each in going))
        for user in going:
            if user.id not in work.going:
                work.going[user.id] = []
                pending.append(user)
    work.releases = [pair for pair in work.releases if pair[0].id not in work.going]
    work.blockers = [pair for pair in work.blockers if pair[0].id not in work.going]
    return work


def _settle(user: Record, used: Record, work: EarlyWork, plan: Plan, context: PlanContext) -> bool:
    """Return whether a user that has the id of `used` is deleted with it. If not, note how it makes way."""
    found, is_in_cloud = context.catalog.get(used.implementation), _is_in_cloud(user, context)
    may_stay = not (is_in_cloud and found and found.service) or bool(found and found.deletes_in_use)
    # What holds data is left for the clean-up if it can be, so that a rollback can return to it.
    if _goes(user, used, plan, context) and not (may_stay and loss_of(user, context) is Harm.DATA_LOSS):
        return True
    claims = claims_of(context.catalog.get(user.implementation), user.spec.properties)
    ties = [(user, each) for each in claims if each.lendable and used.physical_id in each.key]
    change = plan.changes.get(context.state.address(user))
    desired = change.desired if change and change.record is user and not plan.may_remove(user) else None
    # Its new values may still name the old object, as under `calor:ignore`. It would then never get the new one.
    if ties and desired and any(used.physical_id in each.key for each in claims_of(desired.type, desired.props)):
        ties, may_stay = [], False
    work.releases += ties
    if not (ties or may_stay):
        work.blockers.append((user, used))
    elif is_in_cloud:
        work.waiting.append(user)
    return False


def _relies_on(user: Record, link: Record, context: PlanContext) -> bool:
    """Whether an object may keep a link in use without naming it, as a floating IP does a router's interface."""
    linking, using = (context.catalog.get(each.implementation) for each in (link, user))
    if not (linking and using and linking.importer.is_link and link.has_served and user.has_served):
        return False
    offered = set(map(key_text, linking.offers(reveal(link.spec.properties))))
    return not offered.isdisjoint(map(key_text, using.awaits(reveal(user.spec.properties))))


def _is_in_cloud(record: Record, context: PlanContext) -> bool:
    found = context.catalog.get(record.implementation)
    return bool(found and found.service and not record.origin.is_external)


def _goes(user: Record, used: Record, plan: Plan, context: PlanContext) -> bool:
    if plan.retains(user) or not plan.may_remove(user):
        return False
    # A possible replacement is certain if it hangs on the id of `used`, which is now sure to change.
    change = plan.changes.get(context.state.address(user))
    causes = (
        (each for each in change.decision.causes if each.effect.replaces) if change and change.record is user else ()
    )
    return goes_with_holder(user, plan) or any(used.physical_id in leaves(reveal(each.old)) for each in causes)


def old_objects(copies: Iterable[Record], successor: Record | None, plan: Plan) -> list[Record]:
    return [each for each in copies if each is not successor and plan.may_remove(each) and not plan.retains(each)]


def blocked_by(user: Record, used: Record, context: PlanContext) -> str:
    user_at, used_at = (format_address(context.state.address(each)) for each in (user, used))
    return f"The old `{used_at}` cannot be deleted first, since `{user_at}` uses it until the new one exists"


def note_early_deletions(plan: Plan, changes: Iterable[Change], context: PlanContext) -> set[str]:
    """Show what each marked replacement takes down. Returns the ids of the records that give up a claim."""
    users, lenders = None, set[str]()
    for change in changes:
        record, desired, action = change.record, change.desired, change.decision.action
        if not (record and desired and action in (Action.CREATE, Action.REPLACE)):
            continue
        copies = context.state.copies(record.stack_id, record.name)
        if not asks_to_go_first(desired, copies, context):
            continue
        for lingering in (each for each in copies if each.id in plan.lingering):
            refuse_lingering(change, lingering, plan, context)
        if old := old_objects(copies, None if action is Action.REPLACE else record, plan):
            users = users or Users(context)
            work = early_work(old, plan, users, context)
            _note(change, old, work, plan, context)
            lenders.update(user.id for user, _ in work.releases)
        elif action is Action.REPLACE and record.has_served and record.spec.deletion_policy == "Retain":
            change.notes.append(f"{DELETE_FIRST} has no effect, since the old one is retained")
    return lenders


def _note(change: Change, old: Sequence[Record], work: EarlyWork, plan: Plan, context: PlanContext) -> None:
    assert change.desired
    state, here = context.state, f"`{format_address(change.address)}`"
    change.deleted_first = list(work.going)
    if any(each.has_served and not (each is change.record and change.decision.is_gone) for each in old):
        change.notes.append(
            "the old one is deleted first: it is down until the new one is ready, and no rollback can bring it back"
        )
        worst = max(worst_harm(each, context) for top in old for each in (top, *state.beneath(top)))
        change.harm_to_others = max(change.harm_to_others, min(worst, Harm.INTERRUPTION))
    others = [
        (state.records[id], f"is deleted before the old {here}") for id in work.going.keys() - {e.id for e in old}
    ]
    for user, note in (*others, *((each, f"is without {here} until the new one is ready") for each in work.waiting)):
        shown = plan.deletions.get(user.id) or plan.changes.get(state.address(user))
        if shown and user.has_served and note not in shown.notes:
            shown.notes.append(note)
            shown.harm_to_others = max(shown.harm_to_others, Harm.INTERRUPTION)
    for user, used in work.blockers[:1]:
        hint = f"take {DELETE_FIRST} off this resource, or first update the stack so that nothing uses it"
        context.problems.error("refused-change", blocked_by(user, used, context), change.desired.at, hint)

"""Claims: things that two objects cannot share, such as a fixed IP. The holder releases one, or is deleted first."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from calor.model import COMPLETE, Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action, Decision
from calor.plan.facts import AttributeOf, Unanswerable
from calor.plan.harm import worst_harm
from calor.plan.leaving import refuse_lingering
from calor.plan.outcomes import stale_attributes
from calor.plan.users import Users
from calor.template.values import Json, has_secret, is_known, leaves, reveal
from calor.types.contract import Claim, Key, ResourceType
from calor.types.schema import Harm


def key_text(key: Key) -> str:
    return json.dumps(list(key), sort_keys=True, default=repr)


def claims_of(type: ResourceType | None, props: Json) -> list[Claim]:
    if type is None or type.service is None or not props:
        return []
    return [claim for claim in type.claims(reveal(props)) if is_known(list(claim.key))]


class HeldClaims:
    """The claims that records hold. A claim is something that only one object can have, such as a fixed IP."""

    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._records: dict[str, dict[str, None]] = defaultdict(dict)
        for record in context.state.records.values():
            for claim in self._held_by(record):
                self._records[key_text(claim.key)][record.id] = None

    def _held_by(self, record: Record) -> list[Claim]:
        type = self._context.catalog.get(record.implementation)
        # An unfinished update may have left the object with its old values or its new ones (such as either of two fixed
        # IPs), so count both.
        claims = claims_of(type, record.spec.properties) + claims_of(type, record.progress.pending or {})
        return [claim for claim in claims if list(claim.key) not in record.progress.lent]

    def held(self, record: Record, wanted: Claim) -> Claim | None:
        if record.id not in self._context.state.records:
            return None
        return next((claim for claim in self._held_by(record) if claim.clashes(wanted)), None)

    def to_free(self, wanted: Iterable[Claim], keeper: Record | None, plan: Plan) -> Iterator[tuple[Record, Claim]]:
        """The records that hold one of the `wanted` claims, such as a fixed IP, and can give it up.

        If a holder cannot give it up, it is omitted, and the cloud will refuse the conflicting request.
        """
        return (pair for pair in self.rivals(wanted, keeper) if self._lets_go(*pair, keeper, plan))

    def rivals(self, wanted: Iterable[Claim], keeper: Record | None) -> Iterator[tuple[Record, Claim]]:
        for claim in wanted:
            for record_id in self._records.get(key_text(claim.key), ()):
                holder = self._context.state.records.get(record_id)
                if holder and holder is not keeper and (held := self.held(holder, claim)):
                    yield holder, held

    def _lets_go(self, holder: Record, held: Claim, keeper: Record | None, plan: Plan) -> bool:
        if not held.lendable and plan.retains(holder):
            return False
        is_predecessor = keeper is not None and (holder.stack_id, holder.name) == (keeper.stack_id, keeper.name)
        if plan.will_remove(holder) or (plan.may_remove(holder) and (is_predecessor or not holder.is_current)):
            return True
        change = plan.changes.get(self._context.state.address(holder))
        if not (held.lendable and change and change.desired and change.record is holder):
            return False
        return all(claim.key != held.key for claim in claims_of(change.desired.type, change.desired.props))


def users_of(holder: Record, context: PlanContext) -> list[Record]:
    """The records whose properties contain the id of `holder`, and whose objects therefore cannot outlive it."""
    return [
        record
        for record in context.state.records.values()
        if record is not holder and not record.is_nested and not record.origin.is_external
        if (found := context.catalog.get(record.implementation)) and found.service
        if holder.physical_id and holder.physical_id in leaves(reveal(record.spec.properties))
    ]


def goes_with_holder(user: Record, plan: Plan) -> bool:
    """Whether the user of a holder that is deleted first goes too.

    A resumed operation may be unsure of a replacement that it was sure of, and whose deletion it has begun.
    """
    return plan.will_remove(user) or (plan.may_remove(user) and user.action == "DELETE")


def note_handovers(plan: Plan, changes: Iterable[Change], context: PlanContext) -> set[str]:
    """Add a note to each change that takes a claim, such as a fixed IP, from another object.

    Reports an error if the handover is impossible. Returns the ids of the records that give up a claim.
    """
    holdings, lenders, handed_over = HeldClaims(context), set(), dict[str, Change]()
    users: Users | None = None
    lent: dict[str, list[Record]] = defaultdict(list)
    for record in context.state.records.values():
        for key in record.progress.lent:
            lent[key_text(tuple(key))].append(record)
    for change in changes:
        desired, action = change.desired, change.decision.action
        if desired is None or action is Action.KEEP:
            continue
        keeper = None if action is Action.REPLACE else change.record
        wanted = claims_of(desired.type, desired.props)
        freed = list(holdings.to_free(wanted, keeper, plan))
        if change.record and not keeper and not change.decision.is_certain:
            own = (held for claim in wanted if (held := holdings.held(change.record, claim)))
            freed += [(change.record, held) for held in own if held.lendable or not plan.retains(change.record)]
        for holder, claim in freed:
            _note(plan, change, holder, claim, context)
            lenders.add(holder.id)
            # What is left out would lose its use of the old object, as a server would with a port that has no address.
            if claim.lendable and holder.id in plan.lingering:
                users = users or Users(context)
                if any(each.id in plan.untouched for each in users.naming(holder)):
                    refuse_lingering(change, holder, plan, context, described(holder, claim))
        # An earlier attempt may have had a claim released, and stopped before the new holder took it.
        released = [(each, claim) for claim in wanted for each in lent.get(key_text(claim.key), ())] if lent else []
        for holder, claim in freed + released:
            # A resource that is only renamed disturbs nothing.
            if holder is not keeper and holder.spec.properties != desired.props:
                handed_over[key_text(claim.key)] = change
        if change.decision.is_certain:
            for holder, claim in holdings.rivals(wanted, keeper):
                if not claim.lendable and holder.id in plan.lingering:
                    refuse_lingering(change, holder, plan, context)
                elif not claim.lendable and plan.retains(holder) and plan.will_remove(holder):
                    _refuse_retained(change, holder, claim, context)
    return lenders | _note_interruptions(plan, handed_over) if handed_over else lenders


def _note_interruptions(plan: Plan, handed_over: Mapping[str, Change]) -> set[str]:
    """Show a possible interruption of each object that rests on a claim which changes hands. Returns their ids."""
    ids = set()
    for change in plan.changes.values():
        desired, record = change.desired, change.record
        if not (desired and record and record.origin.is_made) or desired.external_id or plan.will_remove(record):
            continue
        keys = map(key_text, desired.type.rests_on(reveal(record.spec.properties)))
        if (taker := next((handed_over[key] for key in keys if key in handed_over), None)) is None:
            continue
        ids.add(record.id)
        note = f"may be removed and added again, to make way for `{format_address(taker.address)}`"
        if note not in change.notes:
            change.notes.append(note)
        for depth in range(1, len(change.address) + 1):
            if (outer := plan.changes.get(change.address[:depth])) and outer.decision.action is Action.KEEP:
                outer.decision = Decision(Action.UPDATE, is_certain=False)
        change.decision = structs.replace(change.decision, harm=max(change.decision.harm, Harm.INTERRUPTION))
    return ids


def refuse_evictions(plan: Plan, changes: Iterable[Change], context: PlanContext) -> None:
    """Refuse to delete an object that the cloud will say is in use, such as a subnet in which a port stays."""
    going = {
        each.physical_id: each
        for each in context.state.records.values()
        if plan.will_remove(each) and not plan.retains(each)
        if any(
            claim.must_be_unused for claim in claims_of(context.catalog.get(each.implementation), each.spec.properties)
        )
    }
    if not going or context.rolls_back:
        return
    for change in changes:
        desired, record = change.desired, change.record
        if not (desired and record and record.origin.is_made and (name := desired.type.placed_by)) or plan.may_remove(
            record
        ):
            continue
        # A server may be in a subnet only through a port resource. Skip such an object, since this loop checks the port
        # itself.
        given = (
            context.state.named_by(each) for each in leaves(reveal(record.spec.properties)) if isinstance(each, str)
        )
        others = [
            each for each in given if each and getattr(context.catalog.get(each.implementation), "placed_by", None)
        ]
        if others or record.progress.pending or name in stale_attributes(desired.type, change.decision.changed, ()):
            continue
        answer = context.ask(AttributeOf(record.id, name))
        placement = answer.value if answer and not isinstance(answer.value, Unanswerable) else None
        if not placement:
            continue
        for id in going.keys() & set(desired.type.places(placement)):
            other = format_address(context.state.address(going[id]))
            message = (
                f"`{format_address(change.address)}` would keep its address in `{other}`, "
                "so the cloud will not delete that"
            )
            hint = "name its subnet with get_resource, so that it moves, or remove it first"
            context.problems.error("refused-change", message, desired.at, hint)


def _words(change: Change, holder: Record, claim: Claim, context: PlanContext) -> tuple[str, str]:
    """The holder and the claim, as a message names them."""
    address = context.state.address(holder)
    who = "the old one" if address == change.address else f"`{format_address(address)}`"
    return who, described(holder, claim)


def described(holder: Record, claim: Claim) -> str:
    return (
        f"a hidden value of {claim.property}" if has_secret(holder.spec.properties.get(claim.property)) else claim.what
    )


def _refuse_retained(change: Change, holder: Record, claim: Claim, context: PlanContext) -> None:
    assert change.desired
    # Refuse only if the retained holder surely still exists. It may be gone if its last action failed, or if this
    # update is repairing drift. A rollback is never refused here: it tries, and lets the cloud decide.
    if holder.status == COMPLETE and not (context.options.converge or context.rolls_back):
        who, what = _words(change, holder, claim, context)
        message = f"`{format_address(change.address)}` needs {what}, but {who} is retained and keeps it"
        hint = "take `deletion_policy: Retain` off in an update of its own first, or use another value"
        context.problems.error("refused-change", message, change.desired.at, hint)


def _note(plan: Plan, change: Change, holder: Record, claim: Claim, context: PlanContext) -> None:
    assert change.desired
    who, what = _words(change, holder, claim, context)
    change.notes.append(f"takes {what} from {who}" + ("" if claim.lendable else ", which is deleted first"))
    change.harm_to_others = max(change.harm_to_others, min(worst_harm(holder, context), Harm.INTERRUPTION))
    if claim.must_be_unused and change.decision.is_certain:
        staying = (user for user in users_of(holder, context) if not goes_with_holder(user, plan) or plan.retains(user))
        stuck = [format_address(context.state.address(user)) for user in staying]
        if stuck:
            message = (
                f"`{format_address(change.address)}` needs {what}, "
                f"so {who} must go first, but {', '.join(stuck)} use it"
            )
            hint = "do it in two updates: move or remove those first, or go by way of another value"
            context.problems.error("refused-change", message, change.desired.at, hint)

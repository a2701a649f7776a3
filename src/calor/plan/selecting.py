"""What `--only` comes to: the resources that it names, and those without which they cannot change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from calor.model import Address, Record
from calor.plan.changes import Change, Plan
from calor.plan.claims import HeldClaims, claims_of, key_text
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.plan.users import Users
from calor.template.values import reveal


def select(plan: Plan, named: Iterable[Address], context: PlanContext) -> list[Address]:
    """`plan` is that of the whole update. Each address that is returned stands for all that is nested in it too."""
    needs, chosen, pending = _Needs(plan, context), set[Address](), list(named)
    while pending:
        address = _indivisible(pending.pop(), plan)
        if not any(address[:depth] in chosen for depth in range(1, len(address) + 1)):
            chosen.add(address)
            pending += needs.of(address)
    return sorted(chosen)


def _indivisible(address: Address, plan: Plan) -> Address:
    """The address, or that of a stack around it which is replaced as a whole, or whose contents are not known yet."""
    holders = filter(None, (plan.changes.get(address[:depth]) for depth in range(1, len(address))))
    return next((each.address for each in holders if each.waits_for or each.decision.action is Action.REPLACE), address)


class _Needs:
    def __init__(self, plan: Plan, context: PlanContext) -> None:
        self._plan, self._state = plan, context.state
        self._holdings, self._users = HeldClaims(context), Users(context)
        self._changing = {each.address for each in plan}
        self._within, self._resting = defaultdict[Address, list[Change]](list), defaultdict[str, list[Address]](list)
        for change in plan:
            for depth in range(1, len(change.address) + 1):
                self._within[change.address[:depth]].append(change)
            if change.desired and change.record and change.record.id in plan.lenders:
                for key in change.desired.type.rests_on(reveal(change.record.spec.properties)):
                    self._resting[key_text(key)].append(change.address)

    def of(self, address: Address) -> Iterator[Address]:
        # A resource in a nested stack also reads what is passed to that stack.
        for change in filter(None, (self._plan.changes.get(address[: depth + 1]) for depth in range(len(address)))):
            yield from ((*change.address[:-1], name) for name in change.needs)
        for change in self._within[address]:
            if change.desired:
                yield from self._in_the_way(change)
            elif change.record and address not in self._plan.changes:
                yield from self._letting_go(change.record)

    def _in_the_way(self, change: Change) -> Iterator[Address]:
        """The resources that must give up something to this one, such as a fixed address."""
        assert change.desired
        keeper = None if change.decision.action is Action.REPLACE else change.record
        wanted = claims_of(change.desired.type, change.desired.props)
        for holder, claim in self._holdings.to_free(wanted, keeper, self._plan):
            yield self._state.address(holder)
            yield from self._resting[key_text(claim.key)]

    def _letting_go(self, going: Record) -> Iterator[Address]:
        """The resources that must stop using an object before it can be deleted."""
        if not self._plan.retains(going):
            users = map(self._state.address, (*self._users.naming(going), *self._users.reading(going)))
            yield from (each for each in users if each in self._changing)

"""Estimating a plan's peak quota demand, by following the order in which the engine creates and deletes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from calor.model import Address, Record
from calor.plan.changes import Change, Plan
from calor.plan.claims import HeldClaims, claims_of, users_of
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.types.contract import Claim, ResourceType
from calor.types.demand import Demand, either, in_sequence, perhaps, together, undone
from calor.types.usage import NO_QUOTA, Item, Measures, Quota

_UNINSTALLED = ResourceType()


def _quota(item: Item) -> Quota:
    return item.type.quota or NO_QUOTA


def _freed(item: Item) -> Demand:
    return _quota(item).freed(item)


def handed_over(change: Change, plan: Plan, holdings: HeldClaims) -> list[tuple[Record, Claim]]:
    """Return each `Claim` (such as an IP) that a change needs, with the record that must release it or be deleted."""
    assert change.desired
    wanted, record = claims_of(change.desired.type, change.desired.props), change.record
    replaces = change.decision.action is Action.REPLACE
    found = list(holdings.to_free(wanted, None if replaces else record, plan))
    if record and replaces and not change.decision.is_certain:
        found += [(record, held) for claim in wanted if (held := holdings.held(record, claim))]
    return found


class Peak:
    """The quota that a plan needs while it runs.

    Old objects are deleted last, so `demand` does not subtract the quota that they free. It does add the snapshots that
    are taken before they are deleted.
    """

    def __init__(self, plan: Plan, context: PlanContext, measures: Measures) -> None:
        self._plan, self._context, self._measures = plan, context, measures
        self.uncounted: set[Address] = set()
        self.unchecked: set[Address] = set()  # the resources whose types do not declare their quota
        self.shares: list[tuple[Address, Demand]] = []  # each resource's own demand
        self._gone: set[str] = set()
        self._lent: set[tuple[str, str]] = set()
        self._inside: dict[Address, list[Change]] = defaultdict(list)
        for change in plan.changes.values():
            if change.decision.action is not Action.KEEP:
                self._inside[change.address[:-1]].append(change)
        work = together(map(self._of, self._inside[()]))
        self.demand = in_sequence([work, together(map(self._saved, self._obsolete))])

    def clean_up(self) -> Demand:
        return together(_freed(self._existing(each)) for each in self._obsolete if each.id not in self._gone)

    @cached_property
    def _obsolete(self) -> list[Record]:
        records = (self._context.state.records.get(id) for id in self._plan.deletions | self._plan.replaced)
        return [each for each in records if each and not each.is_nested and not self._plan.retains(each)]

    @cached_property
    def _obsolete_under(self) -> dict[Address, list[Record]]:
        found = defaultdict(list)
        for record in self._obsolete:
            address = self._context.state.address(record)
            for depth in range(1, len(address) + 1):
                found[address[:depth]].append(record)
        return found

    @cached_property
    def _holdings(self) -> HeldClaims:
        return HeldClaims(self._context)

    def _existing(self, record: Record) -> Item:
        address, type = (
            self._context.state.address(record),
            self._context.catalog.get(record.implementation, _UNINSTALLED),
        )
        return Item(address, type, record.spec.properties, record, self._context, self._measures, self.uncounted)

    def _planned(self, change: Change, record: Record | None = None) -> Item:
        assert change.desired
        type, props = change.desired.type, change.desired.props
        return Item(change.address, type, props, record, self._context, self._measures, self.uncounted)

    def _noted(self, address: Address, demand: Demand) -> Demand:
        if demand:
            self.shares.append((address, demand))
        return demand

    def _of(self, change: Change) -> Demand:
        if change.waits_for:
            return self._noted(change.address, self._deferred(change))
        if change.is_nested:
            return in_sequence([self._early(change), self._nested(change)])
        if change.desired is None or change.desired.type.service is None or change.desired.external_id:
            return {}
        if (quota := change.desired.type.quota) is None:
            self.unchecked.add(change.address)
        return self._noted(change.address, self._object(change, quota or NO_QUOTA))

    def _object(self, change: Change, quota: Quota) -> Demand:
        decision, record = change.decision, change.record
        # A shortcut: a change that takes something, such as an IP, from another object always has a note about it.
        first = together([self._early(change), *self._handovers(change)]) if change.notes else {}
        if decision.action is Action.CREATE and record:  # A resumed create: the object may already count as used.
            return {} if record.physical_id else perhaps(in_sequence([first, quota.made(self._planned(change))]))
        if decision.action is Action.UPDATE:
            update = in_sequence([first, quota.changed(self._planned(change, record))])
            return update if decision.is_certain else perhaps(update)
        anew = quota.made(self._planned(change))
        anew = in_sequence([first, anew]) if first else anew
        if decision.is_certain:
            return anew
        is_alike = record and record.origin.is_made and not record.origin.is_external
        return either(anew, quota.changed(self._planned(change, record)) if is_alike else {})

    def _early(self, change: Change) -> Demand:
        state = self._context.state
        going = (state.records[id] for id in change.deleted_first if id in state.records)
        return self._delete(each for top in going for each in (top, *state.beneath(top)) if not each.is_nested)

    def _handovers(self, change: Change) -> Iterator[Demand]:
        for holder, claim in handed_over(change, self._plan, self._holdings):
            if holder.id in self._gone and change.deleted_first:
                continue
            if not claim.lendable:
                yield self._delete(self._with_users(holder) if claim.must_be_unused else [holder])
            elif (key := (holder.id, repr(claim.key))) not in self._lent:
                self._lent.add(key)
                item = self._existing(holder)
                yield _quota(item).lent(item, claim)

    def _with_users(self, holder: Record) -> Iterable[Record]:
        going, pending = {holder.id: holder}, [holder]
        while pending:
            users = users_of(pending.pop(), self._context)
            found = {each.id: each for each in users if each.id not in going and self._plan.will_remove(each)}
            going |= found
            pending += found.values()
        return going.values()

    def _delete(self, records: Iterable[Record]) -> Demand:
        going = [each for each in records if each.id not in self._gone and not self._plan.retains(each)]
        self._gone.update(each.id for each in going)
        return together(_freed(self._existing(each)) for each in going)

    def _saved(self, record: Record) -> Demand:
        if record.spec.deletion_policy != "Snapshot":
            return {}
        demand = self._noted((item := self._existing(record)).address, _quota(item).saved(item))
        # An interrupted deletion may already have taken the snapshot.
        return demand if self._plan.will_remove(record) and record.action != "DELETE" else perhaps(demand)

    def _deferred(self, change: Change) -> Demand:
        """Estimate the demand of a nested stack that cannot be planned yet.

        Each of its existing objects might be replaced or deleted. Objects that it may add are not counted.
        """
        self.uncounted.add(change.address)
        records = self._context.state.beneath(change.record) if change.record else ()
        items = (self._existing(each) for each in records if not each.is_nested)
        held = together(_quota(item).returned(item) for item in items)
        return either(held, undone(held))

    def _nested(self, change: Change) -> Demand:
        members = {each.address[-1]: each for each in self._inside[change.address]}
        batched = {name for batch in change.batches for name in batch}
        turns = [together(self._of(each) for name, each in members.items() if name not in batched)]
        for batch in change.batches:
            turns.append(together(self._of(members[name]) for name in batch if name in members))
            old = (each for name in batch for each in self._obsolete_under.get((*change.address, name), ()))
            turns.append(self._delete(old))
        temporary = [each for each in members.values() if each.is_stand_in] if batched else []
        turns.append(together(_freed(self._planned(each)) for each in self._objects(temporary)))
        return in_sequence(turns)

    def _objects(self, changes: Iterable[Change]) -> Iterator[Change]:
        for change in changes:
            if change.is_nested:
                yield from self._objects(self._inside[change.address])
            elif change.desired and not change.desired.external_id and change.desired.deletion_policy != "Retain":
                yield change

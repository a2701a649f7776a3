"""Finding what a plan would take from another stack's resource, such as a floating IP or a router's gateway."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from calor.cloud.reading import UNREADABLE
from calor.engine.contexts import ReadContext
from calor.engine.drift.comparison import ComparisonContext
from calor.engine.observer import Observer
from calor.engine.ownership import Holder, Owners
from calor.model import Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.claims import claims_of
from calor.plan.decide import Action
from calor.preflight.dependents import IN_USE
from calor.template.diagnostics import Diagnostic
from calor.template.values import Json, has_secret
from calor.types.contract import Claim, Health, ResourceType
from calor.types.dependents import Reassigns
from calor.types.reassignable import Reassignable


class Reassignment(Struct, frozen=True):
    change: Change
    what: Reassignable
    claim: Claim
    holder: Holder

    def __str__(self) -> str:
        assert self.change.desired
        is_hidden = has_secret(self.change.desired.props.get(self.claim.property))
        what = f"what {self.claim.property} names" if is_hidden else f"{self.what.words} {self.claim.key[1]}"
        return f"{what} from {self.holder}"


async def refuse(plan: Plan, observer: Observer) -> None:
    """Add an error for each thing taken from another stack. For requests whose user saw no plan to agree to."""
    for taking in await find(plan, observer):
        assert taking.change.desired
        if taking.holder.deleting_operation:
            plan.waits_for.add(taking.holder.deleting_operation.root_id)
        else:
            message = f"`{format_address(taking.change.address)}` would take {taking}"
            hint = "have that stack give it up first"
            plan.diagnostics.append(Diagnostic(IN_USE, message, taking.change.desired.at, hint))


async def find(plan: Plan, observer: Observer) -> list[Reassignment]:
    """Return what the plan would take. The cloud is asked only if a stored record may hold the same thing."""
    wanted = [(change, what, claim) for change in plan.changes.values() for what, claim in _wanted_by(change)]
    if not (wanted and observer.installation):
        return []
    catalog, owners = observer.context.catalog, Owners(observer.installation, observer.state)
    kinds = {what.kind for _, what, _ in wanted}
    types = [name for name, type in catalog.items() if any(each.what.kind in kinds for each in _takings(type))]
    rivals = [
        (record, claim)
        for record in await owners.records_of(types)
        if (type := catalog.get(record.implementation)) and not record.origin.is_external
        for props in (record.spec.properties, record.progress.pending or {})
        for _, claim in _claims(type, props, record)
        if list(claim.key) not in record.progress.lent
    ]
    takings = []
    for change, what, claim in wanted:
        suspects = [(each, held) for each, held in rivals if held.key[0] == what.kind and what.may_be_same(claim, held)]
        if suspects and (record := await _holding(what, claim, suspects, observer)):
            takings.append(Reassignment(change, what, claim, await owners.as_holder(record)))
    return takings


def _takings(type: ResourceType) -> Sequence[Reassigns]:
    return type.dependents.reassignments if type.dependents else ()


def _claims(type: ResourceType, props: Json, record: Record | None) -> Iterator[tuple[Reassigns, Claim]]:
    for each in _takings(type):
        kind, name = each.what.kind, each.own_object_with
        if name is None:
            yield from ((each, claim) for claim in claims_of(type, props) if claim.key[0] == kind)
        elif record and record.physical_id and props.get(name):
            yield each, Claim((kind, record.physical_id), name, each.what.words)


def _wanted_by(change: Change) -> Iterator[tuple[Reassignable, Claim]]:
    desired, decision = change.desired, change.decision
    if desired and decision.action is not Action.KEEP:
        is_update = decision.action is Action.UPDATE
        for each, claim in _claims(desired.type, desired.props, change.record if is_update else None):
            if not is_update or each.in_every_update or claim.property in decision.changed:
                yield each.what, claim


async def _holding(
    what: Reassignable, claim: Claim, suspects: list[tuple[Record, Claim]], observer: Observer
) -> Record | None:
    """Return the candidate that really holds the `Claim` in the cloud. Records may be outdated by manual changes."""
    around, catalog = ComparisonContext(observer.cloud, observer.state, observer.installation), observer.context.catalog

    async def is_ready(record: Record) -> bool:
        return await catalog[record.implementation].observe(ReadContext(record, around)) is Health.READY

    try:
        return await what.holder(observer.cloud, claim, suspects, is_ready)
    except UNREADABLE:  # The cloud cannot be read, so trust the records.
        return next((record for record, held in suspects if held.key == claim.key), None)

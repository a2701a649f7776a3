"""What a plan would take from a resource of another stack: a floating IP, a router's gateway or a subnet's route."""

from collections.abc import Iterator
from dataclasses import dataclass

from calor.cloud.collection import FLOATING_IPS, ROUTERS
from calor.engine.contexts import ReadContext
from calor.engine.drift.comparison import Viewpoint
from calor.engine.observer import Observer
from calor.engine.ownership import Holder, Owners
from calor.model import Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.claims import claims_of
from calor.plan.decide import Action
from calor.preflight.dependents import IN_USE
from calor.preflight.reading import UNREADABLE
from calor.resources.neutron.association import Association
from calor.template.diagnostics import Diagnostic
from calor.template.values import Json, has_secret, leaves, reveal
from calor.types.contract import Claim, Health, ResourceType

_FLOATING_IP, _GATEWAY, _ROUTE = "floating ip", "gateway of", "route table of"
_WORDS = {_FLOATING_IP: "floating IP", _GATEWAY: "the gateway of router", _ROUTE: "the route of subnet"}
# The types that hold their own object in this way once they state a property.
_OWNERS = {
    "OS::Neutron::FloatingIP": (_FLOATING_IP, "port_id"),
    "AWS::EC2::EIP": (_FLOATING_IP, "InstanceId"),
    "OS::Neutron::Router": (_GATEWAY, "external_gateway_info"),
}
_CLAIMANTS = {
    _FLOATING_IP: [
        "OS::Neutron::FloatingIPAssociation",
        "OS::Nova::FloatingIPAssociation",
        "AWS::EC2::EIPAssociation",
        "OS::Nova::Server",
    ],
    _GATEWAY: ["OS::Neutron::RouterGateway"],
    _ROUTE: ["AWS::EC2::SubnetRouteTableAssociation"],
}


@dataclass(frozen=True, slots=True)
class Taking:
    change: Change
    claim: Claim
    holder: Holder

    def __str__(self) -> str:
        assert self.change.desired
        is_hidden = has_secret(self.change.desired.props.get(self.claim.property))
        what = f"what {self.claim.property} names" if is_hidden else f"{_WORDS[self.claim.key[0]]} {self.claim.key[1]}"
        return f"{what} from {self.holder}"


async def refuse(plan: Plan, observer: Observer) -> None:
    """For a request that was shown no plan, and so cannot have agreed."""
    for taking in await find(plan, observer):
        assert taking.change.desired
        if taking.holder.leaves_in:
            plan.waits_for.add(taking.holder.leaves_in.root_id)
        else:
            message = f"`{format_address(taking.change.address)}` would take {taking}"
            hint = "have that stack give it up first"
            plan.diagnostics.append(Diagnostic(IN_USE, message, taking.change.desired.at, hint))


async def find(plan: Plan, observer: Observer) -> list[Taking]:
    """The cloud is asked only if the store has a resource that may hold the same thing."""
    wanted = [(change, claim) for change in plan.changes.values() for claim in _wanted_by(change)]
    if not (wanted and observer.installation):
        return []
    kinds, owners = {claim.key[0] for _, claim in wanted}, Owners(observer.installation, observer.state)
    types = [name for kind in kinds for name in _CLAIMANTS[kind]] + [n for n, own in _OWNERS.items() if own[0] in kinds]
    rivals = [
        (record, claim)
        for record in await owners.records_of(types)
        if (type := observer.context.catalog.get(record.implementation)) and not record.origin.is_external
        for props in (record.spec.properties, record.progress.pending or {})
        for claim in _claims(type, props, record)
        if list(claim.key) not in record.progress.lent
    ]
    takings = []
    for change, claim in wanted:
        suspects = [(record, held) for record, held in rivals if _may_be_same(claim, held)]
        if suspects and (record := await _holding(claim, suspects, observer)):
            takings.append(Taking(change, claim, await owners.as_holder(record)))
    return takings


def _claims(type: ResourceType, props: Json, record: Record | None) -> Iterator[Claim]:
    yield from (claim for claim in claims_of(type, props) if claim.key[0] in _WORDS)
    if type.name in _OWNERS and record and record.physical_id:
        kind, name = _OWNERS[type.name]
        if props.get(name):
            yield Claim((kind, record.physical_id), name, _WORDS[kind])


def _wanted_by(change: Change) -> Iterator[Claim]:
    desired, decision = change.desired, change.decision
    if desired and decision.action is not Action.KEEP:
        is_update = decision.action is Action.UPDATE
        # An association binds anew in every update.
        asks_for_all = not is_update or isinstance(desired.type, Association)
        claims = _claims(desired.type, desired.props, change.record if is_update else None)
        yield from (claim for claim in claims if asks_for_all or claim.property in decision.changed)


def _is_address(claim: Claim) -> bool:
    """An AWS template may name a floating IP by its address or by its id."""
    return claim.key[0] == _FLOATING_IP and "." in str(claim.key[1])


def _may_be_same(one: Claim, other: Claim) -> bool:
    return one.key == other.key or (one.key[0] == other.key[0] and _is_address(one) != _is_address(other))


async def _holding(claim: Claim, suspects: list[tuple[Record, Claim]], observer: Observer) -> Record | None:
    """The one that has it in the cloud too. A hand may have taken it from the others."""
    (kind, id), cloud = claim.key, observer.cloud
    try:
        if kind == _ROUTE:
            around, catalog = Viewpoint(cloud, observer.state, observer.installation), observer.context.catalog
            for record, _ in suspects:
                if await catalog[record.implementation].observe(ReadContext(record, around)) is Health.READY:
                    return record
            return None
        if kind == _GATEWAY:
            router = await ROUTERS.get(cloud, id) or {}
            names, targets = [id], [(router.get("external_gateway_info") or {}).get("network_id")]
        else:
            query = {"floating_ip_address" if _is_address(claim) else "id": id}
            found = next(iter(await FLOATING_IPS.list(cloud, query)), {})
            names = [found.get("id"), found.get("floating_ip_address")]
            targets = [found.get("port_id"), (found.get("port_details") or {}).get("device_id")]
    except UNREADABLE:  # The records must do.
        return next((record for record, held in suspects if held.key == claim.key), None)
    for record, held in suspects:
        known = [
            *leaves(reveal([record.spec.properties, record.progress.pending, record.notes.data])),
            record.physical_id,
        ]
        if held.key[1] in names and any(each and each in known for each in targets):
            return record
    return None

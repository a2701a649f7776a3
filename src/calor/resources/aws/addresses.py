"""Elastic addresses, which are floating IPs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypedDict

from calor.cloud.collection import FLOATING_IPS, PORTS, Document
from calor.model import Record
from calor.resources.aws import vpc
from calor.resources.neutron import users
from calor.resources.neutron.association import Association, association_notes, first_address
from calor.resources.neutron.base import ROUTING, NeutronType
from calor.resources.neutron.bindings import bind, binding_claim, forwardings, unbind
from calor.resources.neutron.reassignable import FLOATING_IP
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Key, Wait
from calor.types.dependents import Reassigns, TakesAlong, Ties, UsedBy
from calor.types.fields import surely_given, without_empty
from calor.types.importer import ById, Existing
from calor.types.listing import NOT_LISTED
from calor.types.notes import data_as, scratch_as
from calor.types.rest import COMMIT_FIRST, RestScratch
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Prop, naming
from calor.types.users import OwnedObjects

_INSTANCE, _INTERFACE = "InstanceId", "NetworkInterfaceId"
_TO_INSTANCE = replace(naming("nova.server", "The instance to whose first address it leads."), change=INTERRUPTS)


class _Notes(TypedDict, total=False):
    port: str  # the port of the instance that an EIP is bound to


class _Scratch(RestScratch, total=False):
    network: str  # the external network that was chosen


_notes, _scratch = data_as(_Notes), scratch_as(_Scratch)


async def _note_port(existing: "Existing[EIP]") -> None:
    obj = existing.obj
    found = await existing.type.fetch(obj)
    if found and found["port_id"] and "InstanceId" in obj.props:
        _notes(obj)["port"] = found["port_id"]


def _ties(own: OwnedObjects, record: Record) -> None:
    own.ties.add((record.physical_id or "", _notes(record.notes).get("port", "")))


class EIP(NeutronType):
    """An address on the cloud's external network. `Ref` returns the address."""

    name = "AWS::EC2::EIP"
    deletes_in_use = True
    api = FLOATING_IPS
    quota = CountsForOwner("floatingip")
    dependents = (
        TakesAlong(forwardings)
        | UsedBy(users.of_floating_ips)
        | Ties(_ties)
        | Reassigns(FLOATING_IP, own_object_with="InstanceId")
    )
    referenced_by = "address"
    properties = {
        "Domain": Prop("string", "Always vpc.", status="DEPRECATED", constraints=[AllowedValues(["vpc"])]),
        _INSTANCE: _TO_INSTANCE,
    }
    attributes = {"AllocationId": Attr("string", "The floating IP's id."), "show": SHOW}
    importer = ById(_note_port, listing=NOT_LISTED)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "Domain":
            return None  # The only value is "vpc", so adding or removing it must not replace the address.
        return INTERRUPTS if _INSTANCE in old else IN_PLACE

    def claims(self, props: Json) -> Iterable[Claim]:
        return [binding_claim(props[_INSTANCE], _INSTANCE)] if _INSTANCE in props else []

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    def request(self, obj: Instance) -> Document:
        return {"floating_network_id": _scratch(obj).get("network")}

    async def create(self, obj: Instance) -> Wait | None:
        if not obj.id:
            _scratch(obj)["network"] = await vpc.external_network(obj)
        return await super().create(obj) or await self.update(obj)

    async def update(self, obj: Instance) -> Wait | None:
        if _INSTANCE not in obj.props:
            return await self._unbind(obj)
        port_id, address = await first_address(obj, obj.props[_INSTANCE])
        if _notes(obj).get("port") != port_id:
            await self._unbind(obj)
            _notes(obj)["port"] = port_id
            return COMMIT_FIRST
        await bind(obj.cloud, str(obj.id), port_id, address)
        return None

    async def compare(self, obj: Instance, found: Document) -> Json:
        if _INSTANCE not in obj.props:  # An EIPAssociation may have bound the address, which is not drift.
            return {}
        port = await PORTS.get(obj.cloud, found["port_id"]) if found["port_id"] else None
        real = (port and port["device_id"]) or None
        return {} if real == obj.props[_INSTANCE] else {_INSTANCE: real}

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        return await self._unbind(obj)

    async def _unbind(self, obj: Instance) -> Wait | None:
        """Unbind the address only from the port that this resource bound: an EIPAssociation may have rebound it."""
        if "port" in _notes(obj):
            await unbind(obj.cloud, str(obj.id), _notes(obj)["port"])
            del _notes(obj)["port"]
        return None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        found = await self.fetch(obj)
        return {"address": found["floating_ip_address"], "AllocationId": obj.id, "show": found} if found else {}

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        return [("Elastic IP", (await self.existing(obj))["floating_ip_address"])]


class EIPAssociation(Association):
    """Binds an existing elastic address to an instance or an interface."""

    name = "AWS::EC2::EIPAssociation"
    properties = {
        _INSTANCE: _TO_INSTANCE,
        _INTERFACE: Prop("string", "The interface that it leads to, in place of the instance.", change=INTERRUPTS),
        "EIP": replace(naming("ip_addr", "The address."), change=INTERRUPTS),
        "AllocationId": Prop("string", "The address's id, in place of EIP.", change=INTERRUPTS),
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        given, sources = without_empty(props), ("EIP", "AllocationId")
        if len(surely_given(props, sources)) > 1 or not given.keys() & set(sources):
            yield Invalid("conflicting-properties", "Either 'EIP' or 'AllocationId' must be provided.")
        if surely_given(props, ["EIP"]) and _INSTANCE not in given:
            yield Invalid("missing-property", "Must specify 'InstanceId' if you specify 'EIP'.")
        elif not given.keys() & {_INSTANCE, _INTERFACE}:
            message = f"At least one of the following properties must be specified: {_INSTANCE}, {_INTERFACE}"
            yield Invalid("missing-property", message)

    def claims(self, props: Json) -> Iterable[Claim]:
        for name, value in without_empty(props).items():
            if name in ("EIP", "AllocationId"):
                yield Claim(("floating ip", value), name, "the elastic address")
            elif name == _INTERFACE or not props.get(_INTERFACE):
                yield binding_claim(value, name)

    async def floating_ip(self, obj: Instance) -> str:
        if obj.props.get("AllocationId"):
            return str(obj.props["AllocationId"])
        found = await FLOATING_IPS.list(obj.cloud, {"floating_ip_address": obj.props["EIP"]})
        if len(found) != 1:
            raise Failure(f"The project has {len(found)} floating IPs with the address {obj.props['EIP']}")
        return str(found[0]["id"])

    async def target(self, obj: Instance) -> tuple[str, str | None]:
        if obj.props.get(_INTERFACE):
            return obj.props[_INTERFACE], None
        return await first_address(obj, obj.props[_INSTANCE])

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.name
        if obj.props.get("AllocationId") and "bound" in association_notes(obj):
            await self._open_vpc(obj, *association_notes(obj)["bound"])
        return await super().create(obj)

    async def _open_vpc(self, obj: Instance, floating_ip_id: str, port_id: str) -> None:
        """As in Heat, a VPC that has no gateway gets one, or Neutron would refuse the binding."""
        address, port = await FLOATING_IPS.get(obj.cloud, floating_ip_id), await PORTS.get(obj.cloud, port_id)
        if address and port and (router := await vpc.main_router(obj, port["network_id"])):
            await vpc.open_gateway(obj, router, address["floating_network_id"])

"""Forwarding single ports of a floating IP."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict

from calor.cloud.collection import FLOATING_IPS, Document, neutron
from calor.cloud.features import Extension
from calor.resources.neutron.base import ROUTING
from calor.resources.neutron.children import ChildType
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.formats import has_format
from calor.template.values import Json, Value
from calor.types.contract import SELF, Claim, Failure, Instance, Key, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.notes import data_as
from calor.types.schema import INTERRUPTS, Prop, naming
from calor.types.usage import NO_QUOTA

_NUMBER = [Range(1, 65535)]


class _Notes(TypedDict, total=False):
    floating_ip_id: str  # looked up once, if the template gives an address


_notes = data_as(_Notes)


def _internal_number(props: Json) -> Value:
    return props.get("internal_port_number", props["external_port"])


class FloatingIPPortForward(ChildType):
    """Forwards one port number of a floating IP to an address of a Neutron port.

    Without `internal_port_number`, which Heat cannot do without, the external number is used.

    Neutron deletes a forwarding when its internal address leaves the port. An update that follows such a change
    makes the forwarding again, with a new id.
    """

    name = "OS::Neutron::FloatingIPPortForward"
    needs_feature = Extension("floating-ip-port-forwarding")
    api = neutron("port_forwardings", "/port_forwardings")
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    parent_api, parent_property = FLOATING_IPS, "floating_ip"
    found_by = ("protocol", "external_port", "internal_port_id", "internal_ip_address", "internal_port")
    properties = {
        "floating_ip": Prop("string", "The floating IP's id or address.", required=True, sent_as=""),
        "protocol": Prop(
            "string",
            "The protocol to forward.",
            required=True,
            constraints=[AllowedValues(["tcp", "udp", "icmp", "icmp6", "sctp", "dccp"])],
            change=INTERRUPTS,
        ),
        "external_port": Prop(
            "integer", "The port number on the floating IP.", required=True, constraints=_NUMBER, change=INTERRUPTS
        ),
        "internal_port": replace(
            naming("neutron.port", "The Neutron port it leads to."),
            required=True,
            change=INTERRUPTS,
            sent_as="internal_port_id",
        ),
        "internal_ip_address": Prop(
            "string",
            "Which of that port's addresses it leads to.",
            required=True,
            constraints=[Custom("ip_addr")],
            change=INTERRUPTS,
        ),
        "internal_port_number": Prop(
            "integer",
            "The port number on that address; the external one by default.",
            constraints=_NUMBER,
            change=INTERRUPTS,
            sent_as="internal_port",
        ),
    }

    def claims(self, props: Json) -> Iterable[Claim]:
        outside = ("forwarded from", props["protocol"], props["external_port"], props["floating_ip"])
        yield Claim(outside, "external_port", "its port number on the floating IP", lendable=False)
        target = (_internal_number(props), props["internal_ip_address"], props["internal_port"])
        inside = ("forwarded to", props["protocol"], *target)
        yield Claim(inside, "internal_port_number", "its port number on the internal address", lendable=False)

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    def parent_id(self, obj: Instance) -> str:
        return _notes(obj).get("floating_ip_id") or super().parent_id(obj)

    async def _locate(self, obj: Instance) -> bool:
        """If the floating IP is given by address, look up and store its id. Return False if it is not found."""
        given = obj.props.get("floating_ip", "")
        if has_format("ip_addr", given) and "floating_ip_id" not in _notes(obj):
            found = await FLOATING_IPS.list(obj.cloud, {"floating_ip_address": given})
            if len(found) != 1:
                return False
            _notes(obj)["floating_ip_id"] = found[0]["id"]
        return True

    async def fetch(self, obj: Instance) -> Document | None:
        return await super().fetch(obj) if await self._locate(obj) else None

    def request(self, obj: Instance) -> Document:
        protocol = obj.props["protocol"].replace("icmp6", "ipv6-icmp")
        return super().request(obj) | {"protocol": protocol, "internal_port": _internal_number(obj.props)}

    async def create(self, obj: Instance) -> Wait | None:
        if not await self._locate(obj):
            raise Failure(f"No single floating IP has the address {obj.props['floating_ip']}")
        return await super().create(obj)

    async def update(self, obj: Instance) -> Wait | None:
        if await self.fetch(obj):
            return await super().update(obj)
        obj.forget(SELF)
        return await self.create(obj)

    async def delete(self, obj: Instance) -> Wait | None:
        return await super().delete(obj) if await self._locate(obj) else None

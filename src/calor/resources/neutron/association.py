"""Resources that bind a floating IP which they do not own."""

from collections.abc import Iterable
from typing import ClassVar, TypedDict

from calor.cloud.collection import FLOATING_IPS, PORTS, SERVERS
from calor.model import Record
from calor.resources.neutron.base import ROUTING
from calor.resources.neutron.bindings import bind, binding_claim, ipv4_addresses, unbind
from calor.resources.neutron.reassignable import FLOATING_IP
from calor.template.constraints import Custom
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Health, Instance, Key, ResourceType, Wait
from calor.types.dependents import Reassigns, Ties
from calor.types.importer import ById, Existing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST
from calor.types.schema import INTERRUPTS, SHOW, Prop
from calor.types.usage import NO_QUOTA
from calor.types.users import OwnedObjects


class AssociationNotes(TypedDict, total=False):
    bound: list[str]  # [floating IP id, port id]; stored before binding and removed after unbinding


association_notes = data_as(AssociationNotes)


async def first_address(obj: Instance, id: str) -> tuple[str, str]:
    """A server's first IPv4 address, as (port id, address)."""
    server, ports = await SERVERS.get(obj.cloud, id), await PORTS.list(obj.cloud, {"device_id": id})
    # Neutron lists ports in no useful order. Nova lists addresses in the order of the server's interfaces.
    order = [each["addr"] for listed in (server or {}).get("addresses", {}).values() for each in listed]
    choices = [(port["id"], address) for port in ports for address in ipv4_addresses(port)]
    if not choices:
        raise Failure(f"Server {id} has no IPv4 address for a floating IP to lead to")
    return min(choices, key=lambda choice: order.index(choice[1]) if choice[1] in order else len(order))


async def _note_binding(existing: "Existing[Association]") -> None:
    obj = existing.obj
    floating_ip, (port_id, _) = await existing.type.floating_ip(obj), await existing.type.target(obj)
    bound_to = (await FLOATING_IPS.get(obj.cloud, floating_ip) or {}).get("port_id")
    # For a server with several ports, Heat may have bound a different port than calor would. Keep Heat's choice.
    if bound_to and bound_to != port_id:
        theirs, ours = [(await PORTS.get(obj.cloud, id) or {}).get("device_id") for id in (bound_to, port_id)]
        port_id = bound_to if theirs and theirs == ours else port_id
    association_notes(obj)["bound"] = [floating_ip, port_id]


async def _find_binding(association: "Association", obj: Instance) -> str | None:
    floating_ip, (port_id, _) = await association.floating_ip(obj), await association.target(obj)
    is_bound = (await FLOATING_IPS.get(obj.cloud, floating_ip) or {}).get("port_id") == port_id
    return f"{floating_ip}:{port_id}" if is_bound else None


def _ties(own: OwnedObjects, record: Record) -> None:
    if bound := association_notes(record.notes).get("bound"):
        own.ties.add((bound[0], bound[1]))


class Association(ResourceType):
    """Binds a floating IP to a port.

    It only ever unbinds that exact pair, so deleting an old association cannot undo its replacement's binding.
    """

    service = "network"
    quota = NO_QUOTA
    dependents = Ties(_ties) | Reassigns(FLOATING_IP, in_every_update=True)
    attributes = {"show": SHOW}
    floating_ip_property: ClassVar[str]
    target_property: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "importer" not in vars(cls):
            cls.importer = ById(_note_binding, find=lambda obj: _find_binding(cls(), obj), is_link=True)

    async def floating_ip(self, obj: Instance) -> str:
        return str(obj.props[self.floating_ip_property])

    async def target(self, obj: Instance) -> tuple[str, str | None]:
        """The port to bind to, and which of its addresses."""
        raise NotImplementedError

    def claims(self, props: Json) -> Iterable[Claim]:
        yield Claim(("floating ip", props[self.floating_ip_property]), self.floating_ip_property, "the floating IP")
        yield binding_claim(props[self.target_property], self.target_property)

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    async def create(self, obj: Instance) -> Wait | None:
        floating_ip, (port, address) = await self.floating_ip(obj), await self.target(obj)
        if association_notes(obj).get("bound") != [floating_ip, port]:
            await self.delete(obj)
            obj.id = obj.id or obj.runtime.new_id()
            association_notes(obj)["bound"] = [floating_ip, port]
            return COMMIT_FIRST
        await bind(obj.cloud, floating_ip, port, address)
        return None

    async def update(self, obj: Instance) -> Wait | None:
        return await self.create(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        return await self.delete(obj)

    async def delete(self, obj: Instance) -> Wait | None:
        if "bound" in association_notes(obj):
            await unbind(obj.cloud, *association_notes(obj)["bound"])
            del association_notes(obj)["bound"]
        return None

    async def observe(self, obj: Instance) -> Health:
        found = (
            await FLOATING_IPS.get(obj.cloud, association_notes(obj)["bound"][0])
            if "bound" in association_notes(obj)
            else None
        )
        return (
            Health.READY
            if found and [found["id"], found["port_id"]] == association_notes(obj).get("bound")
            else Health.GONE
        )


class FloatingIPAssociation(Association):
    """Binds an existing floating IP to a port."""

    name = "OS::Neutron::FloatingIPAssociation"
    floating_ip_property, target_property = "floatingip_id", "port_id"
    properties = {
        "floatingip_id": Prop("string", "The id of the floating IP.", required=True, change=INTERRUPTS),
        "port_id": Prop(
            "string", "The port it leads to.", required=True, constraints=[Custom("neutron.port")], change=INTERRUPTS
        ),
        "fixed_ip_address": Prop(
            "string", "Which of the port's addresses it leads to.", constraints=[Custom("ip_addr")], change=INTERRUPTS
        ),
    }

    async def target(self, obj: Instance) -> tuple[str, str | None]:
        return obj.props["port_id"], obj.props.get("fixed_ip_address")


class NovaFloatingIPAssociation(Association):
    """Binds an existing floating IP to a server's first IPv4 address."""

    name = "OS::Nova::FloatingIPAssociation"
    service = "compute"
    status = "HIDDEN"
    floating_ip_property, target_property = "floating_ip", "server_id"
    properties = {
        "floating_ip": Prop("string", "The id of the floating IP.", required=True, change=INTERRUPTS),
        "server_id": Prop(
            "string", "The server it leads to.", required=True, constraints=[Custom("nova.server")], change=INTERRUPTS
        ),
    }

    async def target(self, obj: Instance) -> tuple[str, str | None]:
        return await first_address(obj, obj.props["server_id"])

"""Load balancers, and the listeners on their ports."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from ipaddress import ip_address

from calor.cloud.errors import NotFound
from calor.cloud.names import NameLookup
from calor.cloud.reading import read_many
from calor.resources.neutron.bindings import floating_addresses
from calor.resources.neutron.usage import CountsForOwner
from calor.resources.octavia import base, listing
from calor.resources.octavia.base import BalancerPart, reference
from calor.resources.octavia.offerings import ZONES
from calor.template.constraints import Custom, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Instance, Peer
from calor.types.dependents import Dependent, Standing, TakesAlong, UsedBy
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Prop
from calor.types.users import Consequence, Lookout, Records, Use


async def _contents(obj: Instance) -> Sequence[Dependent]:
    balancer = await base.LOAD_BALANCERS.get(obj.cloud, str(obj.id))
    port = balancer and balancer.get("vip_port_id")
    ports = [Dependent("port", port, standing=Standing.PART)] if isinstance(port, str) else []
    if not base.part_notes(obj).get("cascades"):  # Without `cascade`, Octavia refuses to delete a non-empty one.
        return ports
    found = base.dependents_in(balancer, {"listeners": "listener", "pools": "pool"}, obj)
    inner = {"listener": (base.LISTENERS, base.LISTENER_CONTENTS), "pool": (base.POOLS, base.POOL_CONTENTS)}
    for each in list(found):
        api, contents = inner[each.kind]
        found += base.dependents_in(await api.get(obj.cloud, each.id), contents, obj)
    return [*ports, *found]


async def _users(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for id, balancer in (await read_many(look.cloud, base.LOAD_BALANCERS, records)).items():
        for kind in ("listener", "pool"):
            for part in balancer.get(f"{kind}s") or ():
                if part["id"] not in look.own.ids:
                    yield Use(records[id], Consequence.BLOCKS, kind, part["id"])


class LoadBalancer(BalancerPart):
    """An address whose traffic Octavia spreads over pools of members.

    It takes one change at a time, so its listeners, pools and members wait their turn, for as long as the stack's
    timeout allows. While it is in ERROR they fail at once, whereas Heat waits. Deleting one of them then leaves it in
    place, with an event, and it goes when the load balancer does, as does whatever else is in that.

    A replacement that keeps `vip_address` deletes the old load balancer and its parts first.
    """

    name = "OS::Octavia::LoadBalancer"
    api = base.LOAD_BALANCERS
    importer = ById(listing=Listing(listing.load_balancers, 300))
    lookup = NameLookup("octavia.loadbalancer", api, "Load balancer")
    quota = CountsForOwner("port", least=0)  # Whether the VIP uses one of the project's ports depends on the provider.
    dependents = TakesAlong(_contents) | UsedBy(_users)
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "vip_subnet": reference("neutron.subnet", "The subnet of its address.", "vip_subnet_id", required=True),
        "vip_address": Prop("string", "Its address; any free one by default.", constraints=[Custom("ip_addr")]),
        "provider": Prop("string", "The Octavia driver that runs it."),
        "flavor": reference("octavia.flavor", "The Octavia flavor that sizes it.", "flavor_id"),
        "availability_zone": replace(
            reference("octavia.availabilityzone", "The Octavia zone to run in.", "availability_zone"), needs=ZONES
        ),
        "admin_state_up": base.ADMIN_STATE_UP,
        "tenant_id": reference("keystone.project", "The project that owns it; for administrators.", "project_id"),
    }
    attributes = {
        "vip_address": Attr("string", "Its address."),
        "vip_port_id": Attr("string", "The id of the port that has its address, to bind a floating IP to."),
        "vip_subnet_id": Attr("string", "The id of its subnet."),
        "flavor_id": Attr("string", "The id of its flavor."),
        "pools": Attr("list", "Its pools, each as a map with an `id`.", live=True, shape=[{"id": None}]),
        "show": SHOW,
    }

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(props.get("vip_address"), str):
            address = str(ip_address(props["vip_address"]))
            key = ("vip", address, props["vip_subnet"])
            yield Claim(key, "vip_address", f"address {address}", lendable=False, must_be_unused=True)

    async def ask_to_delete(self, obj: Instance, id: str) -> bool:
        query = {"cascade": "true"} if base.part_notes(obj).get("cascades") else None
        try:
            await obj.cloud.call(base.SERVICE, "DELETE", self.api.url(id), query=query)
        except NotFound:
            return False
        return True

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        found = await self.existing(obj)
        own = [("VIP", found["vip_address"])] if found.get("vip_address") else []
        return [*await floating_addresses(obj.cloud, found.get("vip_port_id")), *own]

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return [port] if (port := peer.attributes.get("vip_port_id")) else []


class Listener(BalancerPart):
    """A port on which a load balancer takes connections.

    A replacement on the same port deletes the old listener first, whereas Heat waits until the stack times out.
    """

    name = "OS::Octavia::Listener"
    api = base.LISTENERS
    importer = ById(listing=Listing(listing.listeners, 340))
    lookup = NameLookup("octavia.listener", api)
    dependents = base.contains(api, base.LISTENER_CONTENTS)
    cleared = {"sni_container_refs": [], "allowed_cidrs": []}
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "loadbalancer": reference("octavia.loadbalancer", "Its load balancer.", "loadbalancer_id", required=True),
        "protocol": Prop("string", "What clients speak.", required=True, constraints=base.PROTOCOL),
        "protocol_port": Prop("integer", "The port that clients use.", required=True, constraints=base.PORT_NUMBER),
        "default_pool": replace(
            reference("octavia.pool", "The pool for requests that no L7 policy takes.", "default_pool_id"),
            change=INTERRUPTS,
        ),
        "connection_limit": Prop(
            "integer", "The most connections at once; -1 for any.", default=-1, constraints=[Range(-1)], change=IN_PLACE
        ),
        "allowed_cidrs": Prop(
            "list",
            "The blocks that clients may come from; any by default.",
            items=Prop("string", constraints=[Custom("net_cidr")]),
            unordered=True,
            change=IN_PLACE,
        ),
        "default_tls_container_ref": Prop("string", "The Barbican reference of its certificate.", change=IN_PLACE),
        "sni_container_refs": Prop(
            "list", "The Barbican references of further certificates, chosen by host name.", change=IN_PLACE
        ),
        "admin_state_up": base.ADMIN_STATE_UP,
        "tenant_id": base.OWNER,
    }
    attributes = {
        "loadbalancers": Attr("list", "Its load balancer, as a map with an `id`.", shape=[{"id": None}]),
        "default_pool_id": Attr("string", "The id of its default pool.", live=True),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["protocol"] == "TERMINATED_HTTPS" and "default_tls_container_ref" not in props:
            yield Invalid("missing-property", "A TERMINATED_HTTPS listener needs default_tls_container_ref", "protocol")

    def claims(self, props: Json) -> Iterable[Claim]:
        if is_known(props["protocol"]):
            transport, port = "UDP" if props["protocol"] == "UDP" else "TCP", props["protocol_port"]
            key = ("listener", transport, port, props["loadbalancer"])
            yield Claim(key, "protocol_port", f"{transport} port {port}", lendable=False)

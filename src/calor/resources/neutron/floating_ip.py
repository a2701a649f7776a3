"""Floating IPs."""

from collections.abc import Iterable

from calor.cloud.collection import FLOATING_IPS, NETWORKS, Document
from calor.cloud.features import Extension
from calor.resources.neutron import base, listing, users
from calor.resources.neutron.addresses import address_claim
from calor.resources.neutron.base import ROUTING, NeutronType, is_set, subnets_of
from calor.resources.neutron.bindings import bind, binding_claim, forwardings, unbind
from calor.resources.neutron.reassignable import FLOATING_IP
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Key, Wait
from calor.types.dependents import Reassigns, TakesAlong, Ties, UsedBy
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.notes import scratch_as
from calor.types.rest import RestScratch
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Prop, old_spelling


class _Scratch(RestScratch, total=False):
    pool: str  # the external network that was chosen, if the template names none


_scratch = scratch_as(_Scratch)


class FloatingIP(NeutronType):
    """An address on an external network, which a router translates to that of a port.

    Neutron cannot change its DNS name or domain, so those changes are refused in the plan.
    """

    name = "OS::Neutron::FloatingIP"
    deletes_in_use = True
    needs_feature = Extension("router")
    api = FLOATING_IPS
    quota = CountsForOwner("floatingip")
    dependents = (
        TakesAlong(forwardings)
        | UsedBy(users.of_floating_ips)
        | Ties(users.floating_ip_ties)
        | Reassigns(FLOATING_IP, own_object_with="port_id")
    )
    frozen = ("dns_name", "dns_domain")
    importer = ById(listing=Listing(listing.floating_ips, 150))
    chosen_with = {"fixed_ip_address": "port_id"}
    properties = {
        "floating_network": Prop(
            "string",
            "The external network to take the address from.",
            required=True,
            constraints=[Custom("neutron.network")],
            sent_as="floating_network_id",
        ),
        "floating_network_id": old_spelling("floating_network", "neutron.network"),
        "floating_subnet": Prop(
            "string", "The subnet to take it from.", constraints=[Custom("neutron.subnet")], sent_as="subnet_id"
        ),
        "floating_ip_address": Prop("string", "The address; any free one by default.", constraints=[Custom("ip_addr")]),
        "port_id": Prop("string", "The port it leads to.", constraints=[Custom("neutron.port")], change=INTERRUPTS),
        "fixed_ip_address": Prop(
            "string", "Which of the port's addresses it leads to.", constraints=[Custom("ip_addr")], change=INTERRUPTS
        ),
        "dns_name": Prop(
            "string",
            "Its host name in DNS.",
            constraints=[Custom("rel_dns_name")],
            change=IN_PLACE,
            needs=Extension("dns-integration"),
        ),
        "dns_domain": Prop(
            "string",
            "The domain of that name.",
            constraints=[Custom("dns_domain")],
            change=IN_PLACE,
            needs=Extension("dns-integration"),
        ),
        "value_specs": Prop("map", base.VALUE_SPECS.description, default={}, sent_as=""),
    }
    attributes = {
        "floating_ip_address": Attr("string", "The address.", address="Floating IP"),
        "floating_network_id": Attr("string", "The id of its external network."),
        "port_id": Attr("string", "The id of the port it leads to.", live=True),
        "fixed_ip_address": Attr("string", "The address it leads to.", live=True, address="Leads to"),
        "router_id": Attr("string", "The id of the router that translates it.", live=True),
        "tenant_id": base.TENANT_ID_ATTR,
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        if is_set(props, "fixed_ip_address") and "port_id" not in props:
            message = "fixed_ip_address cannot be specified without port_id"
            yield Invalid("missing-property", message, "fixed_ip_address")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name in ("port_id", "fixed_ip_address") and "port_id" not in old:
            return IN_PLACE
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        if "port_id" in props:
            yield binding_claim(props["port_id"], "port_id")
        if isinstance(address := props.get("floating_ip_address"), str):
            yield address_claim(address, props["floating_network"], "floating_ip_address", lendable=False)

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING, subnets_of(props["floating_network"])]

    def predict(self, props: Json) -> Json:
        certain = {"floating_network_id": props["floating_network"]}
        if is_set(props, "floating_ip_address"):
            certain["floating_ip_address"] = props["floating_ip_address"]
        return certain

    async def update(self, obj: Instance) -> Wait | None:
        found = await self.existing(obj)
        if {"port_id", "fixed_ip_address"} & set(obj.changed):
            if "port_id" in obj.props:
                await bind(obj.cloud, found["id"], obj.props["port_id"], obj.props.get("fixed_ip_address"))
            elif found["port_id"]:
                await unbind(obj.cloud, found["id"], found["port_id"])
        return None

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id:
            await unbind(obj.cloud, obj.id, claim.key[1])
        return None


class NovaFloatingIP(NeutronType):
    """A floating IP, as Nova once allocated them. Superseded by OS::Neutron::FloatingIP."""

    name = "OS::Nova::FloatingIP"
    deletes_in_use = True
    api = FLOATING_IPS
    status = "HIDDEN"
    quota = CountsForOwner("floatingip")
    dependents = TakesAlong(forwardings) | UsedBy(users.of_floating_ips)
    properties = {"pool": Prop("string", "The external network; the only one by default.", refers="neutron.network")}
    attributes = {
        "pool": Attr("string", "The id of its external network.", field="floating_network_id"),
        "ip": Attr("string", "The address.", field="floating_ip_address", address="Floating IP"),
        "show": SHOW,
    }

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING, *([subnets_of(props["pool"])] if "pool" in props else [])]

    def request(self, obj: Instance) -> Document:
        return {"floating_network_id": obj.props.get("pool") or _scratch(obj)["pool"]}

    async def create(self, obj: Instance) -> Wait | None:
        if "pool" not in obj.props and "pool" not in _scratch(obj):
            networks = await NETWORKS.list(obj.cloud, {"router:external": True})
            if len(networks) != 1:
                raise Failure(f"The cloud has {len(networks)} external networks, so `pool` must name one")
            _scratch(obj)["pool"] = networks[0]["id"]
        return await super().create(obj)

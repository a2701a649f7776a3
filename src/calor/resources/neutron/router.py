"""Routers and their gateways."""

from collections.abc import Collection as Names
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypedDict

from calor.cloud.collection import ROUTERS, Document
from calor.cloud.errors import NotFound
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, listing, users
from calor.resources.neutron.addresses import address_claims, address_requests, match_existing, to_template_format
from calor.resources.neutron.agents import L3_AGENTS
from calor.resources.neutron.base import ROUTING, NeutronType, conflicts, is_set, subnets_of
from calor.resources.neutron.marks import Mark
from calor.resources.neutron.reassignable import GATEWAY
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import Claim, Failure, Health, Instance, Key, ResourceType, Wait
from calor.types.dependents import Reassigns, Ties, UsedBy
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Prop, old_spelling
from calor.types.usage import NO_QUOTA

_GATEWAY = "external_gateway_info"
# Marks a router whose RouterGateway has released the gateway, until the next RouterGateway takes it.
_OFFERED = Mark(ROUTERS, "gateway-offered")
# Marks a router whose own properties now declare the gateway, so deleting the RouterGateway must leave it.
_KEEP = Mark(ROUTERS, "keep-gateway")


class _Notes(TypedDict, total=False):
    set_gateway: bool  # calor has set the router's gateway, or is about to
    lent: bool  # A RouterGateway has given up the router's gateway to another resource.


_notes = data_as(_Notes)


def gateway_of(router: Value) -> Key:
    return ("gateway of", router)


def _gateway_network(router: Document) -> str | None:
    return (router[_GATEWAY] or {}).get("network_id")


def _agents(props: Json) -> Value:
    return props.get("l3_agent_ids") or ([props["l3_agent_id"]] if props.get("l3_agent_id") else [])


class Router(NeutronType):
    """Forwards traffic between subnets, and through a gateway to an external network.

    Neutron cannot change its zone hints, so that is refused in the plan. Removing `l3_agent_ids` leaves it on the
    agents that it is on.
    """

    name = "OS::Neutron::Router"
    needs_feature = Extension("router")
    api = ROUTERS
    lookup = NameLookup("neutron.router", api)
    importer = ById(listing=Listing(listing.routers, 40))
    quota = CountsForOwner("router")
    dependents = UsedBy(users.of_routers) | Reassigns(GATEWAY, own_object_with=_GATEWAY)
    busy_statuses = ("BUILD", "ALLOCATING")
    frozen = ("availability_zone_hints",)
    properties = {
        "name": base.NAME,
        _GATEWAY: Prop(
            "map",
            "Its way out to an external network.",
            change=INTERRUPTS,
            keys={
                "network": Prop(
                    "string", "The external network.", required=True, refers="neutron.network", change=INTERRUPTS
                ),
                "enable_snat": Prop("boolean", "Whether outgoing traffic takes its address.", change=INTERRUPTS),
                "external_fixed_ips": Prop(
                    "list",
                    "Its addresses on the external network.",
                    change=INTERRUPTS,
                    unordered=True,
                    items=Prop(
                        "map",
                        keys={
                            "ip_address": Prop("string", "The address.", constraints=[Custom("ip_addr")]),
                            "subnet": Prop("string", "Its subnet.", constraints=[Custom("neutron.subnet")]),
                        },
                    ),
                ),
            },
        ),
        "admin_state_up": base.ADMIN_STATE_UP,
        "l3_agent_id": Prop(
            "string", "The one L3 agent that hosts it.", status="HIDDEN", change=INTERRUPTS, sent_as=""
        ),
        "l3_agent_ids": Prop(
            "list",
            "The L3 agents that host it; for administrators.",
            items=Prop("string"),
            unordered=True,
            change=INTERRUPTS,
            sent_as="",
        ),
        "distributed": Prop("boolean", "Whether every compute node does its own routing.", needs=Extension("dvr")),
        "ha": Prop("boolean", "Whether it has standby copies.", needs=Extension("l3-ha")),
        "availability_zone_hints": Prop("list", "The availability zones to prefer.", unordered=True, change=IN_PLACE),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        "status": base.STATUS_ATTR,
        _GATEWAY: Attr("map", "Its gateway: network_id, enable_snat and external_fixed_ips.", live=True),
        "name": base.NAME_ATTR,
        "admin_state_up": base.ADMIN_STATE_ATTR,
        "tenant_id": base.TENANT_ID_ATTR,
        "show": SHOW,
    }

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        gateway = (await self.existing(obj)).get(_GATEWAY) or {}
        return [("Gateway", each["ip_address"]) for each in gateway.get("external_fixed_ips") or ()]

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        yield from conflicts(props, ("l3_agent_ids", "l3_agent_id"))
        yield from conflicts(props, *(("distributed", name) for name in ("ha", "l3_agent_id", "l3_agent_ids")))
        if not props.get("ha") and is_set(props, "l3_agent_ids") and len(props["l3_agent_ids"]) > 1:
            yield Invalid("bad-value", "A router that is not `ha` can have only one L3 agent", "l3_agent_ids")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name in ("l3_agent_id", "l3_agent_ids") and _agents(old) == _agents(new):
            return None
        if name == _GATEWAY and not old.get(_GATEWAY):
            return IN_PLACE
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(gateway := props.get(_GATEWAY), dict):
            yield from address_claims(gateway.get("external_fixed_ips"), gateway["network"], _GATEWAY)

    def offers(self, props: Json) -> Iterable[Key]:
        return [ROUTING] if _GATEWAY in props else []

    def awaits(self, props: Json) -> Iterable[Key]:
        gateway = props.get(_GATEWAY)
        return [subnets_of(gateway["network"])] if isinstance(gateway, dict) else []

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        fields = super().fields(obj, names)
        if gateway := fields.get(_GATEWAY):
            fields[_GATEWAY] = {"network_id": gateway["network"]}
            if "enable_snat" in gateway:
                fields[_GATEWAY]["enable_snat"] = gateway["enable_snat"]
            if requests := address_requests(gateway.get("external_fixed_ips", ())):
                fields[_GATEWAY]["external_fixed_ips"] = requests
        return fields

    async def changes(self, obj: Instance, found: Document) -> Document:
        wanted = await super().changes(obj, found)
        if _GATEWAY not in obj.changed:
            return wanted
        if _GATEWAY in obj.props:
            if found[_GATEWAY] and _GATEWAY not in obj.old and not _notes(obj).get("set_gateway"):
                await _KEEP.put_on(obj.cloud, found)
            _notes(obj)["set_gateway"] = True
        # With the `_KEEP` tag still on the router, a RouterGateway resource still owns the gateway, so leave it.
        elif not _KEEP.is_on(found):
            wanted[_GATEWAY] = None
        return wanted

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        if _GATEWAY in names and _GATEWAY not in obj.props:
            if _notes(obj).pop("set_gateway", None):
                return COMMIT_FIRST
            await _KEEP.take_off(obj.cloud, found)
        # If the template no longer names any L3 agents, leave the router on its current ones.
        if {"l3_agent_id", "l3_agent_ids"} & set(names) and (agents := _agents(obj.props)):
            await L3_AGENTS.place(obj.cloud, found["id"], agents)
        return await super().complete(obj, found, names)

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted, wanted, real = await super().compare(obj, found), obj.props.get(_GATEWAY), found[_GATEWAY]
        if not real:
            return drifted | ({_GATEWAY: None} if wanted else {})
        actual = {"network": real["network_id"]}
        # A gateway is not drift if a RouterGateway resource of any stack set it. Such a resource's id is
        # "router:network".
        if not wanted:
            is_set_by_other = await obj.foreign(f"{obj.id}:{real['network_id']}")
            return drifted | ({} if is_set_by_other else {_GATEWAY: actual})
        actual = wanted | actual | {name: real[name] for name in ["enable_snat"] if name in wanted and name in real}
        held = real["external_fixed_ips"]
        if not all(
            each in held for each in match_existing(address_requests(wanted.get("external_fixed_ips", ())), held)
        ):
            actual["external_fixed_ips"] = to_template_format(held)
        return drifted | ({} if actual == wanted else {_GATEWAY: actual})

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        found = await self.fetch(obj)
        if found and found[_GATEWAY]:
            held = found[_GATEWAY]["external_fixed_ips"]
            others = [entry for entry in held if entry["ip_address"] != claim.key[1]]
            if others != held:
                rest = {**found[_GATEWAY], "external_fixed_ips": others} if others else None
                await self.send(obj, found, {_GATEWAY: rest})
        return None


async def _find_gateway(obj: Instance) -> str | None:
    router, network = await ROUTERS.get(obj.cloud, obj.props["router_id"]), obj.props.get("network")
    return f"{router['id']}:{network}" if router and network and _gateway_network(router) == network else None


class RouterGateway(ResourceType):
    """Gives a router a gateway. Superseded by the router's `external_gateway_info`."""

    name = "OS::Neutron::RouterGateway"
    service = "network"
    status = "HIDDEN"
    quota = NO_QUOTA
    dependents = UsedBy(users.of_gateways) | Ties(users.gateway_ties) | Reassigns(GATEWAY)
    importer = ById(find=_find_gateway, is_link=True)
    properties = {
        "router_id": Prop("string", "The router.", required=True, constraints=[Custom("neutron.router")]),
        "network": Prop("string", "The external network.", constraints=[Custom("neutron.network")]),
        "network_id": old_spelling("network", "neutron.network"),
    }
    attributes = {"show": SHOW}

    def claims(self, props: Json) -> Iterable[Claim]:
        return [Claim(gateway_of(props["router_id"]), "network", "the router's gateway")]

    def offers(self, props: Json) -> Iterable[Key]:
        return [ROUTING, gateway_of(props["router_id"])]

    def awaits(self, props: Json) -> Iterable[Key]:
        return [subnets_of(props["network"])] if "network" in props else []

    async def create(self, obj: Instance) -> Wait | None:
        router, network = obj.props["router_id"], obj.props.get("network")
        if network is None:
            raise Failure("Property network not assigned")
        if obj.id is None or _notes(obj).pop("lent", False):
            obj.id = f"{router}:{network}"
            return COMMIT_FIRST
        found = await ROUTERS.update(obj.cloud, router, {_GATEWAY: {"network_id": network}})
        await _OFFERED.take_off(obj.cloud, found)
        return None

    async def update(self, obj: Instance) -> Wait | None:
        return await self.create(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        # Only tag the router to say that its gateway is free to take over. Neutron would refuse to remove the gateway
        # while floating IPs use it.
        if router := await self._holding(obj):
            await _OFFERED.put_on(obj.cloud, router)
        _notes(obj)["lent"] = True
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        router = await ROUTERS.get(obj.cloud, obj.props["router_id"]) if obj.id else None
        if router is None or (_notes(obj).get("lent") and not _OFFERED.is_on(router)):
            return None
        if _KEEP.is_taken_over(obj, router):
            return await _KEEP.leave_to_successor(obj, router)
        if _gateway_network(router) == obj.props["network"]:
            with suppress(NotFound):
                await ROUTERS.update(obj.cloud, router["id"], {_GATEWAY: None})
            await _OFFERED.take_off(obj.cloud, router)
        return None

    async def _holding(self, obj: Instance) -> Document | None:
        router = await ROUTERS.get(obj.cloud, obj.props["router_id"])
        return router if router and obj.id and _gateway_network(router) == obj.props["network"] else None

    async def observe(self, obj: Instance) -> Health:
        return Health.READY if await self._holding(obj) else Health.GONE

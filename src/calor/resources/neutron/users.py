"""Finding dependents: the objects outside the stack that use each kind of Neutron object."""

import re
from collections.abc import AsyncIterator, Iterator
from ipaddress import ip_address, ip_network

from calor.cloud.collection import FLOATING_IPS, NETWORKS, PORTS, SUBNETS, Document, neutron
from calor.model import Record
from calor.resources.devices import balancer_use, server_use
from calor.resources.neutron.addresses import is_automatic
from calor.template.values import reveal
from calor.types.users import Consequence, Lookout, OwnedObjects, Records, Use

# Keys of `OwnedObjects.marked`: existing ports given to the stack's servers, and subnets that disconnect from their
# routers when deleted.
GIVEN_PORTS, ROUTED_SUBNETS = "given ports", "routed subnets"
_OVN_VIP = re.compile(r"ovn-lb-vip-(?:additional-\d+-)?([0-9a-f-]{36})")
_TRUNKS = neutron("trunks")
INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
# Owners of infrastructure ports, which are never dependents. Neutron deletes them with their network, or with a
# router or load balancer that is reported through another port.
_INFRASTRUCTURE_OWNERS = (
    "network:dhcp",
    "network:distributed",
    "network:floatingip_agent_gateway",
    "network:router_centralized_snat",
    "network:router_ha_interface",
    "ovn-lb-hm:distributed",
)
NEUTRONS_OWN = (*_INFRASTRUCTURE_OWNERS, "network:router_gateway", "network:floatingip")


def balancer_of(port: Document) -> str | None:
    """The load balancer whose address a port holds. Older OVN providers give it only in the port's name."""
    if port["device_id"]:
        return port["device_id"][3:] if port["device_id"].startswith("lb-") else None
    return found[1] if (found := _OVN_VIP.fullmatch(port["name"])) else None


def _port_use(look: Lookout, record: Record, port: Document, effect: Consequence = Consequence.BLOCKS) -> Iterator[Use]:
    """Report a port as a dependent, naming its device (server, router or load balancer) where it has one."""
    own, id, owner, device = look.own, port["id"], port["device_owner"], port["device_id"]
    has_balancers = "load-balancer" in own.services
    if id in own.ids or owner in _INFRASTRUCTURE_OWNERS:
        return
    if owner.startswith("network:router") or owner in INTERFACE_OWNERS:
        yield from _router_use(look, record, port, effect)
    elif balancer := balancer_of(port):
        if balancer not in own.ids:
            yield balancer_use(record, effect, balancer)
    elif device in own.ids:
        if owner.startswith("compute:"):
            yield Use(record, effect, "port", id, port["name"], is_presumed_own=id not in own.marked[GIVEN_PORTS])
    elif owner == "network:floatingip":
        yield Use(record, effect, "floating IP", device, next((each["ip_address"] for each in port["fixed_ips"]), None))
    elif has_balancers and port["name"].startswith("octavia-lb-"):
        return  # An amphora's port, which Octavia unplugs itself.
    elif has_balancers and port["project_id"] != look.project_id:
        yield Use(record, Consequence.MAY_BLOCK, "port", id, port["name"])
    elif owner.startswith("compute:") and device:
        yield server_use(record, effect, device, known_as=(id,))
    else:
        yield Use(record, effect, "port", id, port["name"])


def _router_use(look: Lookout, record: Record, port: Document, effect: Consequence) -> Iterator[Use]:
    own, router = look.own, port["device_id"]
    subnets = [each["subnet_id"] for each in port["fixed_ips"]]
    if port["device_owner"] not in INTERFACE_OWNERS:
        if router not in own.ids and (router, port["network_id"]) not in own.ties:
            yield Use(record, effect, "gateway of router", router)
    elif not any((router, id) in own.ties or id in own.marked[ROUTED_SUBNETS] for id in (port["id"], *subnets)):
        known_as = (f"{router}:port_id={port['id']}", *(f"{router}:subnet_id={id}" for id in subnets))
        yield Use(record, effect, "router interface", port["id"], port["name"], known_as)


async def of_networks(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, port in await look.referring(PORTS, "network_id", records):
        for use in _port_use(look, record, port):
            yield use


async def of_subnets(look: Lookout, records: Records) -> AsyncIterator[Use]:
    props = {id: look.own.props(record) for id, record in records.items()}
    for port in await look.listed(PORTS, "network_id", {each["network"] for each in props.values() if each}):
        for id in records.keys() & {each["subnet_id"] for each in port["fixed_ips"]}:
            # Neutron removes an autoconfigured IPv6 address by itself, unless it is on a router interface.
            is_auto_removed = is_automatic(props[id]) and port["device_owner"] not in INTERFACE_OWNERS
            for use in _port_use(
                look, records[id], port, Consequence.DETACHED if is_auto_removed else Consequence.BLOCKS
            ):
                yield use


def _floating(record: Record, effect: Consequence, floating_ip: Document) -> Use:
    return Use(record, effect, "floating IP", floating_ip["id"], floating_ip["floating_ip_address"])


def _is_foreign(look: Lookout, floating_ip: Document) -> bool:
    return floating_ip["id"] not in look.own.ids and (floating_ip["id"], floating_ip["port_id"]) not in look.own.ties


async def _routed(look: Lookout, routers: set[str]) -> list[tuple[Document, Consequence]]:
    """The floating IPs outside the stack that use these routers, each with whether it blocks a deletion.

    If its port or server is being deleted too, a floating IP may be unbound by then, so it only may block.
    """
    found = []
    for each in await look.listed(FLOATING_IPS, "router_id", routers):
        if each["router_id"] in routers and each["port_id"] and _is_foreign(look, each):
            holders = {each["port_id"], (each.get("port_details") or {}).get("device_id")}
            is_unsure = holders & look.own.going or "port_details" not in each
            found.append((each, Consequence.MAY_BLOCK if is_unsure else Consequence.BLOCKS))
    return found


async def of_routers(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, port in await look.referring(PORTS, "device_id", records):
        if port["device_owner"] in INTERFACE_OWNERS:
            for use in _port_use(look, record, port):
                yield use


async def of_interfaces(look: Lookout, records: Records) -> AsyncIterator[Use]:
    # Skip interfaces that another resource takes over, since it keeps their floating IPs working.
    cut = [each for each in records.values() if "router interface" not in look.own.handed_over[each.id]]
    props = [(record, given) for record in cut if (given := look.own.props(record))]
    if not (routed := await _routed(look, {given["router"] for _, given in props})):
        return
    ports = await look.listed(PORTS, "id", {given["port"] for _, given in props if "port" in given})
    through = {port["id"]: [each["subnet_id"] for each in port["fixed_ips"]] for port in ports}
    subnets = {record.id: through.get(given.get("port")) or [given.get("subnet")] for record, given in props}
    listed = await look.listed(SUBNETS, "id", {id for ids in subnets.values() for id in ids if id})
    blocks = {each["id"]: ip_network(each["cidr"]) for each in listed}
    for record, given in props:
        for floating_ip, effect in routed:
            address = ip_address(floating_ip["fixed_ip_address"])
            if floating_ip["router_id"] == given["router"] and any(
                address in blocks.get(id, ()) for id in subnets[record.id]
            ):
                yield _floating(
                    record, Consequence.MAY_BLOCK if look.own.handed_over[record.id] else effect, floating_ip
                )


async def of_gateways(look: Lookout, records: Records) -> AsyncIterator[Use]:
    cut = [each for each in records.values() if each.spec.properties and not look.own.handed_over[each.id]]
    routers = {look.own.props(each)["router_id"]: each for each in cut}
    # MAY_BLOCK rather than BLOCKS: the same update may move the gateway into the router's `external_gateway_info`, and
    # then the gateway is never removed.
    for floating_ip, _ in await _routed(look, set(routers)):
        yield _floating(routers[floating_ip["router_id"]], Consequence.MAY_BLOCK, floating_ip)


async def bound_to(look: Lookout, ports: Records) -> AsyncIterator[Use]:
    for record, floating_ip in await look.referring(FLOATING_IPS, "port_id", ports):
        if _is_foreign(look, floating_ip):
            yield _floating(record, Consequence.DETACHED, floating_ip)


async def of_ports(look: Lookout, records: Records) -> AsyncIterator[Use]:
    own, has_trunks = look.own, False
    for record, port in await look.referring(PORTS, "id", records):
        owner, device = port["device_owner"], port["device_id"]
        has_trunks = has_trunks or bool(port.get("trunk_details")) or owner == "trunk:subport"
        if device == own.props(record).get("device_id"):
            continue
        if owner in INTERFACE_OWNERS:
            for use in _router_use(look, record, port, Consequence.BLOCKS):
                yield use
        elif owner.startswith("compute:") and device and device not in own.ids:
            yield server_use(record, Consequence.DETACHED, device)
    if has_trunks:
        for trunk in await look.listed(_TRUNKS):
            for id in records.keys() & {trunk["port_id"], *(each["port_id"] for each in trunk["sub_ports"])}:
                if trunk["id"] not in own.ids:
                    yield Use(records[id], Consequence.BLOCKS, "trunk", trunk["id"], trunk["name"])
    async for use in bound_to(look, records):
        yield use


async def of_floating_ips(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, each in await look.referring(FLOATING_IPS, "id", records):
        port_id, port = each["port_id"], each.get("port_details")
        device = (port and port["device_id"]) or ""
        holder = (port and balancer_of(port)) or device
        is_own = {port_id, holder} & look.own.ids or (each["id"], port_id) in look.own.ties
        if port_id and not is_own:
            yield Use(record, Consequence.DETACHED, "port", port_id, known_as=(device,))


async def of_security_groups(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, port in await look.referring(PORTS, "security_groups", records):
        for use in _port_use(look, record, port):
            yield use


async def of_qos_policies(look: Lookout, records: Records) -> AsyncIterator[Use]:
    # List everything, since Neutron cannot filter all of these by QoS policy.
    for api, kind in ((NETWORKS, "network"), (PORTS, "port"), (FLOATING_IPS, "floating IP")):
        for each in await look.listed(api):
            if each.get("qos_policy_id") in records and not {each["id"], each.get("device_id")} & look.own.ids:
                yield Use(records[each["qos_policy_id"]], Consequence.BLOCKS, kind, each["id"], each.get("name"))


def interface_ties(own: OwnedObjects, record: Record) -> None:
    if props := own.props(record):
        own.ties.add((props["router"], props.get("subnet") or props["port"]))


def gateway_ties(own: OwnedObjects, record: Record) -> None:
    if props := own.props(record):
        own.ties.add((props["router_id"], props.get("network", "")))


def floating_ip_ties(own: OwnedObjects, record: Record) -> None:
    for given in (record.spec.properties, record.progress.pending or {}):
        own.ties.add((record.physical_id or "", reveal(given.get("port_id")) or ""))

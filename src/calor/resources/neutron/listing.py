"""Describing a project's networks, routers, ports and floating IPs for `calor generate`."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from calor.cloud.collection import FLOATING_IPS, NETWORKS, PORTS, ROUTERS, SECURITY_GROUPS, SUBNETS, Document
from calor.resources.neutron.addresses import first_host, is_automatic, pools_around
from calor.resources.neutron.marks import users_tags
from calor.resources.neutron.users import INTERFACE_OWNERS, balancer_of
from calor.template.values import Json, Value
from calor.types.contract import ResourceType
from calor.types.differences import differ
from calor.types.fields import without_empty
from calor.types.listing import (
    SHARED,
    AddressOf,
    Description,
    IdOf,
    IfWritten,
    Project,
    address_key,
    description_of,
    given,
    unstated,
)
from calor.types.rest import RestType, has_token

NETWORK, SUBNET, PORT, GROUP = "neutron.network", "neutron.subnet", "neutron.port", "neutron.security_group"
SECURED = "port_security_enabled"
CLOUDS_OWN = "the cloud makes and deletes it by itself"
# What Neutron chooses on an ordinary or a jumbo link: all of it, or what GRE, VXLAN or Geneve leave over IPv4 or IPv6.
_CHOSEN_MTUS = {link - header for link in (1500, 9000) for header in (0, 42, 50, 58, 62, 70, 78)}


def described(type: RestType, found: Document, usual: Json | None = None, **specs: Value) -> Description:
    """Describe an object with its tags. `specs`, and a description that has no property, go in `value_specs`."""
    result = description_of(type, found, usual)
    if "tags" in type.properties:
        result.props |= without_empty({"tags": users_tags(found)})
    else:
        result.remarks += unstated({"tags": users_tags(found)}, tags=None)
    if "description" not in type.properties and not has_token(found.get("description")):
        specs["description"] = found.get("description")
    if "value_specs" in type.properties and (specs := without_empty(specs)):
        result.props["value_specs"] = specs
    return result


def _is_shared(network: Document) -> bool:
    return bool(network.get("shared") or network.get("router:external"))


async def is_own_subnet(project: Project, id: str) -> bool:
    """Whether the template has this subnet. Only then is each of its addresses sure to be free in a copy."""
    subnet = await project.get(SUBNETS, id)
    if not subnet or subnet["project_id"] != project.id or project.is_held(id):
        return False
    return not _is_shared(await project.get(NETWORKS, subnet["network_id"]) or {"shared": True})


async def chosen_addresses(project: Project, port: Document) -> list[Json]:
    """A port's addresses, apart from those that IPv6 autoconfiguration derives from its MAC."""
    held = sorted(port["fixed_ips"], key=lambda each: (":" in each["ip_address"], each["ip_address"]))
    return [each for each in held if not is_automatic(await project.get(SUBNETS, each["subnet_id"]) or {})]


async def groups_of(project: Project, port: Document) -> list[IdOf] | None:
    """A port's security groups, or None if it has what a new port gets."""
    if not port.get(SECURED, True) or "security_groups" not in port:
        return None
    names = {id: (await project.get(SECURITY_GROUPS, id) or {}).get("name", "") for id in port["security_groups"]}
    if list(names.values()) == ["default"]:
        return None
    return [IdOf(id, GROUP, is_inline=names[id] == "default") for id in sorted(names, key=lambda id: (names[id], id))]


async def is_secured_like_its_network(project: Project, port: Document) -> bool:
    return bool(port.get(SECURED, True) == (await project.get(NETWORKS, port["network_id"]) or {}).get(SECURED, True))


async def networks(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(NETWORKS):
        network = described(type, found, {SECURED: True}, mtu=None if found["mtu"] in _CHOSEN_MTUS else found["mtu"])
        network.left_out = SHARED if _is_shared(found) else network.left_out
        network.remarks += unstated(found, vlan_transparent=False, **{"provider:physical_network": None})
        yield network


async def subnets(type: RestType, project: Project) -> AsyncIterator[Description]:
    await project.objects(NETWORKS)
    for found in await project.objects(SUBNETS):
        cidr, gateway, pool = found["cidr"], found["gateway_ip"], found.get("subnetpool_id")
        # The property `subnetpool` would exclude `cidr`, and a copy would then get other addresses.
        in_pool = pool and IfWritten(pool, IdOf(pool), "It is from a pool outside the template, and a copy is not.")
        subnet = described(type, found | {"subnetpool_id": None, "prefixlen": None}, subnetpool_id=in_pool)
        subnet.named_after, props = [found["network_id"]], subnet.props
        if not differ(found["allocation_pools"], pools_around(cidr, gateway)):
            props.pop("allocation_pools", None)
        # Neutron's choice of an IPv6 gateway differs between releases.
        if found["ip_version"] == 6 or gateway != first_host(cidr):
            props["gateway_ip"] = gateway or ""
        if _is_shared(await project.get(NETWORKS, found["network_id"]) or {}):
            subnet.left_out = SHARED
        elif pool == "prefix_delegation":
            subnet.left_out = "an upstream router chooses its addresses"
        subnet.remarks += unstated(found, service_types=None, dns_publish_fixed_ip=False)
        yield subnet


async def subnet_pools(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        shortest, longest = (8, 32) if found["ip_version"] == 4 else (64, 128)
        usual = {"min_prefixlen": shortest, "default_prefixlen": int(found["min_prefixlen"]), "max_prefixlen": longest}
        yield described(type, found, usual)


async def routers(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(ROUTERS):
        # Only administrators see or choose `distributed` and `ha`, and the cloud's settings give most routers theirs.
        router = described(type, found | {"distributed": None, "ha": None, "external_gateway_info": None})
        gateway = found["external_gateway_info"]
        if gateway and not project.is_held(f"{found['id']}:{gateway['network_id']}", is_link=True):
            snat = {"enable_snat": False} if gateway.get("enable_snat") is False else {}
            router.props["external_gateway_info"] = {"network": IdOf(gateway["network_id"], NETWORK), **snat}
        router.remarks += unstated(found, flavor_id=None)
        yield router


class _Interface(NamedTuple):
    id: str
    router: str
    subnets: list[str]
    port: str
    takes_port: bool  # whether the router was given this port, rather than a subnet


async def _interfaces(project: Project) -> list[_Interface]:
    found = []
    for port in await project.objects(PORTS):
        if port["device_owner"] in INTERFACE_OWNERS:
            router, id, held = port["device_id"], port["id"], port["fixed_ips"]
            ids = [each["subnet_id"] for each in held]
            gateways = [(await project.get(SUBNETS, each) or {}).get("gateway_ip") for each in ids]
            if port["name"] or project.is_held(id) or gateways != [each["ip_address"] for each in held]:
                found.append(_Interface(f"{router}:port_id={id}", router, ids, id, True))
            else:
                found += [_Interface(f"{router}:subnet_id={each}", router, [each], id, False) for each in ids]
    return found


async def router_interfaces(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    ports, crowded = defaultdict[str, list[str]](list), set[str]()
    for port in await project.objects(PORTS):
        for each in port["fixed_ips"]:
            ports[each["subnet_id"]].append(port["id"])
    # A distributed router takes any free address for a second port, so in a copy it must not come first.
    for port in await PORTS.list(project.cloud, {"device_owner": "network:router_centralized_snat"}):
        crowded.update(each["subnet_id"] for each in port["fixed_ips"])
    for each in await _interfaces(project):
        name, target = ("port", IdOf(each.port, PORT)) if each.takes_port else ("subnet", IdOf(each.subnets[0], SUBNET))
        yield Description(
            each.id,
            None,
            {"router": IdOf(each.router, "neutron.router"), name: target},
            part_of=[each.router, target.id],
            after=[id for subnet in each.subnets if subnet in crowded for id in ports[subnet]],
            named_after=[target.id],
            noun="interface",
            absorbs=[] if each.takes_port else [each.port],
        )


async def route_sets(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    interfaces = await _interfaces(project)
    for router in await project.objects(ROUTERS):
        id, listed = router["id"], sorted((each["destination"], each["nexthop"]) for each in router.get("routes", ()))
        if listed := [each for each in listed if not project.is_held(":".join((id, *each)), is_link=True)]:
            near = tuple(subnet for each in interfaces if each.router == id for subnet in each.subnets)
            routes = [{"destination": to, "nexthop": AddressOf(via, near)} for to, via in listed]
            props = {"router": IdOf(id, "neutron.router"), "routes": routes}
            yield Description(id, None, props, part_of=[id], named_after=[id], noun="routes")


async def _addressing(project: Project, port: Document) -> Json:
    if not port["fixed_ips"]:
        return {} if port.get("ip_allocation") == "deferred" else {"no_fixed_ips": True}
    chosen = await chosen_addresses(project, port)
    own = [await is_own_subnet(project, each["subnet_id"]) for each in chosen]
    requests = [
        given({"subnet": IdOf(each["subnet_id"], SUBNET), "ip_address": each["ip_address"] if is_own else None})
        for each, is_own in zip(chosen, own, strict=True)
    ]
    return {"fixed_ips": requests} if any(own) else {}


def _pairs(port: Document) -> Iterator[Json]:
    for pair in sorted(port.get("allowed_address_pairs") or (), key=lambda each: each["ip_address"]):
        mac = None if pair["mac_address"] == port["mac_address"] else pair["mac_address"]
        yield given({"ip_address": pair["ip_address"], "mac_address": mac})


async def ports(type: RestType, project: Project) -> AsyncIterator[Description]:
    for api in (NETWORKS, SUBNETS, SECURITY_GROUPS):
        await project.objects(api)
    for found in await project.objects(PORTS):
        owner, device = found["device_owner"], found["device_id"]
        is_on_server = owner.startswith("compute:") and bool(device)
        is_users = owner.startswith("compute:") or owner in (*INTERFACE_OWNERS, "trunk:subport")
        if not is_users and (balancer_of(found) or owner.startswith(("network:", "Octavia", "ovn-"))):
            yield Description(found["id"], found["name"] or owner, left_out=CLOUDS_OWN)
            continue
        if not is_users and owner and device:
            yield Description(found["id"], found["name"], left_out=f"it belongs to a device of the kind {owner}")
            continue
        # A copy gets its own MAC. Nova and the router set the rest, and Nova refuses a `dns_name` that it would not.
        chosen = ["mac_address", "allowed_address_pairs", "security_groups", "device_id", "propagate_uplink_status"]
        chosen += ["device_owner"] * is_users + ["dns_name"] * is_on_server
        chosen += [SECURED] * await is_secured_like_its_network(project, found)
        port = described(type, found | dict.fromkeys(chosen), extra_dhcp_opts=found.get("extra_dhcp_opts"))
        port.props |= await _addressing(project, found)
        port.props |= given({"security_groups": await groups_of(project, found)})
        port.props |= without_empty({"allowed_address_pairs": list(_pairs(found))})
        port.named_after, port.part_of = [device or found["network_id"]], [device] if is_on_server else []
        if len(held := found["fixed_ips"]) == 1:
            port.gives = {address_key(held[0]["subnet_id"], held[0]["ip_address"]): ["fixed_ips", 0, "ip_address"]}
        if is_on_server and not found["name"]:
            port.remarks.append("If Nova made this port, it deletes it when the server is deleted or replaced.")
        port.remarks += unstated(found, dns_domain=None)
        yield port


async def trunks(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        trunk = described(type, found, {"admin_state_up": True})
        tagged = [
            {
                "port": IdOf(each["port_id"], PORT),
                **{key: each[key] for key in ("segmentation_type", "segmentation_id")},
            }
            for each in sorted(found["sub_ports"], key=lambda each: each["segmentation_id"])
        ]
        trunk.props |= without_empty({"sub_ports": tagged})
        trunk.part_of = trunk.named_after = [found["port_id"]]
        yield trunk


async def floating_ips(type: RestType, project: Project) -> AsyncIterator[Description]:
    ways_out = {(each.router, id): each.id for each in await _interfaces(project) for id in each.subnets}
    for found in await project.objects(FLOATING_IPS):
        chosen = dict.fromkeys(("floating_ip_address", "subnet_id", "port_id", "fixed_ip_address"))
        policy = found.get("qos_policy_id")
        floating = described(type, found | chosen, qos_policy_id=policy and IdOf(policy))
        floating.outputs = ["floating_ip_address"]
        if id := found["port_id"]:
            port = await project.get(PORTS, id) or {"fixed_ips": [], "device_id": ""}
            remark = "It leads to a port outside the template, and a copy leads nowhere."
            floating.props["port_id"] = IfWritten(id, IdOf(id, PORT), remark)
            if sum(":" not in each["ip_address"] for each in port["fixed_ips"]) > 1:
                floating.props["fixed_ip_address"] = IfWritten(id, found["fixed_ip_address"])
            near = [each["subnet_id"] for each in port["fixed_ips"] if each["ip_address"] == found["fixed_ip_address"]]
            floating.after = [way for subnet in near if (way := ways_out.get((found["router_id"], subnet)))]
            floating.named_after = [port["device_id"] if port.get("device_owner", "").startswith("compute:") else id]
        if found.get("port_forwardings"):
            floating.remarks.append("Its port forwardings are not in the template.")
        yield floating

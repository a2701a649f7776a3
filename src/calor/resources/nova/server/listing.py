"""Describing a project's servers for `calor generate`."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator

from calor.cloud.collection import FLOATING_IPS, PORTS, SERVERS_WITH_FLAVOR_IDS, Document
from calor.resources.cinder.listing import disks_of
from calor.resources.neutron import listing as neutron
from calor.resources.neutron.listing import NETWORK, PORT, SECURED, SUBNET
from calor.resources.neutron.marks import users_tags
from calor.resources.nova.server import states
from calor.resources.nova.server_group import server_groups
from calor.resources.zones import has_several_zones
from calor.template.values import Json
from calor.types.contract import ResourceType
from calor.types.fields import without_empty
from calor.types.listing import Description, IdOf, IfWritten, Project, address_key, given, unstated
from calor.types.rest import has_token

_USER_DATA = "OS-EXT-SRV-ATTR:user_data"
_LATER = "A copy boots without it. To add it, also set user_data_update_policy: IGNORE, or the server is replaced."
# An entry of `networks` has no place for these settings of a port.
_OF_PORTS = ("name", "allowed_address_pairs", "extra_dhcp_opts", "qos_policy_id", "trunk_details", "dns_domain")


def in_novas_order(server: Document, found: list[Document]) -> list[Document]:
    macs = [each.get("OS-EXT-IPS-MAC:mac_addr") for listed in server["addresses"].values() for each in listed]
    return sorted(found, key=lambda port: macs.index(port["mac_address"]) if port["mac_address"] in macs else len(macs))


async def _is_as_nova_makes_it(project: Project, port: Document) -> bool:
    return (
        not (project.is_held(port["id"]) or users_tags(port) or any(port.get(name) for name in _OF_PORTS))
        and (not port.get("description") or has_token(port["description"]))
        and port["admin_state_up"]
        and port.get("binding:vnic_type", "normal") == "normal"
        and len(await neutron.chosen_addresses(project, port)) == 1
        and await neutron.is_secured_like_its_network(project, port)
        and await neutron.groups_of(project, port) != []
    )


async def _own_port(project: Project, port: Document, floating: list[str]) -> Json:
    [address] = await neutron.chosen_addresses(project, port)
    is_own = await neutron.is_own_subnet(project, address["subnet_id"])
    if not (is_own or floating):
        return {"network": IdOf(port["network_id"], NETWORK)}
    # With `subnet`, the stack deletes the port after the server, in case Nova did not make it and so leaves it.
    entry = {"subnet": IdOf(address["subnet_id"], SUBNET), "fixed_ip": address["ip_address"] if is_own else None}
    return given(entry | {"floating_ip": IfWritten(floating[0], IdOf(floating[0])) if floating else None})


async def _connect(
    project: Project, server: Description, ports: list[Document], floating: dict[str, list[str]]
) -> None:
    """Set `networks`. Nova deletes a port that it made along with the server, so such a port is no resource."""
    filters = {(port.get(SECURED), *sorted(port.get("security_groups", ()))) for port in ports}
    are_novas = [await _is_as_nova_makes_it(project, port) and len(floating[port["id"]]) < 2 for port in ports]
    if not ports:
        server.props["networks"] = [{"allocate_network": "none"}]
    elif not all(are_novas) or len(filters) > 1:  # A server that is given a port cannot have `security_groups`.
        server.props["networks"] = [{"port": IdOf(port["id"], PORT)} for port in ports]
        # Most clouds cannot add a trunk to a port that is in use.
        server.after = [port["trunk_details"]["trunk_id"] for port in ports if port.get("trunk_details")]
    else:
        server.props |= given({"security_groups": await neutron.groups_of(project, ports[0])})
        server.props["networks"] = [await _own_port(project, port, floating[port["id"]]) for port in ports]
        server.absorbs = [port["id"] for port in ports]
        counts = Counter(port["network_id"] for port in ports for _ in port["fixed_ips"])
        server.gives = {
            address_key(each["subnet_id"], each["ip_address"]): ["networks", IdOf(port["network_id"], NETWORK), 0]
            for port in ports
            for each in port["fixed_ips"]
            if counts[port["network_id"]] == 1
        }


def _remarks(found: Document) -> list[str]:
    description = None if has_token(found.get("description")) else found.get("description")
    remarks = unstated({"description": description}, description=found["name"])
    if _USER_DATA not in found:
        remarks.append(f"Nova shows user data only to administrators, so any that it has is not here. {_LATER}")
    elif found[_USER_DATA]:
        remarks.append(f"Its user data is not here, since it may hold secrets. {_LATER}")
    return remarks


async def servers(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    ports, floating = defaultdict[str, list[Document]](list), defaultdict[str, list[str]](list)
    if not (listed := await project.objects(SERVERS_WITH_FLAVOR_IDS)):
        return
    for port in await project.objects(PORTS):
        ports[port["device_id"]].append(port)
    for each in await project.objects(FLOATING_IPS):
        floating[each["port_id"]].append(each["id"])
    groups = {member: group["id"] for group in await server_groups(project) for member in group["members"]}
    is_zoned = await has_several_zones(project, "compute")
    for found in listed:
        id, (root, _) = found["id"], await disks_of(project, found)
        if not states.is_at_rest(found):
            yield Description(id, found["name"], left_out=f"it is in status {states.task_of(found) or found['status']}")
            continue
        boot = root and {"volume_id": IdOf(root["id"]), "boot_index": 0}
        if boot and root and root.get("delete_on_termination"):
            boot["delete_on_termination"] = True
        props = {
            "name": found["name"],
            "image": found["image"] and IdOf(found["image"]["id"], "glance.image", is_inline=True),
            "block_device_mapping_v2": boot and [boot],
            "flavor": IdOf(found["flavor"]["id"], "nova.flavor", is_inline=True),
            "key_name": found["key_name"] and IdOf(found["key_name"], "nova.keypair"),
            "availability_zone": found.get("OS-EXT-AZ:availability_zone") if is_zoned else None,
            "scheduler_hints": {"group": IdOf(groups[id])} if id in groups else None,
        }
        server = Description(id, found["name"], without_empty(props), remarks=_remarks(found))
        await _connect(project, server, in_novas_order(found, ports[id]), floating)
        settings = {
            "metadata": dict(sorted(found["metadata"].items())),
            "tags": sorted(found["tags"]),
            "config_drive": str(found.get("config_drive")).lower() == "true" or None,
            "diskConfig": "AUTO" if found.get("OS-DCF:diskConfig") == "AUTO" else None,
            "user_data_format": "RAW",  # The default would give a copy the scripts of heat-cfntools.
        }
        server.props |= without_empty(settings)
        yield server

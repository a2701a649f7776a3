"""Reading a server's attributes."""

from collections.abc import Collection as Names
from collections.abc import Iterable

from calor.cloud.collection import FLOATING_IPS, NETWORKS, PORTS, SERVERS, SUBNETS, Collection, Document
from calor.cloud.errors import CloudError
from calor.resources.nova.server.interfaces import in_order
from calor.resources.nova.server.schema import CONSOLES
from calor.template.values import Json
from calor.types.contract import Instance
from calor.types.guests import agent_metadata

_FROM_NEUTRON = {"addresses", "networks", "first_address"}
_FIELDS = {"instance_name": "OS-EXT-SRV-ATTR:instance_name"}


async def read(obj: Instance, names: Names[str]) -> Json:
    if not obj.id:
        return {}
    values: Json = {"os_collect_config": agent_metadata(obj)}
    if "console_urls" in names:
        values["console_urls"] = {kind: await _console_url(obj, kind) for kind in CONSOLES}
    if _FROM_NEUTRON.intersection(names):
        values |= await _addressing(obj)
    if (others := [name for name in names if name not in values]) and (server := await SERVERS.get(obj.cloud, obj.id)):
        server["tags"] = sorted(server["tags"])
        values |= {name: server if name == "show" else server.get(_FIELDS.get(name, name)) for name in others}
    return values


async def labelled_addresses(obj: Instance) -> list[tuple[str, str]]:
    """Floating addresses first, since those are the ones to connect to from outside."""
    floating, fixed = (dict[tuple[str, str], tuple[str, str]]() for _ in range(2))
    for network, entries in (await _addressing(obj))["addresses"].items():
        for entry in entries:  # Each is listed under its network's name, and again under the id.
            key = entry["OS-EXT-IPS-MAC:mac_addr"], entry["addr"]
            if entry["OS-EXT-IPS:type"] == "floating":
                floating.setdefault(key, (f"{network} (floating)", entry["addr"]))
            else:
                fixed.setdefault(key, (network, entry["addr"]))
    return [*floating.values(), *fixed.values()]


async def _console_url(obj: Instance, kind: str) -> str:
    body = {"remote_console": {"protocol": CONSOLES[kind], "type": kind}}
    try:
        reply = await obj.cloud.call("compute", "POST", f"/servers/{obj.id}/remote-consoles", body, version="2.8")
    except CloudError as error:  # No cloud has every console type, and a missing one must not hide the others.
        return f"Cannot get console url: {error.message}"
    return str(reply["remote_console"]["url"])


async def _having(obj: Instance, api: Collection, field: str, values: Iterable[str]) -> list[Document]:
    wanted = sorted(set(values))
    return await api.list(obj.cloud, {field: wanted}) if wanted else []


async def _addressing(obj: Instance) -> Json:
    """Read the address attributes from Neutron, because Nova's copy is a cache that lags."""
    ports = in_order(obj, await PORTS.list(obj.cloud, {"device_id": obj.id}))
    subnet_ids = (entry["subnet_id"] for port in ports for entry in port["fixed_ips"])
    subnets = {each["id"]: each for each in await _having(obj, SUBNETS, "id", subnet_ids)}
    networks = {each["id"]: each for each in await _having(obj, NETWORKS, "id", (port["network_id"] for port in ports))}
    floating = await _having(obj, FLOATING_IPS, "port_id", (port["id"] for port in ports))
    by_name: dict[str, list[Json]] = {}
    by_id: dict[str, list[Json]] = {}
    for port in ports:
        network = networks.get(port["network_id"], {})
        details = {"subnets": [subnets.get(entry["subnet_id"]) for entry in port["fixed_ips"]], "network": network}
        entries = [_entry(port, entry["ip_address"], "fixed") | details for entry in port["fixed_ips"]]
        entries += [
            _entry(port, each["floating_ip_address"], "floating") for each in floating if each["port_id"] == port["id"]
        ]
        by_name.setdefault(network.get("name") or port["network_id"], []).extend(entries)
        by_id.setdefault(port["network_id"], []).extend(entries)
    addresses = by_name | by_id
    return {
        "addresses": addresses,
        "networks": {key: [entry["addr"] for entry in entries] for key, entries in addresses.items()},
        "first_address": next(
            (by_name[name][0]["addr"] for name in sorted(by_name, reverse=True) if by_name[name]), ""
        ),
    }


def _entry(port: Document, address: str, kind: str) -> Json:
    return {
        "addr": address,
        "version": 6 if ":" in address else 4,
        "port": port["id"] if kind == "fixed" else None,
        "OS-EXT-IPS:type": kind,
        "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
    }

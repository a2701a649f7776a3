"""Drift detection for ports."""

from collections.abc import Sequence
from typing import TypedDict

from calor.cloud.client import Cloud
from calor.cloud.collection import NETWORKS, SECURITY_GROUPS, SUBNETS, Document
from calor.resources.neutron.addresses import (
    address_requests,
    is_automatic,
    match_existing,
    plain_mac,
    to_template_format,
)
from calor.template.values import Json
from calor.types.contract import Instance
from calor.types.differences import differ, entries
from calor.types.notes import data_as

_SECURED = "port_security_enabled"


class PortNotes(TypedDict, total=False):
    addresses: list[Document]  # the port's addresses when calor last set them; templates seldom list them
    unsecured: bool  # Port security was off when calor last set it, whatever the network's default is now.
    nameless_on: str  # for a port that was imported without a name: the device that it was on


port_notes = data_as(PortNotes)


async def differing_groups(cloud: Cloud, port: Document, wanted: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The port's extra and missing security groups. If `wanted` is None, expect the project's default group."""
    held = port.get("security_groups") or []
    if wanted is None:
        defaults = [id for id in held if (await SECURITY_GROUPS.get(cloud, id) or {}).get("name") == "default"]
        wanted = defaults or ["default"]
    return sorted(set(held) - set(wanted)), sorted(set(wanted) - set(held))


def pairs(props: Json, port: Document) -> Json:
    def normalised(listed: list[Json]) -> list[Json]:
        return [each | {"mac_address": plain_mac(each.get("mac_address") or port["mac_address"])} for each in listed]

    name = "allowed_address_pairs"
    if name not in port or name in props.get("value_specs", {}):
        return {}
    real = [{key: each[key] for key in ("ip_address", "mac_address")} for each in port[name] or ()]
    return {name: real} if differ(normalised(real), normalised(props.get(name, []))) else {}


async def security(obj: Instance, port: Document) -> Json:
    """Drift in port security and security groups where the template leaves them unset."""
    if not obj.asks_about(_SECURED, "security_groups"):
        return {}
    props = obj.props | obj.props["value_specs"]
    # Skip ports of other services, such as Octavia, which manage their own security groups.
    if _SECURED not in port or not (port["device_owner"] or "compute:").startswith("compute:"):
        return {}
    if not port[_SECURED]:
        if _SECURED in props or port_notes(obj).get("unsecured"):
            return {}
        return {_SECURED: False} if (await NETWORKS.get(obj.cloud, port["network_id"]) or {}).get(_SECURED) else {}
    if "security_groups" in props or "security_groups" not in port:
        return {}
    is_different = any(await differing_groups(obj.cloud, port, None))
    return {"security_groups": port["security_groups"]} if is_different else {}


async def _chosen(cloud: Cloud, addresses: list[Json]) -> list[Json]:
    """Drop addresses that were assigned by IPv6 autoconfiguration, or whose subnet is gone."""
    subnets = [await SUBNETS.get(cloud, each["subnet_id"]) for each in addresses]
    return [each for each, subnet in zip(addresses, subnets, strict=True) if subnet and not is_automatic(subnet)]


async def former_addresses(obj: Instance) -> list[Json]:
    return await _chosen(obj.cloud, port_notes(obj).get("addresses", []))


async def addresses(obj: Instance, port: Document) -> Json:
    held, requests = port["fixed_ips"], address_requests(obj.props.get("fixed_ips", ()))
    if port["device_owner"].startswith("network:") or "fixed_ips" in obj.props["value_specs"]:
        return {}  # A router adds addresses to its own port as it joins more IPv6 subnets.
    stated = match_existing(requests, held)
    if not all(each in held for each in stated):
        return {"fixed_ips": to_template_format(held)}
    # Compare with the addresses that calor stored. There may be none, as on a routed network, where a port gets
    # addresses only once it is attached to a server.
    former = port_notes(obj).get("addresses") or (stated if requests or obj.props["no_fixed_ips"] else held)
    added = await _chosen(obj.cloud, [each for each in held if each not in former])
    removed = await _chosen(obj.cloud, [each for each in former if each not in held])
    return entries("fixed_ips", *([each["ip_address"] for each in listed] for listed in (added, removed)))

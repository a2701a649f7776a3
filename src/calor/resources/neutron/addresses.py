"""Converting IP and MAC addresses between the template's format and Neutron's."""

import re
from collections.abc import Iterable
from ipaddress import ip_address, ip_network

from calor.template.values import Json, Value
from calor.types.contract import Claim


def address_claim(address: Value, network: Value, property: str, *, lendable: bool = True) -> Claim:
    normalised = str(ip_address(address)) if isinstance(address, str) else address
    return Claim(("address", normalised, network), property, f"address {normalised}", lendable=lendable)


def address_claims(entries: Value, network: Value, property: str) -> Iterable[Claim]:
    if isinstance(entries, list):
        for entry in entries:
            if isinstance(entry, dict) and isinstance(entry.get("ip_address"), str):
                yield address_claim(entry["ip_address"], network, property)


def address_requests(entries: Iterable[Json]) -> list[Json]:
    """Convert a template's `{subnet, ip_address}` entries to Neutron's format, skipping empty ones."""
    requests = [
        {"subnet_id": each.get("subnet"), "ip_address": each.get("ip_address") and str(ip_address(each["ip_address"]))}
        for each in entries
        if each
    ]
    return [{field: value for field, value in request.items() if value} for request in requests]


def to_template_format(held: Iterable[Json]) -> list[Json]:
    """Convert Neutron's `fixed_ips` entries to the template's format."""
    return [{"subnet": each["subnet_id"], "ip_address": each["ip_address"]} for each in held]


def match_existing(requests: list[Json], held: list[Json]) -> list[Json]:
    """Replace each address request with a matching address that the port already has, so that the port keeps it."""
    spare, result = list(held), []
    # Match explicit addresses first, so that a request for any address cannot take one of them.
    for request in sorted(requests, key=lambda request: "ip_address" not in request):
        kept = next((entry for entry in spare if request.items() <= entry.items()), None)
        if kept:
            spare.remove(kept)
        result.append(kept or request)
    return result


def is_automatic(subnet: Json) -> bool:
    """Whether the subnet uses IPv6 autoconfiguration, so that every port on the network gets an address in it."""
    return bool({subnet.get("ipv6_address_mode"), subnet.get("ipv6_ra_mode")} & {"slaac", "dhcpv6-stateless"})


def plain_mac(text: str) -> str:
    groups = re.split("[:.-]", text.lower())
    digits = "".join(group.zfill(12 // len(groups)) for group in groups)
    return ":".join(digits[start : start + 2] for start in range(0, 12, 2))


def first_host(cidr: str) -> str:
    return str(ip_network(cidr).network_address + 1)


def pools_around(cidr: str, gateway: str | None) -> list[Json]:
    """The allocation pools that Neutron gives a new subnet: every host but the gateway."""
    network = ip_network(cidr)
    first, last = int(network.network_address) + 1, int(network.broadcast_address) - (network.version == 4)
    spans = [(first, last)]
    if gateway and first <= (middle := int(ip_address(gateway))) <= last:
        spans = [(first, middle - 1), (middle + 1, last)]
    address_type = type(network.network_address)
    return [{"start": str(address_type(start)), "end": str(address_type(end))} for start, end in spans if start <= end]

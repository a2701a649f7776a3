"""Giving ports their addresses."""

from ipaddress import ip_address, ip_network
from itertools import chain

from calor.sandbox.network.collection import invalid_input
from calor.sandbox.network.networks import SERVICE_OWNERS
from calor.sandbox.network.subnets import SUBNETS, host_range, is_automatic, pool_ranges, set_addresses, spell
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall


def assign(call: SandboxCall, port: Json, requests: list[Json] | None) -> None:
    """Give a port the addresses asked for or, without a request, one of each IP version."""
    subnets = call.store.find("subnets", "network_id", port["network_id"])
    held: list[Json] = port.get("fixed_ips") or []
    chosen: list[Json] = []
    if requests is None:
        for version in (4, 6):
            if candidates := [each for each in subnets if each["ip_version"] == version and not is_automatic(each)]:
                chosen.append(_any_address(call, port, candidates, chosen))
    # Serve requests for a specific IP address first, so that a request for any free address cannot take it.
    for request in sorted(requests or [], key=lambda request: "ip_address" not in request):
        subnet = _subnet_for(call, port, subnets, request)
        if "ip_address" in request:
            chosen.append(_named_address(call, port, subnet, request["ip_address"], chosen))
        else:
            kept = next((each for each in held if each["subnet_id"] == subnet["id"] and each not in chosen), None)
            chosen.append(kept or _any_address(call, port, [subnet], chosen))
    if not port["device_owner"].startswith("network:") and requests is None:
        chosen += [_any_address(call, port, [subnet], chosen) for subnet in subnets if is_automatic(subnet)]
    set_addresses(port, sorted(chosen, key=lambda entry: entry["ip_address"]))


def _subnet_for(call: SandboxCall, port: Json, subnets: list[Json], request: Json) -> Json:
    if "subnet_id" in request:
        subnet = SUBNETS.get(call, request["subnet_id"])
        if subnet["network_id"] != port["network_id"]:
            raise invalid_input(f"fixed_ips included invalid subnet {subnet['id']} for network {port['network_id']}")
        return subnet
    if "ip_address" not in request:
        raise invalid_input("IP allocation requires subnet_id or ip_address")
    for subnet in subnets:
        if ip_address(request["ip_address"]) in ip_network(subnet["cidr"]):
            return subnet
    message = f"IP address {request['ip_address']} is not a valid IP for any of the subnets on the specified network."
    raise ApiError(400, message, "InvalidIpForNetwork")


def _is_free(call: SandboxCall, port: Json, entry: Json, chosen: list[Json]) -> bool:
    holder = call.store.first("ports", "_addresses", f"{entry['subnet_id']}/{entry['ip_address']}")
    return entry not in chosen and (holder is None or holder["id"] == port["id"])


def _named_address(call: SandboxCall, port: Json, subnet: Json, address: str, chosen: list[Json]) -> Json:
    entry = {"subnet_id": subnet["id"], "ip_address": address}
    cidr, is_routers = ip_network(subnet["cidr"]), port["device_owner"].startswith("network:router")
    is_anycast = is_routers and cidr.version == 6 and ip_address(address) == cidr.network_address
    if int(ip_address(address)) not in host_range(cidr) and not is_anycast:
        raise ApiError(400, f"IP address {address} is not a valid IP for the specified subnet.", "InvalidIpForSubnet")
    if is_automatic(subnet) and not is_routers and entry not in port.get("fixed_ips", []):
        raise invalid_input(f"IPv6 address {address} cannot be directly assigned on a subnet with automatic addresses")
    if not _is_free(call, port, entry, chosen):
        raise ApiError(
            409, f"IP address {address} already allocated in subnet {subnet['id']}", "IpAddressAlreadyAllocated"
        )
    return entry


def _any_address(call: SandboxCall, port: Json, subnets: list[Json], chosen: list[Json]) -> Json:
    for subnet in subnets:
        cidr = ip_network(subnet["cidr"])
        if is_automatic(subnet):
            mac = int(port["mac_address"].replace(":", ""), 16) ^ (2 << 40)
            eui64 = (mac >> 24) << 40 | 0xFFFE << 24 | mac & 0xFFFFFF
            return {"subnet_id": subnet["id"], "ip_address": spell(cidr, int(cidr.network_address) + eui64)}
        for pool in pool_ranges(subnet):
            # At random, as in a real cloud, so that nothing comes to rely on the order.
            start = call.world.random.randrange(min(pool.stop - pool.start, 2**16))
            if port["device_owner"] in SERVICE_OWNERS.values():
                start = 0  # Except for these, which take the first free address.
            for number in chain(pool[start:], pool[:start]):
                entry = {"subnet_id": subnet["id"], "ip_address": spell(cidr, number)}
                if _is_free(call, port, entry, chosen):
                    return entry
    raise ApiError(
        409, f"No more IP addresses available on network {port['network_id']}.", "IpAddressGenerationFailure"
    )

"""Subnets and the pools that they can be cut from."""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from itertools import pairwise

from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection, bad_request, denied, invalid_input
from calor.sandbox.network.fields import Field
from calor.sandbox.network.networks import NETWORKS, SEGMENTS, SERVICE_OWNERS, require_mtu
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall

Prefix = IPv4Network | IPv6Network
_IPV6_MODE = Field(f.choice("dhcpv6-stateful", "dhcpv6-stateless", "slaac"), None, fixed=True)


def is_automatic(subnet: Json) -> bool:
    """Whether each port derives its address from its MAC."""
    return bool({subnet["ipv6_address_mode"], subnet["ipv6_ra_mode"]} & {"slaac", "dhcpv6-stateless"})


def pool_ranges(subnet: Json) -> list[range]:
    return [range(int(ip_address(p["start"])), int(ip_address(p["end"])) + 1) for p in subnet["allocation_pools"]]


def host_range(cidr: Prefix) -> range:
    first, last = int(cidr.network_address), int(cidr.broadcast_address)
    return range(first, last + 1) if cidr.num_addresses <= 2 else range(first + 1, last + (cidr.version == 6))


def spell(cidr: Prefix, number: int) -> str:
    return str(type(cidr.network_address)(number))


class SubnetPools(Collection):
    kind, singular, title = "subnetpools", "subnetpool", "SubnetPool"
    fields = {
        "name": f.NAME,
        "prefixes": Field(f.list_of(f.prefix), f.REQUIRED),
        "default_prefixlen": Field(f.integer),
        "min_prefixlen": Field(f.integer),
        "max_prefixlen": Field(f.integer),
        "default_quota": Field(f.optional(f.integer), None),
        "address_scope_id": Field(f.optional(f.uuid), None),
        "shared": Field(f.boolean, False, fixed=True, admin=True),
        "is_default": Field(f.boolean, False, admin=True),
    }
    computed = ("ip_version",)

    def on_create(self, call: SandboxCall, record: Json) -> None:
        versions = {ip_network(each).version for each in record["prefixes"]}
        if len(versions) != 1:
            raise bad_request("subnetpool", "it needs prefixes, all of one IP version")
        record["ip_version"] = version = versions.pop()
        record.setdefault("min_prefixlen", 8 if version == 4 else 64)
        record.setdefault("max_prefixlen", 32 if version == 4 else 128)
        record.setdefault("default_prefixlen", record["min_prefixlen"])

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        if call.store.first("subnets", "subnetpool_id", record["id"]):
            raise ApiError(400, "Unable to delete subnet pool: it has existing allocations.", "SubnetPoolDeleteError")

    def allocate(self, call: SandboxCall, pool: Json, cidr: str | None, length: int | None) -> str:
        length = ip_network(cidr).prefixlen if cidr else length or pool["default_prefixlen"]
        if not pool["min_prefixlen"] <= length <= pool["max_prefixlen"]:
            name = "Min" if length < pool["min_prefixlen"] else "Max"
            raise ApiError(
                400, f"Unable to allocate subnet with prefix length {length}.", f"{name}PrefixSubnetAllocationError"
            )
        taken = [ip_network(each["cidr"]) for each in call.store.find("subnets", "subnetpool_id", pool["id"])]
        for block in map(ip_network, pool["prefixes"]):
            if block.prefixlen > length:
                continue
            for candidate in [ip_network(cidr)] if cidr else block.subnets(new_prefix=length):
                if block.overlaps(candidate) and not any(candidate.overlaps(each) for each in taken):
                    return str(candidate)
        raise ApiError(500, "Failed to allocate subnet: Insufficient prefix space.", "SubnetAllocationError")


class Subnets(Collection):
    kind, singular, title = "subnets", "subnet", "Subnet"
    fields = {
        "name": f.NAME,
        "network_id": Field(f.uuid, f.REQUIRED, fixed=True),
        "ip_version": Field(lambda value: f.choice(4, 6)(f.integer(value)), f.REQUIRED, fixed=True),
        "cidr": Field(f.optional(f.prefix), None, fixed=True),
        "subnetpool_id": Field(f.optional(f.uuid), None, fixed=True),
        "use_default_subnetpool": Field(f.boolean, fixed=True),
        "prefixlen": Field(f.integer, fixed=True),
        "gateway_ip": Field(f.optional(f.address)),
        "allocation_pools": Field(f.list_of(f.shaped("start", "end", start=f.address, end=f.address))),
        "dns_nameservers": Field(f.list_of(f.address), []),
        "host_routes": f.ROUTES,
        "enable_dhcp": Field(f.boolean, True),
        "ipv6_ra_mode": _IPV6_MODE,
        "ipv6_address_mode": _IPV6_MODE,
        "segment_id": Field(f.optional(f.uuid), None, admin=True),
        "service_types": Field(f.list_of(f.string), [], admin=True),
    }
    computed = ("shared", "router:external")
    admin_eyes = ("segment_id",)

    def is_shared(self, call: SandboxCall, record: Json) -> bool:
        network = call.store.load("networks", record["network_id"])
        return call.owns(network) or NETWORKS.is_shared(call, network)

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {"router:external": call.store.load("networks", record["network_id"])["router:external"]}

    def save(self, call: SandboxCall, record: Json) -> Json:
        super().save(call, record)
        NETWORKS.after_change(call, call.store.load("networks", record["network_id"]))
        return record

    def delete(self, call: SandboxCall, record: Json) -> None:
        super().delete(call, record)
        NETWORKS.after_change(call, call.store.load("networks", record["network_id"]))

    def on_create(self, call: SandboxCall, record: Json) -> None:
        network = NETWORKS.get(call, record["network_id"])
        if not call.owns(network):
            raise denied("create_subnet")
        if record["segment_id"]:
            SEGMENTS.get(call, record["segment_id"])
        cidr = self._choose_cidr(call, record)
        self._check_ipv6_modes(record, cidr)
        require_mtu(network["id"], network["mtu"], cidr.version)
        for sibling in call.store.find(self.kind, "network_id", network["id"]):
            if sibling["ip_version"] == cidr.version and cidr.overlaps(ip_network(sibling["cidr"])):
                raise invalid_input(
                    f"Requested subnet with cidr: {cidr} for network: {network['id']} overlaps with another subnet"
                )
        hosts = host_range(cidr)
        # An IPv6 router answers on the prefix's own address.
        record.setdefault("gateway_ip", spell(cidr, hosts[0]) if cidr.version == 4 else str(cidr.network_address))
        if not record.get("allocation_pools"):
            gateway = int(ip_address(record["gateway_ip"])) if record["gateway_ip"] else -1
            parts = [range(hosts.start, gateway), range(gateway + 1, hosts.stop)] if gateway in hosts else [hosts]
            record["allocation_pools"] = [{"start": spell(cidr, p[0]), "end": spell(cidr, p[-1])} for p in parts if p]
        self._check_addresses(record)

    def _choose_cidr(self, call: SandboxCall, record: Json) -> Prefix:
        length = record.pop("prefixlen", None)
        if record["cidr"] and length:
            raise bad_request("subnets", "cidr and prefixlen must not be supplied together")
        if record.pop("use_default_subnetpool", False):
            defaults = (pool for pool in call.store.all("subnetpools") if pool["is_default"])
            record["subnetpool_id"] = next((p["id"] for p in defaults if p["ip_version"] == record["ip_version"]), None)
        if record["subnetpool_id"]:
            pool = SUBNET_POOLS.get(call, record["subnetpool_id"])
            record["cidr"] = SUBNET_POOLS.allocate(call, pool, record["cidr"], length)
        if not record["cidr"]:
            raise bad_request("subnets", "a subnetpool must be specified in the absence of a cidr")
        return ip_network(record["cidr"])

    def _check_ipv6_modes(self, record: Json, cidr: Prefix) -> None:
        modes = {record["ipv6_ra_mode"], record["ipv6_address_mode"]} - {None}
        if modes and (cidr.version == 4 or not record["enable_dhcp"] or len(modes) > 1):
            raise invalid_input("ipv6_ra_mode and ipv6_address_mode need IPv6 and DHCP, and must agree")
        if is_automatic(record) and cidr.prefixlen != 64:
            raise invalid_input(f"Invalid CIDR {cidr} for IPv6 address mode; it requires the prefix to be /64")

    def _check_addresses(self, record: Json) -> None:
        cidr, gateway = ip_network(record["cidr"]), record["gateway_ip"]
        hosts, pools = host_range(cidr), sorted(pool_ranges(record), key=lambda pool: pool.start)
        for address in filter(None, (record["cidr"], gateway, *(route["nexthop"] for route in record["host_routes"]))):
            if ip_network(address).version != record["ip_version"]:
                raise invalid_input(f"'{address}' does not match the ip_version '{record['ip_version']}'")
        if record["enable_dhcp"] and cidr.num_addresses <= 2:
            raise invalid_input("Subnet has a prefix length that is incompatible with DHCP service enabled")
        if len(record["dns_nameservers"]) > 5:
            raise ApiError(400, "The number of DNS nameservers exceeds the limit 5.", "DNSNameServersExhausted")
        if gateway and cidr.version == 4 and ip_address(gateway) in cidr and int(ip_address(gateway)) not in hosts:
            raise invalid_input("Gateway is not valid on subnet")
        for pool in pools:
            if not pool:
                raise ApiError(400, "An allocation pool ends before it starts.", "InvalidAllocationPool")
            if pool[0] not in hosts or pool[-1] not in hosts:
                raise ApiError(
                    400, f"An allocation pool spans beyond the subnet cidr {cidr}.", "OutOfBoundsAllocationPool"
                )
            if gateway and int(ip_address(gateway)) in pool:
                raise ApiError(
                    409, f"Gateway ip {gateway} conflicts with allocation pool.", "GatewayConflictWithAllocationPools"
                )
        if any(earlier.stop > later.start for earlier, later in pairwise(pools)):
            raise ApiError(409, f"Found overlapping allocation pools for subnet {cidr}.", "OverlappingAllocationPools")

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        gateway = record["gateway_ip"]
        if changes.get("gateway_ip", gateway) != gateway:
            port = call.store.first("ports", "_addresses", f"{record['id']}/{gateway}")
            if port and port["device_owner"].startswith("network:router"):
                raise ApiError(
                    409, f"Current gateway ip {gateway} already in use by port {port['id']}.", "GatewayIpInUse"
                )
        record.update(changes)
        self._check_addresses(record)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        id_ = record["id"]
        for port in call.store.find(
            "ports", "_subnets", id_, limit=-1 if is_automatic(record) else len(SERVICE_OWNERS) + 1
        ):
            owner = port["device_owner"]
            if owner.startswith("network:router") or not (is_automatic(record) or owner in SERVICE_OWNERS.values()):
                reason = "One or more ports have an IP allocation from this subnet."
                raise ApiError(409, f"Unable to complete operation on subnet {id_}: {reason}", "SubnetInUse")
            set_addresses(port, [entry for entry in port["fixed_ips"] if entry["subnet_id"] != id_])
            call.store.put("ports", port)


def set_addresses(port: Json, fixed_ips: list[Json]) -> None:
    port["fixed_ips"] = fixed_ips
    port["_subnets"] = [entry["subnet_id"] for entry in fixed_ips]
    port["_addresses"] = [f"{entry['subnet_id']}/{entry['ip_address']}" for entry in fixed_ips]


SUBNETS, SUBNET_POOLS = Subnets(), SubnetPools()

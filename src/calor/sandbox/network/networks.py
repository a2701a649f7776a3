"""Networks, their segments, and QoS policies."""

from collections.abc import Callable

from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection, invalid_input
from calor.sandbox.network.fields import Field
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall

_PROVIDER = ("provider:network_type", "provider:physical_network", "provider:segmentation_id")
_VLAN_NETWORK = "public"
# The owner of the port that each back end keeps on a network. Neutron deletes it with the network.
SERVICE_OWNERS = {"ovn": "network:distributed", "agents": "network:dhcp"}


def require_mtu(network_id: str, mtu: int, ip_version: int) -> None:
    if mtu < (least := 1280 if ip_version == 6 else 68):
        message = f"MTU of {network_id} is not valid, subnet requires a minimum of {least}"
        raise ApiError(409, message, "NetworkMTUSubnetConflict")


class Networks(Collection):
    kind, singular, title = "networks", "network", "Network"
    fields = {
        "name": f.NAME,
        "admin_state_up": f.ADMIN_STATE,
        "shared": Field(f.boolean, False, admin=True),
        "router:external": Field(f.boolean, False, admin=True),
        "is_default": Field(f.boolean, False, admin=True),
        "port_security_enabled": Field(f.boolean, True),
        "mtu": Field(f.integer),
        "dns_domain": Field(f.dns_domain, ""),
        "qos_policy_id": f.QOS_POLICY,
        "availability_zone_hints": f.ZONE_HINTS,
        "vlan_transparent": Field(f.boolean, False, fixed=True),
        "qinq": Field(f.boolean, False, fixed=True),
        "provider:network_type": Field(f.string, admin=True),
        "provider:physical_network": Field(f.optional(f.string), admin=True),
        "provider:segmentation_id": Field(f.optional(f.integer), admin=True),
    }
    computed = ("status", "subnets", "availability_zones", "l2_adjacency", "ipv4_address_scope", "ipv6_address_scope")
    admin_eyes = _PROVIDER
    # Called once a network or one of its subnets is stored. The package sets it, because ports import this module.
    after_change: Callable[[SandboxCall, Json], None]

    def save(self, call: SandboxCall, record: Json) -> Json:
        self.after_change(call, super().save(call, record))
        return record

    def is_shared(self, call: SandboxCall, record: Json) -> bool:
        return bool(record["shared"] or record["router:external"])

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {"subnets": [subnet["id"] for subnet in call.store.find("subnets", "network_id", record["id"])]}

    def on_create(self, call: SandboxCall, record: Json) -> None:
        record |= {"status": "ACTIVE", "availability_zones": [], "l2_adjacency": True}
        record |= {"ipv4_address_scope": None, "ipv6_address_scope": None}
        self._claim_segment(call, record)
        self._check_mtu(record)
        segment = {name.removeprefix("provider:"): record[name] for name in _PROVIDER}
        SEGMENTS.create(
            SandboxCall.by_service(call.world, record["project_id"]), {"network_id": record["id"], **segment}
        )

    def _claim_segment(self, call: SandboxCall, record: Json) -> None:
        kind, physical, number = (record.get(name) for name in _PROVIDER)
        if kind is None and (physical or number):
            raise invalid_input("network_type required")
        kind = kind or "vxlan"
        if kind not in ("flat", "vlan", "vxlan", "local"):
            raise invalid_input(f"network_type value '{kind}' not supported")
        if (kind == "flat" and not physical) or (kind == "vlan" and physical != _VLAN_NETWORK):
            raise invalid_input(f"physical_network '{physical}' unknown for {kind} provider network")
        if (physical and kind in ("vxlan", "local")) or (number is not None and kind in ("flat", "local")):
            raise invalid_input(f"a provider attribute is prohibited for {kind} provider network")
        numbers = range(1, 4095 if kind == "vlan" else 2**24)
        if number is not None and number not in numbers:
            raise invalid_input(f"segmentation_id out of range (1 through {numbers[-1]})")

        def is_taken(candidate: int | None) -> bool:
            return call.store.first(self.kind, "_segment_key", f"{kind}/{physical}/{candidate}") is not None

        if number is None and kind in ("vlan", "vxlan"):
            start = call.world.random.randrange(len(numbers))
            number = next((each for each in (*numbers[start : start + 64], *numbers[:64]) if not is_taken(each)), 1)
        if kind != "local" and is_taken(number):
            name = {"flat": "FlatNetworkInUse", "vlan": "VlanIdInUse", "vxlan": "TunnelIdInUse"}[kind]
            raise ApiError(409, "Unable to create the network. Its segment is in use.", name)
        record |= dict(zip(_PROVIDER, (kind, physical, number), strict=True))
        record["_segment_key"] = f"{kind}/{physical}/{number}"

    def _check_mtu(self, record: Json) -> None:
        largest = 1450 if record["provider:network_type"] == "vxlan" else 1500
        record["mtu"] = record.get("mtu") or largest
        if not 68 <= record["mtu"] <= largest:
            raise invalid_input(f"Requested MTU is out of range, maximum is {largest}")

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        if any(changes.get(name, record[name]) != record[name] for name in _PROVIDER):
            raise invalid_input("Plugin does not support updating provider attributes")
        if record["shared"] and changes.get("shared") is False:
            users = {port["project_id"] for port in call.store.find("ports", "network_id", record["id"])}
            if users - {record["project_id"], ""}:
                raise ApiError(409, f"Multiple tenants are using network {record['id']}.", "InvalidSharedSetting")
        if "mtu" in changes:
            for subnet in call.store.find("subnets", "network_id", record["id"]):
                require_mtu(record["id"], changes["mtu"], subnet["ip_version"])
        record.update(changes)
        self._check_mtu(record)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        ports = call.store.find("ports", "network_id", record["id"], limit=len(SERVICE_OWNERS) + 1)
        if any(port["device_owner"] not in SERVICE_OWNERS.values() for port in ports):
            reason = "There are one or more ports still in use on the network."
            raise ApiError(409, f"Unable to complete operation on network {record['id']}. {reason}", "NetworkInUse")
        for kind in ("ports", "subnets", "segments"):
            for part in call.store.find(kind, "network_id", record["id"]):
                call.store.delete(kind, part["id"])


class Segments(Collection):
    kind, singular, title = "segments", "segment", "Segment"
    admin_only = True
    fields = {
        "name": Field(f.optional(f.string), None),
        "network_id": Field(f.uuid, f.REQUIRED, fixed=True),
        "network_type": Field(f.string, f.REQUIRED, fixed=True),
        "physical_network": Field(f.optional(f.string), None, fixed=True),
        "segmentation_id": Field(f.optional(f.integer), None, fixed=True),
    }

    def on_create(self, call: SandboxCall, record: Json) -> None:
        # A segment belongs to no project, so only an administrator sees it.
        record["project_id"] = ""


class QosPolicies(Collection):
    kind, singular, title = "qos_policies", "policy", "QosPolicy"
    path = "qos/policies"
    plural = "policies"
    admin_only = True
    fields = {"name": f.NAME, "shared": Field(f.boolean, False), "is_default": Field(f.boolean, False)}

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {"rules": []}

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        for kind in ("networks", "ports", "floatingips"):
            if any(user["qos_policy_id"] == record["id"] for user in call.store.all(kind)):
                raise ApiError(409, f"QoS Policy {record['id']} is in use.", "QosPolicyInUse")


NETWORKS, SEGMENTS, QOS_POLICIES = Networks(), Segments(), QosPolicies()

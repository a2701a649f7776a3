"""Security groups and their rules."""

from ipaddress import ip_network
from typing import Any

from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection
from calor.sandbox.network.fields import Field
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall, current

_PROTOCOLS = {
    "hopopt": 0, "icmp": 1, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17, "dccp": 33, "ipv6-encap": 41,
    "ipv6-route": 43, "ipv6-frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51, "icmpv6": 58, "ipv6-icmp": 58,
    "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112, "pgm": 113, "sctp": 132, "udplite": 136,
}  # fmt: skip
_WITH_PORTS = (6, 17, 33, 132, 136)
_ICMP = (1, 58)
_IPV6_ONLY = (41, 43, 44, 58, 59, 60)


def _ethertype(value: Any) -> Any:
    return f.choice("IPv4", "IPv6")(str(value).lower().replace("ip", "IP"))


class SecurityGroups(Collection):
    kind, singular, title = "security_groups", "security_group", "SecurityGroup"
    fields = {"name": f.NAME, "stateful": Field(f.boolean, True)}
    computed = ("security_group_rules", "shared")

    def named(self, call: SandboxCall, project_id: str, name: str) -> list[Json]:
        return current(call.store.find(self.kind, "_name", f"{project_id}/{name}"))

    def default_of(self, call: SandboxCall, project_id: str) -> Json | None:
        return next(iter(self.named(call, project_id, "default")), None)

    def derived(self, call: SandboxCall, record: Json) -> Json:
        rules = call.store.find(RULES.kind, "security_group_id", record["id"])
        return {"shared": False, "security_group_rules": [RULES.view(call, rule) for rule in rules]}

    def save(self, call: SandboxCall, record: Json) -> Json:
        record["_name"] = f"{record['project_id']}/{record['name']}"
        return super().save(call, record)

    def _check_name(self, call: SandboxCall, project_id: str, name: str) -> None:
        if name.lower() == "default" and self.default_of(call, project_id):
            raise ApiError(409, "Default security group already exists.", "SecurityGroupDefaultAlreadyExists")

    def on_create(self, call: SandboxCall, record: Json) -> None:
        self._check_name(call, record["project_id"], record["name"])
        call.store.put(self.kind, record)
        owner = SandboxCall.by_service(call.world, record["project_id"])
        for ethertype in ("IPv4", "IPv6"):
            rule = {"security_group_id": record["id"], "ethertype": ethertype}
            RULES.create(owner, rule | {"direction": "egress"})
            if record["name"] == "default":
                RULES.create(owner, rule | {"direction": "ingress", "remote_group_id": record["id"]})

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        if changes.get("name", record["name"]) != record["name"]:
            if record["name"] == "default":
                raise ApiError(409, "Updating default security group not allowed.", "SecurityGroupCannotUpdateDefault")
            self._check_name(call, record["project_id"], changes["name"])
        record.update(changes)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        if call.store.first("ports", "security_groups", record["id"]):
            raise ApiError(409, f"Security Group {record['id']} in use.", "SecurityGroupInUse")
        if record["name"] == "default" and not call.is_admin:
            message = "Insufficient rights for removing default security group."
            raise ApiError(409, message, "SecurityGroupCannotRemoveDefault")
        for reference in ("security_group_id", "remote_group_id"):
            for rule in call.store.find(RULES.kind, reference, record["id"]):
                call.store.delete(RULES.kind, rule["id"])


class Rules(Collection):
    kind, singular, title = "security_group_rules", "security_group_rule", "SecurityGroupRule"
    fields = {
        "security_group_id": Field(f.string, f.REQUIRED, fixed=True),
        "direction": Field(f.choice("ingress", "egress"), f.REQUIRED, fixed=True),
        "ethertype": Field(_ethertype, "IPv4", fixed=True),
        "protocol": Field(f.optional(lambda value: str(value).lower()), None, fixed=True),
        "port_range_min": Field(f.optional(f.integer), None, fixed=True),
        "port_range_max": Field(f.optional(f.integer), None, fixed=True),
        "remote_ip_prefix": Field(f.optional(f.address_or_prefix), None, fixed=True),
        "remote_group_id": Field(f.optional(f.string), None, fixed=True),
        "remote_address_group_id": Field(f.choice(None), None, fixed=True),
        "description": Field(f.string, "", fixed=True),
    }
    computed = ("normalized_cidr",)

    def on_create(self, call: SandboxCall, record: Json) -> None:
        protocol = self._protocol_number(record)
        ports = self._port_range(record, protocol)
        remote = self._remote_prefix(record)
        for id_ in filter(None, (record["security_group_id"], record["remote_group_id"])):
            SECURITY_GROUPS.get(call, id_)
        # Two spellings of one rule are duplicates: "tcp" and 6, every port and none, 0.0.0.0/0 and no prefix.
        parts = (record[name] for name in ("security_group_id", "direction", "ethertype", "remote_group_id"))
        record["_meaning"] = repr((*parts, protocol, ports, remote))
        if twin := call.store.first(self.kind, "_meaning", record["_meaning"]):
            raise ApiError(
                409, f"Security group rule already exists. Rule id is {twin['id']}.", "SecurityGroupRuleExists"
            )

    def _protocol_number(self, record: Json) -> int | None:
        name = record["protocol"]
        if name is None:
            return None
        number = int(name) if name.isdecimal() else _PROTOCOLS.get(name, 256)
        if number > 255:
            raise ApiError(
                400, f"Security group rule protocol {name} not supported.", "SecurityGroupRuleInvalidProtocol"
            )
        if record["ethertype"] == "IPv4" and number in _IPV6_ONLY:
            message = f"Invalid ethertype IPv4 for protocol {name}."
            raise ApiError(400, message, "SecurityGroupEthertypeConflictWithProtocol")
        if record["ethertype"] == "IPv6" and number in _ICMP:
            record["protocol"] = "58" if name.isdecimal() else "ipv6-icmp"
            return 58
        return number

    def _port_range(self, record: Json, protocol: int | None) -> tuple[int | None, int | None]:
        low, high = record["port_range_min"], record["port_range_max"]
        if low is None and high is None:
            return low, high
        if any(not 0 <= port <= 65535 for port in (low or 0, high or 0)):
            raise ApiError(400, f"Invalid value for port {low}-{high}", "SecurityGroupInvalidPortValue")
        if protocol is None:
            message = "Must also specify protocol if port range is given."
            raise ApiError(400, message, "SecurityGroupProtocolRequiredWithPorts")
        if protocol in _ICMP:
            if max(low or 0, high or 0) > 255:
                raise ApiError(400, "An ICMP type or code must be 0 to 255.", "SecurityGroupInvalidIcmpValue")
            if low is None:
                raise ApiError(400, "An ICMP code needs an ICMP type.", "SecurityGroupMissingIcmpType")
        elif protocol not in _WITH_PORTS:
            message = f"Port cannot be specified for protocol {record['protocol']}."
            raise ApiError(400, message, "SecurityGroupInvalidProtocolForPort")
        elif 0 in (low, high):
            raise ApiError(400, "Invalid value for port 0", "SecurityGroupInvalidPortValue")
        elif low is None or high is None or low > high:
            message = "For TCP/UDP protocols, port_range_min must be <= port_range_max"
            raise ApiError(400, message, "SecurityGroupInvalidPortRange")
        elif (low, high) == (1, 65535):
            record["port_range_min"] = record["port_range_max"] = low = high = None
        return low, high

    def _remote_prefix(self, record: Json) -> str | None:
        record["normalized_cidr"] = None
        if not record["remote_ip_prefix"]:
            return None
        if record["remote_group_id"]:
            message = "Only one of remote_ip_prefix or remote_group_id may be provided."
            raise ApiError(400, message, "SecurityGroupMultipleRemoteEntites")
        cidr = ip_network(record["remote_ip_prefix"], strict=False)
        if f"IPv{cidr.version}" != record["ethertype"]:
            message = f"Conflicting value ethertype {record['ethertype']} for CIDR {cidr}"
            raise ApiError(400, message, "SecurityGroupRuleParameterConflict")
        record["normalized_cidr"] = str(cidr)
        if "/" not in record["remote_ip_prefix"]:
            record["remote_ip_prefix"] = str(cidr)
        return str(record["remote_ip_prefix"]) if cidr.prefixlen else None


SECURITY_GROUPS, RULES = SecurityGroups(), Rules()

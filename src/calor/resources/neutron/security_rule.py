"""Security group rules: normalising and comparing them, and OS::Neutron::SecurityGroupRule."""

from collections.abc import Iterable
from dataclasses import replace
from ipaddress import ip_interface, ip_network

from calor.cloud.collection import SECURITY_GROUPS, Document, neutron
from calor.resources.neutron.base import conflicts
from calor.resources.neutron.marks import Mark
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value, is_known
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.importer import ById
from calor.types.listing import NOT_LISTED
from calor.types.rest import RestType
from calor.types.schema import SHOW, Effect, Prop
from calor.types.search import Creation, Search

RULES = neutron("security_group_rules")

_PROTOCOL_NUMBERS = {
    "ah": 51, "dccp": 33, "egp": 8, "esp": 50, "gre": 47, "icmp": 1, "icmpv6": 58, "igmp": 2, "ipv6-encap": 41,
    "ipv6-frag": 44, "ipv6-icmp": 58, "ipv6-nonxt": 59, "ipv6-opts": 60, "ipv6-route": 43, "ospf": 89, "pgm": 113,
    "rsvp": 46, "sctp": 132, "tcp": 6, "udp": 17, "udplite": 136, "vrrp": 112,
}  # fmt: skip
# Neutron knows these names too, but templates must give the numbers.
PROTOCOL_ALIASES = {"hopopt": "0", "ipip": "4"}
_ICMP = ("1", "58")
_PORT = [Range(0, 65535)]

RULE_PROPERTIES = {
    "direction": Prop(
        "string", "Which way the traffic goes.", default="ingress", constraints=[AllowedValues(["ingress", "egress"])]
    ),
    "ethertype": Prop("string", "Its IP version.", default="IPv4", constraints=[AllowedValues(["IPv4", "IPv6"])]),
    "protocol": Prop(
        "string", "Its protocol, by name or number.", constraints=[AllowedValues([*range(256), *_PROTOCOL_NUMBERS])]
    ),
    "port_range_min": Prop("integer", "The lowest port, or the ICMP type.", constraints=_PORT),
    "port_range_max": Prop("integer", "The highest port, or the ICMP code.", constraints=_PORT),
    "remote_ip_prefix": Prop("string", "The addresses at the other end.", constraints=[Custom("net_cidr")]),
    "description": Prop("string", "What the rule is for."),
}
REMOTE_GROUP = Prop("string", "The group at the other end.", constraints=[Custom("neutron.security_group")])


def keep_mark(rule_id: str) -> Mark:
    """The mark on a group that has taken over a rule, so that the rule's former resource does not delete it."""
    return Mark(SECURITY_GROUPS, f"keep:{rule_id}")


def _number(protocol: str | None) -> str | None:
    return protocol and str(_PROTOCOL_NUMBERS.get(protocol) or PROTOCOL_ALIASES.get(protocol, protocol))


def has_ports(protocol: str) -> bool:
    return _number(protocol) in map(_number, ("tcp", "udp", "dccp", "sctp", "udplite"))


def rule_fields(rule: Json, remote_group: str | None) -> Document:
    """A rule in the form that Neutron stores, so that a search can match it exactly."""
    fields = {name: rule.get(name) for name in RULE_PROPERTIES}
    fields |= {"remote_group_id": remote_group, "description": rule.get("description") or ""}
    if fields["ethertype"] == "IPv6" and _number(fields["protocol"]) in _ICMP:
        fields["protocol"] = "58" if str(fields["protocol"]).isdecimal() else "ipv6-icmp"
    if fields["protocol"] and (fields["port_range_min"], fields["port_range_max"]) == (1, 65535):
        fields["port_range_min"] = fields["port_range_max"] = None
    prefix = None if remote_group else fields["remote_ip_prefix"]
    return fields | {"remote_ip_prefix": prefix and str(ip_interface(prefix))}


def rule_key(rule: Document) -> str:
    """A normalised key for a rule.

    Rules that Neutron treats as duplicates, such as `tcp` and `6`, have the same key.
    """
    fields = rule_fields(rule, rule.get("remote_group_id"))
    prefix = fields["remote_ip_prefix"]
    if prefix and ip_network(prefix, strict=False).prefixlen == 0:
        prefix = None
    remote = fields["remote_group_id"] or rule.get("remote_address_group_id") or prefix
    ports = (fields["port_range_min"], fields["port_range_max"])
    parts = (fields["direction"], fields["ethertype"], _number(fields["protocol"]), *ports, remote)
    return " ".join("any" if part is None else str(part) for part in parts)


def describe_rule(rule: Document) -> str:
    """Describe a rule for messages, such as "ingress IPv4 tcp 22 from 10.0.0.0/8"."""
    low, high = rule.get("port_range_min"), rule.get("port_range_max")
    ports = "" if low is None else str(low) if high in (low, None) else f"{low}-{high}"
    group = rule.get("remote_group_id") or rule.get("remote_address_group_id")
    remote = f"group {group}" if group else rule.get("remote_ip_prefix") or "anywhere"
    way = "from" if rule["direction"] == "ingress" else "to"
    parts = rule["direction"], rule["ethertype"], rule.get("protocol") or "any", ports, way, remote
    return " ".join(filter(None, map(str, parts)))


def stated_rule(rule: Json, remote_group: Value) -> Json:
    """A rule for `security_rules`. Unlike `rule_fields`, it reads no value, so any may be unknown or secret."""
    fields = {name: rule.get(name) for name in RULE_PROPERTIES} | {"remote_group_id": remote_group}
    return fields if remote_group is None else fields | {"remote_ip_prefix": None}


def rule_creation(obj: Instance, group: str, fields: Document) -> Creation:
    async def send() -> str:
        given = {field: value for field, value in fields.items() if value not in (None, "")}
        return str((await RULES.create(obj.cloud, {**given, "security_group_id": group}))["id"])

    # The description is immutable, so it cannot hold a recovery token. Search by the rule's other fields.
    match = {field: value for field, value in fields.items() if field != "description"}
    return Creation(send, Search(RULES, {"security_group_id": group}, match, is_unique=False))


def _fields(props: Json) -> Document:
    return rule_fields(props, props.get("remote_group"))


async def _find(obj: Instance) -> str | None:
    group, key = await SECURITY_GROUPS.get(obj.cloud, obj.props["security_group"]), rule_key(_fields(obj.props))
    return next((each["id"] for each in (group or {}).get("security_group_rules", ()) if rule_key(each) == key), None)


class SecurityGroupRule(RestType):
    """One rule of a security group, as a separate resource, so that two groups can refer to each other."""

    name = "OS::Neutron::SecurityGroupRule"
    service = "network"
    api = RULES
    quota = CountsForOwner("security_group_rule")
    is_part = True
    dependents = NO_DEPENDENTS
    importer = ById(find=_find, listing=NOT_LISTED)  # Rules are listed with their groups.
    found_by = ("security_group_id",)  # The search matches the other fields too; see `rule_creation`.
    properties = {
        "security_group": replace(REMOTE_GROUP, description="The group it belongs to.", required=True),
        **RULE_PROPERTIES,
        "protocol": replace(RULE_PROPERTIES["protocol"], default="tcp"),
        "remote_group": REMOTE_GROUP,
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from conflicts(props, ("remote_group", "remote_ip_prefix"))
        low, high, protocol = props.get("port_range_min"), props.get("port_range_max"), props["protocol"]
        is_range = isinstance(protocol, str) and _number(protocol) not in _ICMP
        if is_range and isinstance(low, int) and isinstance(high, int) and low > high:
            yield Invalid("bad-value", "port_range_min must not be greater than port_range_max", "port_range_min")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        is_equivalent = is_known(new) and rule_key(_fields(old)) == rule_key(_fields(new))
        return (
            None if is_equivalent and name not in ("security_group", "description") else super().effect(name, old, new)
        )

    def claims(self, props: Json) -> Iterable[Claim]:
        if is_known({name: value for name, value in props.items() if name != "description"}):
            key = ("security rule", props["security_group"], rule_key(_fields(props)))
            yield Claim(key, "security_group", "the same rule", lendable=False)

    def security_rules(self, props: Json) -> Iterable[tuple[tuple[str | int, ...], Value]]:
        yield (), stated_rule(props, props.get("remote_group"))

    def creation(self, obj: Instance, token: str) -> Creation:
        return rule_creation(obj, obj.props["security_group"], _fields(obj.props))

    async def mismatches(self, obj: Instance) -> Json:
        if (found := await self.fetch(obj)) is None:
            return {}
        wanted, real = _fields(obj.props), rule_fields(found, found["remote_group_id"])
        differing = {
            "remote_group" if field == "remote_group_id" else field: value
            for field, value in real.items()
            if rule_key(wanted | {field: value}) != rule_key(wanted)
        }
        if found["security_group_id"] != obj.props["security_group"]:
            differing["security_group"] = found["security_group_id"]
        return differing

    async def update(self, obj: Instance) -> Wait | None:
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id and (group := await SECURITY_GROUPS.get(obj.cloud, obj.props["security_group"])):
            mark = keep_mark(obj.id)
            if mark.is_taken_over(obj, group):
                return await mark.leave_to_successor(obj, group)
        return await super().delete(obj)

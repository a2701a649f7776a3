"""A resource's firewall rules in one shape, whichever type states them, for people and for policies to read."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import ip_interface

from calor.template.values import MASK, Json, Secret, Unknown, Value, conceal, has_secret, is_known, masked, reveal
from calor.types.contract import ResourceType

FIELDS = (
    "direction",
    "ethertype",
    "protocol",
    "port_range_min",
    "port_range_max",
    "remote_ip_prefix",
    "remote_group_id",
    "description",
)
# Neutron takes a protocol by number too. A policy about "tcp" must not miss 6.
_PROTOCOLS = {
    **dict.fromkeys(("", "0", "any"), "any"),
    "1": "icmp",
    "6": "tcp",
    "17": "udp",
    "33": "dccp",
    "132": "sctp",
    "136": "udplite",
    **dict.fromkeys(("58", "icmpv6"), "ipv6-icmp"),
}


def rules_of(type: ResourceType | None, props: Json) -> list[Json]:
    """Each rule's `FIELDS`, with its `path` in the properties and its `text`. Any field may be secret or unknown."""
    if type is None or not props or not (marked := dict(type.security_rules(props))):
        return []
    # A type cannot look into a list that is secret as a whole, so take the values from the revealed properties.
    plain = type.security_rules(reveal(props)) if has_secret(props) else marked.items()
    return [shown_rule(path, rule, marked.get(path, Secret(rule))) for path, rule in plain]


def shown_rule(path: tuple[str | int, ...], plain: Value, marked: Value) -> Json:
    fields = {name: plain.get(name) if isinstance(plain, dict) else plain for name in FIELDS}
    if is_known(protocol := fields["protocol"]):
        text = str(protocol or "").lower()
        fields["protocol"] = _PROTOCOLS.get(text, text)
    if isinstance(prefix := fields["remote_ip_prefix"], str):
        with suppress(ValueError):  # A template may give a netmask, as in 0.0.0.0/0.0.0.0.
            fields["remote_ip_prefix"] = str(ip_interface(prefix))
    for name, value in fields.items():
        if has_secret(marked.get(name) if isinstance(marked, dict) else marked):
            fields[name] = conceal(value)
    if isinstance(plain, Unknown):
        text = f"{'a rule' if len(path) != 1 else 'rules'} {masked(plain)}"
    else:
        text = f"a rule that is hidden: {MASK}" if isinstance(marked, Secret) else _text(masked(fields))
    return {**fields, "path": list(path), "text": text, "known": is_known(fields)}


def _text(rule: Json) -> str:
    """Such as "ingress IPv4 tcp 22 from anywhere"."""
    low, high, group = rule["port_range_min"], rule["port_range_max"], rule["remote_group_id"]
    if rule["protocol"] in ("icmp", "ipv6-icmp"):
        ports = [f"{label} {value}" for label, value in (("type", low), ("code", high)) if value is not None]
    elif low is None:
        ports = ["on all ports"] * (rule["protocol"] in ("tcp", "udp"))
    else:
        ports = [str(low) if high in (low, None) else f"{low}-{high}"]
    prefix = rule["remote_ip_prefix"] or "anywhere"
    if prefix.endswith("/0"):
        prefix = f"anywhere ({prefix})"
    remote = "this group" if group == "self" else f"group {group}" if group and group != prefix else prefix
    way = {"ingress": "from", "egress": "to"}.get(rule["direction"], "from or to")
    protocol = "any protocol" if rule["protocol"] == "any" else rule["protocol"]
    words = [rule["direction"], rule["ethertype"], protocol, *ports, way, remote]
    return " ".join(map(str, words)) + (f"  # {rule['description']}" if rule["description"] else "")


def lacking(rules: list[Json], others: list[Json]) -> list[Json]:
    """The `rules` that are not among `others`, wherever they stand in the properties."""

    def key(rule: Json) -> str:
        return repr([reveal(rule[name]) for name in FIELDS])

    there = set(map(key, others))
    return [rule for rule in rules if key(rule) not in there]

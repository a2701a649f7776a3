"""Describing a project's security groups for `calor generate`.

A rule is written inside its group where it can be. Two groups cannot both refer to the other in that way, so one of the
rules becomes a resource of its own. That needs a protocol, since OS::Neutron::SecurityGroupRule defaults to TCP.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Container, Iterable

from calor.cloud.collection import SECURITY_GROUPS, Document
from calor.resources.neutron.inline_rules import OPEN_EGRESS
from calor.resources.neutron.listing import CLOUDS_OWN, GROUP, described
from calor.resources.neutron.security_group_usage import read_default_rules
from calor.resources.neutron.security_rule import (
    PROTOCOL_ALIASES,
    SecurityGroupRule,
    describe_rule,
    rule_key,
)
from calor.template.values import Json
from calor.types.fields import without_empty
from calor.types.listing import Description, IdOf, Project
from calor.types.rest import RestType

_OPEN_EGRESS = set(map(rule_key, OPEN_EGRESS))


def _rules(group: Document) -> list[Document]:
    def order(rule: Document) -> tuple[bool, int, str]:
        return rule["direction"] == "egress", rule["port_range_min"] or 0, rule_key(rule)

    return sorted(group["security_group_rules"], key=order)


def _fields(rule: Document) -> Json:
    protocol = PROTOCOL_ALIASES.get(rule["protocol"], rule["protocol"])
    return without_empty(
        {
            "description": rule.get("description"),
            "direction": "egress" if rule["direction"] == "egress" else None,
            "ethertype": "IPv6" if rule["ethertype"] == "IPv6" else None,
            "protocol": int(protocol) if protocol and protocol.isdecimal() else protocol,
            **{name: rule[name] for name in ("port_range_min", "port_range_max", "remote_ip_prefix")},
        }
    )


def _inline(rule: Document) -> Json:
    remote = rule["remote_group_id"]
    named = {"remote_group_id": IdOf(remote, GROUP)} if remote not in (None, rule["security_group_id"]) else {}
    return _fields(rule) | ({"remote_mode": "remote_group_id", **named} if remote else {})


def _separate(rule: Document, default: str | None) -> Description:
    """A rule as a resource of its own. `default` is the id of the project's default group."""
    group, remote = rule["security_group_id"], rule["remote_group_id"]
    if rule.get("remote_address_group_id") or rule["protocol"] is None:
        reason = "no template can state it, and it stays in its group"
        return Description(rule["id"], describe_rule(rule), left_out=reason, type=SecurityGroupRule.name)
    props = {"security_group": IdOf(group, GROUP, is_inline=group == default), **_fields(rule)}
    props |= {"remote_group": IdOf(remote, GROUP, is_inline=remote == default)} if remote else {}
    noun = f"{rule['protocol']} {rule['port_range_min'] or ''} rule"
    part_of = [] if group == default else [group]
    return Description(
        rule["id"], None, props, part_of=part_of, named_after=[group], noun=noun, type=SecurityGroupRule.name
    )


def _reaches(needs: dict[str, set[str]], start: str, goal: str) -> bool:
    seen, pending = set[str](), [start]
    while pending and goal not in seen:
        seen.add(group := pending.pop())
        pending += needs[group] - seen
    return goal in seen


def _not_inline(groups: Iterable[Document], written: Container[str]) -> set[str]:
    """The ids of the rules that cannot be written inside their groups."""
    rules = [rule for group in groups for rule in _rules(group)]
    needs, apart = defaultdict[str, set[str]](set), set[str]()
    # First place the rules that must be inside: those with no protocol, and those that displace the default egress.
    for rule in sorted(rules, key=lambda each: (each["protocol"] is not None, each["direction"] != "egress")):
        group, remote = rule["security_group_id"], rule["remote_group_id"]
        if remote in (None, group):
            is_inline = not rule.get("remote_address_group_id")
        elif remote not in written:
            is_inline = rule["protocol"] is None  # Inside a group, Heat takes only an id for the other group.
        elif is_inline := not _reaches(needs, remote, group):
            needs[group].add(remote)
        apart |= set() if is_inline else {rule["id"]}
    return apart


async def _added_to_default(project: Project, group: Document) -> list[Document]:
    own = (each | {"direction": "ingress", "remote_group_id": "PARENT"} for each in OPEN_EGRESS)
    first = [*OPEN_EGRESS, *own, *await read_default_rules(project.cloud, "used_in_default_sg")]
    usual = {rule_key(each).replace("PARENT", group["id"]) for each in first}
    return [rule for rule in _rules(group) if rule_key(rule) not in usual]


def _state_rules(group: Description, rules: list[Document], inline: list[Document], written: Container[str]) -> None:
    egress = [rule for rule in inline if rule["direction"] == "egress"]
    if set(map(rule_key, egress)) == _OPEN_EGRESS and not any(rule.get("description") for rule in egress):
        inline = [rule for rule in inline if rule not in egress]
    elif not egress and not set(map(rule_key, rules)) >= _OPEN_EGRESS:
        group.remarks.append("A copy lets all traffic out, as every group does that lists no egress rule.")
    if any(rule["remote_group_id"] and rule["remote_group_id"] not in written for rule in inline):
        group.remarks.append("For Heat, give the id of each outside group that these rules name.")
    group.props |= without_empty({"rules": list(map(_inline, inline))})


def _without_held_rules(project: Project, group: Document) -> Document:
    """A stack may have added rules to a group that it does not own."""
    if group["name"] == "default":  # Each of its rules is described alone, and reported if it is left out.
        return group
    return group | {"security_group_rules": [rule for rule in _rules(group) if not project.is_held(rule["id"])]}


async def security_groups(type: RestType, project: Project) -> AsyncIterator[Description]:
    listed = [_without_held_rules(project, each) for each in await project.objects(SECURITY_GROUPS)]
    default = next((each["id"] for each in listed if each["name"] == "default"), None)
    groups = {each["id"]: described(type, each, {"stateful": True}) for each in listed if each["id"] != default}
    written = {id for id, each in groups.items() if not (each.left_out or project.is_held(id))}
    apart = _not_inline((each for each in listed if each["id"] in written), written)
    for found in listed:
        rules, separate = _rules(found), list[Description]()
        if found["id"] == default:
            yield Description(found["id"], found["name"], left_out=CLOUDS_OWN)
            separate = [_separate(rule, default) for rule in await _added_to_default(project, found)]
        elif found["id"] in written:
            group, inline = groups[found["id"]], [rule for rule in rules if rule["id"] not in apart]
            separate = [_separate(rule, default) for rule in rules if rule["id"] in apart]
            if any(each.left_out for each in separate):
                # An import removes the rules that a group's `rules` lacks, but keeps all if there is no such property.
                inline = []
                separate = [_separate(rule, default) for rule in rules if rule_key(rule) not in _OPEN_EGRESS]
                lost = "; ".join(str(each.name) for each in separate if each.left_out)
                group.remarks.append(f"No template can state these rules, so a copy lacks them: {lost}.")
            _state_rules(group, rules, inline, written)
            yield group
        else:
            yield groups[found["id"]]
        for each in separate:
            yield each

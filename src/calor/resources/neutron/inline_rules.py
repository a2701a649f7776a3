"""The rules in a security group's `rules` property, and the default rules that Neutron adds."""

from typing import TypedDict

from calor.cloud.collection import Document
from calor.resources.neutron.security_rule import rule_fields, rule_key, stated_rule
from calor.template.values import Json, Unknown, Value, reveal
from calor.types.notes import data_as

OPEN_EGRESS = [rule_fields({"direction": "egress", "ethertype": version}, None) for version in ("IPv4", "IPv6")]


class GroupNotes(TypedDict, total=False):
    inherited: list[str]  # the ids of rules that the group owns although calor did not create them
    egress: list[Document]  # Neutron's default egress rules, which apply while the template has none
    born_with: list[str]  # the ids of Neutron's default ingress rules
    found_with: list[str]  # the ids of an imported group's existing rules, kept while the template has none


group_notes = data_as(GroupNotes)


def wanted_rules(rules: list[Json], group: str, default_egress: list[Document]) -> dict[str, Document]:
    """The rules that a group should have, keyed by their normalised form.

    Default egress stays unless the template has egress rules.
    """
    stated = [
        rule_fields(rule, rule.get("remote_group_id", group) if rule["remote_mode"] == "remote_group_id" else None)
        for rule in rules
    ]
    implied = [] if any(rule["direction"] == "egress" for rule in stated) else default_egress
    return {rule_key(rule): rule for rule in [*implied, *stated]}


def stated_inline(rule: Value) -> Value:
    """One item of `rules`, for `security_rules`. A rule whose other end is its own group names the group "self"."""
    if not isinstance(rule, dict):
        return rule
    mode = rule.get("remote_mode", "remote_ip_prefix")
    if isinstance(mode, Unknown):
        return stated_rule(rule, None) | {"remote_group_id": mode, "remote_ip_prefix": mode}
    return stated_rule(rule, rule.get("remote_group_id", "self") if reveal(mode) == "remote_group_id" else None)

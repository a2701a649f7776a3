"""The rules that are written inside a security group, and those that the cloud gives it."""

from typing import TypedDict

from calor.cloud.collection import Document
from calor.resources.neutron.security_rule import meaning, rule_fields
from calor.template.values import Json
from calor.types.notes import data_as

OPEN_EGRESS = [rule_fields({"direction": "egress", "ethertype": version}, None) for version in ("IPv4", "IPv6")]


class GroupNotes(TypedDict, total=False):
    inherited: list[str]  # the ids of the rules that are the group's own, though calor did not make them
    egress: list[Document]  # the egress rules that it was born with, which apply while the template states none
    born_with: list[str]  # the ids of the ingress rules that Neutron gave it
    found_with: list[str]  # the ids of the rules that an imported group keeps while its template states none


group_notes = data_as(GroupNotes)


def wanted_rules(rules: list[Json], group: str, default_egress: list[Document]) -> dict[str, Document]:
    """A group's rules by meaning. The cloud's own egress rules stay until the template states one."""
    stated = [
        rule_fields(rule, rule.get("remote_group_id", group) if rule["remote_mode"] == "remote_group_id" else None)
        for rule in rules
    ]
    implied = [] if any(rule["direction"] == "egress" for rule in stated) else default_egress
    return {meaning(rule): rule for rule in [*implied, *stated]}

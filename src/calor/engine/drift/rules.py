"""The firewall rules behind a group's drift, in the shape that plans show."""

from __future__ import annotations

from calor.model import Record
from calor.plan.security_rules import rules_of, shown_rule
from calor.template.values import Json, Secret, has_secret, masked, reveal
from calor.types.contract import BY_HAND, ComparedRules, ResourceType


def drifted_rules(record: Record, type: ResourceType, compared: ComparedRules | None, drifted: Json) -> Json | None:
    """Return the `added`, `removed` and `kept` rules, masked, or None if `drifted` says nothing of rules.

    `drifted` may have been narrowed since the comparison, as to what a plan leaves. Only its entries count.
    """
    if compared is None or not (entries := drifted.get(compared.name + BY_HAND)):
        return None
    # A rule in the cloud has lost its marks, and may be any of the template's, or a changed copy of one.
    is_secret = has_secret(entries) or has_secret(rules_of(type, record.spec.properties))
    chosen = {
        way: [rule for entry, rule in pairs if entry in reveal(entries).get(way, ())]
        for way, pairs in (("added", compared.added), ("removed", compared.removed))
    }
    found = {
        way: [shown_rule((compared.name,), reveal(rule), Secret(rule) if is_secret else rule) for rule in rules]
        for way, rules in (*chosen.items(), ("kept", compared.kept))
    }
    return {way: sorted(masked(rules), key=lambda rule: rule["text"]) for way, rules in found.items()}

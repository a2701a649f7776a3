"""How much quota a security group and its inline rules use."""

from calor.cloud.client import Cloud
from calor.cloud.collection import SECURITY_GROUPS, Document, neutron
from calor.cloud.errors import CloudError, UnknownUrl
from calor.resources.neutron.inline_rules import OPEN_EGRESS, group_notes, wanted_rules
from calor.resources.neutron.security_rule import rule_fields, rule_key
from calor.resources.neutron.usage import GROUP, RULE
from calor.template.values import Unknown, Value, is_known
from calor.types.demand import Demand, in_sequence, step
from calor.types.usage import Item, Probe, Quota

_DEFAULT_RULES_API = neutron("default_security_group_rules")


async def read_default_rules(cloud: Cloud, used_in: str = "used_in_non_default_sg") -> list[Document]:
    try:
        return [each for each in await _DEFAULT_RULES_API.list(cloud) if each[used_in]]
    except CloudError as error:
        if not (isinstance(error, UnknownUrl) or error.status == 403):
            raise
        return OPEN_EGRESS  # Before Neutron had this API, the default rules were always these.


# The default rules that Neutron adds to a new security group.
_DEFAULT_RULES = Probe(_DEFAULT_RULES_API.service, read_default_rules, OPEN_EGRESS)


def _wanted_rules(rules: Value, group: str, egress: list[Document]) -> tuple[set[str], int]:
    """Return (the normalised keys of the known rules, the number of rules with unknown values)."""
    known, unsure = [], 0
    if isinstance(rules, list):
        for rule in rules:
            remote = rule.get("remote_group_id") if isinstance(rule, dict) else None
            if isinstance(remote, Unknown) and remote.is_new:
                rule = rule | {"remote_group_id": remote.source}
            if is_known(rule):
                known.append(rule)
            else:
                unsure += 1
    return set(wanted_rules(known, group, egress)), unsure


def _rule_changes(item: Item, present: set[str], own: set[str], group: str, egress: list[Document]) -> Demand:
    """The quota change of a rule update, which adds new rules before it deletes old ones."""
    rules = item.props.get("rules")
    wanted, unsure = _wanted_rules(rules, group, egress)
    if isinstance(rules, Unknown):
        item.cannot_tell()
    added, dropped = len(wanted - present), len(own - wanted)
    # A rule whose values are not yet known makes the result a range: it may duplicate an existing rule, or be an egress
    # rule, which displaces the default ones.
    if unsure or isinstance(rules, Unknown):
        least = len(_wanted_rules(rules, group, [])[0] - present)
        may_drop = len(own - _wanted_rules(rules, group, [])[0])
        return in_sequence([step(RULE, least, added + unsure), step(RULE, -may_drop, 0)])
    return in_sequence([step(RULE, added), step(RULE, -dropped)])


class GroupQuota(Quota):
    """A security group uses one `security_group`, and one `security_group_rule` for each rule."""

    def made(self, item: Item) -> Demand:
        first = item.measures.answer(_DEFAULT_RULES) or []
        egress = [rule_fields(each, each.get("remote_group_id")) for each in first if each["direction"] == "egress"]
        rules = _rule_changes(item, set(map(rule_key, first)), set(map(rule_key, egress)), "PARENT", egress)
        return in_sequence([step(GROUP, 1), step(RULE, len(first)), rules])

    def changed(self, item: Item) -> Demand:
        if item.props.get("rules") == item.old.get("rules") or not (group := item.real(SECURITY_GROUPS)):
            return {}
        assert item.record
        egress = group_notes(item.record.notes).get("egress", OPEN_EGRESS)
        present = set(map(rule_key, group["security_group_rules"]))
        own = present & _wanted_rules(item.old.get("rules"), group["id"], egress)[0]
        return _rule_changes(item, present, own, group["id"], egress)

    def held(self, item: Item) -> Demand:
        if item.record is None:
            return self.made(item)
        group = item.real(SECURITY_GROUPS)
        return step(GROUP, 1) | step(RULE, len(group["security_group_rules"])) if group else {}

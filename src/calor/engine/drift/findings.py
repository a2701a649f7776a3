"""Which records can be compared with their objects, and a comparison's result as JSON."""

from calor.engine.drift.comparison import Comparison, difference, is_settled
from calor.engine.drift.rules import drifted_rules
from calor.model import IN_PROGRESS, Record
from calor.plan.security_rules import rules_of
from calor.template.values import Json, masked
from calor.types.contract import Health, ResourceType

_ABSENT = {Health.GONE: ("gone", "it no longer exists"), Health.BROKEN: ("broken", "the cloud says that it has failed")}
_GONE_EXTERNAL = "it no longer exists, and the stack only names it: change its external_id, or remove it"


def _has(type: ResourceType, method: str) -> bool:
    return getattr(type.__class__, method) is not getattr(ResourceType, method)


def has_properties_compared(type: ResourceType) -> bool:
    return _has(type, "drift") or _has(type, "mismatches")


def is_compared(record: Record, type: ResourceType | None) -> bool:
    if type is None or record.status == IN_PROGRESS or not is_settled(record):
        return False
    if record.origin.is_external:
        return _has(type, "observe")
    is_suspended = record.action in ("SUSPEND", "RESUME") and record.state != "RESUME_COMPLETE"
    return not (is_suspended and _has(type, "suspend")) and (_has(type, "observe") or has_properties_compared(type))


def finding_of(record: Record, type: ResourceType, found: Comparison) -> Json | None:
    if found.is_unseen:
        return None
    properties = [
        difference(record, key, real) | {"repairable": key in found.drifted}
        for key, real in sorted((found.drifted | found.beyond_repair).items())
    ]
    if found.health is None:
        state, reason = "unknown", found.reason
    elif found.health is Health.GONE and record.origin.is_external:
        state, reason = "gone", _GONE_EXTERNAL
    elif found.health in _ABSENT:
        state, reason = _ABSENT[found.health]
    elif properties:
        state, reason = "changed", ""
    else:
        return None
    about = {"type": record.type, "physical_id": record.shown_id, "external": record.origin.is_external}
    finding: Json = {**about, "state": state, "reason": reason or None, "properties": properties}
    if found.rules and (rules := drifted_rules(record, type, found.rules, found.drifted)):
        finding["security_rules"] = rules
        for row in properties:
            if row["partial"] and row["name"] == found.rules.name:
                row["as_rules"] = True
    elif state == "gone" and (declared := rules_of(type, record.spec.properties)):
        finding["security_rules"] = {"added": [], "removed": masked(declared), "kept": []}
    return finding

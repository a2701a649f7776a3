"""A plan as the document that users and policies read, with every resource's properties before and after."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from calor.model import Address, format_address
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import KEEP, Action, Cause, Decision
from calor.plan.security_rules import lacking, rules_of
from calor.plan.shown_properties import ShownProperties, defaulted, equally_secret
from calor.template.diagnostics import NOWHERE, Place
from calor.template.values import Json, Unknown, has_secret, is_known, masked, opened
from calor.types.contract import BY_HAND
from calor.types.nesting import NestingType
from calor.types.template_type import TemplateType


def id_to_come(address: Address) -> Unknown:
    """What `get_resource` gives in a plan for an object that does not exist yet."""
    return Unknown(f"the id of `{format_address(address)}`", is_new=True)


def _without_inner_secrets(changed: Json, entry: Json) -> Json:
    """A changed property of a nested stack, such as a group's member definition, masked as in the resource's entry."""
    old, new = ((entry[side] or {}).get(changed["name"]) for side in ("before", "after"))
    return changed | {"old": masked(old), "new": masked(new)} if has_secret([old, new]) else changed


def _as_entries(row: Json, cause: Cause) -> Json:
    """For a repair of entries that were added or removed by hand: give each side only those that the other lacks."""
    if (name := cause.property.removesuffix(BY_HAND)) == cause.property:
        return row
    added, removed = (masked(opened(cause.old) or {}).get(way, []) for way in ("added", "removed"))
    how = row["how"] or "undoes changes made by hand"
    return row | {"name": name, "old": added, "new": removed, "partial": True, "how": how}


def _mark_rule_rows(change: Json) -> None:
    """Mark the changed properties that the lines of `security_rules` explain in full."""
    lists = {name for rules in change["security_rules"].values() for rule in rules for name in rule["path"][:1]}
    for row in change["properties"]:
        if row["name"] in lists and not row["replaces"]:
            row["as_rules"] = True


class PlanDocument:
    """`marked` still has `Secret` and `Unknown` values in its `resources`. `shown` gives what users may see."""

    def __init__(self, plan: Plan, context: PlanContext, action: str, tags: Sequence[str]) -> None:
        self._plan, self._context, self.project_id = plan, context, context.state.root.project_id
        templates = filter(None, context.program.templates.values())
        self._properties = ShownProperties(context.catalog, context.state, templates)
        self._holders = {address[:-1] for address in plan.changes}
        unsaid: Json = {"protection": {"added": [], "lifted": []}, "outputs": [], "settings": [], "drift": None}
        self.marked: Json = {"stack": context.state.root.name, "action": action, "tags": list(tags), **unsaid}
        self.marked |= plan.to_json()
        # Where each resource is defined, and where its properties are. A deleted resource has no place.
        self.places: dict[str, tuple[Place, Place]] = {}
        self.root_place = context.program.root.at if context.program.root and action != "delete" else NOWHERE
        resources = self.marked["resources"] = list[Json]()
        details = iter(self.marked["changes"])
        for change in (*plan.changes.values(), *plan.deletions.values()):
            resources.append(entry := self._entry(change))
            if change.decision.action is not Action.KEEP:
                (shown := next(details)).update(self._details(change, entry))
                shown["properties"] = list(map(_as_entries, shown["properties"], change.decision.causes))
                _mark_rule_rows(shown)
                if change.is_nested:
                    shown["properties"] = [_without_inner_secrets(each, entry) for each in shown["properties"]]
        resources += [self._entry(each) | {"sample": True} for each in self._samples()]
        resources += map(self._entry, self._outside())

    def shown(self) -> Json:
        parts, resources = ("before", "after", "security_rules"), self.marked["resources"]
        return self.marked | {"resources": [each | {key: masked(each[key]) for key in parts} for each in resources]}

    def _samples(self) -> Iterator[Change]:
        """What the nested stacks that are planned later are expected to hold."""
        changes = self._plan.changes
        waiting = {address for address, each in changes.items() if each.waits_for and address not in self._holders}
        for each in self._plan.guessed:
            if any(each.address[:depth] in waiting for depth in range(len(each.address))):
                decision, is_nested = Decision(Action.CREATE, is_certain=False), isinstance(each.type, NestingType)
                yield Change(each.address, each.declared_type, decision, None, each, is_nested)

    def _outside(self) -> Iterator[Change]:
        """The rest of the stack, if the plan is of only one nested stack."""
        state, plan = self._context.state, self._plan
        for record in list(state.records.values()):
            address = state.address(record)
            if record.is_current and record.id not in plan.deletions and address not in plan.changes:
                yield Change(address, record.type, KEEP, record, is_nested=record.is_nested)

    def _entry(self, change: Change) -> Json:
        record, desired, decision = change.record, change.desired, change.decision
        address, before, after = format_address(change.address), None, None
        old_type = self._context.catalog.get(record.implementation) if record else None
        if record and (record.has_served or not desired):
            before = self._properties.stored(old_type, record)
        if desired:
            is_empty = change.address not in self._holders
            after = self._properties.of(desired.type, desired.props, desired.names, change.is_nested, is_empty)
        elif decision.action is Action.KEEP:
            after = before
        if before and after:
            before, after = dict(before), dict(after)
            for name in before.keys() & after.keys():
                before[name], after[name] = equally_secret(before[name], after[name])
        if desired or address not in self.places:
            self.places[address] = (desired.at, desired.properties_at) if desired else (NOWHERE, NOWHERE)
        type = desired.type if desired else old_type
        is_new = decision.action in (Action.CREATE, Action.REPLACE)
        physical_id = record.shown_id if record else None
        return {
            "address": address,
            # The registry can give a type any other name, which must not hide it from a policy.
            "type": change.type if type is None or isinstance(type, TemplateType) else type.name,
            "declared_type": change.type,
            "action": decision.action.value,
            "certain": decision.is_certain,
            "harm": change.harm_label,
            "forgets": change.forgets,
            "nested": change.is_nested,
            "external": bool(desired.external_id if desired else record and record.origin.is_external),
            "sample": False,
            "physical_id": physical_id,
            "id": masked(id_to_come(change.address)) if is_new else physical_id,
            "before": before,
            "after": after,
            "unknown": [name for name, value in (after or {}).items() if not is_known(value)],
            "security_rules": rules_of(type, after or {}),
        }

    def _details(self, change: Change, entry: Json) -> Json:
        record, desired, action = change.record, change.desired, change.decision.action
        old = rules_of(self._context.catalog.get(record.implementation), entry["before"] or {}) if record else []
        new = entry["security_rules"]
        removed = [] if change.forgets else lacking(old, new)
        rules = {"added": lacking(new, old) if action is Action.UPDATE else new, "removed": removed}
        if drift := change.repaired_rules:
            rules = {"added": rules["added"] + drift["removed"], "removed": rules["removed"] + drift["added"]}
        given = {}
        if desired and action is Action.CREATE:
            left_out = set(defaulted(desired.type, desired.props)) - desired.stated
            given = {name: value for name, value in entry["after"].items() if name not in left_out}
        return {"new_properties": masked(given), "security_rules": masked(rules)}

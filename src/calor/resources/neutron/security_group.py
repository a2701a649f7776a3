"""Security groups, with the rules written inside them."""

import asyncio
from collections.abc import Collection as Names
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from calor.cloud.collection import SECURITY_GROUPS, Document
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, users
from calor.resources.neutron.base import NeutronType
from calor.resources.neutron.group_listing import security_groups
from calor.resources.neutron.inline_rules import OPEN_EGRESS, group_notes, stated_inline, wanted_rules
from calor.resources.neutron.rbac import SHARES
from calor.resources.neutron.security_group_usage import GroupQuota
from calor.resources.neutron.security_rule import (
    REMOTE_GROUP,
    RULE_PROPERTIES,
    RULES,
    describe_rule,
    keep_mark,
    rule_creation,
    rule_fields,
    rule_key,
)
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Secret, Value, has_secret, is_known
from calor.types.contract import SELF, ComparedRules, Instance, Peer, Wait
from calor.types.dependents import Dependent, Standing, TakesAlong, UsedBy
from calor.types.differences import by_hand, entries, needs_update
from calor.types.features import FeatureUse
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.rest import COMMIT_FIRST
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Effect, Prop
from calor.types.search import Creation


def _outline(rules: list[Json], default_egress: list[Document]) -> set[tuple[str, str]]:
    return {(key, rule["description"]) for key, rule in wanted_rules(rules, "itself", default_egress).items()}


def _creation(obj: Instance, group: str, fields: Document, token: str) -> Creation:
    return rule_creation(obj, group, fields)


class _Rules:
    """Updates one group's rules to match its template, and leaves alone the rules that others created.

    The group owns the rules that it created, and those in `data["inherited"]`: Neutron's default egress rules, and
    rules that it took over from another resource.
    """

    def __init__(self, obj: Instance, group: Document) -> None:
        self.obj, self.group = obj, group
        self.present = {rule_key(rule): rule for rule in group["security_group_rules"]}

    def _is_own(self, rule: Document) -> bool:
        is_inherited = rule["id"] in group_notes(self.obj)["inherited"] and not keep_mark(rule["id"]).is_on(self.group)
        return is_inherited or rule["id"] in self.obj.made.values()

    async def apply(self) -> Wait | None:
        obj = self.obj
        if "inherited" not in group_notes(obj):
            egress = [rule for rule in self.present.values() if rule["direction"] == "egress"]
            group_notes(obj)["inherited"] = [rule["id"] for rule in egress]
            group_notes(obj)["egress"] = [rule_fields(rule, rule["remote_group_id"]) for rule in egress]
            if not obj.changed and (born := [rule["id"] for rule in self.present.values() if rule not in egress]):
                group_notes(obj)["born_with"] = born  # An operator can configure default ingress rules too.
            return COMMIT_FIRST
        wanted, manual_rules = self._wanted(), await self._manual_rules() if by_hand("rules") in obj.changed else []
        # New rules come first, so that traffic which both the old and the new ones allow is never cut.
        for key, fields in wanted.items():
            await self._ensure(key, fields)
        for key, rule in self.present.items():
            if key not in wanted:
                await self._drop(key, rule)
        for rule in manual_rules:
            await RULES.delete(obj.cloud, rule["id"])
        return None

    def _wanted(self) -> dict[str, Document]:
        egress = group_notes(self.obj).get("egress", [rule for rule in OPEN_EGRESS if rule_key(rule) in self.present])
        return wanted_rules(self.obj.props["rules"], self.group["id"], egress)

    async def _manual_rules(self) -> list[Document]:
        """The manually added rules: those that belong neither to this group nor to a resource of any stack."""
        data, wanted = group_notes(self.obj), self._wanted()
        known = {*data.get("inherited", ()), *data.get("born_with", ()), *self.obj.made.values()}
        if not self.obj.props["rules"]:  # An imported group keeps its rules until the template states some.
            known.update(data.get("found_with", ()))
        others = (rule for key, rule in self.present.items() if key not in wanted and rule["id"] not in known)
        return [rule for rule in others if not await self.obj.is_held(rule["id"])]

    def _missing_rules(self) -> list[Document]:
        return [rule for key, rule in self._wanted().items() if key not in self.present]

    async def drift(self) -> Json:
        added, removed = await self._manual_rules(), self._missing_rules()
        return entries("rules", sorted(map(describe_rule, added)), sorted(map(describe_rule, removed)))

    async def compared(self) -> ComparedRules:
        manual = await self._manual_rules()
        added, removed = (
            [(describe_rule(rule), self._shown(rule)) for rule in rules] for rules in (manual, self._missing_rules())
        )
        kept = [await self._shown_safely(rule) for rule in self.present.values() if rule not in manual]
        return ComparedRules("rules", added, removed, kept)

    def _shown(self, rule: Document) -> Json:
        remote = rule.get("remote_group_id") or rule.get("remote_address_group_id")
        return rule_fields(rule, "self" if remote == self.group["id"] else remote)

    async def _shown_safely(self, rule: Document) -> Value:
        """A rule that is a resource of its own, in any stack, may have been given a hidden value."""
        holder = None if self._is_own(rule) else await self.obj.foreign(rule["id"])
        return Secret(self._shown(rule)) if holder and has_secret(holder.props) else self._shown(rule)

    async def _ensure(self, key: str, fields: Document) -> None:
        obj, rule = self.obj, self.present.get(key)
        if rule and self._is_own(rule):
            if (rule.get("description") or "") == fields["description"]:
                return
            await RULES.delete(obj.cloud, rule["id"])  # Rules are immutable, and Neutron rejects duplicates.
        # The wanted rule exists but is not ours, so an update takes it over. During a create, such a rule can only come
        # from our own request whose reply was lost, and `make` below finds it.
        elif rule and obj.changed:
            if rule["id"] not in group_notes(obj)["inherited"]:
                await keep_mark(rule["id"]).put_on(obj.cloud, self.group)
                group_notes(obj)["inherited"] = [*group_notes(obj)["inherited"], rule["id"]]
            return
        if key in obj.made:
            obj.forget(key)
        await obj.make(key, partial(_creation, obj, self.group["id"], fields))

    async def _drop(self, key: str, rule: Document) -> None:
        if self._is_own(rule):
            await RULES.delete(self.obj.cloud, rule["id"])
            self.obj.forget(key)
        else:
            # A rule that was added manually, then listed in the template, and now removed from it, must be deleted.
            stated = wanted_rules(self.obj.old.get("rules", []), self.group["id"], [])
            if key in stated and not await self.obj.is_held(rule["id"]):
                await RULES.delete(self.obj.cloud, rule["id"])
            group_notes(self.obj)["inherited"] = [id for id in group_notes(self.obj)["inherited"] if id != rule["id"]]
            await keep_mark(rule["id"]).take_off(self.obj.cloud, self.group)


async def _note_own_rules(existing: "Existing[SecurityGroup]") -> None:
    """On import, take ownership of only the rules in the template.

    Others belong to rule resources or were added manually.
    """
    obj = existing.obj
    if (group := await existing.type.fetch(obj)) is None:
        return
    present = {rule_key(rule): rule["id"] for rule in group["security_group_rules"]}
    states_egress = any(rule["direction"] == "egress" for rule in obj.props["rules"])
    egress = [rule for rule in OPEN_EGRESS if states_egress or rule_key(rule) in present]
    wanted = wanted_rules(obj.props["rules"], group["id"], egress)
    group_notes(obj).update({"egress": egress, "inherited": [id for key, id in present.items() if key in wanted]})
    if existing.keeps("rules"):
        group_notes(obj)["found_with"] = [id for key, id in present.items() if key not in wanted]


async def _rules_deleted_with_group(obj: Instance) -> Sequence[Dependent]:
    """The rules that Neutron deletes with a group: its own, and other groups' rules that refer to it."""
    id = str(obj.id)
    group, naming = await asyncio.gather(
        SECURITY_GROUPS.get(obj.cloud, id),
        RULES.having(obj.cloud, "remote_group_id", id),
    )
    declared = wanted_rules(obj.props.get("rules", []), id, OPEN_EGRESS)
    own = {*obj.made.values(), *group_notes(obj).get("inherited", ()), *group_notes(obj).get("born_with", ())}

    def inside(rule: Document) -> Dependent:
        is_own = rule["id"] in own or rule_key(rule) in declared or not obj.props
        return Dependent("security rule", rule["id"], rule_key(rule), Standing.PART if is_own else Standing.ADDITION)

    def outside(rule: Document) -> Dependent:
        other = rule["security_group_id"]
        return Dependent("security rule", rule["id"], f"of security group {other}", known_as=(other,))

    rules = group["security_group_rules"] if group else ()
    return [*map(inside, rules), *(outside(each) for each in naming if each["security_group_id"] != id)]


class SecurityGroup(NeutronType):
    """A set of rules that let traffic through to the ports that have the group."""

    name = "OS::Neutron::SecurityGroup"
    api = SECURITY_GROUPS
    lookup = NameLookup("neutron.security_group", api, detail=lambda group: group.get("description") or "")
    quota = GroupQuota()
    dependents = TakesAlong(_rules_deleted_with_group) | SHARES | UsedBy(users.of_security_groups)
    keeps_added = ("rules",)
    properties = {
        "name": base.NAME,
        "description": Prop("string", "What the group is for.", change=IN_PLACE),
        "rules": Prop(
            "list",
            "The traffic to let through. All outgoing traffic passes unless a rule here is for egress.",
            default=[],
            unordered=True,
            change=INTERRUPTS,
            sent_as="",
            items=Prop(
                "map",
                keys={
                    **RULE_PROPERTIES,
                    "remote_mode": Prop(
                        "string",
                        "Which key names the other end. With `remote_group_id` and no id, it is this group.",
                        default="remote_ip_prefix",
                        constraints=[AllowedValues(["remote_ip_prefix", "remote_group_id"])],
                    ),
                    "remote_group_id": REMOTE_GROUP,
                },
            ),
        ),
        "stateful": Prop(
            "boolean",
            "Whether replies pass without a rule of their own.",
            change=INTERRUPTS,
            needs=Extension("stateful-security-group"),
        ),
    }
    attributes = {"show": SHOW}
    importer = ById(_note_own_rules, listing=Listing(security_groups, 60))

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props.get("name") == "default":
            yield Invalid("bad-value", 'A security group cannot be named "default"', "name")

    def features_used(self, props: Json) -> Iterable[FeatureUse]:
        return () if props.get("stateful") is True else super().features_used(props)  # True is never sent.

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "stateful" and old.get(name, True) is new.get(name, True):
            return None
        if name != "rules" or not isinstance(new[name], list):
            return super().effect(name, old, new)
        known = [rule for rule in new[name] if is_known(rule)]
        unsure = [rule for rule in new[name] if not is_known(rule)]
        keeps_egress = all(isinstance(rule, dict) and rule["direction"] == "ingress" for rule in unsure)
        before, after = _outline(old.get(name, []), OPEN_EGRESS), _outline(known, OPEN_EGRESS if keeps_egress else [])
        if before == after and not unsure:
            return None
        return IN_PLACE if before <= after else INTERRUPTS

    def security_rules(self, props: Json) -> Iterable[tuple[tuple[str | int, ...], Value]]:
        rules = props.get("rules", [])
        if not isinstance(rules, list):
            return [(("rules",), rules)]
        return [(("rules", index), stated_inline(rule)) for index, rule in enumerate(rules)]

    def request(self, obj: Instance) -> Document:
        # True is the default, and a cloud without stateless groups refuses the field.
        return {field: value for field, value in super().request(obj).items() if (field, value) != ("stateful", True)}

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        return await _Rules(obj, found).apply() if "rules" in names or needs_update(obj, "rules") else None

    async def compare(self, obj: Instance, found: Document) -> Json:
        return await super().compare(obj, found) | await _Rules(obj, found).drift()

    async def compare_rules(self, obj: Instance) -> ComparedRules | None:
        found = await self.fetch(obj)
        return await _Rules(obj, found).compared() if found else None

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return [*(id for key, id in made.items() if key != SELF), *group_notes(peer).get("inherited", ())]

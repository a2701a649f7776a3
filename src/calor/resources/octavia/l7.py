"""Policies that route a listener's requests by their content, and their rules."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from dataclasses import replace

from calor.cloud.collection import Collection, Document, octavia
from calor.cloud.names import NameLookup
from calor.resources.octavia import base, listing
from calor.resources.octavia.base import L7_POLICIES, BalancerPart, inside, reference
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import Instance
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool", "REDIRECT_TO_URL": "redirect_url"}
_LAST = 2**31 - 1


class L7Policy(BalancerPart):
    """What a listener does with the requests that match all of some rules.

    Octavia numbers a listener's policies from 1 without gaps, as they come. Where the order matters, use `depends_on`
    to have them made in the order of their positions. Removing `position` moves the policy to the end.
    """

    name = "OS::Octavia::L7Policy"
    uncompared = ("position",)  # Adding or removing other policies changes it.
    api = L7_POLICIES
    importer = ById(listing=Listing(listing.l7_policies, 350))
    lookup = NameLookup("octavia.l7policy", api, "L7 policy")
    dependents = base.contains(api, {"rules": "L7 rule"})
    cleared = {"description": "", "position": _LAST}
    properties = {
        "name": base.NAME,
        "description": replace(base.DESCRIPTION, default=None),
        "listener": reference("octavia.listener", "Its listener.", "listener_id", required=True),
        "action": Prop(
            "string",
            "What happens to a request that matches.",
            required=True,
            constraints=[AllowedValues(["REJECT", *_TARGETS])],
            change=IN_PLACE,
        ),
        "redirect_pool": replace(
            reference("octavia.pool", "The pool, for `REDIRECT_TO_POOL`.", "redirect_pool_id"), change=IN_PLACE
        ),
        "redirect_url": Prop("string", "The URL, for `REDIRECT_TO_URL`.", change=IN_PLACE),
        "position": Prop(
            "number",
            "Its place among the listener's policies; last by default.",
            constraints=[Range(1)],
            change=IN_PLACE,
        ),
        "admin_state_up": base.ADMIN_STATE_UP,
    }
    attributes = {
        "rules": Attr("list", "Its rules, each as a map with an `id`.", live=True, shape=[{"id": None}]),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if is_known(props["action"]):
            for action, target in _TARGETS.items():
                if props["action"] == action and target not in props:
                    yield Invalid("missing-property", f"The action {action} needs {target}", "action")
                elif props["action"] != action and target in props and is_known(props[target]):
                    yield Invalid("bad-value", f"{target} is only for the action {action}", target)

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        # Send the action and its target together: Octavia validates them against each other, not against stored values.
        together = ["action", *_TARGETS.values()]
        fields = super().fields(obj, [*names, *together] if set(together) & set(names) else names)
        if fields.get("position"):
            fields["position"] = int(min(fields["position"], _LAST))
        return fields


class L7Rule(BalancerPart):
    """A test that a request must pass for an L7 policy to take it.

    It cannot have an `external_id`.
    """

    name = "OS::Octavia::L7Rule"
    api = octavia("rule")
    importer = ById(listing=Listing(listing.l7_rules, 360))
    found_by = ("type", "compare_type", "key", "value", "invert")
    properties = {
        "l7policy": reference("octavia.l7policy", "Its policy.", "", required=True),
        "type": Prop(
            "string",
            "The part of the request to look at.",
            required=True,
            constraints=[AllowedValues(["HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"])],
            change=IN_PLACE,
        ),
        "key": Prop("string", "The name of the header or cookie.", change=IN_PLACE),
        "compare_type": Prop(
            "string",
            "How that part is compared with the value.",
            required=True,
            constraints=[AllowedValues(["REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"])],
            change=IN_PLACE,
        ),
        "value": Prop("string", "What to compare with.", required=True, change=IN_PLACE),
        "invert": Prop("boolean", "Whether requests pass by not matching.", default=False, change=IN_PLACE),
        "admin_state_up": base.ADMIN_STATE_UP,
    }
    attributes = {"show": SHOW}

    def collection(self, obj: Instance) -> Collection:
        return inside(L7_POLICIES, obj.props.get("l7policy"), self.api)

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["type"] in ("HEADER", "COOKIE") and "key" not in props:
            yield Invalid("missing-property", "A rule on a header or a cookie needs its name in key", "type")

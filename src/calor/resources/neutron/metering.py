"""Counting the traffic that passes a project's routers."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from dataclasses import replace
from ipaddress import ip_interface, ip_network

from calor.cloud.collection import Document, neutron
from calor.cloud.features import Extension
from calor.resources.neutron import base
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.formats import has_format
from calor.template.values import Json, Value
from calor.types.contract import Claim, Instance
from calor.types.dependents import NO_DEPENDENTS, ReferredBy, Standing
from calor.types.importer import ById
from calor.types.listing import NOT_LISTED
from calor.types.rest import RestType
from calor.types.schema import REPLACE, SHOW, Attr, Effect, Harm, Prop
from calor.types.usage import NO_QUOTA
from calor.types.users import Consequence

METERING_LABELS = neutron("metering_labels", "/metering/metering-labels")
METERING_RULES = neutron("metering_label_rules", "/metering/metering-label-rules")


class MeteringLabel(RestType):
    """A counter of the traffic through a project's routers; for administrators."""

    name = "OS::Neutron::MeteringLabel"
    needs_feature = Extension("metering")
    service = "network"
    api = METERING_LABELS
    importer = ById(listing=NOT_LISTED)  # Only administrators have them.
    quota = NO_QUOTA
    dependents = ReferredBy(METERING_RULES, "metering_label_id", Consequence.DESTROYED, "metering rule", Standing.PART)
    loss = Harm.NONE
    # The description is immutable, so it cannot hold a recovery token.
    found_by = ("name", "description", "shared")
    filters = ("name",)
    properties = {
        "name": replace(base.NAME, change=REPLACE),
        "description": replace(base.DESCRIPTION, change=REPLACE),
        "shared": Prop("boolean", "Whether it counts for the routers of every project.", default=False),
    }
    attributes = {
        "name": base.NAME_ATTR,
        "description": Attr("string", "What it is for."),
        "shared": Attr("string", "Whether it counts for every project."),
        "show": SHOW,
    }


def _is_excluded(props: Json) -> Value:
    # Heat's schema has the string "False" as the default.
    return False if props["excluded"] == "False" else props["excluded"]


class MeteringRule(RestType):
    """Says which traffic a metering label counts; for administrators."""

    name = "OS::Neutron::MeteringRule"
    needs_feature = Extension("metering")
    service = "network"
    api = METERING_RULES
    importer = ById(listing=NOT_LISTED)
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.NONE
    found_by = ("metering_label_id", "remote_ip_prefix", "direction", "excluded")
    filters = ("metering_label_id",)
    properties = {
        "metering_label_id": Prop("string", "The id of its label.", required=True),
        "remote_ip_prefix": Prop("string", "The addresses whose traffic it matches.", required=True),
        "direction": Prop(
            "string",
            "Which way the traffic goes.",
            default="ingress",
            constraints=[AllowedValues(["ingress", "egress"])],
        ),
        "excluded": Prop("boolean", "Whether that traffic is left out of the count.", default="False"),
    }
    attributes = {
        "metering_label_id": Attr("string", "The id of its label."),
        "remote_ip_prefix": Attr("string", "The addresses whose traffic it matches."),
        "direction": Attr("string", "Which way the traffic goes."),
        "excluded": Attr("string", "Whether that traffic is left out of the count."),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if isinstance(prefix := props["remote_ip_prefix"], str) and not has_format("ip_or_cidr", prefix):
            yield Invalid("bad-value", "remote_ip_prefix is not an IP address or a network", "remote_ip_prefix")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return None if name == "excluded" and _is_excluded(old) is _is_excluded(new) else super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(prefix := props["remote_ip_prefix"], str) and has_format("ip_or_cidr", prefix):
            block = ip_network(prefix, strict=False)
            key = ("metered blocks", block.version, props["direction"], _is_excluded(props), props["metering_label_id"])
            yield Claim(key, "remote_ip_prefix", f"block {block}", lendable=False, span=(int(block[0]), int(block[-1])))

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        """The request fields, normalised as Neutron shows them, so that a search after a lost reply can match them."""
        prefix = str(ip_interface(obj.props["remote_ip_prefix"]))
        return super().fields(obj, names) | {"excluded": _is_excluded(obj.props), "remote_ip_prefix": prefix}

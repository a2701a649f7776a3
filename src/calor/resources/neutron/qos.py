"""QoS policies and their rules."""

from collections.abc import Iterable

from calor.cloud.collection import neutron
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, users
from calor.resources.neutron.base import NeutronType, guarantees_of, is_set
from calor.resources.neutron.children import ChildType
from calor.resources.neutron.rbac import SHARES
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Key
from calor.types.dependents import NO_DEPENDENTS, Dependent, Standing, TakesAlong, UsedBy
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop
from calor.types.usage import NO_QUOTA

QOS_POLICIES = neutron("policies", "/qos/policies", "policy")

_DIRECTIONS = ["egress", "ingress"]
_OF_ANY_RULE = {
    "policy": base.required_name("neutron.qos_policy", "The policy it belongs to."),
    "tenant_id": Prop("string", "Unused: a rule belongs to its policy's project.", sent_as=""),
}


def _direction(*others: str) -> Prop:
    allowed = [AllowedValues([*others, *_DIRECTIONS])]
    description = "The traffic it applies to, as seen from the server."
    return Prop("string", description, default="egress", constraints=allowed, change=IN_PLACE)


def _amount(description: str, default: int | None = None) -> Prop:
    required = default is None
    return Prop("integer", description, required=required, default=default, constraints=[Range(0)], change=IN_PLACE)


async def _rules(obj: Instance) -> list[Dependent]:
    policy = await QOS_POLICIES.get(obj.cloud, str(obj.id)) or {}
    return [Dependent("QoS rule", each["id"], standing=Standing.PART) for each in policy.get("rules", ())]


class QoSPolicy(NeutronType):
    """A set of rules that shape the traffic of the ports and networks that have it.

    A port or network of the stack that has the policy is made after the policy's minimum rules, because Neutron
    will not add those once a server has the port.
    """

    name = "OS::Neutron::QoSPolicy"
    needs_feature = Extension("qos")
    api = QOS_POLICIES
    lookup = NameLookup("neutron.qos_policy", api, "QoS policy")
    quota = NO_QUOTA
    dependents = TakesAlong(_rules) | SHARES | UsedBy(users.of_qos_policies)
    loss = Harm.NONE
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "shared": base.SHARED,
        "tenant_id": base.TENANT_ID,
    }
    attributes = {"rules": Attr("list", "Its rules, of every kind.", live=True), "show": SHOW}


class _Rule(ChildType):
    """A policy has at most one rule of each kind for each direction."""

    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    parent_api, parent_property = QOS_POLICIES, "policy"
    found_by = ("direction", "max_kbps", "max_burst_kbps", "dscp_mark", "min_kbps", "min_kpps")
    loss = Harm.NONE

    def problems(self, props: Json) -> Iterable[Invalid]:
        if is_set(props, "tenant_id"):
            message = "tenant_id has no effect: a rule belongs to its policy's project"
            yield Invalid("warn-unused-property", message, "tenant_id", hint="remove it")

    def claims(self, props: Json) -> Iterable[Claim]:
        for direction in _DIRECTIONS if props.get("direction") == "any" else [props.get("direction")]:
            key = ("qos rule", self.api.singular, direction, props["policy"])
            yield Claim(key, "policy", "the policy's place for such a rule", lendable=False)


class _Guarantee(_Rule):
    def offers(self, props: Json) -> Iterable[Key]:
        return [guarantees_of(props["policy"])]


class QoSBandwidthLimitRule(_Rule):
    """Caps the bandwidth of each port that has the policy."""

    name = "OS::Neutron::QoSBandwidthLimitRule"
    needs_feature = Extension("qos")
    api = neutron("bandwidth_limit_rules", "/bandwidth_limit_rules")
    properties = {
        **_OF_ANY_RULE,
        "max_kbps": _amount("The cap, in kilobits a second."),
        "max_burst_kbps": _amount("How much may pass in a burst, in kilobits.", default=0),
        "direction": _direction(),
    }


class QoSDscpMarkingRule(_Rule):
    """Marks the packets that leave each port that has the policy."""

    name = "OS::Neutron::QoSDscpMarkingRule"
    needs_feature = Extension("qos")
    api = neutron("dscp_marking_rules", "/dscp_marking_rules")
    properties = {
        **_OF_ANY_RULE,
        "dscp_mark": Prop(
            "integer",
            "The DSCP value to put in their IP headers.",
            required=True,
            constraints=[AllowedValues([0, *range(8, 41, 2), 46, 48, 56])],
            change=IN_PLACE,
        ),
    }


class QoSMinimumBandwidthRule(_Guarantee):
    """Guarantees some bandwidth to each port that has the policy."""

    name = "OS::Neutron::QoSMinimumBandwidthRule"
    needs_feature = Extension("qos")
    api = neutron("minimum_bandwidth_rules", "/minimum_bandwidth_rules")
    properties = {
        **_OF_ANY_RULE,
        "min_kbps": _amount("The guarantee, in kilobits a second."),
        "direction": _direction(),
    }


class QoSMinimumPacketRateRule(_Guarantee):
    """Guarantees a packet rate to each port that has the policy."""

    name = "OS::Neutron::QoSMinimumPacketRateRule"
    needs_feature = Extension("qos-pps-minimum")
    api = neutron("minimum_packet_rate_rules", "/minimum_packet_rate_rules")
    properties = {
        **_OF_ANY_RULE,
        "min_kpps": _amount("The guarantee, in thousands of packets a second."),
        "direction": _direction("any"),
    }

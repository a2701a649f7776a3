"""Segments: the layer-2 domains that a network is made of."""

from collections.abc import Collection as Names
from collections.abc import Iterable

from calor.cloud.collection import Document, neutron
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base
from calor.resources.neutron.base import NeutronType, is_set, subnets_of
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Key
from calor.types.dependents import NO_DEPENDENTS
from calor.types.schema import SHOW, Prop
from calor.types.usage import NO_QUOTA

SEGMENTS = neutron("segments")
NETWORK_TYPE = Prop(
    "string",
    "How its traffic is carried.",
    required=True,
    constraints=[AllowedValues(["local", "vlan", "vxlan", "gre", "geneve", "flat"])],
)

_UNSUITED = {"segmentation_id": ("local", "flat"), "physical_network": ("vxlan", "gre", "geneve", "local")}
_NEEDED = {"segmentation_id": ("vlan",), "physical_network": ("flat", "vlan")}
_LAST_VLAN = 4094


def segment_claims(segment: Json, property: str) -> Iterable[Claim]:
    kind, physical, number = (segment.get(key) for key in ("network_type", "physical_network", "segmentation_id"))
    if kind == "flat" or number:
        key = ("segment", kind, physical or None, str(number) if isinstance(number, int) else number)
        yield Claim(key, property, "its provider segment", lendable=False, must_be_unused=True)


def unsuited_properties(segment: Json) -> Iterable[Invalid]:
    kind = segment["network_type"]
    for name, kinds in _UNSUITED.items():
        if kind in kinds and is_set(segment, name):
            yield Invalid("conflicting-properties", f"{name} not allowed for network type {kind}", name)


class Segment(NeutronType):
    """A further layer-2 domain of a network, as in a routed provider network; for administrators.

    Neutron cannot move a subnet to another segment, so a plan that replaces a segment under a subnet that stays is
    refused.
    """

    name = "OS::Neutron::Segment"
    needs_feature = Extension("segment")
    api = SEGMENTS
    lookup = NameLookup("neutron.segment", api)
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "network": base.required_name("neutron.network", "The network it is part of.", sent_as="network_id"),
        "network_type": NETWORK_TYPE,
        "physical_network": Prop("string", "The physical network under it; for `flat` and `vlan`."),
        "segmentation_id": Prop(
            "integer", "Its VLAN or tunnel number. Neutron can choose a tunnel's.", constraints=[Range(1)]
        ),
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from unsuited_properties(props)
        kind, number = props["network_type"], props.get("segmentation_id")
        for name, kinds in _NEEDED.items():
            if kind in kinds and not props.get(name):
                yield Invalid("missing-property", f"{name} is required for network type {kind}", "network_type")
        if kind == "vlan" and isinstance(number, int) and number > _LAST_VLAN:
            yield Invalid("bad-value", f"A VLAN's number is at most {_LAST_VLAN}", "segmentation_id")

    def claims(self, props: Json) -> Iterable[Claim]:
        return segment_claims(props, "segmentation_id")

    def offers(self, props: Json) -> Iterable[Key]:
        # Neutron refuses to delete a segment while ports are bound to it. Offering this key makes the network's ports
        # depend on the segment, so they are deleted first.
        return [subnets_of(props["network"])]

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        return {field: value or None for field, value in super().fields(obj, names).items()}

"""Networks."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict

from calor.cloud.collection import NETWORKS, SUBNETS, Document
from calor.cloud.errors import CloudError, UnknownUrl
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, listing, users
from calor.resources.neutron.agents import DHCP_AGENTS
from calor.resources.neutron.base import NeutronType, guarantees_of
from calor.resources.neutron.rbac import SHARES
from calor.resources.neutron.segment import NETWORK_TYPE, SEGMENTS, segment_claims, unsuited_properties
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Key, Wait
from calor.types.dependents import ReferredBy, Standing, UsedBy
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Prop
from calor.types.users import Consequence

_ZONES = Prop("list", "The availability zones to prefer.", unordered=True)
_PROPERTIES = {
    "name": base.NAME,
    "admin_state_up": base.ADMIN_STATE_UP,
    "tenant_id": base.TENANT_ID,
    "port_security_enabled": Prop(
        "boolean", "Whether its new ports have port security.", change=IN_PLACE, needs=Extension("port-security")
    ),
    "dns_domain": Prop(
        "string",
        "The domain of its ports' names.",
        constraints=[Custom("dns_domain")],
        change=IN_PLACE,
        needs=Extension("dns-integration"),
    ),
    "tags": base.TAGS,
}
_ATTRIBUTES = {
    "status": base.STATUS_ATTR,
    "subnets": Attr("list", "The ids of its subnets.", live=True),
    "segments": Attr("list", "Its segments, the one it was made with first.", live=True),
    "show": SHOW,
}


INSIDE_NETWORK = (
    ReferredBy(SUBNETS, "network_id", Consequence.DESTROYED)
    | ReferredBy(SEGMENTS, "network_id", Consequence.DESTROYED, standing=Standing.PART)
    | SHARES
)


class _Notes(TypedDict, total=False):
    former_mtu: int | None  # what the network had before an update set `mtu` in `value_specs`
    asked_mtus: list[str]  # what updates have asked for since, whether or not Neutron took it


_notes = data_as(_Notes)
_IPV6_MTU = 1280  # Neutron refuses a smaller one on a network with an IPv6 subnet.


def _is_chosen(mtu: object) -> bool:
    return mtu not in (None, 0, "0")


def _reach(network: Json) -> str:
    return "external" if network.get("router:external") else "shared" if network.get("shared") else ""


class _Network(NeutronType):
    api = NETWORKS
    lookup = NameLookup("neutron.network", api, detail=_reach)
    quota = CountsForOwner("network")
    dependents = INSIDE_NETWORK | UsedBy(users.of_networks)
    busy_statuses = ("BUILD",)

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        values = await super().read(obj, names)
        if "segments" in values:
            try:
                segments = await SEGMENTS.list(obj.cloud, {"network_id": obj.id})
            except CloudError as error:
                # Only administrators may list segments, and not every cloud has them.
                if error.status != 403 and not isinstance(error, UnknownUrl):
                    raise
                segments = []
            values["segments"] = sorted(segments, key=lambda segment: segment.get("name") is not None)
        return values


class Net(_Network):
    """An isolated layer-2 network.

    Removing `dhcp_agent_ids` leaves it on the agents that it is on.

    Removing `mtu` from `value_specs` resets the MTU. Neutron cannot reset it once the network has subnets. calor then
    sets the MTU that it saw before an update added `mtu`, or else leaves it as it is.
    """

    name = "OS::Neutron::Net"
    importer = ById(listing=Listing(listing.networks, 20))
    properties = {
        **_PROPERTIES,
        "shared": base.SHARED,
        "value_specs": base.VALUE_SPECS,
        "dhcp_agent_ids": Prop(
            "list", "The DHCP agents that serve it; for administrators.", unordered=True, change=IN_PLACE, sent_as=""
        ),
        "qos_policy": base.QOS_POLICY,
        "availability_zone_hints": _ZONES,
    }
    attributes = {
        **_ATTRIBUTES,
        "name": base.NAME_ATTR,
        "admin_state_up": base.ADMIN_STATE_ATTR,
        "tenant_id": base.TENANT_ID_ATTR,
        "port_security_enabled": Attr("boolean", "Whether its new ports have port security."),
        "mtu": Attr("integer", "Its largest packet, in bytes.", changes_with=["value_specs"]),
        "qos_policy_id": base.QOS_POLICY_ATTR,
        "l2_adjacency": Attr("boolean", "Whether all its ports reach each other at layer 2."),
    }

    def claims(self, props: Json) -> Iterable[Claim]:
        specs = props.get("value_specs")
        if isinstance(specs, dict):
            yield from segment_claims({key.removeprefix("provider:"): specs[key] for key in specs}, "value_specs")

    def awaits(self, props: Json) -> Iterable[Key]:
        return [guarantees_of(props.get("qos_policy"))]

    async def update(self, obj: Instance) -> Wait | None:
        had_mtu, has_mtu = (_is_chosen(each.get("value_specs", {}).get("mtu")) for each in (obj.old, obj.props))
        notes = _notes(obj)
        if has_mtu and not had_mtu:
            before, asked, present = dict(notes), notes.get("asked_mtus", []), (await self.existing(obj)).get("mtu")
            if str(present) not in asked:
                notes["former_mtu"] = present
            notes["asked_mtus"] = sorted({*asked, str(obj.props["value_specs"]["mtu"])})
            if notes != before:
                return COMMIT_FIRST
        wait = await super().update(obj)
        if not (wait or has_mtu):
            notes.pop("former_mtu", None)
            notes.pop("asked_mtus", None)
        return wait

    async def changes(self, obj: Instance, found: Document) -> Document:
        wanted = await super().changes(obj, found)
        if "mtu" not in wanted or _is_chosen(wanted["mtu"]):
            return wanted
        asked, had_mtu = _notes(obj).get("asked_mtus"), _is_chosen(obj.old.get("value_specs", {}).get("mtu"))
        if asked and not had_mtu and str(found["mtu"]) not in asked:
            del wanted["mtu"]  # The update that asked for one failed, so this MTU is not calor's to reset.
        elif found.get("subnets"):
            # An MTU of 0 asks for the default, but Neutron refuses it as too small for any subnet.
            former = _notes(obj).get("former_mtu") or found["mtu"]
            six = {"network_id": found["id"], "ip_version": 6}
            is_too_small = former < _IPV6_MTU and await SUBNETS.list(obj.cloud, six)
            wanted["mtu"] = found["mtu"] if is_too_small else former
        return wanted

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        # If the template no longer has `dhcp_agent_ids`, leave the network on its current agents.
        agents = obj.props.get("dhcp_agent_ids")
        if "dhcp_agent_ids" in names and (agents or (agents == [] and obj.old.get("dhcp_agent_ids"))):
            await DHCP_AGENTS.place(obj.cloud, found["id"], agents)
        return await super().complete(obj, found, names)


class ProviderNet(_Network):
    """A network that an administrator maps onto a physical one.

    Neutron cannot change its type, physical network or zone hints, so those changes are refused in the plan.
    """

    name = "OS::Neutron::ProviderNet"
    frozen = ("network_type", "physical_network", "availability_zone_hints")
    properties = {
        **_PROPERTIES,
        "network_type": replace(NETWORK_TYPE, change=INTERRUPTS, sent_as="provider:network_type"),
        "physical_network": Prop(
            "string", "The physical network under it.", change=INTERRUPTS, sent_as="provider:physical_network"
        ),
        "segmentation_id": Prop(
            "string", "Its VLAN or tunnel number.", change=INTERRUPTS, sent_as="provider:segmentation_id"
        ),
        "shared": replace(base.SHARED, default=True),
        "router_external": Prop(
            "boolean",
            "Whether routers may use it as a gateway.",
            default=False,
            change=IN_PLACE,
            sent_as="router:external",
        ),
        "availability_zone_hints": replace(_ZONES, change=IN_PLACE),
    }
    attributes = _ATTRIBUTES

    def problems(self, props: Json) -> Iterable[Invalid]:
        return unsuited_properties(props)

    def claims(self, props: Json) -> Iterable[Claim]:
        return segment_claims(props, "segmentation_id")

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        fields = super().fields(obj, names)
        fields |= {field: None for field, value in fields.items() if value == ""}
        if (number := fields.get("provider:segmentation_id")) and number.isdecimal():
            fields["provider:segmentation_id"] = int(number)  # Neutron shows an integer, so compare with one.
        return fields

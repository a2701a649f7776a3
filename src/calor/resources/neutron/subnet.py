"""Subnets."""

import ipaddress
from collections.abc import Collection as Names
from collections.abc import Iterable
from ipaddress import ip_network
from typing import TypedDict

from calor.cloud.collection import SUBNETS, Document
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, listing, users
from calor.resources.neutron.addresses import first_host, pools_around
from calor.resources.neutron.base import NeutronType, conflicts, is_set, needs_one_of, subnets_of
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.diagnostics import Invalid
from calor.template.formats import has_format
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Instance, Key, Wait
from calor.types.dependents import UsedBy
from calor.types.differences import canonical, differ
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Prop, old_spelling

_NO_GATEWAY = ("", "~")
_ADDRESS = [Custom("ip_addr")]
_IPV6_MODES = [AllowedValues(["dhcpv6-stateful", "dhcpv6-stateless", "slaac"])]


class _Notes(TypedDict, total=False):
    chosen: Json  # what Neutron chose for the fields that the template left unstated


_notes = data_as(_Notes)


def _plain(cidr: str) -> str:
    return str(ip_network(cidr, strict=False))


def _gateway(obj: Instance, found: Document) -> str | None:
    chosen = _notes(obj).get("chosen", {}).get("gateway_ip")
    gateway: str | None = obj.props.get("gateway_ip", chosen)
    if gateway == "auto":
        return chosen or first_host(found["cidr"])
    return None if gateway in _NO_GATEWAY else gateway


async def _note_neutrons_choices(existing: "Existing[Subnet]") -> None:
    if found := await existing.type.fetch(existing.obj):
        # Given no property names, `complete` changes nothing. It only records the gateway and allocation pools that
        # Neutron chose.
        await existing.type.complete(existing.obj, found, ())


class Subnet(NeutronType):
    """A block of addresses on a network, with the settings that DHCP hands out.

    Removing `gateway_ip` or `allocation_pools` leaves none, unless Neutron chose them when the subnet was made.
    Neutron cannot move a subnet off its `segment`, so that change is refused in the plan.
    """

    name = "OS::Neutron::Subnet"
    api = SUBNETS
    lookup = NameLookup("neutron.subnet", api, detail=lambda subnet: subnet["cidr"])
    quota = CountsForOwner("subnet")
    is_part = True
    dependents = UsedBy(users.of_subnets)
    properties = {
        "name": base.NAME,
        "network": Prop(
            "string",
            "The network it is on.",
            required=True,
            constraints=[Custom("neutron.network")],
            sent_as="network_id",
        ),
        "network_id": old_spelling("network", "neutron.network"),
        "cidr": Prop("string", "Its block of addresses.", constraints=[Custom("net_cidr")]),
        "subnetpool": Prop(
            "string",
            "A pool to cut the block from.",
            constraints=[Custom("neutron.subnetpool")],
            sent_as="subnetpool_id",
        ),
        "prefixlen": Prop("integer", "The prefix length of the block to cut from the pool.", constraints=[Range(0)]),
        "ip_version": Prop("integer", "Its IP version.", default=4, constraints=[AllowedValues([4, 6])]),
        "gateway_ip": Prop(
            "string",
            "Its gateway's address: null for none, and `auto` or unstated for Neutron's choice.",
            keeps_empty=True,
            change=INTERRUPTS,
            sent_as="",
        ),
        "allocation_pools": Prop(
            "list",
            "The ranges from which ports get addresses; all but the gateway by default.",
            unordered=True,
            change=IN_PLACE,
            items=Prop(
                "map",
                keys={
                    "start": Prop("string", "The first address.", required=True, constraints=_ADDRESS),
                    "end": Prop("string", "The last address.", required=True, constraints=_ADDRESS),
                },
            ),
        ),
        "enable_dhcp": Prop("boolean", "Whether DHCP serves it.", default=True, change=INTERRUPTS),
        "dns_nameservers": Prop("list", "The name servers for its hosts, in order.", default=[], change=IN_PLACE),
        "host_routes": Prop(
            "list",
            "Further routes for its hosts.",
            unordered=True,
            change=IN_PLACE,
            items=Prop(
                "map",
                keys={
                    "destination": Prop("string", "Where it leads.", required=True, constraints=[Custom("net_cidr")]),
                    "nexthop": Prop("string", "The router to go through.", required=True, constraints=_ADDRESS),
                },
            ),
        ),
        "ipv6_ra_mode": Prop("string", "What its router advertisements say.", constraints=_IPV6_MODES),
        "ipv6_address_mode": Prop("string", "How its ports get IPv6 addresses.", constraints=_IPV6_MODES),
        "segment": Prop(
            "string",
            "The segment of a routed network that it is on.",
            constraints=[Custom("neutron.segment")],
            change=IN_PLACE,
            sent_as="segment_id",
            needs=Extension("segment"),
        ),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        "name": base.NAME_ATTR,
        "network_id": Attr("string", "The id of its network."),
        "tenant_id": base.TENANT_ID_ATTR,
        "allocation_pools": Attr(
            "list", "The ranges it allocates from.", changes_with=["gateway_ip"], shape=[{"start": None, "end": None}]
        ),
        "gateway_ip": Attr("string", "Its gateway's address."),
        "host_routes": Attr(
            "list", "The further routes for its hosts.", shape=[{"destination": None, "nexthop": None}]
        ),
        "ip_version": Attr("string", "Its IP version."),
        "cidr": Attr("string", "Its block of addresses.", address="CIDR"),
        "dns_nameservers": Attr("list", "The name servers for its hosts."),
        "enable_dhcp": Attr("string", "Whether DHCP serves it."),
        "show": SHOW,
    }
    importer = ById(_note_neutrons_choices, listing=Listing(listing.subnets, 30))

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        yield from needs_one_of(props, "subnetpool", "cidr")
        yield from conflicts(props, ("prefixlen", "cidr"))
        modes = [name for name in ("ipv6_ra_mode", "ipv6_address_mode") if is_set(props, name)]
        if modes and props["ip_version"] == 4:
            yield Invalid("bad-value", f"{modes[0]} is not supported for ipv4", modes[0], hint="set `ip_version: 6`")
        elif len({props[name] for name in modes}) > 1:
            yield Invalid("bad-value", "ipv6_ra_mode and ipv6_address_mode must be equal", "ipv6_address_mode")
        gateway = props.get("gateway_ip")
        if isinstance(gateway, str) and gateway not in (*_NO_GATEWAY, "auto") and not has_format("ip_addr", gateway):
            yield Invalid("bad-value", "gateway_ip is not an IP address", "gateway_ip")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        before, after = old.get(name), new.get(name)
        if name == "segment" and before:
            self.refuse_change(name, old, new)
        if name == "cidr" and isinstance(before, str) and isinstance(after, str) and _plain(before) == _plain(after):
            return None
        if name == "enable_dhcp" and after is True:
            return IN_PLACE
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(props.get("cidr"), str):
            block = ipaddress.ip_network(props["cidr"], strict=False)
            key, span = ("blocks", block.version, props["network"]), (int(block[0]), int(block[-1]))
            yield Claim(key, "cidr", f"block {block}", lendable=False, must_be_unused=True, span=span)

    def offers(self, props: Json) -> Iterable[Key]:
        return [subnets_of(props["network"])]

    def predict(self, props: Json) -> Json:
        certain = {"network_id": props["network"], **super().predict(props)}
        if isinstance(props.get("cidr"), str) and "subnetpool" not in props:
            certain["cidr"] = _plain(props["cidr"])
        return certain | {name: props[name] for name in ("ip_version", "enable_dhcp") if is_known(props[name])}

    def request(self, obj: Instance) -> Document:
        fields, gateway = super().request(obj), obj.props.get("gateway_ip", "auto")
        if gateway != "auto":
            fields["gateway_ip"] = None if gateway in _NO_GATEWAY else gateway
        return fields

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        if "chosen" not in _notes(obj):
            chosen = {"gateway_ip", "allocation_pools"} - self.request(obj).keys()
            _notes(obj)["chosen"] = {name: found[name] for name in sorted(chosen)}
        return await super().complete(obj, found, names)

    async def changes(self, obj: Instance, found: Document) -> Document:
        """Removing the gateway or the pools leaves the subnet with none, as Heat's users expect.

        If Neutron chose them at creation, restore that choice instead. Otherwise a rollback would lose them.
        """
        wanted, chosen = await super().changes(obj, found), _notes(obj).get("chosen", {})
        gateway = found["gateway_ip"]
        if "gateway_ip" in obj.changed:
            wanted["gateway_ip"] = gateway = _gateway(obj, found)
        if "allocation_pools" not in obj.props and {"allocation_pools", "gateway_ip"} & set(obj.changed):
            wanted["allocation_pools"] = pools_around(found["cidr"], gateway) if "allocation_pools" in chosen else []
        return wanted

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        moves_pools = "gateway_ip" in changed and "allocation_pools" not in props
        return [*changed, "allocation_pools"] if moves_pools else changed

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted, props, chosen = await super().compare(obj, found), obj.props, _notes(obj).get("chosen")
        if list(map(canonical, found["dns_nameservers"])) != list(map(canonical, props["dns_nameservers"])):
            drifted["dns_nameservers"] = found["dns_nameservers"]
        if differ(found["host_routes"], props.get("host_routes", [])):
            drifted["host_routes"] = found["host_routes"]
        if found.get("subnetpool_id") == "prefix_delegation":  # An upstream router assigns the addresses later.
            return drifted
        gateway, pools = _gateway(obj, found), found["allocation_pools"]
        if (chosen is not None or props.get("gateway_ip", "auto") != "auto") and differ(found["gateway_ip"], gateway):
            drifted["gateway_ip"] = found["gateway_ip"] or ""
        if props.get("allocation_pools"):
            fitting = [props["allocation_pools"]]
        elif chosen is None or "allocation_pools" in props:
            fitting = [pools]
        elif "allocation_pools" in chosen:
            fitting = [chosen["allocation_pools"], pools_around(found["cidr"], gateway)]
        else:
            fitting = [[]]
        return drifted | ({"allocation_pools": pools} if all(differ(pools, each) for each in fitting) else {})

"""Subnet pools, and the address scopes that keep them apart."""

from collections.abc import Iterable
from dataclasses import replace
from ipaddress import collapse_addresses, ip_network
from itertools import pairwise
from typing import Any

from calor.cloud.collection import SUBNETS, Document, neutron
from calor.cloud.features import Extension
from calor.cloud.names import NameLookup
from calor.resources.neutron import base, listing
from calor.resources.neutron.base import NeutronType, is_set
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues, Custom, Length, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value, is_known
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import ReferredBy
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.schema import IN_PLACE, INTERRUPTS, REPLACE, SHOW, Effect, Prop, naming
from calor.types.usage import NO_QUOTA
from calor.types.users import Consequence

ADDRESS_SCOPES = neutron("address_scopes")
SUBNET_POOLS = neutron("subnetpools")

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")
# The shortest and longest prefix that Neutron gives a pool that states none, by IP version.
_USUAL_LENGTHS = {4: (8, 32), 6: (64, 128)}


class AddressScope(NeutronType):
    """A space in which the addresses of subnet pools do not overlap, and are routed without translation.

    Neutron cannot stop sharing one, so that change is refused in the plan.
    """

    name = "OS::Neutron::AddressScope"
    needs_feature = Extension("address-scope")
    api = ADDRESS_SCOPES
    lookup = NameLookup("neutron.address_scope", api)
    quota = NO_QUOTA
    dependents = ReferredBy(SUBNET_POOLS, "address_scope_id", Consequence.BLOCKS, "subnet pool")
    found_by = filters = ("name", "ip_version", "tenant_id")
    properties = {
        "name": base.NAME,
        "ip_version": Prop("integer", "The IP version of its pools.", default=4, constraints=[AllowedValues([4, 6])]),
        "shared": base.SHARED,
        "tenant_id": naming("keystone.project", base.TENANT_ID.description),
    }
    attributes = {"show": SHOW}

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "shared" and old.get(name):
            self.refuse_change(name, old, new)
        return super().effect(name, old, new)


def _blocks(prefixes: Value) -> list[Any]:
    """Parse the prefixes, skipping unknown ones."""
    listed = prefixes if isinstance(prefixes, list) else ()
    return [ip_network(each, strict=False) for each in listed if isinstance(each, str)]


def _covers(prefixes: Value, others: Value) -> bool:
    wanted = _blocks(others)
    merged = list(collapse_addresses(each for each in _blocks(prefixes) if each.version == wanted[0].version))
    return all(any(block.subnet_of(each) for each in merged) for block in wanted)


def _number(description: str) -> Prop:
    return Prop("integer", description, constraints=[Range(0)], change=IN_PLACE)


class SubnetPool(NeutronType):
    """Blocks of addresses from which subnets are cut.

    It can only grow: taking addresses out of `prefixes` is refused in the plan, whereas Heat fails in the update.
    A prefix length that is no longer stated goes back to Neutron's default.

    Neutron does not let a network have subnets from two pools unless they are in one address scope. So to replace a
    pool that is in use, remove its subnets in one update and add them again in the next.
    """

    name = "OS::Neutron::SubnetPool"
    uncompared = ("prefixes",)  # Neutron merges prefixes, and never removes one.
    api = SUBNET_POOLS
    lookup = NameLookup("neutron.subnetpool", api, "Subnet pool")
    importer = ById(listing=Listing(listing.subnet_pools, 10))
    quota = CountsForOwner("subnetpool")
    dependents = ReferredBy(SUBNETS, "subnetpool_id", Consequence.BLOCKS)
    cleared = {"address_scope_id": None, "default_quota": 0}
    properties = {
        "name": base.NAME,
        "prefixes": Prop(
            "list",
            "Its blocks, all of one IP version.",
            required=True,
            constraints=[Length(1)],
            items=Prop("string", constraints=[Custom("net_cidr")]),
            unordered=True,
            change=IN_PLACE,
        ),
        "address_scope": replace(
            naming("neutron.address_scope", "The address scope it is in."),
            change=INTERRUPTS,
            sent_as="address_scope_id",
        ),
        "min_prefixlen": _number("The shortest prefix that a subnet may have; by default 8, or 64 for IPv6."),
        "default_prefixlen": _number("The prefix length of a subnet that asks for none; by default the shortest."),
        "max_prefixlen": _number("The longest prefix that a subnet may have; by default 32, or 128 for IPv6."),
        "default_quota": _number("How much one project may take: addresses for IPv4, and /64 blocks for IPv6."),
        "is_default": Prop(
            "boolean", "Whether it is the cloud's default pool for its IP version.", default=False, change=IN_PLACE
        ),
        "shared": replace(base.SHARED, change=REPLACE),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if len({block.version for block in _blocks(props["prefixes"])}) > 1:
            yield Invalid("bad-value", "A pool cannot have both IPv4 and IPv6 prefixes", "prefixes")
        for lower, upper in pairwise(name for name in _LENGTHS if is_set(props, name)):
            if props[lower] > props[upper]:
                yield Invalid("bad-value", f"Illegal prefix bounds: {lower} is greater than {upper}", lower)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "prefixes" and is_known(new[name]) and not _covers(new[name], old[name]) and self.stays(old, new):
            hint = "keep the old prefixes, or rename the resource to have it made anew"
            raise Invalid("refused-change", "The new prefixes must be a superset of the old ones", name, hint=hint)
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        blocks = _blocks(props["prefixes"])
        if blocks and props["is_default"] is True:
            yield Claim(("default subnet pool", blocks[0].version), "is_default", "the place of the default pool")
        if "address_scope" in props:
            for block in blocks:
                key, span = ("pooled blocks", block.version, props["address_scope"]), (int(block[0]), int(block[-1]))
                yield Claim(key, "address_scope", f"block {block} of the address scope", span=span)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if found := await self.fetch(obj):
            given_up: Document = {"is_default": False} if claim.property == "is_default" else {"address_scope_id": None}
            await self.send(obj, found, given_up)
        return None

    async def changes(self, obj: Instance, found: Document) -> Document:
        wanted = await super().changes(obj, found)
        if set(_LENGTHS) & set(obj.changed):
            shortest, longest = _USUAL_LENGTHS[found["ip_version"]]
            shortest = obj.props.get("min_prefixlen", shortest)
            usual = zip(_LENGTHS, (shortest, shortest, longest), strict=True)
            wanted |= {name: obj.props.get(name, length) for name, length in usual}
        return wanted

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        return drifted | {name: int(drifted[name]) for name in _LENGTHS if name in drifted}  # Neutron returns strings.

"""Regions, services and endpoints."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from calor.cloud.collection import Document, keystone
from calor.resources.keystone import lookups
from calor.resources.keystone.base import DESCRIPTION, ENABLED, NAME, KeystoneType
from calor.template.constraints import AllowedValues
from calor.template.values import Json
from calor.types.contract import Claim, Instance
from calor.types.dependents import Dependent, Standing, TakesAlong
from calor.types.schema import IN_PLACE, INTERRUPTS, Prop, naming


async def _subregions(obj: Instance) -> Sequence[Dependent]:
    regions, beneath, level = await Region.api.list(obj.cloud, {}), list[str](), {obj.id}
    while level := {each["id"] for each in regions if each.get("parent_region_id") in level} - {*beneath}:
        beneath += sorted(map(str, level))
    return [Dependent("region", id) for id in beneath]


class Region(KeystoneType):
    """A region of the service catalogue.

    The regions beneath it count among what its deletion destroys. Unlike in Heat, `id` is used as it is written,
    without URL quoting.
    """

    name = "OS::Keystone::Region"
    api = keystone("region")
    dependents = TakesAlong(_subregions)
    properties = {
        "id": Prop("string", "Its id, which is also its name; a generated one if not given."),
        "parent_region": replace(
            naming("keystone.region", "The region that it is part of."), change=IN_PLACE, sent_as="parent_region_id"
        ),
        "description": DESCRIPTION,
        "enabled": Prop("boolean", "A flag that Keystone stores and does not act on.", default=True, change=IN_PLACE),
    }

    def request(self, obj: Instance) -> Document:
        return {field: value for field, value in super().request(obj).items() if value != ""}

    def claims(self, props: Json) -> Iterable[Claim]:
        if id := props.get("id"):
            yield Claim(("region", id), "id", f"the id {id}", lendable=False, must_be_unused=True)


async def _endpoints(obj: Instance) -> Sequence[Dependent]:
    endpoints = await Endpoint.api.list(obj.cloud, {"service_id": obj.id})
    return [Dependent("endpoint", each["id"], each.get("name"), Standing.ADDITION) for each in endpoints]


class Service(KeystoneType):
    """A service of the catalogue.

    Its endpoints count among what its deletion destroys.
    """

    name = "OS::Keystone::Service"
    api = keystone("service")
    lookup = lookups.SERVICE
    dependents = TakesAlong(_endpoints)
    filters = ("type",)
    properties = {
        "name": NAME,
        "description": DESCRIPTION,
        "type": Prop("string", "What clients look it up by, such as `compute`.", required=True, change=INTERRUPTS),
        "enabled": ENABLED,
    }


class Endpoint(KeystoneType):
    """An address of a service in the catalogue."""

    name = "OS::Keystone::Endpoint"
    api = keystone("endpoint")
    found_by = ("name", "service_id", "region_id", "interface", "url")
    filters = ("service_id", "interface")
    properties = {
        "name": NAME,
        "region": replace(naming("keystone.region", "The region it serves."), change=INTERRUPTS, sent_as="region_id"),
        "service": replace(
            naming("keystone.service", "The service it belongs to."),
            required=True,
            change=INTERRUPTS,
            sent_as="service_id",
        ),
        "interface": Prop(
            "string",
            "Which clients it is meant for.",
            required=True,
            change=INTERRUPTS,
            constraints=[AllowedValues(["public", "internal", "admin"])],
        ),
        "url": Prop("string", "Where the service answers.", required=True, change=IN_PLACE),
        "enabled": ENABLED,
    }

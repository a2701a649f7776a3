"""What an administrator offers to load balancers: flavors and availability zones, and the profiles behind them."""

from collections.abc import Iterable
from dataclasses import replace

from calor.cloud.collection import octavia
from calor.cloud.errors import CloudError
from calor.cloud.features import Microversion
from calor.cloud.names import NameLookup
from calor.resources.octavia import base
from calor.resources.octavia.base import reference
from calor.template.constraints import Custom
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.rest import RestType
from calor.types.schema import IN_PLACE, REPLACE, SHOW, Attr, Effect, Harm, Prop
from calor.types.usage import NO_QUOTA

_ENABLED = Prop("boolean", "Whether new load balancers may use it.", default=True, change=IN_PLACE)
_PROVIDER = Prop("string", "The Octavia driver that it is for. Octavia requires it.", change=IN_PLACE)
_SETTINGS = Prop(
    "string", "The driver's settings, as JSON.", required=True, constraints=[Custom("json_string")], change=IN_PLACE
)

ZONES = Microversion("load-balancer", "2.14")


class _Offering(RestType):
    service = base.SERVICE
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.NONE


class _Profile(_Offering):
    filters = ("name",)
    attributes = {"show": SHOW}

    async def update(self, obj: Instance) -> Wait | None:
        try:
            return await super().update(obj)
        except CloudError as error:
            # Fail now: the objects that use the profile are deleted only after this step, so retrying cannot help.
            if error.status == 409 and "in use" in error.message:
                raise Failure(f"{error}. Rename the resource to have a new profile made") from None
            raise


class FlavorProfile(_Profile):
    """The driver's settings behind an Octavia flavor; for administrators.

    While a flavor uses it, Octavia lets only its name change.
    """

    name = "OS::Octavia::FlavorProfile"
    api = octavia("flavorprofile")
    lookup = NameLookup("octavia.flavorprofile", api, "Flavor profile")
    found_by = ("name", "provider_name", "flavor_data")
    properties = {"name": base.NAME, "provider_name": _PROVIDER, "flavor_data": _SETTINGS}


class AvailabilityZoneProfile(_Profile):
    """The driver's settings behind an Octavia availability zone; for administrators.

    While a zone uses it, Octavia lets only its name change.
    """

    name = "OS::Octavia::AvailabilityZoneProfile"
    needs_feature = ZONES
    api = octavia("availability_zone_profile")
    lookup = NameLookup("octavia.availabilityzoneprofile", api, "Availability zone profile")
    found_by = ("name", "provider_name", "availability_zone_data")
    properties = {"name": base.NAME, "provider_name": _PROVIDER, "availability_zone_data": _SETTINGS}


class Flavor(_Offering):
    """A size or kind of load balancer that users can ask for; for administrators.

    Names are unique, so a flavor that is being replaced gives its name up first.
    """

    name = "OS::Octavia::Flavor"
    api = octavia("flavor")
    lookup = NameLookup("octavia.flavor", api)
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "flavor_profile": reference("octavia.flavorprofile", "Its settings.", "flavor_profile_id", required=True),
        "enabled": _ENABLED,
    }
    attributes = {"flavor_profile_id": Attr("string", "The id of its profile."), "show": SHOW}

    def claims(self, props: Json) -> Iterable[Claim]:
        if props.get("name"):
            yield Claim(("octavia flavor", props["name"]), "name", f"the name {props['name']}")

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id and await self.fetch(obj):
            await self.api.update(obj.cloud, obj.id, {"name": obj.name})
        return None


class AvailabilityZone(_Offering):
    """A place where users can ask for a load balancer to run; for administrators.

    Its name is its id, so a new name replaces it, whereas Heat's update fails. A replacement that keeps the name
    deletes the old zone first, which Octavia refuses while a load balancer is in it.
    """

    name = "OS::Octavia::AvailabilityZone"
    needs_feature = ZONES
    api = replace(octavia("availability_zone"), id_key="name")
    lookup = NameLookup("octavia.availabilityzone", api, "Availability zone", key="name")
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "availability_zone_profile": reference(
            "octavia.availabilityzoneprofile", "Its settings.", "availability_zone_profile_id", required=True
        ),
        "enabled": _ENABLED,
    }
    attributes = {"availability_zone_profile_id": Attr("string", "The id of its profile."), "show": SHOW}

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return REPLACE if name == "name" else super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        if props.get("name"):
            key = ("octavia zone", props["name"])
            yield Claim(key, "name", f"the name {props['name']}", lendable=False)

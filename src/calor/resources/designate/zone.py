"""OS::Designate::Zone."""

from collections.abc import Collection as Names
from collections.abc import Iterable, Sequence

from calor.cloud.collection import ZONES, Collection, Document
from calor.cloud.errors import NotFound
from calor.cloud.names import NameLookup
from calor.resources.designate.base import DESCRIPTION, DesignateType, ttl
from calor.template.constraints import AllowedValues, Length
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Key, Wait
from calor.types.dependents import Dependent, Standing, TakesAlong
from calor.types.differences import differ
from calor.types.fields import surely_given, without_empty
from calor.types.importer import ById
from calor.types.listing import only_reported
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop

_NEEDED = {"PRIMARY": "email", "SECONDARY": "primaries"}
_UNUSED = {"PRIMARY": ("primaries",), "SECONDARY": ("email", "ttl")}


def _labels(props: Json) -> list[str]:
    return props["name"].lower().rstrip(".").split(".") if isinstance(props["name"], str) else []


def _with_ports(primaries: list[str] | None) -> list[str]:
    return [each if ":" in each else f"{each}:53" for each in map(str, primaries or ())]


async def _record_sets(obj: Instance) -> Sequence[Dependent]:
    api = Collection(ZONES.service, f"{ZONES.url(str(obj.id))}/recordsets", None, "recordsets")
    try:
        listed = await api.list(obj.cloud)
    except NotFound:
        return []
    return [
        Dependent("record set", each["id"], f"{each['type']} {each['name']}", Standing.ADDITION)
        for each in listed
        # Designate makes the SOA and NS records of the zone itself.
        if each["action"] != "DELETE" and not (each["type"] in ("SOA", "NS") and each["name"] == each["zone_name"])
    ]


class Zone(DesignateType):
    """A DNS zone.

    A replacement that keeps the name deletes the old zone first, with all its records. Removing `ttl` sets it to 3600
    and removing `description` clears it, whereas Heat leaves both. An update of a secondary zone does not wait for the
    next transfer. A zone is made after any zone of the stack that it lies in, and deleted before it.
    """

    name = "OS::Designate::Zone"
    api = ZONES
    importer = ById(listing=only_reported("a domain cannot be in two projects"))
    lookup = NameLookup("designate.zone", ZONES)
    dependents = TakesAlong(_record_sets)
    loss = Harm.DATA_LOSS
    holds = "its DNS records"
    cleared = {"ttl": 3600}  # Designate's own default; a zone cannot be without one.
    properties = {
        "name": Prop("string", "Its domain, with the final dot.", required=True, constraints=[Length(max=255)]),
        "type": Prop(
            "string",
            "Whether its records are kept here, or copied from other servers.",
            default="PRIMARY",
            constraints=[AllowedValues(list(_NEEDED))],
        ),
        "email": Prop("string", "Who answers for a primary zone.", change=IN_PLACE),
        "ttl": ttl("Seconds for which a primary zone's records may be cached."),
        "description": DESCRIPTION,
        "primaries": Prop("list", "The servers that a secondary zone copies.", change=IN_PLACE, sent_as="masters"),
        "masters": Prop(
            "list", "The old spelling of `primaries`.", change=IN_PLACE, status="DEPRECATED", renamed_to="primaries"
        ),
        "attributes": Prop("map", "Hints by which Designate chooses a pool of name servers."),
    }
    attributes = {"serial": Attr("string", "Its serial number, which each change raises.", live=True), "show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if (kind := props["type"]) not in _NEEDED:
            return
        if not props.get(_NEEDED[kind]):
            yield Invalid("missing-property", f"Property {_NEEDED[kind]} is required for a {kind} zone")
        for name in surely_given(props, _UNUSED[kind]):
            yield Invalid("warn-no-effect", f"A {kind} zone has no use for {name}", name)

    def claims(self, props: Json) -> Iterable[Claim]:
        if name := ".".join(_labels(props)):
            # A replacement with the same name needs the old zone deleted first. `must_be_unused` forbids that while
            # record sets that stay in the stack use the zone, since Designate would silently delete them with it.
            yield Claim(("zone", name), "name", f"the name {props['name']}", lendable=False, must_be_unused=True)

    def offers(self, props: Json) -> Iterable[Key]:
        yield "zone", *_labels(props)

    def awaits(self, props: Json) -> Iterable[Key]:
        """Depend on the parent zones, so as to be deleted first: Designate cannot delete a zone with subzones."""
        labels = _labels(props)
        return [("zone", *labels[start:]) for start in range(1, len(labels))]

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        return super().fields(obj, [name for name in names if name not in _UNUSED[obj.props["type"]]])

    def request(self, obj: Instance) -> Document:
        return without_empty(super().request(obj))

    async def update(self, obj: Instance) -> Wait | None:
        waiting = await super().update(obj)
        # A secondary zone stays PENDING until its next transfer, which may be an hour away.
        return waiting if obj.props["type"] == "PRIMARY" else None

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        if "primaries" in drifted and not differ(*map(_with_ports, (drifted["primaries"], obj.props["primaries"]))):
            del drifted["primaries"]
        return {name: value for name, value in drifted.items() if name not in _UNUSED[obj.props["type"]]}

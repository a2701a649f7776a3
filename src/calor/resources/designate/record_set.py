"""OS::Designate::RecordSet."""

from collections.abc import Iterable

from calor.cloud.collection import ZONES, Collection, Document
from calor.resources.designate.base import DESCRIPTION, DesignateType, ttl
from calor.template.constraints import AllowedValues, Custom, Length
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.differences import differ
from calor.types.fields import without_empty
from calor.types.notes import scratch_as
from calor.types.rest import RestScratch
from calor.types.schema import IN_PLACE, SHOW, Prop

_TYPES = ["A", "AAAA", "CNAME", "MX", "SRV", "TXT", "SPF", "NS", "PTR", "SSHFP", "SOA", "CAA", "CERT", "NAPTR"]
_LABEL_LIMIT = 63


class _Scratch(RestScratch, total=False):
    name: str  # the record set's full name, with its zone's


_scratch = scratch_as(_Scratch)


class RecordSet(DesignateType):
    """The DNS records of one name and type.

    If a replacement cannot coexist with the old set, as with a CNAME, the old set is deleted first. That needs the name
    to be written the same way in both, relative or absolute. Removing `ttl` or `description` clears it; Heat leaves it.
    """

    name = "OS::Designate::RecordSet"
    dependents = NO_DEPENDENTS
    uncompared = ("name", "records")  # A name may be relative to the zone.
    properties = {
        "zone": Prop("string", "Its zone.", required=True, constraints=[Custom("designate.zone")], sent_as=""),
        "name": Prop("string", "Its name. Without a final dot, the zone's is added.", constraints=[Length(max=255)]),
        "type": Prop("string", "The type of its records.", required=True, constraints=[AllowedValues(_TYPES)]),
        "records": Prop("list", "Each record's data.", required=True, change=IN_PLACE, unordered=True),
        "ttl": ttl("Seconds for which they may be cached; the zone's, unless given."),
        "description": DESCRIPTION,
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["type"] == "SOA":
            yield Invalid("bad-value", "Designate makes a zone's SOA record itself, and takes no other", "type")

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(name := props.get("name"), str) and name and props["type"] in _TYPES:
            # Record sets of different types can share a name, except that a CNAME can share with none. Claims conflict
            # when their spans overlap, so each type gets its own position and a CNAME spans them all.
            index = _TYPES.index(props["type"])
            span = (0, len(_TYPES)) if props["type"] == "CNAME" else (index, index)
            yield Claim(("records", props["zone"], name.lower()), "name", f"the name {name}", lendable=False, span=span)

    def collection(self, obj: Instance) -> Collection:
        return Collection("dns", f"{ZONES.url(obj.props['zone'])}/recordsets", None, "recordsets")

    def request(self, obj: Instance) -> Document:
        return without_empty(super().request(obj)) | {"name": _scratch(obj)["name"], "records": obj.props["records"]}

    async def _whole_name(self, obj: Instance) -> str:
        name: str = obj.props.get("name") or obj.name[-_LABEL_LIMIT:].lstrip("-.")
        if name.endswith("."):
            return name
        if (zone := await ZONES.get(obj.cloud, obj.props["zone"])) is None:
            raise Failure(f"The zone {obj.props['zone']} no longer exists")
        return f"{name}.{zone['name']}"

    async def create(self, obj: Instance) -> Wait | None:
        if "name" not in _scratch(obj):
            _scratch(obj)["name"] = await self._whole_name(obj)
        return await super().create(obj)

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        if differ(found["records"], list(map(str, obj.props["records"]))):
            drifted["records"] = found["records"]
        return drifted

"""OS::Nova::Flavor."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar, TypedDict

from calor.cloud.collection import FLAVORS, Document
from calor.cloud.errors import NotFound
from calor.cloud.names import PRIVATE_TOO, NameLookup
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import Claim, Instance
from calor.types.dependents import NO_DEPENDENTS
from calor.types.linked import ByAction, ExtraSpecs, LinkedType, call_on
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop, naming
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

_IS_PUBLIC = "os-flavor-access:is_public"
_SPECS = ExtraSpecs("extra_specs", FLAVORS, "os-extra_specs")


class _Notes(TypedDict, total=False):
    id: str  # chosen and stored before the flavor is made


_notes = data_as(_Notes)


async def _projects(obj: Instance) -> list[str]:
    return [each["tenant_id"] for each in (await call_on(obj, FLAVORS, "GET", "os-flavor-access"))["flavor_access"]]


class _Access(ByAction):
    def wanted(self, obj: Instance, props: Json) -> Json:
        return {} if props["is_public"] else dict.fromkeys(props["tenants"] or [obj.guest_endpoint.project_id])


def _given_id(props: Json) -> Value:
    return None if props.get("flavorid") in ("", "auto") else props.get("flavorid")


def _size(flavor: Json) -> str:
    cpus, mib = flavor["vcpus"], flavor["ram"]
    memory = f"{mib} MiB" if mib % 1024 else f"{mib // 1024} GiB"
    return f"{cpus} {'vCPU' if cpus == 1 else 'vCPUs'}, {memory} of memory, {flavor['disk']} GiB of disk"


class Flavor(LinkedType):
    """A size of server.

    A replacement that keeps `name` or `flavorid` deletes the old flavor first, which running servers survive. Unlike in
    Heat, an update leaves the extra specs and projects that were added from outside the stack, and emptying `tenants`
    gives a private flavor to the stack's own project, as creating it does.
    """

    name = "OS::Nova::Flavor"
    deletes_in_use = True
    service = "compute"
    api = FLAVORS
    lookup = NameLookup("nova.flavor", api, name_filter="none", query=PRIVATE_TOO, detail=_size)
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    found_by = ("id", "name")
    loss = Harm.NONE
    links: ClassVar = (
        _SPECS,
        _Access("tenants", FLAVORS, "addTenantAccess", "removeTenantAccess", "tenant", _projects),
    )
    properties = {
        "tenants": Prop(
            "list",
            "The projects that may use it if it is private; the stack's own if there are none.",
            default=[],
            change=IN_PLACE,
            items=naming("keystone.project", "A project."),
            unordered=True,
            sent_as="",
        ),
        "flavorid": Prop("string", "Its id; a generated one if not given, or `auto`.", sent_as=""),
        "name": Prop("string", "Its name, unique in the cloud; a generated one if not given."),
        "ram": Prop("integer", "Memory, in MiB.", required=True),
        "vcpus": Prop("integer", "How many virtual processors.", required=True),
        "disk": Prop("integer", "The root disk, in GiB; 0 for the size of the image.", default=0),
        "swap": Prop("integer", "The swap disk, in MiB.", default=0),
        "ephemeral": Prop("integer", "A further disk, in GiB.", default=0, sent_as="OS-FLV-EXT-DATA:ephemeral"),
        "rxtx_factor": Prop("number", "A multiplier of network bandwidth, which few drivers use.", default=1.0),
        "extra_specs": Prop("map", "Settings for the scheduler and the hypervisor.", change=IN_PLACE, sent_as=""),
        "is_public": Prop("boolean", "Whether every project may use it.", default=True, sent_as=_IS_PUBLIC),
    }
    attributes = {
        "is_public": Attr("boolean", "Whether every project may use it.", field=_IS_PUBLIC),
        "extra_specs": Attr("map", "Its extra specs, as Nova has them."),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["is_public"] is True and isinstance(props["tenants"], list) and props["tenants"]:
            yield Invalid("warn-no-effect", "Every project may use a public flavor", "tenants", hint="set is_public")

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(name := props.get("name"), str) and name:
            yield Claim(("flavor name", name.lower()), "name", f"the name {name}", lendable=False)
        if id := _given_id(props):
            yield Claim(("flavor id", id), "flavorid", f"the id {id}", lendable=False)

    def request(self, obj: Instance) -> Document:
        # Choose the id here, so that a search after a lost reply cannot match another flavor of the same name.
        id = _given_id(obj.props) or _notes(obj).setdefault("id", obj.runtime.new_id())
        return super().request(obj) | {"id": id}

    def creation(self, obj: Instance, token: str) -> Creation:
        return super().creation(obj, token).listed_by({"is_public": "None"})

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        values = await super().read(obj, names)
        try:
            return values | {"extra_specs": await _SPECS.present(obj)} if "extra_specs" in values else values
        except NotFound:
            return {}

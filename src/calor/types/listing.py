"""How a type lists a project's objects, and describes each as the properties of a resource, for `calor generate`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Container, Iterable, Mapping, Sequence
from collections.abc import Collection as Names
from dataclasses import KW_ONLY, field
from typing import TYPE_CHECKING, Any

from calor.classes import dataclass
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError, NotFound, UnknownUrl
from calor.template.values import Json, Value
from calor.types.schema import Prop

if TYPE_CHECKING:
    from calor.cloud.client import Cloud
    from calor.types.contract import ResourceType
    from calor.types.rest import RestType

_OWNER_FIELDS = ("project_id", "tenant_id", "owner", "os-vol-tenant-attr:tenant_id")
# These services give an administrator every project's objects, unless the request names a project.
_LIST_ALL_PROJECTS = ("network", "load-balancer")
_EMPTY: tuple[Value, ...] = (None, "", [], {})
SHARED = "it is shared with other projects"


@dataclass(frozen=True)
class IdOf:
    """In properties: another object. It becomes `get_resource`, or a parameter if the template lacks the object."""

    id: str
    kind: str = ""  # its `NameLookup` kind, if templates can give its name
    is_inline: bool = False  # Write an outside object's name in place, as suits an image, instead of a parameter.


@dataclass(frozen=True)
class AddressOf:
    """In properties: an address in one of `subnets`. It becomes `get_attr` if a resource `gives` it."""

    address: str
    subnets: tuple[str, ...]


def address_key(subnet_id: str, address: str) -> str:
    return f"{address} in {subnet_id}"


@dataclass(frozen=True)
class IfWritten:
    """In properties: a value that is left out, with a `remark`, unless the template has the object `id`."""

    id: str
    value: Value
    remark: str = ""


@dataclass
class Description:
    """One object of a project."""

    id: str
    name: str | None
    props: Json = field(default_factory=dict)
    _: KW_ONLY
    left_out: str = ""  # why it cannot be a resource, such as "it is shared with other projects"
    remarks: list[str] = field(default_factory=list)  # a sentence for each thing that the properties cannot say
    part_of: Sequence[str] = ()  # It is left out unless the template has one of these objects.
    after: Sequence[str] = ()  # the objects that must be made first, although the properties do not name them
    # If it has no name, its resource is named after these objects, followed by `noun` or else by its type.
    named_after: Sequence[str] = ()
    noun: str = ""
    absorbs: Sequence[str] = ()  # the objects that come with it, and so are no resources of their own
    # The `get_attr` path that gives each of these ids, or each address by its `address_key`.
    gives: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    outputs: Sequence[str] = ()  # the attributes that the template shows as outputs
    key: str = ""  # what `after` names it by, if its id is not unique
    type: str = ""  # the name of its type, if that is not the one that listed it


def owner_of(found: Document) -> str | None:
    return next((found[name] for name in _OWNER_FIELDS if found.get(name)), None)


class Project:
    """The project whose objects are being listed. All types share it, so that each list is read once."""

    def __init__(self, cloud: Cloud, id: str, held: Container[tuple[str, bool]]) -> None:
        self.cloud, self.id, self._held = cloud, id, held
        self._lists: dict[Collection, dict[str, Document]] = {}
        self._others: dict[tuple[Collection, str], Document | None] = {}

    def is_held(self, id: str, *, is_link: bool = False) -> bool:
        """Whether a stack has the object, or the link, with this id, or the user has excluded it."""
        return (id, is_link) in self._held

    async def objects(self, api: Collection) -> list[Document]:
        """The objects of a collection, oldest first, without those that name another project as their owner."""
        if api not in self._lists:
            listed = await api.list(self.cloud, {"project_id": self.id} if api.service in _LIST_ALL_PROJECTS else {})
            listed.sort(key=lambda each: (str(each.get("created_at") or each.get("created")), str(each[api.id_key])))
            self._lists[api] = {str(each[api.id_key]): each for each in listed if owner_of(each) in (self.id, None)}
        return list(self._lists[api].values())

    async def get(self, api: Collection, id: str) -> Document | None:
        """An object of any project, or None if it is gone or hidden."""
        if found := self._lists.get(api, {}).get(id):
            return found
        if (api, id) not in self._others:
            try:
                self._others[api, id] = await api.get(self.cloud, id)
            except CloudError as error:
                if error.status != 403:
                    raise
                self._others[api, id] = None
        return self._others[api, id]


def properties_of(type: ResourceType, found: Document, usual: Json | None = None, skip: Names[str] = ()) -> Json:
    """Read each property from the field that it is sent as, leaving out secrets, defaults and empty values.

    `usual` has the cloud's own defaults, for properties whose schema has none.
    """
    props = _stated(type.properties, found, skip)
    return {name: value for name, value in props.items() if value != (usual or {}).get(name)}


def _stated(schema: Mapping[str, Prop], found: Document, skip: Names[str] = ()) -> Json:
    props = {}
    for name, prop in schema.items():
        sent_as = name if prop.sent_as is None else prop.sent_as
        is_current = prop.implemented and prop.status != "HIDDEN" and not prop.renamed_to
        if not is_current or prop.secret or sent_as in _OWNER_FIELDS or name in skip:
            continue
        value = _converted(found.get(sent_as), prop)
        if value is not None and value != prop.default and (value not in _EMPTY or prop.default):
            props[name] = value
    return props


def _converted(value: Value, prop: Prop) -> Value:
    if isinstance(value, list):
        items = [_converted(each, prop.items or Prop("any", refers=prop.refers)) for each in value]
        return sorted(items, key=repr) if prop.unordered else items
    if isinstance(value, dict):
        return _stated(prop.keys, value) if prop.keys else value
    if value and isinstance(value, str):
        if prop.names_kind:
            return IdOf(value, prop.names_kind)
        if prop.kind == "integer" and value.isdecimal():
            return int(value)
    return value


def given(props: Json) -> Json:
    """The properties that are not None."""
    return {name: value for name, value in props.items() if value is not None}


def unstated(found: Document, **usual: Value) -> list[str]:
    """A remark on the fields, which the type has no property for, that are neither empty nor as in `usual`."""
    names = [name for name, value in usual.items() if found.get(name) not in (*_EMPTY, value)]
    return [f"Its type has no property for {', '.join(names)}, so a copy gets the default."] if names else []


def description_of(type: RestType, found: Document, usual: Json | None = None, skip: Names[str] = ()) -> Description:
    """Describe an object by `properties_of`. One that is shared, broken or busy is left out."""
    described = Description(str(found[type.api.id_key]), found.get("name"), properties_of(type, found, usual, skip))
    if (status := found.get(type.status_field)) in (*type.broken_statuses, *type.busy_statuses):
        described.left_out = f"it is in status {status}"
    elif found.get("shared") is True:
        described.left_out = SHARED
    return described


async def describe_collection(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        described = description_of(type, found)
        if owner_of(found) is None:
            described.left_out = "its service does not say which project owns it"
        yield described


@dataclass(frozen=True)
class Listing:
    """What `calor generate` writes of a type's objects. The default suits a `RestType`, and skips any other type."""

    # Receives the type and the project, and yields a description of each object. It may only read from the cloud.
    describe: Callable[[Any, Project], AsyncIterator[Description]] | None = describe_collection
    order: int = 1000  # Resources with a lower number come first in the template, where references allow that.
    # Given the id of an object that a stack has, finds further objects that this resource of the stack owns.
    held_with: Callable[[Project, str], Awaitable[Iterable[str]]] | None = None


NOT_LISTED = Listing(None)


def only_reported(reason: str, api: Collection | None = None) -> Listing:
    """For objects that a template cannot be written for: the user is told that they exist, and why."""

    async def describe(type: RestType, project: Project) -> AsyncIterator[Description]:
        listed = api or type.api
        try:
            for found in await project.objects(listed):
                yield Description(str(found[listed.id_key]), found.get("name"), left_out=reason)
        except (NotFound, UnknownUrl):  # The service lacks the extension, or the project has never used it.
            return
        except CloudError as error:  # The template is the same without them.
            yield Description("", None, left_out=f"they could not be listed: {error}")

    return Listing(describe)

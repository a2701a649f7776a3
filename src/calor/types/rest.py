"""The generic REST type: most types are a declaration over it."""

import re
from collections.abc import Collection as Names
from typing import ClassVar, TypedDict

from calor.cloud.collection import Collection, Document
from calor.template.values import Json, Unknown, Value
from calor.types.contract import SELF, Failure, Health, Instance, ResourceType, Wait
from calor.types.differences import differ, hide_secrets, is_renamed, with_foreign
from calor.types.notes import scratch_as
from calor.types.search import Creation, Search

DESCRIPTION_LIMIT = 255
# A verb, such as `create`, returns this to have the engine store `obj.id` and `obj.data` and then call it again.
COMMIT_FIRST = Wait("noting the next step", 0)


class RestScratch(TypedDict, total=False):
    sent: bool  # this action's update or delete request has succeeded


rest_scratch = scratch_as(RestScratch)


def has_token(description: str | None) -> bool:
    """Whether a description ends with the token that calor put in it when it created the object."""
    return bool(re.search(r"calor:[0-9a-f-]{36}$", description or ""))


def _creation(obj: Instance, api: Collection, fields: Document, search: Search) -> Creation:
    async def send() -> str:
        return str((await api.create(obj.cloud, fields))[api.id_key])

    return Creation(send, search)


def _is_plain(value: Value) -> bool:
    """Whether a value is simple enough to compare with the cloud's: a string, an integer, or a list of those.

    "" is excluded: a template passes it to let the cloud fill in a field, such as a port's `device_id`.
    """
    if isinstance(value, list):
        return all(isinstance(item, str | int) for item in value)
    return isinstance(value, str | int) and value != ""


def creation_by_description(obj: Instance, api: Collection, fields: Document, token: str) -> Creation:
    """A create request with `token` added to `description`, so that the object can be found if the reply is lost.

    The search lists objects by description, so the service must either support that filter or ignore it.
    """
    wanted = str(fields.get("description") or "")
    marked = {"description": f"{wanted[: DESCRIPTION_LIMIT - len(token) - 1]} {token}".lstrip()}
    return _creation(obj, api, fields | marked, Search(api, marked, marked))


def creation_by_match(
    obj: Instance, api: Collection, fields: Document, by: Names[str], filters: Names[str] = ()
) -> Creation:
    """A create request for an object that has no field in which to put a unique token.

    If the reply is lost, the engine looks for one new object that has the requested values in the fields `by`.
    """
    match = {name: fields[name] for name in by if name in fields}
    query = {name: fields[name] for name in filters if name in fields}
    return _creation(obj, api, fields, Search(api, query, match, is_unique=False))


class RestType(ResourceType):
    """A type for objects in a REST collection, whose properties and attributes map to the object's fields."""

    api: ClassVar[Collection]
    status_field: ClassVar[str] = "status"
    busy_statuses: ClassVar[Names[str]] = ()
    broken_statuses: ClassVar[Names[str]] = ("ERROR",)
    deletes_at_once: ClassVar[bool] = True
    # If a create reply is lost, the object is normally found by a token in its `description`. A type without that field
    # sets `found_by` to the fields that identify the object, and `filters` to those that the service can filter on.
    found_by: ClassVar[Names[str]] = ()
    filters: ClassVar[Names[str]] = ()
    # The value to send for a field that was removed from the template. The default is null.
    cleared: ClassVar[Json] = {}
    # Properties that the schema lets change in place, but the service does not.
    frozen: ClassVar[Names[str]] = ()
    # Properties that drift detection skips, because the service rewrites or hides their values.
    uncompared: ClassVar[Names[str]] = ()

    def collection(self, obj: Instance) -> Collection:
        """The object's collection. Override this if the URL includes a parent's id."""
        return self.api

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        """The request fields for some properties. One that is not given is None."""
        values = {**obj.props, "name": obj.props.get("name") or obj.name}
        sent = {name: self.properties[name].sent_as for name in names if name in self.properties}
        return {field or name: values.get(name) for name, field in sent.items() if field != ""}

    def request(self, obj: Instance) -> Document:
        """The fields that create the object."""
        current = [name for name, prop in self.properties.items() if not prop.renamed_to]
        return {field: value for field, value in self.fields(obj, current).items() if value is not None}

    def creation(self, obj: Instance, token: str) -> Creation:
        if self.found_by:
            return creation_by_match(obj, self.collection(obj), self.request(obj), self.found_by, self.filters)
        return creation_by_description(obj, self.collection(obj), self.request(obj), token)

    async def fetch(self, obj: Instance) -> Document | None:
        return await self.collection(obj).get(obj.cloud, obj.id) if obj.id else None

    async def existing(self, obj: Instance) -> Document:
        found = await self.fetch(obj)
        if found is None:
            raise Failure(f"The {self.api.singular or 'object'} {obj.id} no longer exists")
        return found

    def readiness(self, found: Document) -> Wait | None:
        if (status := found.get(self.status_field, "")) in self.broken_statuses:
            raise Failure(f"Went to status {status}")
        return Wait(status) if status in self.busy_statuses else None

    async def settled(self, obj: Instance) -> Wait | None:
        return self.readiness(await self.existing(obj)) if self.busy_statuses else None

    async def send_once(self, obj: Instance, fields: Document) -> Wait | None:
        """Send an update at most once in this action, then wait until the object is no longer busy."""
        if obj.id and fields and not rest_scratch(obj).get("sent"):
            given = {field: self.cleared.get(field) if value is None else value for field, value in fields.items()}
            await self.collection(obj).update(obj.cloud, obj.id, given)
            rest_scratch(obj)["sent"] = True
        return await self.settled(obj)

    async def create(self, obj: Instance) -> Wait | None:
        is_stored = obj.id is not None
        await obj.make(SELF, lambda token: self.creation(obj, token))
        if self.found_by or "description" not in self.properties:
            return await self.settled(obj)
        # The object was created with a token in its description, to find it by after a crash or a lost reply. So store
        # the id first, and only then overwrite the token with the user's description.
        if not is_stored:
            return COMMIT_FIRST
        return await self.settled(obj) or await self.send_once(obj, {"description": obj.props.get("description", "")})

    async def changed_fields(self, obj: Instance) -> Document:
        """The fields of an update. A service replaces a list or a map as a whole, so shared ones are read first."""
        fields = self.fields(obj, obj.changed)
        shared = {
            self.properties[name].sent_as or name: name for name in self.shared_properties if name in self.properties
        }
        if fields.keys().isdisjoint(shared) or rest_scratch(obj).get("sent"):
            return fields
        found = await self.existing(obj)
        sent = ((field, name) for field, name in shared.items() if field in fields)
        return fields | {field: with_foreign(obj, name, fields[field], found.get(field)) for field, name in sent}

    async def update(self, obj: Instance) -> Wait | None:
        return await self.send_once(obj, await self.changed_fields(obj))

    async def delete(self, obj: Instance) -> Wait | None:
        if not obj.id:
            return None
        if not rest_scratch(obj).get("sent"):
            if not await self.collection(obj).delete(obj.cloud, obj.id) or self.deletes_at_once:
                return None
            rest_scratch(obj)["sent"] = True
        return Wait("deleting") if await self.fetch(obj) else None

    async def observe(self, obj: Instance) -> Health:
        found = await self.fetch(obj)
        if found is None:
            return Health.GONE
        if found.get(self.status_field) in self.broken_statuses:
            return Health.BROKEN
        return Health.BUSY if found.get(self.status_field) in self.busy_statuses else Health.READY

    def _shown(self, found: Document, *, in_place: bool) -> Json:
        """The actual values of the properties that can change in place, or, if not `in_place`, of those that cannot."""
        return {
            name: found[field]
            for name, prop in self.properties.items()
            if (field := name if prop.sent_as is None else prop.sent_as) in found
            and not (prop.renamed_to or prop.secret or name in self.uncompared)
            and in_place != (prop.change.replaces or name in self.frozen)
        }

    async def compare(self, obj: Instance, found: Document) -> Json:
        """Compute `drift` from the fetched object.

        Covers scalars, lists of scalars, and an unset description or tags.
        """
        drifted, specs = {}, obj.props.get("value_specs", {})
        for name, real in self._shown(found, in_place=True).items():
            wanted = obj.props.get(name)
            if name == "name":
                wanted = next(iter(self.fields(obj, [name]).values()), None)
                differs = bool(wanted) and is_renamed(obj, real, wanted)
            elif name in ("description", "tags") and not wanted:
                differs = bool(real) and name not in specs
            else:
                differs = _is_plain(wanted) and differ(wanted, real or [] if isinstance(wanted, list) else real)
            if differs:
                drifted[name] = real
        return drifted

    async def drift(self, obj: Instance) -> Json:
        found = await self.fetch(obj)
        return hide_secrets(obj, await self.compare(obj, found)) if found else {}

    async def mismatches(self, obj: Instance) -> Json:
        def folded(value: Value) -> Value:
            return value.lower() if isinstance(value, str) else value

        shown = self._shown(await self.fetch(obj) or {}, in_place=False)
        # Skip empty fields: the service may accept a value without storing it.
        given = {name: real for name, real in shown.items() if _is_plain(obj.props.get(name)) and _is_plain(real)}
        return {name: real for name, real in given.items() if differ(folded(obj.props[name]), folded(real))}

    def predict(self, props: Json) -> Json:
        name = props.get("name")
        return {"name": name} if "name" in self.attributes and name and not isinstance(name, Unknown) else {}

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await self.fetch(obj)
        if found is None:
            return {}
        return {name: found if name == "show" else found.get(self.attributes[name].field or name) for name in names}

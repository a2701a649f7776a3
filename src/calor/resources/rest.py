"""The generic REST type: most types are a declaration over it."""

from collections.abc import Collection as Names
from typing import ClassVar

from calor.cloud.collection import Collection, Document
from calor.resources.contract import SELF, Failure, Health, Instance, ResourceType, Wait
from calor.resources.search import Creation, Search
from calor.template.values import Json, Unknown

DESCRIPTION_LIMIT = 255


def described(obj: Instance, api: Collection, fields: Document, token: str) -> Creation:
    """A creation whose token travels in `description`, which Neutron can filter on."""
    wanted = str(fields.get("description") or "")
    description = f"{wanted[: DESCRIPTION_LIMIT - len(token) - 1]} {token}".lstrip()

    async def send() -> str:
        return str((await api.create(obj.cloud, {**fields, "description": description}))[api.id_key])

    return Creation(send, Search(api, {"description": description}, {"description": description}))


class RestType(ResourceType):
    """An object in a collection, whose properties are its fields and whose attributes are too."""

    api: ClassVar[Collection]
    busy_statuses: ClassVar[Names[str]] = ()
    broken_statuses: ClassVar[Names[str]] = ("ERROR",)
    deletes_at_once: ClassVar[bool] = True

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        """The request fields for some properties. One that is not given is None."""
        values = {**obj.props, "name": obj.props.get("name") or obj.name}
        sent = {name: self.properties[name].sent_as for name in names}
        return {field or name: values.get(name) for name, field in sent.items() if field != ""}

    def creation(self, obj: Instance, token: str) -> Creation:
        current = [name for name, prop in self.properties.items() if not prop.renamed_to]
        given = {field: value for field, value in self.fields(obj, current).items() if value is not None}
        return described(obj, self.api, given, token)

    async def fetch(self, obj: Instance) -> Document | None:
        return await self.api.get(obj.cloud, obj.id) if obj.id else None

    async def settled(self, obj: Instance) -> Wait | None:
        if not self.busy_statuses:
            return None
        found = await self.fetch(obj)
        if found is None:
            raise Failure(f"{obj.id} no longer exists")
        if found["status"] in self.broken_statuses:
            raise Failure(f"Went to status {found['status']}")
        return Wait(found["status"]) if found["status"] in self.busy_statuses else None

    async def create(self, obj: Instance) -> Wait | None:
        await obj.make(SELF, lambda token: self.creation(obj, token))
        return await self.settled(obj)

    async def update(self, obj: Instance) -> Wait | None:
        if obj.id and not obj.scratch.get("sent") and (fields := self.fields(obj, obj.changed)):
            await self.api.update(obj.cloud, obj.id, fields)
            obj.scratch["sent"] = True
        return await self.settled(obj)

    async def delete(self, obj: Instance) -> Wait | None:
        if not obj.id:
            return None
        if not obj.scratch.get("sent"):
            if not await self.api.delete(obj.cloud, obj.id) or self.deletes_at_once:
                return None
            obj.scratch["sent"] = True
        return Wait("deleting") if await self.fetch(obj) else None

    async def observe(self, obj: Instance) -> Health:
        found = await self.fetch(obj)
        if found is None:
            return Health.GONE
        if found.get("status") in self.broken_statuses:
            return Health.BROKEN
        return Health.BUSY if found.get("status") in self.busy_statuses else Health.READY

    async def drift(self, obj: Instance) -> Json:
        """Compares the single values that the template gives and that can be put right in place."""
        found, drifted = await self.fetch(obj) or {}, {}
        for name, wanted in obj.props.items():
            prop = self.properties[name]
            field = name if prop.sent_as is None else prop.sent_as
            # An empty value leaves the field to the cloud, as a port's `device_id` does.
            if field in found and not prop.change.replaces and isinstance(wanted, str | int) and wanted != "":
                drifted[name] = found[field]
        return {name: value for name, value in drifted.items() if value != obj.props[name]}

    def predict(self, props: Json) -> Json:
        name = props.get("name")
        return {"name": name} if "name" in self.attributes and name and not isinstance(name, Unknown) else {}

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await self.fetch(obj)
        if found is None:
            return {}
        return {name: found if name == "show" else found.get(self.attributes[name].field or name) for name in names}

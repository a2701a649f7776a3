"""Objects that Neutron keeps beneath another, such as a QoS policy's rules."""

from collections.abc import Collection as Names
from dataclasses import replace
from typing import ClassVar

from calor.cloud.collection import Collection, Document
from calor.template.values import Json
from calor.types.contract import Instance, Wait
from calor.types.rest import RestType
from calor.types.schema import SHOW


class ChildType(RestType):
    """An object whose URL is under its parent's. `api.path` is relative to the parent's URL."""

    service = "network"
    attributes = {"show": SHOW}
    parent_api: ClassVar[Collection]
    parent_property: ClassVar[str]

    def parent_id(self, obj: Instance) -> str:
        return str(obj.props[self.parent_property])

    def collection(self, obj: Instance) -> Collection:
        return replace(self.api, path=self.parent_api.url(self.parent_id(obj)) + self.api.path)

    async def fetch(self, obj: Instance) -> Document | None:
        # A resource given by `external_id` has no properties, so its parent's id, which the URL needs, is unknown.
        return await super().fetch(obj) if self.parent_property in obj.props else None

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return props

    async def update(self, obj: Instance) -> Wait | None:
        # Send every field: Neutron validates an update by the fields in the request, and guesses at missing ones.
        return await self.send_once(obj, self.request(obj))

"""Objects with unique but changeable names. An old object is renamed to free its name for its replacement."""

import contextlib
from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar

from calor.cloud.collection import Document
from calor.cloud.errors import NotFound
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Wait
from calor.types.rest import RestType


class RenamableType(RestType):
    name_limit: ClassVar[int] = 255

    def _own_name(self, obj: Instance) -> str:
        """The generated physical name, shortened to `name_limit` without losing its random suffix."""
        return obj.name if len(obj.name) <= self.name_limit else f"{obj.name[:2]}-{obj.name[3 - self.name_limit :]}"

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        fields = super().fields(obj, names)
        return fields | {"name": obj.props.get("name") or self._own_name(obj)} if "name" in fields else fields

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(name := props.get("name"), str) and name:
            # The services compare names case-insensitively. Keystone's names are unique only within a domain.
            yield Claim((self.name, props.get("domain"), name.lower()), "name", f"the name {name}")

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id:
            with contextlib.suppress(NotFound):
                await self.api.update(obj.cloud, obj.id, {"name": self._own_name(obj)})
        return None

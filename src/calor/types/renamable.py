"""Objects whose names are unique and can change, so that one can lend its name to its successor and live on."""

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
        """Its physical name, whose random end survives shortening."""
        return obj.name if len(obj.name) <= self.name_limit else f"{obj.name[:2]}-{obj.name[3 - self.name_limit :]}"

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        fields = super().fields(obj, names)
        return fields | {"name": obj.props.get("name") or self._own_name(obj)} if "name" in fields else fields

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(name := props.get("name"), str) and name:
            # The services' databases compare names without regard to case. Keystone's are unique in a domain.
            yield Claim((self.name, props.get("domain"), name.lower()), "name", f"the name {name}")

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id:
            with contextlib.suppress(NotFound):
                await self.api.update(obj.cloud, obj.id, {"name": self._own_name(obj)})
        return None

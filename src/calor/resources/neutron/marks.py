"""Neutron tags: the user's own, and the `calor:` marks that hand an object from one resource to another.

Some objects cannot be deleted and recreated without cutting traffic, and the old and new owner share no record. So one
tags the object in Neutron, and the other removes the tag. No mark remains after a finished update.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypedDict
from urllib.parse import quote

from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound
from calor.types.contract import Instance, Wait
from calor.types.notes import data_as

_PREFIX = "calor:"


class _Notes(TypedDict, total=False):
    succeeded: bool  # Another resource has taken the object over, so `delete` must leave it.


_notes = data_as(_Notes)


def users_tags(found: Document) -> list[str]:
    return sorted(tag for tag in found.get("tags", ()) if not tag.startswith(_PREFIX))


async def set_tags(cloud: Cloud, api: Collection, found: Document, tags: Iterable[str]) -> None:
    present = set(found.get("tags", ()))
    wanted = {*tags, *(tag for tag in present if tag.startswith(_PREFIX))}
    if wanted != present:
        await cloud.call("network", "PUT", f"{api.url(found['id'])}/tags", {"tags": sorted(wanted)})


@dataclass(frozen=True)
class Mark:
    api: Collection
    meaning: str

    @property
    def tag(self) -> str:
        return _PREFIX + self.meaning

    def is_on(self, found: Document) -> bool:
        return self.tag in found.get("tags", ())

    async def put_on(self, cloud: Cloud, found: Document) -> None:
        if not self.is_on(found):
            await cloud.call("network", "PUT", self._url(found))

    async def take_off(self, cloud: Cloud, found: Document) -> None:
        if self.is_on(found):
            with suppress(NotFound):
                await cloud.call("network", "DELETE", self._url(found))

    async def leave_to_successor(self, obj: Instance, found: Document) -> Wait | None:
        """Called by `delete` when another resource has taken the object over: remove only this mark.

        The takeover is committed first. Otherwise a `delete` resumed after a crash would see no mark, and delete it.
        """
        if not _notes(obj).get("succeeded"):
            _notes(obj)["succeeded"] = True
            return Wait("leaving it to its successor", 0)
        await self.take_off(obj.cloud, found)
        return None

    def is_taken_over(self, obj: Instance, found: Document) -> bool:
        return self.is_on(found) or bool(_notes(obj).get("succeeded"))

    def _url(self, found: Document) -> str:
        return f"{self.api.url(found['id'])}/tags/{quote(self.tag, safe=':')}"

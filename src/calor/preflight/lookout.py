"""Listing what refers to some objects, and saying what an outside user is."""

from __future__ import annotations

import asyncio
import enum
from collections.abc import Collection as Ids
from collections.abc import Iterator
from dataclasses import dataclass

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.engine.ownership import Holder
from calor.model import Record
from calor.preflight.owned_objects import OwnedObjects

# More ids than this would make too long an address, so the whole collection is listed once instead.
_IDS_PER_QUERY = 50

Records = dict[str, Record]  # of one type, by their objects' ids


class Consequence(enum.StrEnum):
    BLOCKS = "blocks"
    DESTROYED = "destroyed"
    DETACHED = "detached"
    MAY_BLOCK = "may block"
    # An addition to the object itself, such as a rule in a group. It is a user only if another stack keeps it.
    DROPPED = "dropped"


@dataclass(frozen=True, slots=True)
class Use:
    record: Record  # of what is used
    effect: Consequence
    kind: str
    id: str
    name: str | None = None
    # The ids under which another stack may keep it, if not only its own.
    known_as: tuple[str, ...] = ()
    # It belongs to a server of the stack, unless another stack keeps it.
    is_presumed_own: bool = False
    holder: Holder | None = None
    is_going: bool = False  # The cloud is deleting it.


class Lookout:
    def __init__(self, cloud: Cloud, own: OwnedObjects, project_id: str) -> None:
        self.cloud, self.own, self.project_id = cloud, own, project_id
        self._lists: dict[object, asyncio.Task[list[Document]]] = {}

    async def listed(self, api: Collection, field: str = "", ids: Ids[str] = ()) -> list[Document]:
        """At least those whose `field` is among the ids. Only Neutron can leave the others out."""
        if field and not ids:
            return []
        query = {field: sorted(ids)} if api.service == "network" and 0 < len(ids) <= _IDS_PER_QUERY else {}
        if (key := (api, repr(query))) not in self._lists:
            self._lists[key] = asyncio.ensure_future(self._list(api, query))
        return await self._lists[key]

    async def _list(self, api: Collection, query: Document) -> list[Document]:
        try:
            return await api.list(self.cloud, query)
        except (NotFound, UnknownUrl):  # The cloud lacks that extension, or the parent is gone.
            return []

    async def referring(self, api: Collection, field: str, records: Records) -> Iterator[tuple[Record, Document]]:
        """Each object whose `field` holds the id of one of the records, after that record."""
        listed = await self.listed(api, field, records)
        return (
            (records[id], each)
            for each in listed
            for id in (each[field] if isinstance(each.get(field), list) else [each.get(field)])
            if id in records
        )

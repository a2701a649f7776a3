"""What a type needs to find the users of its objects outside the stack."""

from __future__ import annotations

import asyncio
import enum
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from collections.abc import Collection as Ids
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.model import Record
from calor.template.values import Json, Value, reveal

if TYPE_CHECKING:
    from calor.types.contract import ResourceType

# More ids than this would make too long an address, so the whole collection is listed once instead.
_IDS_PER_QUERY = 50

Records = dict[str, Record]  # of one type, by their objects' ids


class Consequence(enum.StrEnum):
    """What a deletion means for a user of the object."""

    BLOCKS = "blocks"
    DESTROYED = "destroyed"
    DETACHED = "detached"
    MAY_BLOCK = "may block"
    # An addition to the object itself, such as a rule in a group. It is a user only if another stack keeps it.
    DROPPED = "dropped"


@dataclass(frozen=True, slots=True)
class Details:
    """Where to read more about a user that was found only by its id."""

    api: Collection
    is_going: Callable[[Document], bool]  # whether the cloud is deleting it, so that an operation can wait for that
    gives_name: bool = False


@dataclass(frozen=True, slots=True)
class Use:
    """An object outside the stack that uses one of the stack's."""

    record: Record  # of what is used
    effect: Consequence
    kind: str
    id: str
    name: str | None = None
    # The ids under which another stack may keep it, if not only its own.
    known_as: tuple[str, ...] = ()
    # It belongs to a server of the stack, unless another stack keeps it.
    is_presumed_own: bool = False
    details: Details | None = None


class OwnedObjects:
    """What is a stack's own in the cloud, and so is no outside user."""

    def __init__(self, catalog: Mapping[str, ResourceType]) -> None:
        self._catalog = catalog
        self.ids: set[str] = set()  # of its objects, and of what they made along the way
        self.going: set[str] = set()  # those of the ids that the plan may delete
        self.services: set[str | None] = set()  # in which it has objects
        # Pairs of ids that a resource of the stack joins, and parts again when it goes.
        self.ties: set[tuple[str, str]] = set()
        # Sets of ids that one type keeps for the finders of another, each under a name that both know.
        self.marked: dict[str, set[str]] = defaultdict(set)
        # The kinds of claim that each record gives up to a successor.
        self.handed_over: dict[str, set[str]] = defaultdict(set)
        self.passed_on: set[tuple[str, Value]] = set()  # each such record's id, with that of what it gives up
        self.released: dict[str, Record] = {}  # by id, the objects that stay behind, and so count as outsiders

    def props(self, record: Record, given: Json | None = None) -> Json:
        """A record's properties, or others that are given for it, as its native type spells them."""
        return self._catalog[record.implementation].native_props(reveal(given or record.spec.properties))


class Lookout:
    """What a finder looks through. Finders that list the same collection share the request."""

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


# Finds the users of all the objects of a type at once, so that a large stack costs few requests.
Finder = Callable[[Lookout, Records], AsyncIterator[Use]]

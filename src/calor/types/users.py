"""Helpers for finding *dependents*: cloud objects outside the stack that use one of the stack's objects."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from collections.abc import Collection as Ids
from typing import TYPE_CHECKING

from calor.classes import dataclass
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.model import Record
from calor.template.values import Json, Value, reveal

if TYPE_CHECKING:
    from asyncio import Task

    from calor.cloud.client import Cloud
    from calor.types.contract import ResourceType

# More ids than this would make the URL too long, so the whole collection is listed instead.
_IDS_PER_QUERY = 50

Records = dict[str, Record]  # records of one type, keyed by their objects' ids


class Consequence(enum.StrEnum):
    """What a deletion means for a dependent of the deleted object."""

    BLOCKS = "blocks"
    DESTROYED = "destroyed"
    DETACHED = "detached"
    MAY_BLOCK = "may block"
    # Deleted with the object, like a rule in a security group. Reported only if another stack owns it.
    DROPPED = "dropped"


@dataclass(frozen=True, slots=True)
class Details:
    """Where to read more about a dependent that was found only by its id."""

    api: Collection
    # Says whether the dependent is already being deleted. If so, the operation can wait for it to go.
    is_going: Callable[[Document], bool]
    gives_name: bool = False


@dataclass(frozen=True, slots=True)
class Use:
    """An object outside the stack that uses one of the stack's."""

    record: Record  # the record of the object that is used
    effect: Consequence
    kind: str
    id: str
    name: str | None = None
    # The ids under which another stack may have recorded the dependent, if its own id is not the only one.
    known_as: tuple[str, ...] = ()
    # True for a port or volume that Nova probably created for one of this stack's servers. It is then reported as a
    # dependent only if another stack owns it.
    is_presumed_own: bool = False
    details: Details | None = None


class OwnedObjects:
    """The cloud objects that a stack owns, which therefore do not count as dependents."""

    def __init__(self, catalog: Mapping[str, ResourceType]) -> None:
        self._catalog = catalog
        self.ids: set[str] = set()  # the stack's objects, and the helper objects that they created
        self.going: set[str] = set()  # the ids that the plan may delete
        self.services: set[str | None] = set()  # the services in which the stack has objects
        # Pairs of ids that a resource of the stack links, and unlinks when it is deleted.
        self.ties: set[tuple[str, str]] = set()
        # Sets of ids, by label, that one type records for another type's dependency check. For example, servers record
        # the ports that the template gave them, and Neutron's checks read that set.
        self.marked: dict[str, set[str]] = defaultdict(set)
        # Maps a record's id to the kinds of `Claim`, such as "address", that its object gives up to another object.
        self.handed_over: dict[str, set[str]] = defaultdict(set)
        # The same handovers, as (record id, id of the thing that its object gives up).
        self.passed_on: set[tuple[str, Value]] = set()
        # Objects that leave the stack undeleted, and so count as dependents. Keyed by id.
        self.released: dict[str, Record] = {}

    def props(self, record: Record, given: Json | None = None) -> Json:
        """The record's properties, or `given` instead, translated to those of its native type."""
        return self._catalog[record.implementation].native_props(reveal(given or record.spec.properties))


class Lookout:
    """The context passed to finders. Finders that list the same collection share one request."""

    def __init__(self, cloud: Cloud, own: OwnedObjects, project_id: str) -> None:
        self.cloud, self.own, self.project_id = cloud, own, project_id
        self._lists: dict[object, Task[list[Document]]] = {}

    async def listed(self, api: Collection, field: str = "", ids: Ids[str] = ()) -> list[Document]:
        """List the objects whose `field` is in `ids`. Only Neutron filters, so the result may include others."""
        if field and not ids:
            return []
        query = {field: sorted(ids)} if api.service == "network" and 0 < len(ids) <= _IDS_PER_QUERY else {}
        if (key := (api, repr(query))) not in self._lists:
            import asyncio  # Imported late, since checking a template needs no event loop.

            self._lists[key] = asyncio.ensure_future(self._list(api, query))
        return await self._lists[key]

    async def _list(self, api: Collection, query: Document) -> list[Document]:
        try:
            return await api.list(self.cloud, query)
        except (NotFound, UnknownUrl):  # The cloud lacks that extension, or the parent is gone.
            return []

    async def referring(self, api: Collection, field: str, records: Records) -> Iterator[tuple[Record, Document]]:
        """Yield (record, object) for each object whose `field` holds the id of one of the records."""
        listed = await self.listed(api, field, records)
        return (
            (records[id], each)
            for each in listed
            for id in (each[field] if isinstance(each.get(field), list) else [each.get(field)])
            if id in records
        )


# Finds the dependents of all the objects of a type at once, so that a large stack costs few requests.
Finder = Callable[[Lookout, Records], AsyncIterator[Use]]

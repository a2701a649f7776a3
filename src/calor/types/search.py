"""How an object is found again when the reply to the request that made it was lost."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from copy import deepcopy
from dataclasses import asdict, field, replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from calor.classes import dataclass
from calor.cloud.collection import Collection
from calor.cloud.errors import NotFound
from calor.model.state import StoredSearch
from calor.template.values import Json, Value

if TYPE_CHECKING:
    from calor.cloud.client import Cloud


@dataclass(frozen=True)
class Search:
    """A query that finds a new object. It is plain data, because it is stored and may outlive its stack."""

    api: Collection
    query: Json = field(default_factory=dict)
    # Fields that the object must have. A nested map matches any map that contains its entries.
    match: Json = field(default_factory=dict)
    # False if older objects may match too. The engine then records the matches before it sends the create request, so
    # that it can tell which object is new.
    is_unique: bool = True
    # If a create request takes effect after calor gave up on it, the stray object is removed, normally with DELETE. Set
    # this if that takes another request, as for a router interface: (method, path, body field for the object's id).
    undo: tuple[str, str, str] | None = None

    async def run(self, cloud: Cloud) -> list[str]:
        try:
            listed = await self.api.list(cloud, self.query)
        except NotFound:  # The parent object was deleted, and its children with it.
            return []
        return [str(item[self.api.id_key]) for item in listed if _matches(item, self.match)]

    @property
    def undo_ids(self) -> list[str]:
        """The `undo` path's segments, which include the ids of objects that the request changes, such as a router."""
        return [unquote(step) for step in self.undo[1].partition("?")[0].split("/")] if self.undo else []

    async def remove(self, cloud: Cloud, id: str) -> None:
        if self.undo:
            method, path, id_field = self.undo
            await cloud.call(self.api.service, method, path, {id_field: id}, version=self.api.version)
        else:
            await self.api.delete(cloud, id)

    def to_json(self) -> StoredSearch:
        api, undo = asdict(self.api), list(self.undo) if self.undo else None
        query, match = deepcopy(self.query), deepcopy(self.match)
        return {"api": api, "query": query, "match": match, "is_unique": self.is_unique, "undo": undo}

    @classmethod
    def from_json(cls, data: StoredSearch) -> Search:
        undo = (stored[0], stored[1], stored[2]) if (stored := data["undo"]) else None
        return cls(Collection(**data["api"]), data["query"], data["match"], data["is_unique"], undo)


def _matches(found: Value, wanted: Value) -> bool:
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(_matches(found.get(key), item) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and all(any(_matches(each, item) for each in found) for item in wanted)
    return bool(found == wanted)


@dataclass(frozen=True)
class Creation:
    """A create request that returns the new id, and the search that finds the object if the reply is lost."""

    send: Callable[[], Awaitable[str]]
    search: Search

    def listed_by(self, query: Json) -> Creation:
        """A copy whose search lists with different filters. The fields to match stay the same."""
        return replace(self, search=replace(self.search, query=query))

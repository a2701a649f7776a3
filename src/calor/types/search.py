"""How an object is found again when the reply to the request that made it was lost."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import unquote

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection
from calor.cloud.errors import NotFound
from calor.model.state import StoredSearch
from calor.template.values import Json, Value


@dataclass(frozen=True)
class Search:
    """Plain data, because it is stored and may outlive its stack."""

    api: Collection
    query: Json = field(default_factory=dict)
    # Fields that the object must have. A map inside matches a map that has at least its entries.
    match: Json = field(default_factory=dict)
    # Whether the query or the match holds something unique to this request. If not, what matched before is noted.
    is_unique: bool = True
    # The request that removes a late arrival, where that is no DELETE: (method, path, the body's field for the id).
    undo: tuple[str, str, str] | None = None

    async def run(self, cloud: Cloud) -> list[str]:
        try:
            listed = await self.api.list(cloud, self.query)
        except NotFound:  # Its parent is gone, and it with it.
            return []
        return [str(item[self.api.id_key]) for item in listed if _matches(item, self.match)]

    @property
    def undo_ids(self) -> list[str]:
        """The steps of the path that `undo` is sent to, such as a router's id."""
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
    """One request that makes an object and gives its id, and the search that finds it without the reply."""

    send: Callable[[], Awaitable[str]]
    search: Search

    def listed_by(self, query: Json) -> Creation:
        """The same, for a service that needs other filters to list the object. What must match is kept."""
        return replace(self, search=replace(self.search, query=query))

"""Finding the object that a name or an id means."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, field
from typing import TYPE_CHECKING, Literal

from calor.classes import dataclass
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError, NotFound, UnknownUrl

if TYPE_CHECKING:
    from calor.cloud.client import Cloud

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
# Without this query, an administrator's list of flavors or volume types leaves out the private ones.
PRIVATE_TOO = {"is_public": "None"}


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def preferred(namesakes: list[Document], project_id: str) -> list[Document]:
    """Those of the user's own project, if any. An administrator sees every project's `default` group, for example."""
    return [item for item in namesakes if item.get("project_id") == project_id] or namesakes


@dataclass(frozen=True)
class Lookup:
    """The ids that a name may mean, and, when there are none, the names that exist."""

    ids: tuple[str, ...]
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class NameLookup:
    """How to find the objects of one kind, such as "neutron.network", by name or by id."""

    kind: str
    api: Collection
    label: str = ""  # for messages; by default the kind's last part
    _: KW_ONLY
    # How the service's `name` filter matches. With "none", the whole collection is listed.
    name_filter: Literal["exact", "regex", "none"] = "exact"
    # The field that is stored in place of the id, if the API that uses the object takes only names.
    key: str = "id"
    query: Mapping[str, str] = field(default_factory=dict)
    # A few words that help to choose an object from a list, given its entry in the collection's listing.
    detail: Callable[[Document], str] | None = None

    @property
    def noun(self) -> str:
        return self.label or self.kind.rpartition(".")[2].replace("_", " ").capitalize()

    async def find(self, cloud: Cloud, name: str) -> Lookup:
        return await self.find_within(cloud, name, {})

    async def find_within(self, cloud: Cloud, name: str, within: Mapping[str, str]) -> Lookup:
        """Like `find`, among the objects that have the fields in `within`."""
        with suppress(UnknownUrl):  # The name is not valid in a URL, or the service lacks the extension.
            if (found := await self.by_id(cloud, name)) and within.items() <= found.items():
                return Lookup((str(found[self.key]),))
        try:
            listed = await self.candidates(cloud, name, within)
        except (NotFound, UnknownUrl):  # The service lacks that extension.
            return Lookup(())
        matches = [item for item in listed if str(item.get(self.key)) == name]
        matches = matches or [item for item in listed if item.get("name") == name]
        if matches := preferred(matches, (await cloud.session()).project_id):
            return Lookup(tuple(str(item[self.key]) for item in matches))
        if self.filters(name):
            try:
                page = await cloud.call(self.api.service, "GET", self.api.path, query={"limit": 200, **within})
                listed = page[self.api.plural]
            except CloudError:
                listed = []
        # Nothing matched, so return the names that exist as suggestions. Hosts and regions have no `name` field, so
        # their `key` field is used.
        return Lookup((), tuple(filter(None, (item.get("name", item.get(self.key)) for item in listed))))

    async def by_id(self, cloud: Cloud, text: str) -> Document | None:
        """The object that has this id. A text that cannot be an id costs no request."""
        return await self.api.get(cloud, text) if is_uuid(self.api.url(text).rpartition("/")[2]) else None

    def filters(self, name: str) -> dict[str, str]:
        return {"exact": {"name": name}, "regex": {"name": f"^{re.escape(name)}$"}, "none": {}}[self.name_filter]

    async def candidates(self, cloud: Cloud, name: str, within: Mapping[str, str]) -> list[Document]:
        """The objects that have this name, and possibly others."""
        return await self.api.list(cloud, {**self.query, **self.filters(name), **within})

    async def every_key(self, cloud: Cloud) -> list[str]:
        return [item[self.key] for item in await self.api.list(cloud, self.query)]

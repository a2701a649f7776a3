"""Fetching the *facts* about each resource that only Heat knows. The type's importer says which it needs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from urllib.parse import quote

from calor.resources.aodh.base import AlarmType
from calor.service.takeover.source import Heat, Resource, StackNode
from calor.template.values import MASK, Json
from calor.types.contract import ResourceType
from calor.types.importer import ById

Catalog = Mapping[str, ResourceType]


class _InHeat:
    """The `HeatResource` that an importer reads from."""

    def __init__(self, heat: Heat, resource: Resource) -> None:
        self._heat, self._resource, self.id = heat, resource, resource.id

    async def attributes(self, *names: str) -> Json:
        shown = (await self._heat.get(self._resource.path, "resource", with_attr=names)).get("attributes") or {}
        return {name: shown[name] for name in names if shown.get(name) not in (None, MASK)}

    async def metadata(self) -> Json:
        return await self._heat.get(f"{self._resource.path}/metadata", "metadata") or {}

    async def get(self, collection: str, id: str, key: str) -> Json:
        found: Json = await self._heat.get(f"/{collection}/{quote(id, safe='')}", key)
        return found

    def sort_members(self, key: Callable[[str], int]) -> None:
        if self._resource.nested:
            self._resource.nested.resources.sort(key=lambda each: key(each.address[-1]))


def importer_of(resource: Resource, catalog: Catalog) -> ById:
    found = catalog.get(resource.implementation)
    if found is None or found.importer is ResourceType.importer:
        # Alarms hold URLs that point to Heat and must be replaced. So a plug-in's alarm type that has no importer gets
        # the built-in alarm's, which finds those URLs.
        return (AlarmType if found and found.service == AlarmType.service else ResourceType).importer
    return found.importer


async def gather_facts(heat: Heat, root: StackNode, catalog: Catalog) -> None:
    async def gather(resource: Resource) -> None:
        if read := importer_of(resource, catalog).read_heat:
            resource.facts = await read(_InHeat(heat, resource))

    await asyncio.gather(*map(gather, list(root)))

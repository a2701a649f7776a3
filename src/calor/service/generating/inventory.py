"""Listing a project's objects, and choosing those that become resources."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from calor.changes.errors import Refused
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, UnknownUrl
from calor.service.generating.holders import Holders
from calor.service.generating.outside import Outside, look_up
from calor.template.diagnostics import NOWHERE, Problems
from calor.template.values import Json, Unknown, Value, leaves, map_leaves
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType
from calor.types.listing import AddressOf, Description, IdOf, IfWritten, Project, describe_collection
from calor.types.properties import conform
from calor.types.rest import RestType
from calor.types.restricted import ADMIN_TYPES, needs_admin


@dataclass(eq=False)
class Entry:
    """An object of the project."""

    type: ResourceType
    about: Description
    order: int
    name: str = ""  # its resource's name

    @property
    def values(self) -> Json:
        """All that may refer to other objects: its properties, and under "" the paths of what it gives."""
        return {**self.about.props, "": [list(path) for path in self.about.gives.values()]}


@dataclass
class Inventory:
    entries: list[Entry] = field(default_factory=list)  # those that become resources
    left_out: list[Json] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # of the listed objects that have one, by id
    outside: dict[tuple[str, str], Outside] = field(default_factory=dict)  # by kind and id

    def leave_out(self, type: ResourceType, about: Description, reason: str) -> None:
        self.left_out.append({"type": type.name, "id": about.id or None, "name": about.name or None, "reason": reason})

    def drop(self, reasons: dict[Entry, str]) -> bool:
        for entry, reason in reasons.items():
            self.leave_out(entry.type, entry.about, reason)
        self.entries = [each for each in self.entries if each not in reasons]
        return bool(reasons)

    def written_ids(self) -> set[str]:
        objects = (each.about for each in self.entries if not each.type.importer.is_link)
        return {id for each in objects for id in (each.id, *each.gives)}


def _listed_types(catalog: Catalog) -> Iterator[ResourceType]:
    """The types that have a listing. Where several share a collection, one that describes it itself is preferred."""
    collections, listings = set[object](), set[object]()
    for found in sorted(catalog.values(), key=lambda each: each.importer.listing.describe is describe_collection):
        describe, api = found.importer.listing.describe, getattr(found, "api", None)
        collection = (api.service, api.path) if isinstance(found, RestType) and api else None
        if describe is describe_collection:
            is_plain = isinstance(found, RestType) and type(found).collection is RestType.collection
            is_ordinary = found.status == "SUPPORTED" and not needs_admin(found.name, ADMIN_TYPES)
            if not (collection and is_plain and is_ordinary) or collection in collections:
                continue
        if describe and (describe, collection) not in listings:
            collections.add(collection)
            listings.add((describe, collection))
            yield found


async def _describe(found: ResourceType, project: Project) -> list[Description]:
    describe, cloud = found.importer.listing.describe, project.cloud
    assert describe
    if found.service not in (await cloud.session()).endpoints:
        return []
    if found.needs_feature and not await cloud.has(found.needs_feature):
        return []
    try:
        return [each async for each in describe(found, project)]
    except CloudError as error:
        # Any other error may pass, and a template that lacks objects by chance would be taken for a whole one.
        if error.status != 403 and not isinstance(error, UnknownUrl):
            raise
        return [Description("", None, left_out=f"they could not be listed: {error}")]


def _as_unknown(leaf: Value) -> Value:
    if isinstance(leaf, IfWritten):
        return map_leaves(leaf.value, _as_unknown)
    return Unknown("another object", is_new=True) if isinstance(leaf, IdOf | AddressOf) else leaf


def _misfit(entry: Entry) -> str:
    """Why the type would refuse these properties. A cloud allows more than templates do, such as an SCTP listener."""
    problems = Problems()
    props = conform(map_leaves(entry.about.props, _as_unknown), entry.type.properties, NOWHERE, problems)
    for each in problems:
        return f"its type cannot state its {each.at.path[0] if each.at.path else 'properties'}: {each.message}"
    errors = (each for each in entry.type.problems(props) if not each.code.startswith("warn-"))
    return next((f"its type cannot state it: {each.message}" for each in errors), "")


def _references(entry: Entry, written: set[str]) -> Iterator[tuple[str, IdOf]]:
    """The objects outside the template that an entry refers to, each with its property."""
    for name, value in entry.values.items():
        for leaf in leaves(value):
            if isinstance(leaf, IdOf) and leaf.id not in written:
                yield name, leaf


async def _drop_those_lacking_others(inventory: Inventory, project: Project, catalog: Catalog) -> bool:
    written = inventory.written_ids()
    parts = (each for each in inventory.entries if each.about.part_of and written.isdisjoint(each.about.part_of))
    if inventory.drop(dict.fromkeys(parts, "it belongs to an object that is left out")):
        return True
    references = [(entry, *each) for entry in inventory.entries for each in _references(entry, written)]
    asked = sorted({(each.kind, each.id) for _, _, each in references} - inventory.outside.keys())
    answers = await asyncio.gather(*(look_up(project, catalog.lookups.get(kind), id) for kind, id in asked))
    inventory.outside |= zip(asked, answers, strict=True)
    return inventory.drop(
        {
            entry: f"its {name} uses an object that this login cannot see"
            for entry, name, each in references
            if not inventory.outside[each.kind, each.id].exists and name not in ("", *entry.type.importer.outlives)
        }
    )


async def take_inventory(cloud: Cloud, catalog: Catalog, holders: Holders) -> Inventory:
    reasons, inventory = dict(holders.reasons), Inventory()
    project = Project(cloud, (await cloud.session()).project_id, reasons)
    for id, found in holders.types.items():
        if held_with := found.importer.listing.held_with:
            reasons |= {(other, False): reasons[id, False] for other in await held_with(project, id)}
    listed: dict[tuple[str, str], Entry] = {}
    for found in _listed_types(catalog):
        for about in await _describe(found, project):
            entry = Entry(catalog.get(about.type) or found, about, found.importer.listing.order)
            is_own_id = about.id and not (entry.type.importer.is_link or about.left_out)
            listed.setdefault(("" if is_own_id else entry.type.name, about.key or about.id), entry)
    if unknown := set(holders.excluded) - {each.about.id for each in listed.values()}:
        raise Refused(f"--exclude takes the id of one of the project's objects, and {min(unknown)} is none.")
    absorbed = {id for each in listed.values() for id in each.about.absorbs}
    for entry in sorted(listed.values(), key=lambda each: each.order):
        about = entry.about
        inventory.names |= {about.id: about.name} if about.name else {}
        if about.id in absorbed:
            continue
        if reason := reasons.get((about.id, entry.type.importer.is_link)) or about.left_out or _misfit(entry):
            inventory.leave_out(entry.type, about, reason)
        else:
            inventory.entries.append(entry)
    while await _drop_those_lacking_others(inventory, project, catalog):
        pass
    return inventory

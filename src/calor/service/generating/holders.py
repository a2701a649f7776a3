"""The objects that a generated template must not have: those of other stacks, and those that the user excludes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from calor.changes.errors import NoSuchStack
from calor.service.backend import Backend
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType


@dataclass
class Holders:
    # Why each is left out, by (id, whether it is a link's). An attachment has its volume's id, but not the volume.
    reasons: dict[tuple[str, bool], str] = field(default_factory=dict)
    types: dict[str, ResourceType] = field(default_factory=dict)  # of the stacks' objects, by id
    excluded: Collection[str] = ()


def read_holders(backend: Backend, catalog: Catalog, stack_ids: Iterable[str], excluded: Collection[str]) -> Holders:
    reasons = {(id, is_link): "it was excluded" for id in excluded for is_link in (False, True)}
    holders = Holders(reasons, excluded=excluded)
    for stack_id in stack_ids:
        with suppress(NoSuchStack):  # It was deleted just now.
            stack = backend.show(stack_id)
            for resource in stack["resources"]:
                found, id = catalog.get(resource["type"]), resource["physical_id"]
                if id and not (resource["nested"] or resource.get("external")):
                    is_link = bool(found and found.importer.is_link)
                    holders.reasons[id, is_link] = f"stack {stack['name']} has it"
                    holders.types |= {id: found} if found and not is_link else {}
    return holders

"""Which records use a record's object, going by what is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from calor.model import Record
from calor.plan.context import PlanContext
from calor.template.values import leaves, reveal


def _texts(record: Record) -> set[str]:
    given = leaves(reveal([record.spec.properties, record.progress.pending]))
    return {each for each in given if isinstance(each, str)}


class Users:
    """An index of the records as they are now. One that is later deleted or changed is no longer given."""

    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._by_text, self._by_need = defaultdict[str, list[Record]](list), defaultdict[str, list[Record]](list)
        for record in context.state.records.values():
            for text in _texts(record):
                self._by_text[text].append(record)
            for id in record.spec.needs:
                self._by_need[id].append(record)

    def naming(self, used: Record) -> list[Record]:
        """The records, in any stack of the root, whose properties have the object's id."""
        found = self._context.catalog.get(used.implementation)
        # A link has the id of what it links. A name, such as a key pair's, fits the replacement just as well.
        if not used.physical_id or (found and (found.importer.is_link or found.referenced_by == "name")):
            return []
        users = self._others(used, self._by_text.get(used.physical_id, []))
        return [each for each in users if used.physical_id in _texts(each)]

    def needing(self, used: Record) -> list[Record]:
        """The records of the same stack that depend on it."""
        return [each for each in self._others(used, self._by_need.get(used.id, [])) if used.id in each.spec.needs]

    def reading(self, used: Record) -> list[Record]:
        """The records that depend on it or on a stack around it, and so may hold one of its attributes."""
        return [user for each in self._context.state.lineage(used) for user in self.needing(each)]

    def _others(self, used: Record, users: list[Record]) -> Iterator[Record]:
        there = (each for each in users if each.id in self._context.state.records)
        return (each for each in there if (each.stack_id, each.name) != (used.stack_id, used.name))

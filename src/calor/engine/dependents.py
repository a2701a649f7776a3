"""Finding the objects that the cloud would delete as a side effect of a deletion, and their owners.

The preflight checks and the gate both use this, so they agree.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct

from calor.engine.ownership import Holder, Owners, is_object
from calor.model import Record, State, format_address
from calor.template.values import reveal
from calor.types.dependents import Dependent


class AffectedObject(Struct, frozen=True):
    """An object that a deletion would also destroy, and that the operation does not delete anyway."""

    dependent: Dependent
    holder: Holder | None

    def __str__(self) -> str:
        return f"{self.dependent.kind} {self.dependent.id}" + (f", which is {self.holder}" if self.holder else "")


def _is_destroyed_too(affected: AffectedObject) -> bool:
    note, record = affected.dependent.if_noted, affected.holder.record if affected.holder else None
    return note is None or (record is not None and reveal(record.notes.data.get(note[0])) == note[1])


class AffectedObjects:
    def __init__(self, state: State, owners: Owners | None, goes: Callable[[Record, bool], bool]) -> None:
        """`goes(record, in_part)` says whether the operation deletes one of this stack's records.

        With `in_part`, it is enough that the operation may delete a part of the record's object.
        """
        self._state, self._owners, self._goes = state, owners, goes

    def _own(self, id: str) -> list[Record]:
        return [each for each in self._state.with_physical_id(id) if is_object(each) or each.origin.is_external]

    async def among(self, dependents: Sequence[Dependent], of: Record | None = None) -> list[AffectedObject]:
        found = await asyncio.gather(*(self._judge(each, of) for each in dependents))
        return [each for each in found if each and _is_destroyed_too(each)]

    async def _judge(self, dependent: Dependent, of: Record | None) -> AffectedObject | None:
        # Look for an owner of the dependent itself first, and then of the objects that it is part of (`known_as`).
        for id in (dependent.id, *dependent.known_as):
            for record in self._own(id):
                # A resource with `external_id` only refers to the object, so it does not normally count as an owner. It
                # does if the user had calor forget the object in order to keep it, or if detaching the object can save
                # it.
                if record.origin.is_external and not (record.origin.was_released or dependent.spare):
                    continue
                if record is of or self._goes(record, id != dependent.id):
                    return None
                return AffectedObject(
                    dependent, Holder(self._state.root.name, format_address(self._state.address(record)), record)
                )
            if self._owners and (holder := await self._owners.holder_of([id])):
                return AffectedObject(dependent, holder)
        return AffectedObject(dependent, None)

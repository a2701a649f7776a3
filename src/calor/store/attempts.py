"""A stack's operations, and the events that belong to each. Everything here blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, select

from calor.model import COMPLETE, IN_PROGRESS, Event, Reason, reasons
from calor.store import tables
from calor.store.store import Store

# The status of an operation or a step that never ended, because a later operation took its place.
INTERRUPTED = "INTERRUPTED"

_events, _operations = tables.events.c, tables.operations.c
_IS_DONE = (_events.status == COMPLETE) & (_events.kind == "transition")
_IS_REFACTORING = _events.kind.in_(("moved", "imported", "forgotten"))
_IS_APPLIED_CHANGE = ~_events.is_of_stack & (_IS_DONE | _IS_REFACTORING)
_ADDRESSES_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class Opening:
    """The start of an operation. The operation's first event has the same id as the operation."""

    sequence: int
    id: str
    root_id: str
    action: str
    revision_id: str | None
    began: float
    stack_id: str  # the root, or the nested stack that the operation is on


@dataclass(frozen=True, slots=True)
class Attempt:
    opening: Opening
    status: str
    reason: Reason
    ended: float | None
    last: int  # the sequence number of its last event

    @property
    def state(self) -> str:
        return f"{self.opening.action}_{self.status}"

    @property
    def is_complete(self) -> bool:
        return self.status == COMPLETE


def openings(
    store: Store,
    root_id: str,
    *,
    id: str | None = None,
    revision_ids: Collection[str] | None = None,
    has_revision: bool = False,
    after: int | None = None,
    before: int | None = None,
    limit: int | None = None,
    newest_first: bool = True,
) -> list[Opening]:
    """The operations that match every filter given. `after` and `before` are events' sequence numbers, not included.

    Operations on nested stacks are found only by their revisions.
    """
    query = (
        select(_events.sequence, _events.id, _events.root_id, _operations.action, _operations.revision_id, _events.time)
        .add_columns(_events.stack_id)
        .join_from(tables.events, tables.operations, _operations.id == _events.id)
        .where((_events.stack_id if revision_ids is None else _events.root_id) == root_id, _events.is_of_stack)
        .order_by(_events.sequence.desc() if newest_first else _events.sequence)
    )
    if id is not None:
        query = query.where(_operations.id == id)
    if revision_ids is not None:
        query = query.where(_operations.revision_id.in_(revision_ids))
    if has_revision:
        query = query.where(_operations.revision_id.is_not(None))
    if after is not None:
        query = query.where(_events.sequence > after)
    if before is not None:
        query = query.where(_events.sequence < before)
    with store.transaction() as connection:
        return [Opening(*row) for row in connection.execute(query.limit(limit))]


def attempt(store: Store, opening: Opening) -> Attempt:
    """Find how and when an operation ended, which is at its stack's next change of status.

    Events after that, such as those of signals and scaling, are not part of the operation.
    """
    of_root = _events.root_id == opening.root_id
    is_opening = _events.kind == "transition"
    following = (
        select(_events.sequence, _events.status, _events.kind, _events.reason, _events.details, _events.time)
        .where(_events.stack_id == opening.stack_id, _events.is_of_stack, _events.sequence > opening.sequence)
        .where((_events.status != IN_PROGRESS) | is_opening)
        .order_by(_events.sequence)
    )
    with store.transaction() as connection:
        # Read the newest event before looking for the end. In the other order, an operation that ended in between would
        # be reported as running, with events from after its end.
        newest = connection.scalar(select(func.max(_events.sequence)).where(of_root)) or opening.sequence
        end = connection.execute(following.limit(1)).first()
        if end is None:
            return Attempt(opening, IN_PROGRESS, reasons.note(""), None, newest)
        if end.status != IN_PROGRESS:
            return Attempt(opening, end.status, Reason(end.kind, end.reason, end.details), end.time, end.sequence)
        before = select(_events.sequence, _events.time).where(of_root, _events.sequence < end.sequence)
        last = connection.execute(before.order_by(_events.sequence.desc()).limit(1)).one()
        return Attempt(opening, INTERRUPTED, reasons.note(""), last.time, last.sequence)


def events_of(store: Store, found: Attempt) -> list[Event]:
    return store.find(store.events, _during(found))


def _during(found: Attempt) -> Select[Any]:
    during = _events.root_id == found.opening.root_id, _events.sequence.between(found.opening.sequence, found.last)
    return select(tables.events).where(*during).order_by(_events.sequence)


def applied_changes(store: Store, found: Attempt) -> list[Event]:
    """The events in which an operation completed a resource's action, or moved, imported or forgot a resource."""
    return store.find(store.events, _during(found).where(_IS_APPLIED_CHANGE))


def with_objects(store: Store, root_id: str, addresses: Sequence[str], until: int) -> set[str]:
    """The addresses that had an object once the event with the sequence number `until` had happened."""
    query = select(_events.address, _events.action, _events.physical_id).order_by(_events.sequence)
    query = query.where(_events.root_id == root_id, _events.sequence <= until, _IS_APPLIED_CHANGE)
    objects: dict[str, set[str | None]] = defaultdict(set)
    with store.transaction() as connection:
        for start in range(0, len(addresses), _ADDRESSES_AT_ONCE):
            some = _events.address.in_(addresses[start : start + _ADDRESSES_AT_ONCE])
            for address, action, id in connection.execute(query.where(some)):
                (objects[address].discard if action == "DELETE" else objects[address].add)(id)
    return {address for address, ids in objects.items() if ids}

"""A stack's operations, and the events that belong to each. Everything here blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from calor.model import COMPLETE, IN_PROGRESS, Event, Reason, reasons
from calor.store.store import Store

# The status of an operation or a step that never ended, because a later operation took its place.
INTERRUPTED = "INTERRUPTED"

_IS_APPLIED_CHANGE = (
    "NOT is_of_stack AND ((status = 'COMPLETE' AND kind = 'transition') OR kind IN ('moved', 'imported', 'forgotten'))"
)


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
    given = {"root": root_id, "id": id, "revisions": revision_ids, "after": after, "before": before, "limit": limit}
    clauses = {
        "AND operations.id = :id": id is not None,
        "AND operations.revision_id IN :revisions": revision_ids is not None,
        "AND operations.revision_id IS NOT NULL": has_revision,
        "AND sequence > :after": after is not None,
        "AND sequence < :before": before is not None,
        f"ORDER BY sequence {'DESC' if newest_first else ''}": True,
        "LIMIT :limit": limit is not None,
    }
    query = f"""
        SELECT sequence, events.id, events.root_id, operations.action, revision_id, time, stack_id
        FROM events JOIN operations ON operations.id = events.id
        WHERE events.{"stack_id" if revision_ids is None else "root_id"} = :root AND is_of_stack
        {" ".join(clause for clause, applies in clauses.items() if applies)}"""
    with store.transaction() as connection:
        return [Opening(*row) for row in connection.execute(query, given)]


def attempt(store: Store, opening: Opening) -> Attempt:
    """Find how and when an operation ended, which is at its stack's next change of status.

    Events after that, such as those of signals and scaling, are not part of the operation.
    """
    given = {"root": opening.root_id, "stack": opening.stack_id, "first": opening.sequence}
    following = """
        SELECT * FROM events WHERE stack_id = :stack AND is_of_stack AND sequence > :first
        AND (status != 'IN_PROGRESS' OR kind = 'transition') ORDER BY sequence LIMIT 1"""
    before = (
        "SELECT time, sequence FROM events WHERE root_id = :root AND sequence < :end ORDER BY sequence DESC LIMIT 1"
    )
    with store.transaction() as connection:
        # Read the newest event before looking for the end. In the other order, an operation that ended in between would
        # be reported as running, with events from after its end.
        newest = connection.scalar("SELECT max(sequence) FROM events WHERE root_id = :root", given) or opening.sequence
        end = next(iter(connection.rows(following, given)), None)
        if end is None:
            return Attempt(opening, IN_PROGRESS, reasons.note(""), None, newest)
        if end["status"] != IN_PROGRESS:
            reason = Reason(end["kind"], end["reason"], end["details"])
            return Attempt(opening, end["status"], reason, end["time"], end["sequence"])
        [(time, last)] = connection.execute(before, given | {"end": end["sequence"]})
        return Attempt(opening, INTERRUPTED, reasons.note(""), time, last)


def events_of(store: Store, found: Attempt) -> list[Event]:
    return _during(store, found, "TRUE")


def applied_changes(store: Store, found: Attempt) -> list[Event]:
    """The events in which an operation completed a resource's action, or moved, imported or forgot a resource."""
    return _during(store, found, _IS_APPLIED_CHANGE)


def _during(store: Store, found: Attempt, condition: str) -> list[Event]:
    query = f"SELECT * FROM events WHERE root_id = :root AND sequence BETWEEN :first AND :last AND {condition}"
    given = {"root": found.opening.root_id, "first": found.opening.sequence, "last": found.last}
    return store.find(store.events, f"{query} ORDER BY sequence", given)


def with_objects(store: Store, root_id: str, addresses: Sequence[str], until: int) -> set[str]:
    """The addresses that had an object once the event with the sequence number `until` had happened."""
    if not addresses:
        return set()
    query = f"""
        SELECT address, action, physical_id FROM events
        WHERE root_id = :root AND sequence <= :until AND address IN :addresses AND {_IS_APPLIED_CHANGE}
        ORDER BY sequence"""
    objects: dict[str, set[str | None]] = defaultdict(set)
    with store.transaction() as connection:
        found = connection.execute(query, {"root": root_id, "until": until, "addresses": addresses})
    for address, action, id in found:
        (objects[address].discard if action == "DELETE" else objects[address].add)(id)
    return {address for address, ids in objects.items() if ids}

"""Finding what led to a stack's failure or rollback. Everything here blocks."""

from __future__ import annotations

from msgspec import Struct

from calor.model import FAILED, ActionName, Operation, Reason, Record, Status, format_address
from calor.store import tables
from calor.store.store import Store

_BEFORE_ROLLBACK = """
    SELECT sequence FROM events WHERE stack_id = subject.id AND is_of_stack AND action != 'ROLLBACK'
    AND (status != 'IN_PROGRESS' OR kind = 'transition') ORDER BY sequence DESC LIMIT 1"""
_SETBACKS = f"""
    SELECT cause.*, subject.action AS stack_action, subject.status AS stack_status FROM stacks
    JOIN stacks AS subject ON subject.root_id = stacks.id AND subject.operation_id = stacks.operation_id
    JOIN events AS cause ON cause.sequence = ({_BEFORE_ROLLBACK})
    WHERE {tables.LIVE_ROOT} AND (subject.status = 'FAILED' OR subject.action = 'ROLLBACK')"""
# Most stacks have had no event since their own last one, and their records need not be read.
_ENDS_WITH_OWN_EVENT = """
    SELECT is_of_stack AND stack_id = root_id FROM events WHERE root_id = stacks.id ORDER BY sequence DESC LIMIT 1"""
# A health mark is a failed CHECK, and no change.
_FAILED_SINCE = f"""
    SELECT records.* FROM stacks
    JOIN operations ON operations.id = stacks.operation_id JOIN records ON records.root_id = stacks.id
    WHERE {tables.LIVE_ROOT} AND stacks.status = 'COMPLETE' AND is_done AND NOT ({_ENDS_WITH_OWN_EVENT})
    AND records.status = 'FAILED' AND is_current AND records.action != 'CHECK'
    AND records.updated_at >= coalesce(stacks.updated_at, stacks.created_at)"""


class Setback(Struct, frozen=True):
    """An operation that failed or was stopped, or other work that failed, such as scaling."""

    address: str  # that of the nested stack or the resource that it was on; empty for a root stack
    action: ActionName
    reason: Reason | None  # None if it never ended, because a user had it rolled back
    rollback: Status | None


def setbacks(store: Store, **equal: str) -> dict[str, Setback]:
    """The setbacks of the root stacks whose columns have these values, by the root's id.

    A root has one if it has failed or was rolled back, or if the nested stack that its newest operation is on has.
    Failing those, it has one if a resource has failed since the root's own last operation, and is still failed.
    """
    found, roots = {}, tables.stacks.matching(equal)
    with store.transaction() as connection:
        for row in connection.rows(f"{_SETBACKS} AND {roots}", equal):
            reason = Reason(row["kind"], row["reason"], row["details"]) if row["status"] == FAILED else None
            rollback = row["stack_status"] if row["stack_action"] == "ROLLBACK" else None
            # A nested stack's is newer than its root's.
            if row["address"] or row["root_id"] not in found:
                found[row["root_id"]] = Setback(row["address"], row["action"], reason, rollback)
        failed = store.records.read(connection, f"{_FAILED_SINCE} AND {roots}", equal, to_show=True)
        for record in sorted(failed, key=_blame, reverse=True):
            if record.root_id not in found:
                (stack,) = store.stacks.read(connection, store.stacks.by_id, {"id": record.stack_id}, to_show=True)
                address = format_address((*stack.path, record.name))
                found[record.root_id] = Setback(address, record.action, record.status_reason, None)
    return found


def _blame(record: Record) -> tuple[bool, float, int]:
    """Prefer a step that was not merely aborted, then the newest, then a group, whose reason names its member."""
    return record.reason_kind != "aborted", record.updated_at, len(record.status_reason.failure.get("within", ()))


def undone_by(store: Store, rollback: Operation) -> Operation | None:
    """The create or update that a rollback undoes."""
    query = """
        SELECT * FROM operations WHERE root_id = :root AND action IN ('CREATE', 'UPDATE') AND created_at <= :time
        ORDER BY created_at DESC LIMIT 1"""
    return next(
        iter(store.find(store.operations, query, {"root": rollback.root_id, "time": rollback.created_at})), None
    )

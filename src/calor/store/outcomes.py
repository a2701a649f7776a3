"""Finding what led to a stack's failure or rollback. Everything here blocks."""

from __future__ import annotations

from functools import cache
from typing import Any

from msgspec import Struct
from sqlalchemy import Select, bindparam, func, select

from calor.model import COMPLETE, FAILED, IN_PROGRESS, ActionName, Operation, Reason, Record, Status, format_address
from calor.store import tables
from calor.store.store import Store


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
    found = {}
    with store.transaction() as connection:
        for row in connection.execute(_setbacks(tuple(equal)), equal):
            reason = Reason(row.kind, row.reason, row.details) if row.status == FAILED else None
            rollback = row.stack_status if row.stack_action == "ROLLBACK" else None
            # A nested stack's is newer than its root's.
            if row.address or row.root_id not in found:
                found[row.root_id] = Setback(row.address, row.action, reason, rollback)
        failed = store.records.read(connection, _failed_since(tuple(equal)), equal, to_show=True)
        for record in sorted(failed, key=_blame, reverse=True):
            if record.root_id not in found:
                (stack,) = store.stacks.read(connection, store.stacks.by_id, {"id": record.stack_id}, to_show=True)
                address = format_address((*stack.path, record.name))
                found[record.root_id] = Setback(address, record.action, record.status_reason, None)
    return found


def _blame(record: Record) -> tuple[bool, float, int]:
    """Prefer a step that was not merely aborted, then the newest, then a group, whose reason names its member."""
    return record.reason_kind != "aborted", record.updated_at, len(record.status_reason.failure.get("within", ()))


@cache
def _failed_since(equal: tuple[str, ...]) -> Select[Any]:
    root, operation, events, records = tables.stacks.c, tables.operations.c, tables.events.c, tables.records.c
    is_own = events.is_of_stack & (events.stack_id == events.root_id)
    ends_with_own = select(is_own).where(events.root_id == root.id).order_by(events.sequence.desc()).limit(1)
    return (
        select(tables.records)
        .join_from(tables.stacks, tables.operations, operation.id == root.operation_id)
        .join(tables.records, records.root_id == root.id)
        .where(*(root[name] == bindparam(name) for name in equal))
        .where(root.parent_id.is_(None), root.deleted_at.is_(None), root.status == COMPLETE, operation.is_done)
        # Most stacks have had no event since their own last one, and their records need not be read.
        .where(~ends_with_own.correlate(tables.stacks).scalar_subquery())
        # A health mark is a failed CHECK, and no change.
        .where(records.status == FAILED, records.is_current, records.action != "CHECK")
        .where(records.updated_at >= func.coalesce(root.updated_at, root.created_at))
    )


@cache
def _setbacks(equal: tuple[str, ...]) -> Select[Any]:
    root, subject, cause = tables.stacks, tables.stacks.alias(), tables.events.alias()
    events = tables.events.c
    is_change_of_status = events.is_of_stack & ((events.status != IN_PROGRESS) | (events.kind == "transition"))
    before_rollback = (
        select(events.sequence)
        .where(events.stack_id == subject.c.id, is_change_of_status, events.action != "ROLLBACK")
        .order_by(events.sequence.desc())
        .limit(1)
    )
    return (
        select(*cause.c["root_id", "address", "action", "status", "kind", "reason", "details"])
        .add_columns(subject.c.action.label("stack_action"), subject.c.status.label("stack_status"))
        .join_from(root, subject, (subject.c.root_id == root.c.id) & (subject.c.operation_id == root.c.operation_id))
        .join(cause, cause.c.sequence == before_rollback.correlate(subject).scalar_subquery())
        .where(*(root.c[name] == bindparam(name) for name in equal))
        .where(root.c.parent_id.is_(None), root.c.deleted_at.is_(None))
        .where((subject.c.status == FAILED) | (subject.c.action == "ROLLBACK"))
    )


def undone_by(store: Store, rollback: Operation) -> Operation | None:
    """The create or update that a rollback undoes."""
    c = tables.operations.c
    earlier = select(tables.operations).filter_by(root_id=rollback.root_id)
    earlier = earlier.where(c.action.in_(("CREATE", "UPDATE")), c.created_at <= rollback.created_at)
    return next(iter(store.find(store.operations, earlier.order_by(c.created_at.desc()).limit(1))), None)

"""Finding what led to a stack's failure or rollback. Everything here blocks."""

from __future__ import annotations

from functools import cache
from typing import Any

from msgspec import Struct
from sqlalchemy import Select, bindparam, select

from calor.model import FAILED, IN_PROGRESS, ActionName, Operation, Reason, Status
from calor.store import tables
from calor.store.store import Store


class Setback(Struct, frozen=True):
    """An operation that failed or was stopped."""

    address: str  # that of the nested stack that it was on; empty for a root stack
    action: ActionName
    reason: Reason | None  # None if it never ended, because a user had it rolled back
    rollback: Status | None


def setbacks(store: Store, **equal: str) -> dict[str, Setback]:
    """The setbacks of the root stacks whose columns have these values, by the root's id.

    A root has one if it has failed or was rolled back, or if the nested stack that its newest operation is on has.
    """
    found = {}
    with store.transaction() as connection:
        for row in connection.execute(_setbacks(tuple(equal)), equal):
            reason = Reason(row.kind, row.reason, row.details) if row.status == FAILED else None
            rollback = row.stack_status if row.stack_action == "ROLLBACK" else None
            # A nested stack's is newer than its root's.
            if row.address or row.root_id not in found:
                found[row.root_id] = Setback(row.address, row.action, reason, rollback)
    return found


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

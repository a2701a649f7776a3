"""Reading only the few records of a stack that are unfinished or have something to say. Everything here blocks."""

from __future__ import annotations

from sqlalchemy import select

from calor.model import COMPLETE, IN_PROGRESS, Record, reasons
from calor.model.waits import StoredWait
from calor.store import tables
from calor.store.store import Store

_records = tables.records.c


def stored_waits(store: Store, root_id: str) -> list[StoredWait]:
    """What a root stack's newest operation, or its work between operations, waits for. Hooks, then the longest."""
    running = select(tables.records).filter_by(root_id=root_id, status=IN_PROGRESS)
    with store.transaction() as connection:
        roots = store.stacks.read(connection, store.stacks.by_id, {"id": root_id}, to_show=True)
        records = store.records.read(connection, running, to_show=True)
    current = [wait for root in roots for wait in root.waits.values() if wait["operation_id"] == root.operation_id]
    current += [wait for each in records if (wait := each.progress.wait) and wait["operation_id"]]
    return sorted(current, key=lambda each: ("hook" not in each, each["since"], each["address"]))


def remarkable_records(store: Store, root_id: str) -> list[Record]:
    """A root stack's current records, but for those whose last action simply completed."""
    is_remarkable = (_records.status != COMPLETE) | (_records.reason != reasons.STATE_CHANGED.text)
    query = select(tables.records).filter_by(root_id=root_id, is_current=True).where(is_remarkable)
    with store.transaction() as connection:
        return store.records.read(connection, query, to_show=True)

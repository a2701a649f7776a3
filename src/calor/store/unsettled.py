"""Reading only the few records of a stack that are unfinished or have something to say. Everything here blocks."""

from __future__ import annotations

from calor.model import Record, reasons
from calor.model.waits import StoredWait
from calor.store.store import Store


def stored_waits(store: Store, root_id: str) -> list[StoredWait]:
    """What a root stack's newest operation, or its work between operations, waits for. Hooks, then the longest."""
    running = "SELECT * FROM records WHERE root_id = :root AND status = 'IN_PROGRESS'"
    with store.transaction() as connection:
        roots = store.stacks.read(connection, store.stacks.by_id, {"id": root_id}, to_show=True)
        records = store.records.read(connection, running, {"root": root_id}, to_show=True)
    current = [wait for root in roots for wait in root.waits.values() if wait["operation_id"] == root.operation_id]
    current += [wait for each in records if (wait := each.progress.wait) and wait["operation_id"]]
    return sorted(current, key=lambda each: ("hook" not in each, each["since"], each["address"]))


def remarkable_records(store: Store, root_id: str) -> list[Record]:
    """A root stack's current records, but for those whose last action simply completed."""
    query = "SELECT * FROM records WHERE root_id = :root AND is_current AND (status != 'COMPLETE' OR reason != :usual)"
    given = {"root": root_id, "usual": reasons.STATE_CHANGED.text}
    with store.transaction() as connection:
        return store.records.read(connection, query, given, to_show=True)

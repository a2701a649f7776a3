"""Stacks' names for a shell's completion. It uses sqlite3 directly, since it must not wait for a lock or migrate."""

import sqlite3
from contextlib import closing
from pathlib import Path

_LIVE_ROOTS = "SELECT DISTINCT name FROM stacks WHERE parent_id IS NULL AND deleted_at IS NULL ORDER BY name"


def live_stack_names(folder: Path) -> list[str]:
    """The names of the live root stacks; empty if the folder has no state, or it cannot be read at once."""
    # `rw` makes no database where there is none, and unlike `ro` it leaves no write-ahead log behind.
    address = f"{(folder / 'state.db').as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as database:
            return [name for (name,) in database.execute(_LIVE_ROOTS)]
    except sqlite3.Error:
        return []

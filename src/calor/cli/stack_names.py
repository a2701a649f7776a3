"""Prints the local stacks' names for a shell's completion. It goes around the store, which is too slow to import."""

import re
import sqlite3
from contextlib import closing

from calor.service.home import state_folder

_LIVE_ROOTS = "SELECT DISTINCT name FROM stacks WHERE parent_id IS NULL AND deleted_at IS NULL ORDER BY name"


def stack_names() -> list[str]:
    # `rw` makes no database where there is none, and unlike `ro` it leaves no write-ahead log behind.
    address = f"{(state_folder() / 'state.db').as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as database:
            names = [name for (name,) in database.execute(_LIVE_ROOTS)]
    except sqlite3.Error:
        return []
    return [name for name in names if re.fullmatch(r"[\w.-]+", name)]  # Bash expands what it is offered.


if __name__ == "__main__":
    print(*stack_names(), sep="\n")

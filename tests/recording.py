"""Noting what a test did to each type, in the file that CALOR_TEST_RECORD names, for scripts/reference."""

import os
from collections import defaultdict

from calor.engine.run import Run

RECORD = os.environ.get("CALOR_TEST_RECORD")


def watch(monkeypatch):
    """Gives a set that gains (type, story) as resources complete their actions."""
    seen, copies, mark = set(), defaultdict(set), Run.mark

    def noted(run, record, action, status, *reason):
        mark(run, record, action, status, *reason)
        if status == "COMPLETE" and action in ("CREATE", "UPDATE", "DELETE"):
            seen.add((record.implementation, action.lower()))
            copies[record.stack_id, record.name, record.implementation].add(record.id)
            if len(copies[record.stack_id, record.name, record.implementation]) > 1:
                seen.add((record.implementation, "replace"))
            if getattr(run.cloud.transport, "crashes_after_each_reply", False) and action == "CREATE":
                seen.add((record.implementation, "crash"))

    monkeypatch.setattr(Run, "mark", noted)
    return seen


def write(seen, cloud):
    with open(RECORD, "a") as file:
        file.write("".join(f"{name} {cloud} {story}\n" for name, story in seen))

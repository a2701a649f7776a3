"""What a stack's steps are waiting for, and until when. These functions block on the database."""

from __future__ import annotations

from calor.engine.installation import Installation
from calor.model import Stack, timestamp
from calor.model.waits import StoredWait
from calor.store.unsettled import stored_waits
from calor.template.values import Json


def waits_of(installation: Installation, root: Stack) -> list[Json]:
    """Return the hooks, and then the other waits, longest first. The address of the stack's own wait is empty."""
    waits = stored_waits(installation.store, root.id)
    return [{"address": each["address"], "type": each["type"], **_shown(each)} for each in waits]


def waits_by_address(installation: Installation, root: Stack) -> dict[str, Json]:
    """Return each resource's `waiting`. If a resource has several waits, that is the first of `waits_of`."""
    return {each["address"]: _shown(each) for each in reversed(stored_waits(installation.store, root.id))}


def _shown(wait: StoredWait) -> Json:
    times = {"since": timestamp(wait["since"]), "until": timestamp(wait["until"])}
    return {"what": wait["what"], **times, "hook": wait.get("hook")}

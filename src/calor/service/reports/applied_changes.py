"""What an operation did to a stack's resources, according to its events. These functions block."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from calor.model import Event
from calor.store.attempts import Attempt, applied_changes, with_objects
from calor.store.store import Store
from calor.template.values import MASK, Json


def changes_of(store: Store, found: Attempt, follows_failure: bool) -> list[Json]:
    """Return an {address, action} entry for each change, in the order in which the changes were made."""
    done: dict[str, list[Event]] = defaultdict(list)
    for event in applied_changes(store, found):
        done[event.address].append(event)

    def having(action: str) -> list[str]:
        return [address for address, events in done.items() if any(each.action == action for each in events)]

    # An interrupted replacement creates the new object in one operation, and deletes the old one in a later one. To
    # report each half correctly, find which addresses had an object before this operation, and after it.
    root_id, first = found.opening.root_id, found.opening.sequence
    had_one = set() if found.is_complete else with_objects(store, root_id, having("CREATE"), first)
    keeps_one = with_objects(store, root_id, having("DELETE"), found.last) if follows_failure else set()
    holders = {address[:index] for address in done for index, mark in enumerate(address) if mark == "/"}
    return [
        {"address": address, **change}
        for address, events in done.items()
        for change in _summary(events, address in had_one, address in keeps_one)
        # For a nested stack, list only the changes inside it.
        if not (change["action"] == "update" and address in holders)
    ]


def _summary(events: Sequence[Event], had_one: bool, keeps_one: bool) -> Iterator[Json]:
    ids: dict[str, list[str | None]] = defaultdict(list)
    for event in events:
        if event.kind == "moved" and event.details:
            yield {"action": "move", "from": event.details["moved_from"]}
        elif event.kind == "imported":
            yield {"action": "import"}
        elif event.kind == "forgotten":
            yield {"action": "forget"}
        else:
            ids[event.action.lower()].append(event.physical_id)
    made, deleted = ids.get("create"), ids.get("delete")
    # A rolling update's temporary member is created and deleted again, which is not a replacement.
    is_passing = made and made == deleted and made[0] not in (None, MASK) and events[-1].action == "DELETE"
    if made and (had_one or deleted) and not is_passing:
        yield {"action": "replace"}
        return
    for action in ids:
        yield {"action": action, **({"old_copy": True} if action == "delete" and keeps_one else {})}

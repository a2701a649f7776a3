"""What an operation really did to a stack's resources, as its events tell. Everything here blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import or_, select

from calor.model import COMPLETE, Event
from calor.service.reports.attempts import Attempt, events_of
from calor.service.reports.steps import TRANSITION
from calor.store import tables
from calor.store.store import Store
from calor.template.values import MASK, Json

_events = tables.events.c
_MOVED, _IMPORTED, _FORGOTTEN = "Moved from ", "Imported ", "Forgotten: "
_IS_DONE = (_events.status == COMPLETE) & (_events.reason == TRANSITION)
_IS_REFACTORING = or_(*map(_events.reason.startswith, (_MOVED, _IMPORTED, _FORGOTTEN)))
_ADDRESSES_AT_ONCE = 500


def deeds(store: Store, found: Attempt, follows_failure: bool) -> list[Json]:
    """Each is {address, action}, in the order in which they were done."""
    done: dict[str, list[Event]] = defaultdict(list)
    for event in events_of(store, found, ~_events.is_of_stack, _IS_DONE | _IS_REFACTORING):
        done[event.address].append(event)

    def having(action: str) -> list[str]:
        return [address for address, events in done.items() if any(each.action == action for each in events)]

    # A replacement that a failure cuts in two has its creation in one operation, and its deletion in a later one.
    root_id, first = found.opening.root_id, found.opening.sequence
    had_one = set() if found.is_complete else _with_objects(store, root_id, having("CREATE"), first)
    keeps_one = _with_objects(store, root_id, having("DELETE"), found.last) if follows_failure else set()
    holders = {address[:index] for address in done for index, mark in enumerate(address) if mark == "/"}
    return [
        {"address": address, **deed}
        for address, events in done.items()
        for deed in _summary(events, address in had_one, address in keeps_one)
        if not (deed["action"] == "update" and address in holders)  # What changed inside says more.
    ]


def _summary(events: Sequence[Event], had_one: bool, keeps_one: bool) -> Iterator[Json]:
    ids: dict[str, list[str | None]] = defaultdict(list)
    for event in events:
        if event.reason.startswith(_MOVED):
            yield {"action": "move", "from": event.reason.removeprefix(_MOVED).strip("`")}
        elif event.reason.startswith(_IMPORTED):
            yield {"action": "import"}
        elif event.reason.startswith(_FORGOTTEN):
            yield {"action": "forget"}
        else:
            ids[event.action.lower()].append(event.physical_id)
    made, deleted = ids.get("create"), ids.get("delete")
    # A stand-in of a rolling update is made and deleted again, and replaces nothing.
    is_passing = made and made == deleted and made[0] not in (None, MASK) and events[-1].action == "DELETE"
    if made and (had_one or deleted) and not is_passing:
        yield {"action": "replace"}
        return
    for action in ids:
        yield {"action": action, **({"old_copy": True} if action == "delete" and keeps_one else {})}


def _with_objects(store: Store, root_id: str, addresses: Sequence[str], until: int) -> set[str]:
    """Those that had an object once the event with this sequence number had happened."""
    query = select(_events.address, _events.action, _events.physical_id).order_by(_events.sequence)
    query = query.where(_events.root_id == root_id, _events.sequence <= until, ~_events.is_of_stack)
    query = query.where(_IS_DONE | _IS_REFACTORING)
    objects: dict[str, set[str | None]] = defaultdict(set)
    with store.transaction() as connection:
        for start in range(0, len(addresses), _ADDRESSES_AT_ONCE):
            some = _events.address.in_(addresses[start : start + _ADDRESSES_AT_ONCE])
            for address, action, id in connection.execute(query.where(some)):
                (objects[address].discard if action == "DELETE" else objects[address].add)(id)
    return {address for address, ids in objects.items() if ids}

"""`calor state history` and `restore`: the states that a stack's earlier commands left in a shared state."""

from __future__ import annotations

from collections.abc import Callable

from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.engine.ownership import Owners, is_object
from calor.model import State
from calor.service.local.connection import Connection
from calor.service.local.leases import StackLease
from calor.store import moving
from calor.store.clouds import known_clouds
from calor.store.shared import history
from calor.store.shared.index import Place
from calor.store.shared.rows import Rows, live_root, of_table
from calor.store.shared.store import SharedStore
from calor.template.values import Json


class EarlierStates:
    def __init__(self, connection: Connection, name: str) -> None:
        if not connection.choice.url:
            raise Refused("Only a shared state keeps earlier states. For the local one, see `calor admin backup`.")
        if not connection.has_state:
            raise NoSuchStack(f"There is no stack {name} in {connection.choice.label}.")
        assert isinstance(connection.store, SharedStore)
        self._connection, self._store = connection, connection.store
        clouds = list(known_clouds(self._store))
        is_plain = len(clouds) == 1 and not connection.chosen_label
        self._place = Place(clouds[0] if is_plain else connection.pipeline.cloud_id, name)

    def listed(self) -> list[Json]:
        if not (states := self._store.wait(history.states_of(self._store.state, self._place))):
            raise NoSuchStack(f"There is no stack {self._place.name} in {self._store.state.label}, and never was.")
        return states

    def restore(self, number: int, confirm: Callable[[Json], None]) -> Json:
        """Make an earlier state the current one, once `confirm` has seen what differs. State 0 has no stack."""
        store, place = self._store, self._place
        with StackLease(store, place, self._connection.choice, may_be_damaged=True).holding("state restore"):
            held = store.held
            assert held
            earlier = store.wait(history.rows_at(store.state, place, number)) if number else {}
            if earlier is None:
                raise Refused(f"Stack {place.name} has no state {number}. See `calor state history {place.name}`.")
            root, current = live_root(earlier), live_root(held.rows)
            if current and (move := moving.move_of(store, current["id"])):
                raise Conflict(f"Stack {place.name} is being moved to {move.to}. Finish that move, or --cancel it.")
            now, then = _objects(held.rows), _objects(earlier)
            effect = {
                "stack": place.name,
                "number": number,
                "status": f"{root['action']}_{root['status']}" if root else None,
                "was_damaged": held.damage is not None,
                "moved_to": None if current else moving.moved_to(store, place.name),
                "forgotten": [each for key, each in now.items() if key not in then],
                "regained": [] if held.damage else [each for key, each in then.items() if key not in now],
            }
            # Building a damaged state again, from its own entries, gives it nothing that it did not have.
            if root and not (held.damage and number == self.listed()[0]["number"]):
                store.show_instead(earlier)
                self._require_unowned(store.load(root["id"]), {id for _, id in then.keys() - now.keys()})
            confirm(effect)
            store.wait(held.start_from(earlier))
            return effect

    def _require_unowned(self, state: State, regained: set[str]) -> None:
        installation = self._connection.installation
        owners = Owners(installation, state)
        for record in (each for each in state.records.values() if each.physical_id in regained and is_object(each)):
            found = installation.catalog.get(record.implementation)
            if found and found.service and found.referenced_by != "name":  # A name may have been used again.
                holder = self._connection.runner.run(owners.holder_of([record.physical_id or ""]))
                if holder and holder.record:
                    raise Conflict(f"The object of `{record.name}` is now {holder}. Forget it there first.")


def _objects(rows: Rows) -> dict[tuple[str, str], Json]:
    return {
        (each["implementation"], each["physical_id"]): {
            "name": each["name"],
            "type": each["type"],
            "id": each["physical_id"],
        }
        for each in of_table(rows, "records")
        if each["physical_id"]
    }

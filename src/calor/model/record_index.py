"""Finding a stack's records by a field, without going through them all."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from calor.model.records import Record


class RecordIndex:
    def __init__(
        self, records: Mapping[str, Record], changed: set[str], keys_of: Callable[[Record], Collection[object]]
    ) -> None:
        """`changed` is from `State.watch`."""
        self._records, self._changed, self._keys_of = records, changed, keys_of
        self._ids = defaultdict[str, set[str]](set)  # It may also have the records that once had a key.

    def find(self, key: str) -> list[Record]:
        """Return the records that have this key now, oldest first."""
        while self._changed:
            if record := self._records.get(self._changed.pop()):
                for each in self._keys_of(record):
                    if isinstance(each, str):
                        self._ids[each].add(record.id)
        there = filter(None, map(self._records.get, self._ids.get(key, ())))
        found = (each for each in there if key in self._keys_of(each))
        return sorted(found, key=lambda each: (each.serial, each.created_at, each.id))

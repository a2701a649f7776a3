"""The engine's writes to the store. Changes are made in memory and committed in batches."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import pickle
from collections.abc import Callable, Collection
from typing import Any

from calor.model import Event, Intent, Message, Operation, Record, Retained, Snapshot, Stack
from calor.runtime import Runtime
from calor.store.mapper import Mapper
from calor.store.store import PROOF_S, Batch, Ownership, Store

# Steps pause above this many pending rows, since a long commit keeps other stacks waiting for the database.
_ROWS_AT_ONCE = 400


def _digest(record: Record) -> bytes:
    return hashlib.sha256(pickle.dumps(record)).digest()


class Journal:
    """Collects changes. Each commit includes all earlier changes, so the stored state is always consistent."""

    def __init__(
        self, store: Store, runtime: Runtime, owned: Ownership, owned_at: float, lost: Callable[[], None]
    ) -> None:
        """`lost` is called when a newer operation has replaced this one, or when a commit fails."""
        self._store, self._runtime, self._state = store, runtime, owned.state
        self._epoch, self._operation_id, self._lost = owned.epoch, owned.operation.id, lost
        self._mappers: dict[type, Mapper[Any]] = {
            Stack: store.stacks,
            Record: store.records,
            Intent: store.intents,
            Operation: store.operations,
            Message: store.messages,
            Snapshot: store.snapshots,
            Retained: store.retained,
        }
        self._saved: dict[tuple[type, str], Any] = {}
        self._removed: dict[tuple[type, str], None] = {}
        self._events: list[Event] = []
        self._in_flight: Collection[tuple[type, str]] = ()
        self._written: dict[str, bytes] = {}  # for `save_if_changed`: a digest of each record as it was last written
        self._writing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None
        self._error: Exception | None = None
        self._is_closed = False
        self._owned_at = owned_at

    def save(self, item: Stack | Record | Intent | Operation | Message | Snapshot | Retained) -> None:
        self._saved[type(item), item.id] = item
        if isinstance(item, (Record, Stack)):
            self._state.note_change(item)
        self._schedule()

    def save_if_changed(self, record: Record) -> None:
        """For a record that is seldom changed, such as that of a step which polls."""
        if self._written.setdefault(record.id, b"") != _digest(record):
            self.save(record)

    def remove(self, item: Record | Intent | Message | Snapshot) -> None:
        self._saved.pop((type(item), item.id), None)
        self._removed[type(item), item.id] = None
        self._schedule()

    def add_event(self, event: Event) -> None:
        self._events.append(event)
        self._schedule()

    def _schedule(self) -> None:
        if self._timer is None:
            self._timer = asyncio.create_task(self._commit_soon())

    async def _commit_soon(self) -> None:
        await asyncio.sleep(self._store.gather_s)
        self._timer = None
        with contextlib.suppress(Exception):  # The next explicit commit raises the error again.
            await self.commit()

    async def keep_up(self) -> None:
        """Commit now if many rows are pending. The scheduler calls this before it starts a step."""
        with contextlib.suppress(Exception):  # The next explicit commit raises the error again.
            while len(self._saved) + len(self._removed) + len(self._events) > _ROWS_AT_ONCE:
                await self.commit()

    async def before_change(self, record: Record) -> None:
        """Await this before each request that changes a record's objects.

        The record is stored first. The request may, for one, remove the token by which a new object is found after a
        crash, and then only the stored id can find it.
        """
        if (Record, record.id) in self._saved or (Record, record.id) in self._in_flight:
            await self.commit()
        await self.prove_ownership()

    async def prove_ownership(self) -> None:
        """Raise `Overtaken` if another process has taken the stack over, such as while this one was frozen.

        Otherwise this process's cloud requests could undo the work of the other.
        """
        while self._is_unproven():
            await self.commit(as_proof=True)

    def _is_unproven(self) -> bool:
        return self._runtime.now() > self._owned_at + PROOF_S

    async def commit(self, as_proof: bool = False) -> None:
        """Return once all changes so far are durable."""
        async with self._writing:
            if self._error:
                raise self._error
            if self._is_closed:
                # Raise a new error each time. An error stored on `self` would, through its traceback, form a reference
                # cycle that keeps every record in memory.
                raise RuntimeError("The journal is closed")
            if not (self._saved or self._removed or self._events or (as_proof and self._is_unproven())):
                return
            try:
                self._in_flight = self._saved
                batch, began = self._take_batch(), self._runtime.now()
                stands = await self._runtime.blocking(
                    lambda: self._store.write(self._state.root.id, self._epoch, batch)
                )
            except Exception as error:
                self._error = error
                self._lost()
                raise
            self._owned_at, self._in_flight = began, ()
            if not stands:
                self._lost()

    def _take_batch(self) -> Batch:
        batch = Batch(operation_id=self._operation_id, events=[self._store.events.row(each) for each in self._events])
        for item in self._saved.values():
            mapper = self._mappers[type(item)]
            if isinstance(item, Record) and item.id in self._written:
                self._written[item.id] = _digest(item)
            if item is self._state.root:
                batch.root = mapper.row(item)
            else:
                batch.saved.setdefault(mapper.table, []).append(mapper.row(item))
        for kind, id in self._removed:
            batch.removed.setdefault(self._mappers[kind].table, []).append(id)
        self._saved, self._removed, self._events = {}, {}, []
        return batch

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            # Drop the cancelled task. Its traceback refers back to this journal, and that cycle would keep every record
            # in memory.
            self._timer = None
        self._is_closed = True

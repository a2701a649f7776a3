"""An owner's writes. Changes are made in memory, and committed in groups."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from calor.model import Event, Intent, Message, Operation, Record, Retained, Snapshot, Stack, State
from calor.runtime import Runtime
from calor.store.mapper import Mapper
from calor.store.store import Batch, Store

# How long changes that nobody waits for are left to gather.
_GATHER_S = 0.05
# How long a commit counts as proof of owning the stack. A silent node is given longer before it is replaced.
_PROOF_S = 5
# Other stacks wait for the database while a commit lasts.
_ROWS_AT_ONCE = 400


class Journal:
    """Each commit holds every change made before it, so what is stored is always a state that once held."""

    def __init__(
        self, store: Store, runtime: Runtime, state: State, epoch: int, operation_id: str, lost: Callable[[], None]
    ) -> None:
        """`lost` is called when the operation no longer stands, or nothing more can be written."""
        self._store, self._runtime, self._state = store, runtime, state
        self._epoch, self._operation_id, self._lost = epoch, operation_id, lost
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
        self._writing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None
        self._error: Exception | None = None
        self._is_closed = False
        self._owned_at = runtime.now()

    def save(self, item: Stack | Record | Intent | Operation | Message | Snapshot | Retained) -> None:
        self._saved[type(item), item.id] = item
        self._schedule()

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
        await asyncio.sleep(_GATHER_S)
        self._timer = None
        with contextlib.suppress(Exception):  # The next commit that is waited for raises it.
            await self.commit()

    async def keep_up(self) -> None:
        """Hold a step back while much is waiting to be written."""
        with contextlib.suppress(Exception):  # The next commit that is waited for raises it.
            while len(self._saved) + len(self._removed) + len(self._events) > _ROWS_AT_ONCE:
                await self.commit()

    async def prove_ownership(self) -> None:
        """Raises `Overtaken` for an owner that was frozen and replaced, whose requests could undo the new one's."""
        while self._is_unproven():
            await self.commit(as_proof=True)

    def _is_unproven(self) -> bool:
        return self._runtime.now() > self._owned_at + _PROOF_S

    async def commit(self, as_proof: bool = False) -> None:
        """Return once everything so far is durable."""
        async with self._writing:
            if self._error:
                raise self._error
            if self._is_closed:
                # A stored error's traceback would lead back here, and keep every record until a full collection.
                raise RuntimeError("The journal is closed")
            if not (self._saved or self._removed or self._events or (as_proof and self._is_unproven())):
                return
            try:
                batch, began = self._take_batch(), self._runtime.now()
                stands = await self._runtime.blocking(
                    lambda: self._store.write(self._state.root.id, self._epoch, batch)
                )
            except Exception as error:
                self._error = error
                self._lost()
                raise
            self._owned_at = began
            if not stands:
                self._lost()

    def _take_batch(self) -> Batch:
        batch = Batch(operation_id=self._operation_id, events=[self._store.events.row(each) for each in self._events])
        for item in self._saved.values():
            mapper = self._mappers[type(item)]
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
            self._timer = None  # Its traceback leads back here, and would keep every record until a full collection.
        self._is_closed = True

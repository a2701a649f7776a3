"""Writing one stack to a shared state, while holding its lease."""

from __future__ import annotations

import asyncio
from collections import deque

from msgspec.structs import replace

from calor.store.sealing import StoreError
from calor.store.shared import rows as stack_rows
from calor.store.shared.envelope import Damaged
from calor.store.shared.holding import Holding, acquire
from calor.store.shared.index import Index, Place, all_terms, entry_for, terms_in, with_entry
from calor.store.shared.moved_out import move_out_files, move_out_history
from calor.store.shared.rows import Changes, Rows
from calor.store.shared.state import Settings, SharedState, advising
from calor.store.store import PROOF_S, Overtaken
from calor.template.values import Json

STATES_KEPT = 50


class HeldStack:
    def __init__(self, state: SharedState, place: Place, holding: Holding) -> None:
        self._state, self.place, self._holding = state, place, holding
        self.rows: Rows = {}
        self.damage: Damaged | None = None
        # The transactions that the cache has committed and the store has not, in order. Any thread may append.
        self.pending: deque[Changes] = deque()
        self._committing = asyncio.Lock()
        self._indexed: set[bytes] = set()  # what the index is known to have for this stack, unless it says "open"
        self._is_open = self._may_be_open = False

    @classmethod
    async def take(
        cls, state: SharedState, place: Place, holder: Json, wait_s: float, may_be_damaged: bool = False
    ) -> HeldStack:
        holding = await acquire(state.log(place.prefix), holder, state.lease_s, wait_s, STATES_KEPT)
        held = cls(state, place, holding)
        try:
            await held._load()
        except BaseException as error:
            if not (may_be_damaged and isinstance(error, Damaged)):
                await holding.release()
                raise
            held.damage = error
        return held

    async def _load(self) -> None:
        with advising(self.place):
            stored = await self._holding.read()
        self._state.forget_copies()
        if not stored.parts:
            await self._state.require_absent(self.place)
        rows = stack_rows.from_parts(stored.parts, self._state.label)
        self.rows = stack_rows.without_deleted_stacks(rows, self._state.sealer.seal({}))
        self._indexed, self._may_be_open = (
            all_terms(self.rows, self._state.sealer),
            stored.quiet_s is not None or stack_rows.is_unfinished(self.rows),
        )
        if stored.quiet_s is not None:
            # The last holder may be alive, and sends requests to the cloud for this long after each commit.
            await asyncio.sleep(max(0, PROOF_S - stored.quiet_s))

    async def commit(self) -> None:
        """Store the pending transactions as one entry. Even an empty one is stored, as proof of holding the stack."""
        async with self._committing:
            if self._holding.failure:
                raise self._holding.failure
            if not self.pending:
                return
            changes: Changes = {}
            while self.pending:
                for table, changed in self.pending.popleft().items():
                    changes.setdefault(table, {}).update(changed)
            if not (self._is_open or terms_in(changes) <= self._indexed):
                await self.mark_open()
            changes = stack_rows.narrowed(changes, self.rows)
            stack_rows.apply(self.rows, changes)
            await self._store_files(changes)
            await self._holding.append(changes if self._holding.count else stack_rows.as_whole(self.rows))

    async def _store_files(self, changes: Changes) -> None:
        """Store the new revisions' files before the entry that names them, and take them out of that entry."""
        try:
            moved = await move_out_files(self._holding.log, self.rows, changes)
        except BaseException as error:
            self._holding.failure = error
            raise
        stack_rows.apply(self.rows, moved)
        for id in moved.get("parts", ()):
            changes.setdefault("parts", {})[id] = self.rows["parts"][id]

    async def start_from(self, rows: Rows) -> None:
        """Replace the stack's state as a whole. Nothing may have been committed yet."""
        assert not self._holding.count
        await self.mark_open()
        self.rows, self.damage = rows, None
        await self._holding.append(stack_rows.as_whole(rows))

    async def mark_open(self) -> None:
        try:
            await self._holding.require_held()
            await self._store_entry(is_open=True)
        except BaseException as error:
            self._holding.failure = error
            raise
        self._is_open = True

    async def release(self) -> None:
        holding, whole = self._holding, None
        async with self._committing:
            if not (holding.failure or self.damage):
                try:
                    await holding.require_held()
                    await self._note_strays()
                    if holding.count:
                        await self._close_entry()
                        for moved in await move_out_history(holding.log, self.rows):
                            stack_rows.apply(self.rows, moved)
                        whole = stack_rows.as_whole(self.rows)
                except (StoreError, Overtaken) as error:  # The next holder makes up for what is left out.
                    holding.failure = error
            root = stack_rows.live_root(self.rows)
            outcome = f"{root['action']}_{root['status']}" if root else "NO_STACK"
            await holding.release(whole, outcome if whole else "")
            holding.failure = Overtaken()
        self._state.forget_copies()

    async def abandon(self) -> None:
        """Let go at once, since the process is about to exit."""
        self._holding.failure = self._holding.failure or StoreError("The command was stopped")
        await self._holding.release()

    async def _close_entry(self) -> None:
        terms = all_terms(self.rows, self._state.sealer)
        # A running operation stays open, since other stacks must see what it is about to import.
        if not stack_rows.is_unfinished(self.rows) and (self._is_open or self._may_be_open or terms != self._indexed):
            await self._store_entry(is_open=False)

    async def _store_entry(self, is_open: bool) -> None:
        async def changed(index: Index) -> Index:
            # Ask while holding the index, so that a holder that was frozen cannot undo its successor's entry.
            await self._holding.require_newest()
            return with_entry(index, entry_for(self.place, self.rows, self._state.sealer, is_open))

        await self._state.change_index(changed)

    async def _note_strays(self) -> None:
        state, prefix, has_strays = self._state, self.place.prefix, stack_rows.has_strays(self.rows)

        def noted(old: Settings) -> Settings:
            others = {key: each for key, each in old.strays.items() if key != prefix}
            return replace(old, strays=others | ({prefix: self.place} if has_strays else {}))

        if has_strays != (prefix in (await state.read_settings() if has_strays else state.settings).strays):
            await state.change_settings(noted)

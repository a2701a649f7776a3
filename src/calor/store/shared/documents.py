"""A small value that all stacks share, kept in a log of its own. Each change holds the log for a moment."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import msgspec

from calor.store.sealing import StoreError
from calor.store.shared.envelope import Damaged
from calor.store.shared.holding import Holding, Leased, acquire
from calor.store.shared.log import Log, Stored, Tip
from calor.store.store import Overtaken

T = TypeVar("T")
_LEASE_S, _WAIT_S = 6, 300
_KEPT = 20
_ATTEMPTS = 5


async def take_turn(log: Log, lease_s: float) -> Holding:
    """Wait for a log that nobody holds for long."""
    try:
        return await acquire(log, {}, min(lease_s, _LEASE_S), _WAIT_S, _KEPT)
    except Leased:
        raise StoreError(f"The state in {log.objects.label} is too busy: {log.prefix} stayed in use") from None


class Document(Generic[T]):
    def __init__(self, log: Log, kind: type[T], lease_s: float) -> None:
        self._log, self._kind, self._lease_s = log, kind, lease_s
        self._last: tuple[int, T] | None = None  # an epoch that has ended, and its value

    def _value(self, stored: Stored) -> T | None:
        return msgspec.convert(stored.parts[-1], self._kind) if stored.parts else None

    async def read(self) -> T | None:
        """The newest value. Its writer may be about to learn that the write does not count."""
        return (await self._read())[0]

    async def read_confirmed(self) -> T | None:
        """A value that every later writer will start from."""
        while True:
            value, is_confirmed, tip = await self._read()
            if value is None or is_confirmed:
                return value
            if not tip.left_s:  # Its writer died, so write it again.
                return await self.update(self._unchanged)
            await asyncio.sleep(0.1)

    async def _read(self) -> tuple[T | None, bool, Tip]:
        tip = await self._log.tip()
        while not (self._last and self._last[0] == tip.epoch):
            try:
                stored = await self._log.read(tip, spares_end=True)
            except Damaged:
                # Others may have written so often meanwhile that this version has been deleted.
                if tip.epoch == (tip := await self._log.tip()).epoch:
                    raise
                continue
            value = self._value(stored)
            if value is not None and stored.quiet_s is None:
                self._last = stored.epoch, value
            return value, stored.quiet_s is None, tip
        return self._last[1], True, tip

    async def _unchanged(self, value: T | None) -> T:
        return self.required(value)

    def required(self, value: T | None) -> T:
        if value is None:
            raise Damaged(self._log.objects.label, self._log.prefix, is_missing=True)
        return value

    async def confirm(self, first: Callable[[], T]) -> T:
        """Return the value, storing the `first` if there is none."""

        async def kept(old: T | None) -> T:
            return first() if old is None else old

        return await self.update(kept) if (value := await self.read_confirmed()) is None else value

    async def update(self, change: Callable[[T | None], Awaitable[T]], may_be_damaged: bool = False) -> T:
        """Replace the value with what `change` makes of it. It may be called again, even on its own result.

        With `may_be_damaged`, a value that cannot be read gives way to the newest earlier one that can.
        """
        for _ in range(_ATTEMPTS):
            holding, written = await take_turn(self._log, self._lease_s), None
            try:
                before = await self._held_value(holding, may_be_damaged)
                # Even a value that stays the same is written, since its last writer may not have had it confirmed.
                await holding.append(value := await change(before))
                self._last, written = (holding.epoch, value), value
                return value
            except Overtaken:
                if not holding.failure:  # It is `change` that has lost something else.
                    raise
            finally:
                await holding.release(written)
        raise StoreError(f"The state in {self._log.objects.label} is too slow: each lease ended before its write did")

    async def _held_value(self, holding: Holding, may_be_damaged: bool) -> T | None:
        try:
            return self._value(await holding.read(spares_end=True))
        except Damaged:
            if not may_be_damaged:
                raise
        for epoch in range(holding.epoch - 1, max(0, holding.epoch - _KEPT), -1):
            with contextlib.suppress(Damaged):
                if (stored := await self._log.read_epoch(epoch, None)).parts:
                    return self._value(stored)
        return None

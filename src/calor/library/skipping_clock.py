"""A clock that skips every wait, for work that involves nothing outside this process."""

from __future__ import annotations

import asyncio
import selectors
import time


class SkippingClock:
    """Runs as the real clock does, and jumps to the next timer whenever one of its event loops has nothing to do."""

    def __init__(self) -> None:
        self.skipped_s = 0.0

    def now(self) -> float:
        return time.time() + self.skipped_s

    def new_loop(self) -> asyncio.AbstractEventLoop:
        return _Loop(self)


class _Selector(selectors.DefaultSelector):
    def __init__(self, clock: SkippingClock) -> None:
        super().__init__()
        self._clock = clock

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(None if timeout is None else 0)
        if timeout and not ready:
            self._clock.skipped_s += timeout
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock: SkippingClock) -> None:
        self._skipping = clock
        super().__init__(_Selector(clock))

    def time(self) -> float:
        return super().time() + self._skipping.skipped_s

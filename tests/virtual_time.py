"""An event loop whose clock jumps over every wait."""

import asyncio
import selectors

EPOCH = 1_800_000_000.0


class _JumpingSelector(selectors.DefaultSelector):
    elapsed = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for something that will never happen"
        self.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.elapsed

    def now(self):
        return EPOCH + self.time()

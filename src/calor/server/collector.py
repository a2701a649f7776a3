"""Postponing full garbage collections until the server is quiet, since they pause every thread."""

import asyncio
import gc
import time

_LOOK_EVERY_S = 1
_QUIET_SHARE = 0.25  # The server counts as quiet while it uses less than this share of one processor.
_YOUNG, _MIDDLE, _NEVER = 20_000, 2, 2**30
# When to run a full collection, counted in collections of the middle generation (one per 60,000 or so new objects):
# after `_DUE` of them if the server is quiet, and after `_OVERDUE` even if it is busy.
_DUE, _OVERDUE = 5, 100


async def collect_when_quiet() -> None:
    gc.freeze()  # Modules that are loaded by now are never freed, so collections can skip them.
    gc.set_threshold(_YOUNG, _MIDDLE, _NEVER)
    while True:
        before_s = time.process_time()
        await asyncio.sleep(_LOOK_EVERY_S)
        is_quiet = time.process_time() - before_s < _QUIET_SHARE * _LOOK_EVERY_S
        if gc.get_count()[2] >= (_DUE if is_quiet else _OVERDUE):
            gc.collect()

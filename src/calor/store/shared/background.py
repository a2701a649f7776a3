"""The thread that talks to a shared store. It renews leases even while the command plans, or waits for an answer."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="shared state", daemon=True)
        self._thread.start()

    def wait(self, work: Coroutine[Any, Any, T], timeout_s: float | None = None) -> T:
        # The empty context keeps the checks on the caller's own cloud requests from applying to the store's.
        return contextvars.Context().run(lambda: asyncio.run_coroutine_threadsafe(work, self._loop)).result(timeout_s)

    def close(self) -> None:
        self.wait(_cancel_others())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)

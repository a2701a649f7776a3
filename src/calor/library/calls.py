"""Running each call in a thread of its own.

A backend runs an event loop, which it cannot do in a thread that already has one. And only the main thread gets
`KeyboardInterrupt`, so it cannot land in the middle of a request or a commit.
"""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from calor.library.errors import Conflict, Error, Invalid, NoSuchStack, Refused, Stopped, Unavailable
from calor.library.results import Event
from calor.service.backend import PendingChange
from calor.service.error_codes import explained
from calor.template.values import Json

__tracebackhide__ = True

T = TypeVar("T")
# A wait without a limit cannot be interrupted on Windows, nor by `_thread.interrupt_main`, which notebooks use.
_WAKE_S = 0.1
_KINDS: dict[str, type[Error]] = {
    "no-such-stack": NoSuchStack,
    "held": Conflict,
    "conflict": Conflict,
    "refused": Refused,
}


class Call(Generic[T]):
    """One run of `work`. It is also the `Progress` of the change that `work` applies."""

    def __init__(self, work: Callable[[Call[T]], T], progress: Callable[[Event], object] | None, locks: bool) -> None:
        """`locks` says that the work may hold a stack, so an interrupted caller must wait until it has let go."""
        self._work, self._progress, self._locks = work, progress, locks
        self._events: queue.SimpleQueue[Json | None] = queue.SimpleQueue()  # None follows the last one.
        self._guard, self._stopped, self._done = threading.Lock(), threading.Event(), threading.Event()
        self._has_begun = False
        self._change: PendingChange | None = None
        self._result: T
        self._error: BaseException | None = None

    def run(self) -> T:
        """Do the work, and call `progress` in this thread."""
        try:
            # A daemon, so that a program can exit after a second Ctrl-C. That is as safe as being killed.
            threading.Thread(target=self._in_thread, name="calor", daemon=True).start()
            while (event := self._next_event()) is not None:
                assert self._progress
                self._progress(Event.of(event))
        except BaseException as interruption:
            self.stop()
            if self._locks:
                self.wait()
                if isinstance(self._error, Error):
                    interruption.add_note(str(self._error))
            raise
        if self._error:
            raise self._error
        return self._result

    def stop(self) -> None:
        """Ask the work to end soon. Any thread may call this."""
        with self._guard:
            if self._change and not self._stopped.is_set():
                self._change.cancel()
            self._stopped.set()

    def wait(self) -> None:
        """Wait for work that has been asked to stop."""
        while self._has_begun and not self._done.wait(_WAKE_S):
            pass

    def _next_event(self) -> Json | None:
        while True:
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_WAKE_S)

    # The rest runs in the call's own thread.

    def _in_thread(self) -> None:
        try:
            with self._guard:
                self.pause(0)
                self._has_begun = True
            self._result = self._work(self)
        except BaseException as error:
            self._error = public(error)
        finally:
            self._done.set()
            self._events.put(None)

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def pause(self, seconds: float) -> None:
        """Sleep before a change is applied. Raises `Stopped` as soon as the call is stopped."""
        if self._stopped.wait(seconds):
            raise Stopped("Stopped before anything was changed.")

    def apply(self, change: PendingChange) -> Json:
        with self._guard:
            self.pause(0)
            self._change = change
        try:
            return change.apply(self, at_once=True)
        finally:
            with self._guard:
                self._change = None

    def event(self, event: Json) -> None:
        # A nested stack's own events only repeat those of its resource in the parent stack.
        if self._progress and not (event["of_stack"] and event["address"]):
            self._events.put(event)

    def waiting(self, address: str, why: str) -> None:
        pass


def public(error: BaseException) -> BaseException:
    """An expected error as an `Error`. It loses calor's frames, whose variables test runners and reporters print."""
    if found := explained(error):
        if found.code == "invalid":
            return Invalid.of(found.details["diagnostics"])
        return _KINDS.get(found.code, Unavailable)(found.message, found.code, **found.details)
    if isinstance(error, Error):
        error.__traceback__ = error.__context__ = error.__cause__ = None
    return error

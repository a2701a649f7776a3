"""Watching and stopping a running operation from outside the engine."""

from __future__ import annotations

import asyncio
import contextlib
import enum
from collections.abc import Collection, Iterable, Iterator

from calor.model import Address, Event
from calor.template.values import Json

ANY_MESSAGE = "*"  # the topic that every message from the inbox is notified under


class StopReason(enum.Enum):
    FAILURE = enum.auto()  # a step failed
    TIMEOUT = enum.auto()
    CANCEL = enum.auto()  # The user stopped the operation. The stack ends FAILED, and a later update can resume.
    LEAVE = enum.auto()  # A newer operation or another process continues the work, so no failure is recorded.


class Stopped(Exception):
    """Raised in a step when its operation is being stopped."""


class Control:
    """Stops an operation, and receives its progress. Subclass it to show the progress.

    Steps stop at their next wait, never in the middle of a request.
    """

    def __init__(self) -> None:
        self.halt: StopReason | None = None
        self.mail = asyncio.Event()  # Set this after adding a message to the stack's inbox.
        self.sinks: list[Json] = []  # the `event_sinks` of the current revision
        # The stack's epoch (a counter that rises with each new owner) and the id of the running operation. A cluster
        # node compares them with the database, to notice that another node or operation has taken over.
        self.standing: tuple[int, str] | None = None
        self._sleepers: dict[asyncio.Future[None], None] = {}
        self._listeners: dict[str, dict[asyncio.Future[None], None]] = {}  # the sleepers that each topic wakes
        self.notices = 0  # how often `notify` has been called
        self._last_notice: dict[str, int] = {}  # by topic
        self._branches: list[Control] = []

    def event(self, event: Event) -> None:
        pass

    def waiting(self, address: Address, why: str) -> None:
        pass

    def taken(self, message_ids: list[str]) -> None:
        """Called once the effects of these inbox messages have been committed."""

    def stop(self, halt: StopReason) -> None:
        # If there are several reasons to stop, the one listed last in `StopReason` wins. So Ctrl-C after a failure
        # counts as a cancel, and no rollback follows.
        if self.halt is None or halt.value > self.halt.value:
            self.halt = halt
        for branch in self._branches:
            branch.stop(halt)
        _wake(self._sleepers)

    @contextlib.contextmanager
    def branch(self) -> Iterator[Control]:
        """A control for a part of the work. It stops when this one does, but stopping it stops nothing else."""
        self._branches.append(branch := _Branch(self))
        try:
            yield branch
        finally:
            self._branches.remove(branch)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        timer = asyncio.get_running_loop().call_later(seconds, self.stop, StopReason.TIMEOUT)
        try:
            yield
        finally:
            timer.cancel()

    @property
    def sleeping(self) -> int:
        return len(self._sleepers)

    def notify(self, topics: Collection[str]) -> None:
        """Wake the steps that listen to any of these topics. A topic is a record's id, or a hook's key."""
        self.notices += 1
        for topic in topics:
            self._last_notice[topic] = self.notices
            _wake(self._listeners.get(topic, ()))
        for branch in self._branches:
            branch.notify(topics)

    def was_notified(self, topics: Iterable[str], since: int) -> bool:
        """`since` is an earlier value of `notices`."""
        return any(self._last_notice.get(topic, 0) > since for topic in topics)

    def check(self) -> None:
        if self.halt:
            raise Stopped

    async def pause(self, seconds: float, topics: Iterable[str] = ()) -> None:
        """Sleep until the time is up or one of the `topics` is notified. Raise `Stopped` if the operation stops."""
        self.check()
        sleeper, heard = asyncio.get_running_loop().create_future(), set(topics)
        self._sleepers[sleeper] = None
        for topic in heard:
            self._listeners.setdefault(topic, {})[sleeper] = None
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(sleeper, seconds)
        finally:
            del self._sleepers[sleeper]
            for topic in heard:
                del self._listeners[topic][sleeper]
        self.check()


def _wake(sleepers: Iterable[asyncio.Future[None]]) -> None:
    for sleeper in sleepers:
        if not sleeper.done():
            sleeper.set_result(None)


class _Branch(Control):
    def __init__(self, whole: Control) -> None:
        super().__init__()
        self.halt, self._whole = whole.halt, whole

    def event(self, event: Event) -> None:
        self._whole.event(event)

    def waiting(self, address: Address, why: str) -> None:
        self._whole.waiting(address, why)

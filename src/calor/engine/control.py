"""How an operation is watched and stopped from outside."""

import asyncio
import contextlib
import enum

from calor.model import Address, Event
from calor.template.values import Json


class StopReason(enum.Enum):
    FAILURE = enum.auto()  # a step failed
    TIMEOUT = enum.auto()
    CANCEL = enum.auto()  # the user stopped it: the stack ends FAILED, and can carry on
    LEAVE = enum.auto()  # a newer operation or another owner takes it from here


class Stopped(Exception):
    """A step gave way because its operation is stopping."""


class Control:
    """Subclass it to show progress. Steps stop at their next wait, never in the middle of a request."""

    def __init__(self) -> None:
        self.halt: StopReason | None = None
        self.mail = asyncio.Event()  # set it after adding to the stack's inbox
        self.sinks: list[Json] = []  # the `event_sinks` of the revision in hand
        self.standing: tuple[int, str] | None = None  # the epoch and the operation in hand
        self._sleepers: dict[asyncio.Future[None], bool] = {}

    def event(self, event: Event) -> None:
        pass

    def waiting(self, address: Address, why: str) -> None:
        pass

    def taken(self, message_ids: list[str]) -> None:
        """These messages have had their effect, and it is stored."""

    def stop(self, halt: StopReason) -> None:
        # A wish from outside outranks a failure, so that Ctrl-C is not followed by a rollback.
        if self.halt is None or halt.value > self.halt.value:
            self.halt = halt
        self.wake()

    def wake(self, only_listeners: bool = False) -> None:
        for sleeper, listens in self._sleepers.items():
            if (listens or not only_listeners) and not sleeper.done():
                sleeper.set_result(None)

    def check(self) -> None:
        if self.halt:
            raise Stopped

    async def pause(self, seconds: float, listens: bool = False) -> None:
        """One that `listens` also ends when a message has been taken."""
        self.check()
        sleeper = asyncio.get_running_loop().create_future()
        self._sleepers[sleeper] = listens
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(sleeper, seconds)
        finally:
            del self._sleepers[sleeper]
        self.check()

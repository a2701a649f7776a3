"""How an operation is watched and stopped from outside."""

import asyncio
import contextlib
import enum

from calor.model import Address, Event


class Halt(enum.Enum):
    FAILURE = enum.auto()  # a step failed
    TIMEOUT = enum.auto()
    CANCEL = enum.auto()  # the user stopped it: the stack ends FAILED, and can carry on
    LEAVE = enum.auto()  # a newer operation or another owner takes it from here


class Stopped(Exception):
    """A step gave way because its operation is stopping."""


class Control:
    """Subclass it to show progress. Steps stop at their next wait, never in the middle of a request."""

    def __init__(self) -> None:
        self.halt: Halt | None = None
        self._sleepers: dict[asyncio.Future[None], str | None] = {}

    def event(self, event: Event) -> None:
        pass

    def waiting(self, address: Address, why: str) -> None:
        pass

    def stop(self, halt: Halt) -> None:
        # A wish from outside outranks a failure, so that Ctrl-C is not followed by a rollback.
        if self.halt is None or halt.value > self.halt.value:
            self.halt = halt
        self.wake()

    def wake(self, record_id: str | None = None) -> None:
        """End the pause of one record's step, or of all."""
        for sleeper, owner in self._sleepers.items():
            if record_id in (None, owner) and not sleeper.done():
                sleeper.set_result(None)

    def check(self) -> None:
        if self.halt:
            raise Stopped

    async def pause(self, seconds: float, record_id: str | None = None) -> None:
        self.check()
        sleeper = asyncio.get_running_loop().create_future()
        self._sleepers[sleeper] = record_id
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(sleeper, seconds)
        finally:
            del self._sleepers[sleeper]
        self.check()

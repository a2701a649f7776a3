"""Measuring work while it runs, and interrupting it at the points that `template/effort.py` marks."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

from calor.runtime import Runtime
from calor.template import effort
from calor.template.limits import Limits

T = TypeVar("T")
# Given the resources, the bytes and the CPU seconds so far, says whether that is too much.
Judge: TypeAlias = Callable[[int, int, float], bool]
_SMALL_BYTES = 32 * 1024 * 1024
_LOOK_EVERY_S = 0.005  # Reading a thread's CPU time is a system call.


class Outgrown(BaseException):
    """Work has passed its allowance. This is no `Exception`, so that no code takes it for a mistake in a template."""


def is_large(limits: Limits, resources: int, size: int, seconds: float) -> bool:
    return resources > limits.small_resources or size > _SMALL_BYTES or seconds > min(limits.small_s, limits.plan_s)


class Meter:
    """Adds up one piece of work, over all the threads that it uses."""

    def __init__(self, judge: Judge, is_read: bool = False) -> None:
        self.is_outgrown, self.is_armed, self.is_read, self._judge = False, True, is_read, judge
        self._size, self._ended_s, self._seconds, self._look_at = 0, 0.0, 0.0, 0.0
        self._began: dict[int, float] = {}  # by thread

    def __call__(self, resources: int, size: int) -> None:
        if not self.is_armed:
            return
        self._size += size
        if (now := time.monotonic()) >= self._look_at:
            began, self._look_at = self._began.get(threading.get_ident()), now + _LOOK_EVERY_S
            self._seconds = self._ended_s + (0 if began is None else time.thread_time() - began)
        if self.is_outgrown or self._judge(resources, self._size, self._seconds):
            self.is_outgrown = True
            raise Outgrown

    def run(self, work: Callable[[], T]) -> T:
        self._began[thread := threading.get_ident()] = time.thread_time()
        try:
            return work()
        finally:
            self._ended_s += time.thread_time() - self._began.pop(thread)

    def disarm(self) -> None:
        self.is_armed = False

    @contextmanager
    def measuring(self) -> Iterator[None]:
        entered = effort.METER.set(self)
        try:
            yield
        finally:
            effort.METER.reset(entered)
            if not self.is_outgrown:  # A task that the work started, such as a stack's driver, still has this meter.
                self.disarm()


def before_storing() -> None:
    """Call this before a request first stores something. From then on it cannot be begun again elsewhere."""
    if isinstance(meter := effort.METER.get(), Meter):
        if meter.is_outgrown:
            raise Outgrown
        meter.disarm()


def before_calling(method: str) -> None:
    """Call this before each request to the cloud. A read that has had it issue something, such as a console, stays.

    A plan may move all the same. It is made to be repeated, and a template could otherwise escape the workers' limits.
    """
    if method not in ("GET", "HEAD") and isinstance(meter := effort.METER.get(), Meter) and meter.is_read:
        before_storing()


_PASSES: ContextVar[tuple[Judge, Callable[[], Exception]] | None] = ContextVar("passes", default=None)


@contextmanager
def limiting_passes(judge: Judge, interruption: Callable[[], Exception]) -> Iterator[None]:
    """Measure each pass of planning in this block. One that is too much raises what `interruption` returns.

    This is for a running operation, which can be interrupted only there: planning changes nothing.
    """
    entered = _PASSES.set((judge, interruption))
    try:
        yield
    finally:
        _PASSES.reset(entered)


@dataclass(frozen=True)
class MeteredRuntime(Runtime):
    async def blocking(self, work: Callable[[], T]) -> T:
        meter = effort.METER.get()
        return await super().blocking(partial(meter.run, work) if isinstance(meter, Meter) else work)

    async def planning(self, project_id: str, work: Callable[[], T]) -> T:
        if (limit := _PASSES.get()) is None:
            return await super().planning(project_id, work)
        judge, interruption = limit
        try:
            with Meter(judge).measuring():
                return await super().planning(project_id, work)
        except Outgrown:
            pass  # Raise outside this block, since the traceback holds the whole plan.
        raise interruption()

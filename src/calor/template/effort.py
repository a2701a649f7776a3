"""Points at which long work says how much it is taking on, so that a server can stop it or move it elsewhere."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with a number of resources and a number of bytes. It may raise. Only a server sets one.
METER: ContextVar[Callable[[int, int], None] | None] = ContextVar("meter", default=None)


def note(*, resources: int = 0, size: int = 0) -> None:
    """Say that the work involves this many `resources` in all, or takes about `size` more bytes of memory."""
    if meter := METER.get():
        meter(resources, size)

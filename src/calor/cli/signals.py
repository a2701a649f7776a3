"""Ctrl-C and other signals. Exiting at once is safe, since state is stored before each call to the cloud."""

import contextlib
import json
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType

from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Terminal

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SHOW_CURSOR = "\x1b[?25h"
_last_calls: list[weakref.WeakMethod[Callable[[], None]]] = []


def before_exit(method: Callable[[], None]) -> None:
    """Call a bound method if a signal ends the process while its object is still in use."""
    _last_calls[:] = [*(each for each in _last_calls if each()), weakref.WeakMethod(method)]


def say_at_once(text: str, descriptor: int = 2) -> None:
    """Write unbuffered, since a signal may interrupt a buffered write, and those are not reentrant."""
    with contextlib.suppress(OSError):
        os.write(descriptor, text.encode())


@contextlib.contextmanager
def on_signal(terminal: Terminal, farewell: str, first: Callable[[], None] | None = None) -> Iterator[None]:
    """Handle Ctrl-C and similar signals within the block, by printing `farewell` and exiting at once.

    If `first` is given, the first signal calls it instead, and only a second signal exits.
    """

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal first
        if first:
            action, first = first, None
            action()
            return
        if terminal.as_json:
            say_at_once(json.dumps(CommandError(Exit.STOPPED, "stopped", farewell).to_json()) + "\n", 1)
        else:
            say_at_once(_SHOW_CURSOR * terminal.out.can_redraw, 1)
            say_at_once(f"\n{farewell}\n")
        while _last_calls:
            if call := _last_calls.pop()():
                with contextlib.suppress(Exception):
                    call()
        # Exit directly. A normal exit waits for all threads, and one may be stuck in a login that gets no reply.
        os._exit(Exit.STOPPED)

    is_main = threading.current_thread() is threading.main_thread()
    # A signal that `nohup` or a shell's `&` has set to be ignored stays ignored.
    wanted = [number for number in _SIGNALS if is_main and signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

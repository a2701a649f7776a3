"""The tree of progress, redrawn in place on a terminal."""

from __future__ import annotations

import contextlib
import shutil
import threading
from typing import TYPE_CHECKING, Self

from calor.cli.terminal import Line, Stream, Styled, printable
from calor.cli.views.progress import STOPPING, Quiet
from calor.cli.views.tree import Tree
from calor.template.values import Json

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult
    from rich.live import Live

_REDRAW_S = 0.125


class LiveTree(Quiet):
    """An operation that ends before the first drawing is printed just once, which saves importing rich."""

    def __init__(self, plan: Json, stream: Stream) -> None:
        self._tree, self._stream, self._is_stopping = Tree(plan), stream, False
        self._lock = threading.Lock()  # rich draws from a thread of its own.
        self._live: Live | None = None
        self._starter = threading.Timer(_REDRAW_S, self._start)

    def __enter__(self) -> Self:
        self._starter.start()
        return self

    def _start(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._live = Live(self, console=Console(file=self._stream.file), refresh_per_second=1 / _REDRAW_S)
        with contextlib.suppress(OSError):  # The terminal may have hung up.
            self._live.start(refresh=True)

    def __exit__(self, *error: object) -> None:
        self._starter.cancel()
        self._starter.join()
        self._tree.is_over = True
        if self._live is None:
            self._stream.lines(self._lines(*shutil.get_terminal_size()))
            return
        with contextlib.suppress(OSError):  # The terminal may have hung up.
            self._live.stop()

    def event(self, event: Json) -> None:
        super().event(event)
        with self._lock:
            self._tree.event(event)

    def waiting(self, address: str, why: str) -> None:
        with self._lock:
            self._tree.waiting(address, why)

    def stopping(self) -> None:
        self._is_stopping = True

    def _lines(self, width: int, height: int) -> list[Line]:
        with self._lock:
            lines = self._tree.lines(max(height - 3, 3), width)
        if self._is_stopping and not self._tree.is_over:
            lines.append([Styled(STOPPING, "yellow")])
        return lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        from rich.text import Text

        for line in self._lines(console.width, console.height):
            parts = [(printable(part), "") if isinstance(part, str) else (printable(part[0]), part[1]) for part in line]
            yield Text.assemble(*parts, no_wrap=True, overflow="ellipsis")

"""The tree of progress, redrawn in place on a terminal."""

from __future__ import annotations

import contextlib
import threading
from typing import Self

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.text import Text

from calor.cli.terminal import Stream, Styled, printable
from calor.cli.views.progress import STOPPING, Quiet
from calor.cli.views.tree import Tree
from calor.template.values import Json


class LiveTree(Quiet):
    def __init__(self, plan: Json, stream: Stream) -> None:
        self._tree, self._is_stopping = Tree(plan), False
        self._lock = threading.Lock()  # rich draws from a thread of its own.
        self._live = Live(self, console=Console(file=stream.file), refresh_per_second=8)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._tree.is_over = True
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

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with self._lock:
            lines = self._tree.lines(max(console.height - 3, 3), console.width)
        if self._is_stopping and not self._tree.is_over:
            lines.append([Styled(STOPPING, "yellow")])
        for line in lines:
            parts = [(printable(part), "") if isinstance(part, str) else (printable(part[0]), part[1]) for part in line]
            yield Text.assemble(*parts, no_wrap=True, overflow="ellipsis")

"""Writing to the user. Control characters are always escaped, so only `Styled` can colour a line."""

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO, TypeAlias

_SGR = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# Control characters, line separators, and the marks that reorder text.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class Styled(NamedTuple):
    text: str
    style: str  # a key of `_SGR`, which rich also understands; or "" for none


Line: TypeAlias = Sequence[str | Styled]


def printable(text: str) -> str:
    if text.isprintable():  # Nearly all text is, and this is much quicker than the search.
        return text
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)


def width(text: str) -> int:
    """The columns that a text takes once printed."""
    text = printable(text)
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))


def padded(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def text_lines(text: str) -> list[str]:
    return [line.expandtabs(4) for line in text.replace("\r\n", "\n").rstrip("\n").split("\n")]


def some(names: Sequence[str], most: int) -> str:
    left = len(names) - most
    return ", ".join(names[:most]) + f" and {left:,} more" * (left > 0)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def table(rows: Sequence[Line], indent: str = "") -> Iterator[Line]:
    cells = [[cell if isinstance(cell, Styled) else Styled(cell, "") for cell in row] for row in rows]
    widths = [max(width(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        last = max((index for index, cell in enumerate(row) if cell.text), default=0)
        spaced = [Styled(padded(cell.text, widths[index] + 2), cell.style) for index, cell in enumerate(row[:last])]
        yield [indent, *spaced, row[last]]


class Stream:
    """An output stream whose failed writes never raise, so that a closed pipe does not stop an operation."""

    def __init__(self, file: TextIO | None) -> None:
        self.file = file
        self.is_terminal = file is not None and file.isatty()
        self.can_redraw = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._has_colour = self.can_redraw and not os.environ.get("NO_COLOR")
        self.failure: OSError | None = None
        if reconfigure := getattr(file, "reconfigure", None):
            reconfigure(errors="backslashreplace")

    def lines(self, lines: Iterable[Line]) -> None:
        self.write("".join("".join(map(self._painted, line)) + "\n" for line in lines))

    def line(self, *parts: str | Styled) -> None:
        self.lines([parts])

    def _painted(self, part: str | Styled) -> str:
        if isinstance(part, str):
            return printable(part)
        text = printable(part.text)
        return f"\x1b[{_SGR[part.style]}m{text}\x1b[0m" if self._has_colour and part.style else text

    def write(self, text: str) -> None:
        if self.file is None or self.failure:
            return
        try:
            self.file.write(text)
            self.file.flush()
        except OSError as error:
            self.failure = error
            # Discard the buffered output, or Python would fail on it again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Terminal:
    """Results go to `out` and problems to `err`. With `--format json`, `out` gets one document and nothing else."""

    def __init__(self, as_json: bool) -> None:
        self.as_json, self.out, self.err = as_json, Stream(sys.stdout), Stream(sys.stderr)
        self.exit_code = 0  # the exit code if the command raises no error
        self.was_stopped = False  # A signal has asked the command to stop.

    def result(self, document: object, lines: Iterable[Line] = ()) -> None:
        if self.as_json:
            self.out.write(json.dumps(document, indent=2) + "\n")
        else:
            self.out.lines(lines)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and self.err.is_terminal

    def agrees(self, question: str) -> bool:
        self.err.write(f"{printable(question)} [y/N] ")
        answer = sys.stdin.buffer.readline()
        if not answer.endswith(b"\n"):
            self.err.write("\n")
        return answer.strip().lower() in (b"y", b"yes")

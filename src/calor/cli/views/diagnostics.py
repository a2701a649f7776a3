"""Errors and warnings, each with its place, its line and a hint."""

import os
from collections.abc import Iterable, Iterator, Sequence

from calor.cli.terminal import Line, Styled, counted, some, text_lines, width
from calor.template.values import Json

_QUOTED_COLUMNS = 140


def nearby(text: str) -> str:
    """Shorten each path in a text that is inside the working folder to a relative path."""
    try:
        folder = os.getcwd()
    except OSError:
        return text
    return f" {text}".replace(f" {folder}/", " ")[1:]


def _file(name: str) -> str:
    try:
        return min(os.path.relpath(name), name, key=len) if os.path.isabs(name) else name
    except (OSError, ValueError):
        return name


def in_order(diagnostics: Iterable[Json]) -> list[Json]:
    return sorted(diagnostics, key=lambda each: (each["file"] or "", each["line"] or 0, each["column"] or 0))


def tally(diagnostics: Sequence[Json]) -> str:
    severities = [each["severity"] for each in diagnostics]
    return " and ".join(counted(severities.count(kind), kind) for kind in ("error", "warning") if kind in severities)


def fails(diagnostics: Iterable[Json], is_strict: bool) -> bool:
    return any(is_strict or each["severity"] == "error" for each in diagnostics)


def diagnostic_lines(diagnostics: Iterable[Json]) -> Iterator[Line]:
    for each in diagnostics:
        colour = "red" if each["severity"] == "error" else "yellow"
        first, *rest = text_lines(nearby(each["message"]))
        yield [Styled(f"{each['severity']}[{each['code']}]", colour), ": ", Styled(first, "bold")]
        yield from (["  ", line] for line in rest)
        position = ":".join(str(part) for part in (_file(each["file"] or ""), each["line"], each["column"]) if part)
        if place := ", ".join(filter(None, (position, each["path"] and f"in {each['path']}"))):
            yield ["  ", place]
        if each.get("stacks"):
            yield ["  ", f"for {some(each['stacks'], 8)}"]
        if each["text"]:
            yield from _quoted(each["text"], each["line"], each["column"], colour)
        if each["hint"]:
            yield ["  ", Styled("hint", "cyan"), ": ", each["hint"]]
        yield []


def _quoted(text: str, line: int, column: int, colour: str) -> Iterator[Line]:
    text, offset = text.replace("\t", "→"), column - 1
    if len(text) > _QUOTED_COLUMNS:  # A JSON template may be all one line.
        start = max(0, offset - _QUOTED_COLUMNS // 2)
        end, lead = start + _QUOTED_COLUMNS, "..." * (start > 0)
        text, offset = lead + text[start:end] + "..." * (end < len(text)), offset - start + len(lead)
    yield [Styled(f"  {line} | ", "dim"), text]
    yield [Styled(f"  {' ' * len(str(line))} | ", "dim"), " " * width(text[:offset]), Styled("^", colour)]

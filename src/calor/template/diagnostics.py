"""Errors and warnings, each with a stable code, a place and a hint."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import yaml

from calor.template.values import MASK, Json


@dataclass(frozen=True, eq=False)
class Source:
    """A named text. Without `text` it arrived already parsed, and places in it are only paths."""

    name: str
    text: str | None = field(default=None, repr=False)
    # The paths of hidden values written in it, which a quoted line must not show.
    hidden: list[tuple[str, ...]] = field(default_factory=list, repr=False)

    @cached_property
    def _tree(self) -> yaml.Node | None:
        # Only a diagnostic needs positions, so a clean template never pays for them.
        try:
            node: yaml.Node | None = yaml.compose(self.text or "", yaml.CSafeLoader)
        except yaml.YAMLError:
            return None
        return node

    def node_at(self, path: Iterable[str | int], *, key: bool = False) -> yaml.Node | None:
        """The deepest node on the path."""
        node = name = self._tree
        for step in path:
            if isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == str(step)]):
                name, node = pairs[-1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                name = node = node.value[step]
            else:
                return name
        return name if key or isinstance(node, yaml.MappingNode) else node

    def line(self, number: int) -> str:
        lines = (self.text or "").replace("\r\n", "\n").split("\n")
        text = lines[number - 1].lstrip("\ufeff") if number <= len(lines) else ""
        spans = [(node.start_mark, node.end_mark) for node in self._hidden_nodes()]
        for start, end in sorted(spans, key=lambda span: -span[0].column):
            if start.line < number <= end.line + 1:
                left = text[: start.column] if start.line == number - 1 else ""
                text = left + MASK + (text[end.column :] if end.line == number - 1 else "")
        return text

    def _hidden_nodes(self) -> Iterator[yaml.Node]:
        for *path, last in set(self.hidden):
            node = self._tree
            for step in (*path, last):
                pairs = node.value if isinstance(node, yaml.MappingNode) else []
                node = next((value for name, value in reversed(pairs) if name.value == step), None)
            if node is not None:
                yield node


@dataclass(frozen=True, slots=True)
class Place:
    source: Source
    path: tuple[str | int, ...] = ()
    is_key: bool = False
    position: tuple[int, int] | None = None  # line and column from 1, where no path leads (syntax errors)

    def __truediv__(self, step: str | int) -> Place:
        return Place(self.source, (*self.path, step))

    def key(self, name: str) -> Place:
        return Place(self.source, (*self.path, name), is_key=True)

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.path))

    def locate(self) -> tuple[int, int] | None:
        if self.position:
            return self.position
        node = self.source.node_at(self.path, key=self.is_key)
        return (node.start_mark.line + 1, node.start_mark.column + 1) if node else None


NOWHERE = Place(Source(""))


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: str
    message: str
    at: Place = NOWHERE
    hint: str = ""
    severity: Literal["error", "warning"] = "error"

    def as_warning(self) -> Diagnostic:
        return replace(self, severity="warning")

    def to_json(self) -> Json:
        line, column = self.at.locate() or (None, None)
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.at.source.name or None,
            "line": line,
            "column": column,
            "path": self.at.dotted or None,
            "text": self.at.source.line(line) if line else None,
            "hint": self.hint or None,
        }

    def __str__(self) -> str:
        position = ":".join(map(str, self.at.locate() or ()))
        file = f"{self.at.source.name}:{position}" if position else self.at.source.name
        place = ", ".join(part for part in (file, self.at.dotted and f"in {self.at.dotted}") if part)
        return self.message + (f" ({place})" if place else "") + (f"; {self.hint}" if self.hint else "")


class TemplateError(Exception):
    """The input is wrong. Holds everything that was found, warnings too."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        self.errors = [found for found in self.diagnostics if found.severity == "error"]
        super().__init__()

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class Invalid(Exception):
    """One value is wrong. Whoever knows where it was written turns this into a diagnostic."""

    def __init__(self, code: str, message: str, *path: str | int, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.message, self.path, self.hint = code, message, path, hint


class Problems:
    """Collects diagnostics, so that all are reported in one pass."""

    def __init__(self) -> None:
        # The members of a group share their text, and one mistake in it is reported once.
        self._found: dict[Diagnostic, None] = {}
        self.error_count = 0

    def add(self, diagnostic: Diagnostic) -> None:
        self._found[diagnostic] = None
        self.error_count += diagnostic.severity == "error"

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.add(diagnostic)

    def error(self, code: str, message: str, at: Place, hint: str = "") -> None:
        self.add(Diagnostic(code, message, at, hint))

    def warn(self, code: str, message: str, at: Place, hint: str = "") -> None:
        self.add(Diagnostic(code, message, at, hint, "warning"))

    def invalid(self, error: Invalid, at: Place) -> None:
        self.error(error.code, error.message, Place(at.source, (*at.path, *error.path)), error.hint)

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found)

    def raise_errors(self) -> None:
        if self.error_count:
            raise TemplateError(self)


def did_you_mean(word: object, choices: Iterable[str], otherwise: str = "", cutoff: float = 0.7) -> str:
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), folded, n=1, cutoff=cutoff)
    return f"did you mean `{folded[close[0]]}`?" if close else otherwise


def one_of(word: object, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or else lists them."""
    names = sorted(choices)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return did_you_mean(word, names, f"choose from: {listed}" if names else "")

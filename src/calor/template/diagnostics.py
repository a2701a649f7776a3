"""Errors and warnings, each with a stable code, a place and a hint."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from functools import cached_property, partial
from typing import Literal

import yaml
from msgspec import Struct, structs

from calor.classes import dataclass
from calor.template import quoting
from calor.template.limits import Limits
from calor.template.redaction import without
from calor.template.values import MASK, Json, Value

# In `Source.hidden`, this path says that the text could not be parsed, so any value in it may be hidden.
ANYWHERE: tuple[str, ...] = ()


def nests_deeper(text: str, most: int) -> bool:
    # libyaml's composer recurses in C, so a deep text would crash the process; its parser does not.
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > most:
            return True
    return False


@dataclass(frozen=True, eq=False)
class Source:
    """A named text. Without `text` it arrived already parsed, and places in it are only paths."""

    name: str
    text: str | None = field(default=None, repr=False)
    # The paths of the hidden values in the text, which a quoted line must not show.
    hidden: set[tuple[str, ...]] = field(default_factory=set, repr=False)
    # If this text was made from a hidden value: the words that diagnostics must mask. Words that the user's templates
    # also contain are not secret, and are left out.
    hidden_words: set[str] = field(default_factory=set, repr=False)
    is_environment: bool = False

    @cached_property
    def tree(self) -> yaml.Node | None:
        # The YAML tree gives line and column numbers. Only diagnostics need those, so it is built on first use.
        try:
            if nests_deeper(self.text or "", Limits().value_depth):
                return None
            node: yaml.Node | None = yaml.compose(self.text or "", yaml.CSafeLoader)
        except (yaml.YAMLError, ValueError):
            return None
        return node

    def node_at(self, path: Iterable[str | int], *, key: bool = False) -> yaml.Node | None:
        """The deepest node on the path."""
        node = name = self.tree
        for step in path:
            if isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == str(step)]):
                name, node = pairs[-1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                name = node = node.value[step]
            else:
                return name
        return name if key or isinstance(node, yaml.MappingNode) else node

    def _lines(self) -> list[str]:
        # YAML counts all of these as line breaks.
        return re.split("\r\n|[\r\n\x85\u2028\u2029]", (self.text or "").lstrip("\ufeff"))

    def raw_line(self, number: int) -> str:
        lines = self._lines()
        return lines[number - 1] if number <= len(lines) else ""

    def line(self, number: int) -> str:
        """A line that is safe to show."""
        if self.hidden_words:
            return MASK
        text, tree = self.raw_line(number), self.tree
        if ANYWHERE in self.hidden or (self.is_environment and tree is None):
            return quoting.only_key(text)
        if tree is None:
            is_guarded = text and quoting.may_declare_hidden(self.text or "")
            return quoting.unparsed_template_line(self._lines()[:number]) if is_guarded else text
        if self.is_environment:
            return quoting.environment_line(text, number - 1, tree)
        return quoting.without_nodes(text, number - 1, [*self._hidden_nodes(), *quoting.hidden_defaults(tree)])

    def _hidden_nodes(self) -> Iterator[yaml.Node]:
        for path in tuple(self.hidden):  # Another thread may be evaluating the same text, and adding to the set.
            nodes = [self.tree] if self.tree else []
            for step in path:
                nodes = [child for node in nodes for name, child in _children(node) if name == step]
            yield from nodes


def _children(node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        yield from ((str(index), item) for index, item in enumerate(node.value))
    elif isinstance(node, yaml.MappingNode):
        yield from ((name.value, item) for name, item in node.value)


class Place(Struct, frozen=True):
    source: Source
    path: tuple[str | int, ...] = ()
    is_key: bool = False
    position: tuple[int, int] | None = None  # line and column from 1, for syntax errors, which have no path

    def __truediv__(self, step: str | int) -> Place:
        return Place(self.source, (*self.path, step))

    def key(self, name: str) -> Place:
        return (self / name).as_key()

    def as_key(self) -> Place:
        return Place(self.source, self.path, is_key=True)

    def unknown_key(self, value: Value, choices: Iterable[str] = (), *, is_suspect: bool = False) -> tuple[str, Place]:
        """The name and place to report for the unknown key at this place, masked if the key may be part of a secret."""
        name = str(self.path[-1])
        is_misspelt = quoting.is_name(name) and did_you_mean(name, choices, cutoff=0.8)
        if is_misspelt or (not is_suspect and quoting.shown_name(name, value) == name):
            return name, self.as_key()
        return MASK, Place(self.source, (*self.path[:-1], MASK), is_key=True, position=self.as_key().locate())

    def hide(self) -> None:
        """Keep the value that is written here out of quoted lines."""
        if self.path and self.source.text:
            self.source.hidden.add(tuple(map(str, self.path)))

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.path))

    def locate(self) -> tuple[int, int] | None:
        if self.position:
            return self.position
        node = self.source.node_at(self.path, key=self.is_key)
        return (node.start_mark.line + 1, node.start_mark.column + 1) if node else None


NOWHERE = Place(Source(""))


class Hint(Struct, frozen=True):
    """A hint that names a flag or a command. Any other hint is just its text, and no message names either."""

    text: str
    plain: str  # the same advice for someone who has no command line
    # How a request can go ahead all the same: ("ignore", a code) or ("unprotect", an address).
    waiver: tuple[Literal["ignore", "unprotect"], str] | None = None

    def __str__(self) -> str:
        return self.text


def plain(hint: Hint | str) -> str:
    return hint.plain if isinstance(hint, Hint) else hint


def reworded(hint: Hint | str, change: Callable[[str], str]) -> Hint | str:
    if isinstance(hint, str):
        return change(hint)
    return Hint(change(hint.text), change(hint.plain), hint.waiver and (hint.waiver[0], change(hint.waiver[1])))


class Diagnostic(Struct, frozen=True):
    code: str
    message: str
    at: Place = NOWHERE
    hint: Hint | str = ""
    severity: Literal["error", "warning"] = "error"
    missing_file: str = ""  # the name of a file that the request should have included

    def as_warning(self) -> Diagnostic:
        return structs.replace(self, severity="warning")

    def as_waived(self) -> Diagnostic:
        """The warning that is left of this once a request has waived it."""
        hint = structs.replace(self.hint, waiver=None) if isinstance(self.hint, Hint) else self.hint
        return structs.replace(self, severity="warning", hint=hint)

    def to_json(self) -> Json:
        line, column = self.at.locate() or (None, None)
        waiver = self.hint.waiver if isinstance(self.hint, Hint) else None
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.at.source.name or None,
            "line": line,
            "column": column,
            "path": self.at.dotted or None,
            "text": self.at.source.line(line) if line else None,
            "hint": str(self.hint) or None,
            "plain_hint": plain(self.hint) or None,
            "waiver": dict([waiver]) if waiver else None,
            **({"missing_file": self.missing_file} if self.missing_file else {}),
        }

    def __str__(self) -> str:
        """For a status reason or an API's error, which any client may show."""
        position = ":".join(map(str, self.at.locate() or ()))
        file = f"{self.at.source.name}:{position}" if position else self.at.source.name
        place = ", ".join(part for part in (file, self.at.dotted and f"in {self.at.dotted}") if part)
        return self.message + (f" ({place})" if place else "") + (f"; {hint}" if (hint := plain(self.hint)) else "")


class TemplateError(Exception):
    """The input is wrong. Holds everything that was found, warnings too."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        self.errors = [found for found in self.diagnostics if found.severity == "error"]
        super().__init__()

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class Invalid(Exception):
    """One value is wrong. A caller that knows where the value was written turns this into a diagnostic."""

    def __init__(self, code: str, message: str, *path: str | int, hint: Hint | str = "") -> None:
        super().__init__(message)
        self.code, self.message, self.path, self.hint = code, message, path, plain(hint)
        self.whole_hint = hint


class MissingFile(Invalid):
    """A template names a file that the request does not include."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__("missing-file", message)
        self.name = name


def past_limit(limit: str, message: str, *path: str | int, hint: str = "") -> Invalid:
    """The error for an exceeded limit. `limit` is the name of the setting."""
    return Invalid("limit", message, *path, hint="; ".join(filter(None, (hint, f"the limit is `{limit}`"))))


def exclusive(names: Iterable[str], *path: str | int, hint: str = "") -> Invalid:
    message = f"Cannot define the following properties at the same time: {', '.join(names)}"
    return Invalid("conflicting-properties", message, *path, hint=hint)


class Problems:
    """Collects diagnostics, so that all are reported in one pass."""

    def __init__(self) -> None:
        # The members of a group share their text, and one mistake in it is reported once.
        self._found: dict[Diagnostic, None] = {}
        self.error_count = 0

    def copy(self) -> Problems:
        other = Problems()
        other._found, other.error_count = dict(self._found), self.error_count
        return other

    def add(self, diagnostic: Diagnostic) -> None:
        if words := diagnostic.at.source.hidden_words:
            path = tuple(without(words, step) if isinstance(step, str) else step for step in diagnostic.at.path)
            message, hint = without(words, diagnostic.message), reworded(diagnostic.hint, partial(without, words))
            at, missing = structs.replace(diagnostic.at, path=path), without(words, diagnostic.missing_file)
            diagnostic = structs.replace(diagnostic, message=message, hint=hint, at=at, missing_file=missing)
        self._found[diagnostic] = None
        self.error_count += diagnostic.severity == "error"

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.add(diagnostic)

    def error(self, code: str, message: str, at: Place, hint: Hint | str = "") -> None:
        self.add(Diagnostic(code, message, at, hint))

    def warn(self, code: str, message: str, at: Place, hint: Hint | str = "") -> None:
        self.add(Diagnostic(code, message, at, hint, "warning"))

    def invalid(self, error: Invalid, at: Place) -> None:
        place, missing = Place(at.source, (*at.path, *error.path)), error.name if isinstance(error, MissingFile) else ""
        self.add(Diagnostic(error.code, error.message, place, error.whole_hint, missing_file=missing))

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found)

    def raise_errors(self) -> None:
        if self.error_count:
            raise TemplateError(self)


def nearest(word: object, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The choice that a misspelt word may have been meant for."""
    folded = {choice.lower(): choice for choice in choices}
    import difflib

    close = difflib.get_close_matches(str(word).lower(), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def did_you_mean(word: object, choices: Iterable[str], otherwise: str = "", cutoff: float = 0.7) -> str:
    meant = nearest(word, choices, cutoff)
    return otherwise if meant is None else f"did you mean `{meant}`?"


def one_of(word: object, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or else lists them."""
    names = sorted(choices)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return did_you_mean(word, names, f"choose from: {listed}" if names else "")

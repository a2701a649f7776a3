"""Masking values in a document's text, and putting them back once it has been edited. The rest stays as written."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import field, replace
from typing import TypeAlias

import yaml

from calor.classes import dataclass
from calor.template.diagnostics import Place, Problems, Source
from calor.template.documents import Path, text_of
from calor.template.outline import parsed
from calor.template.redaction import redact
from calor.template.values import MASK, Json, Value, same
from calor.template.versions import may_be_template

_Span: TypeAlias = tuple[int, int]
_BOM = "\ufeff"
_PUT_BACK = "put it back, or write the value itself"
_ANCHOR = re.compile(r"(?:!\S*\s+)?(&[\w-]+)")
_COMMENT = re.compile("#[^\r\n]*")
_LONE_MASK = re.compile(rf"(?<!\*){re.escape(MASK)}(?!\*)")  # as opposed to a rule of asterisks


@dataclass(frozen=True, repr=False)
class _Comment:
    before: str  # the key on its line
    shown: str
    written: str


@dataclass(frozen=True, repr=False)
class Masked:
    written: str
    text: str
    values: Mapping[Path, Value] = field(default_factory=dict)  # what the mask at each place stands for
    pieces: Mapping[Path, str] = field(default_factory=dict)  # how those values are written
    inline: Mapping[Path, Masked] = field(default_factory=dict)  # those of them that are templates, masked in part
    comments: tuple[_Comment, ...] = ()  # those that show a mask, if any of them had a secret

    @classmethod
    def whole(cls, written: str) -> Masked:
        return cls(written, MASK, {(): written})

    @classmethod
    def of(cls, written: str, data: Json, paths: Collection[Path], inline: Mapping[Path, Masked] = {}) -> Masked:
        """Mask the values at these paths in a text, whose meaning is `data`. `inline` has the templates inside it."""
        body, masks = written.removeprefix(_BOM), {path: each.text for path, each in inline.items()}
        masks |= dict.fromkeys(paths, MASK)
        tree = Source("", body).tree if masks else None
        nodes = ((path, node) for path, node in _nodes_at(tree, masks) if not node.tag.endswith(":null"))
        edits = dict(_masked(node, body, masks[path]) for path, node in nodes)
        text, wanted = _spliced(written, edits), _with_values(data, masks)
        shown = parsed(text) if edits else data
        # An alias repeats a mask in other places too.
        if any(new != MASK for _, _, new in _differences(wanted, shown)):
            text, shown = text_of(wanted), wanted
        values = {path: old for path, old, _ in _differences(data, shown)}
        pieces = {path: body[slice(*_span(node, body))] for path, node in _nodes_at(tree, values)}
        return cls(written, text, values, pieces, {at: each for at, each in inline.items() if masks[at] != MASK})

    @property
    def has_masks(self) -> bool:
        return bool(self.values or self.comments)

    @property
    def hidden(self) -> dict[Path, Value]:
        """Like `values`, but with only the masked parts of an inline template."""
        inside = {(*at, *path): value for at, each in self.inline.items() for path, value in each.hidden.items()}
        return {path: value for path, value in self.values.items() if path not in self.inline} | inside

    def without_in_comments(self, secrets: Collection[str]) -> Masked:
        body = self.text.removeprefix(_BOM)
        if redact(body, secrets) == body:
            return self
        shown = {found: redact(found[0], secrets) for found in _comments_in(body)}
        comments = tuple(_Comment(_before(found), each, found[0]) for found, each in shown.items() if MASK in each)
        text = _spliced(self.text, {found.span(): each for found, each in shown.items()})
        return self if text == self.text else replace(self, text=text, comments=comments)

    def restored(self, source: Source, data: Json, problems: Problems) -> str:
        """An edited text, whose meaning is `data`, with the values for its masks. A stray mask is an error."""
        text, masks = self._comments_restored(source, problems), set(_masks_in(data))
        values = {path: value for path, value in self.values.items() if path in masks and path not in self.inline}
        strays = masks - values.keys()
        strays -= set(_masks_in(parsed(self.written))) if strays else set()
        for path, shown in inline_templates(data):
            if MASK in shown and (written := self._inline_restored(path, shown)) != shown:
                if written is None:
                    strays.add(path)
                else:
                    values[path] = written
        lost = self.values.keys() - values.keys() - masks
        strays.update(path for path in lost if MASK in str(_value_at(data, path)))
        for path in sorted(strays, key=str):
            message = f"{MASK} stands for a hidden value only where it was, and only by itself"
            problems.error("misplaced-mask", message, Place(source, path), _PUT_BACK)
        if not values:
            return text
        body, wanted = text.removeprefix(_BOM), _with_values(data, values)
        nodes = [(path, node) for path, node in _nodes_at(Source("", body).tree, values) if _has_mask(node)]
        unchanged = {path: piece for path, piece in self.pieces.items() if values.get(path) == self.values[path]}
        # A value of several lines means something else if the lines around it are now indented differently.
        for pieces in (unchanged, {}):
            edits = dict(_unmasked(node, body, pieces.get(path), values[path]) for path, node in nodes)
            if same(wanted, parsed(result := _spliced(text, edits))):
                return result
        return text_of(wanted)

    def _comments_restored(self, source: Source, problems: Problems) -> str:
        text, left, edits = source.text or "", list(self.comments), dict[_Span, str]()
        pending = [found for found in _comments_in(text.removeprefix(_BOM)) if MASK in found[0]] if left else []
        # Two comments may look alike once they are masked, so those beside the same key as before choose first.
        for is_moved in (False, True):
            for found in list(pending):
                alike = (each for each in left if each.shown.rstrip() == found[0].rstrip())
                if own := next((each for each in alike if is_moved or each.before == _before(found)), None):
                    edits[found.span()] = own.written
                    left.remove(own)
                    pending.remove(found)
        if any(each.shown != each.written for each in left):
            for found in (each for each in pending if _LONE_MASK.search(each[0])):
                message = f"{MASK} stands for a hidden value in a comment only if the comment is unchanged"
                at = Place(source, position=(found.string.count("\n", 0, found.start()) + 1, 1))
                problems.error("misplaced-mask", message, at, _PUT_BACK)
        return _spliced(text, edits)

    def _inline_restored(self, path: Path, shown: str) -> str | None:
        """Like `restored`, for the inline template at a path. None if it has a mask that cannot be restored."""
        if (own := self.inline.get(path)) is None:
            before = _value_at(parsed(self.written), path)
            own = Masked(before, before) if isinstance(before, str) else Masked("", "")
        if shown == own.text:
            return own.written
        if not (data := parsed(shown)):
            return shown if MASK in own.written and not own.has_masks else None
        found = Problems()
        written = own.restored(Source("", shown), data, found)
        return None if any(found) else written


def inline_templates(value: Value, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """The texts in a document that may be templates themselves, as the `template` of an OS::Heat::Stack is."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from inline_templates(item, (*path, step))
    elif isinstance(value, str) and may_be_template(value):
        yield path, value


def _comments_in(body: str) -> Iterator[re.Match[str]]:
    if Source("", body).tree is None:
        return
    scalars = (each for each in yaml.scan(body, yaml.CSafeLoader) if isinstance(each, yaml.ScalarToken))
    edges = [0, *(mark.index for each in scalars for mark in (each.start_mark, each.end_mark)), len(body)]
    for gap in zip(edges[::2], edges[1::2], strict=True):
        yield from _COMMENT.finditer(body, *gap)


def _before(comment: re.Match[str]) -> str:
    """The start of a comment's line, up to any value, which the user may have changed."""
    text, end = comment.string, comment.start()
    return text[text.rfind("\n", 0, end) + 1 : end].partition(":")[0].strip()


def _children(node: yaml.Node, merged: set[int]) -> Iterator[tuple[str | int, yaml.Node]]:
    """A node's items, with those that `<<` merges in, and those that a later key overrides."""
    if isinstance(node, yaml.SequenceNode):
        yield from enumerate(node.value)
    elif isinstance(node, yaml.MappingNode) and id(node) not in merged:
        merged.add(id(node))
        for key, value in node.value:
            if not key.tag.endswith(":merge"):
                yield key.value, value
            else:
                for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    yield from _children(each, merged)


def _nodes_at(tree: yaml.Node | None, paths: Collection[Path]) -> Iterator[tuple[Path, yaml.Node]]:
    above = {path[:length] for path in paths for length in range(len(path))}
    pending: list[tuple[Path, yaml.Node]] = [((), tree)] if tree else []
    for path, node in pending:
        if path in paths:
            yield path, node
        elif path in above:
            pending += [((*path, step), child) for step, child in _children(node, set())]


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _span(node: yaml.Node, text: str) -> _Span:
    """Where a value is written, without the blank lines and comments that follow it."""
    start, last = node.start_mark.index, node
    while _is_block(last):
        last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
    end = start + len(text[start : last.end_mark.index].rstrip(" \t\r\n"))
    if _is_block(node):  # Its mask goes beside the key, unless a comment is there.
        before = text[:start].rstrip(" \t\r\n")
        is_beside = before.endswith(":") and "#" not in before.rpartition("\n")[2]
        start = len(before if is_beside else text[:start].rstrip(" "))
    return start, end


def _anchor(written: str) -> str:
    return f"{found[1]} " if (found := _ANCHOR.match(written.lstrip())) else ""


def _has_mask(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and MASK in node.value


def _rewritten(node: yaml.Node, piece: str, value: Value) -> str:
    """How to write another value in place of a node. A literal block stays one."""
    header, *lines = piece.splitlines(keepends=True) or [""]
    first = next((each for each in lines if each.strip()), "")
    if not (isinstance(node, yaml.ScalarNode) and node.style == "|" and first and isinstance(value, str)):
        return _anchor(piece) + json.dumps(value, ensure_ascii=False)
    block = textwrap.indent(value.rstrip(), first[: len(first) - len(first.lstrip(" "))], lambda line: line != "\n")
    return header + (block.replace("\n", "\r\n") if header.endswith("\r\n") else block)


def _masked(node: yaml.Node, text: str, shown: str) -> tuple[_Span, str]:
    span = _span(node, text)
    if shown != MASK:
        return span, _rewritten(node, text[slice(*span)], shown)
    # Below its key, a text must be indented further than a list need be.
    indent = 0 if not _is_block(node) else 1 if text[span[0] - 1] == ":" else node.start_mark.column + 1
    return span, f'{" " * indent}{_anchor(text[slice(*span)])}"{MASK}"'


def _unmasked(node: yaml.Node, text: str, piece: str | None, value: Value) -> tuple[_Span, str]:
    start, end = _span(node, text)
    if piece is None:
        return (start, end), _rewritten(node, text[start:end], value)
    return (len(text[:start].rstrip(" ")) if piece[:1].isspace() else start, end), piece


def _spliced(text: str, edits: Mapping[_Span, str]) -> str:
    """A text with some spans replaced. As in YAML's marks, they count from after any BOM."""
    body, done = text.removeprefix(_BOM), 0
    parts = [text[: len(text) - len(body)]]
    for (start, end), piece in sorted(edits.items()):
        if start >= done:
            parts += [body[done:start], piece]
            done = end
    return "".join([*parts, body[done:]])


def _value_at(data: Value, path: Path) -> Value:
    for step in path:
        items = dict(enumerate(data)) if isinstance(data, list) else data
        data = items.get(step) if isinstance(items, dict) else None
    return data


def _with_values(data: Json, values: Mapping[Path, Value]) -> Json:
    """A copy of `data` with other values at those of the paths that have one."""
    above = {path[:length] for path in values for length in range(len(path))}

    def changed(value: Value, path: Path) -> Value:
        if path in values and value is not None:
            return values[path]
        if path in above and isinstance(value, dict):
            return {key: changed(item, (*path, key)) for key, item in value.items()}
        if path in above and isinstance(value, list):
            return [changed(item, (*path, index)) for index, item in enumerate(value)]
        return value

    result: Json = changed(data, ())
    return result


def _differences(old: Value, new: Value, path: Path = ()) -> Iterator[tuple[Path, Value, Value]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from _differences(old[key], new[key], (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    else:
        yield path, old, new


def masked_values(written: Json, shown: Json) -> list[Value]:
    """The values of a document that its masked form does not show."""
    return [old for _, old, new in _differences(written, shown) if new == MASK]


def _masks_in(value: Value, path: Path = ()) -> Iterator[Path]:
    if value == MASK or path[-1:] == (MASK,):
        yield path
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _masks_in(item, (*path, step))

"""A document as the JSON text that is sealed, and cutting its large values out as *parts*, to be stored once each.

A text's first line has a random mark, or is empty if none is needed. A `Secret` is written as {mark: value}, and a part
as {mark + " part": digest}. So a user's own map cannot be mistaken for either.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from functools import lru_cache

from calor.template import effort
from calor.template.values import Json, Secret, Unknown, Value

Parts = dict[str, bytes]  # texts, by their digests

# A smaller document is left whole. In a larger one, each string or collection of at least these sizes is a part.
WHOLE_BYTES, _STRING_BYTES, _COLLECTION_BYTES = 4096, 1024, 8192
_MARK = f"secret {os.urandom(8).hex()}"
_PART = f"{_MARK} part"
_HAS_PARTS = b"parts "  # This comes before the mark, in a text that refers to parts.
_REFERENCE_BYTES = 100


def _encodable(value: object) -> Json:
    if isinstance(value, Secret):
        return {_MARK: value.value}
    if is_dataclass(value) and not isinstance(value, Unknown):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    raise TypeError(f"{value!r} cannot be stored")


_encode = json.JSONEncoder(default=_encodable, separators=(",", ":"), check_circular=False).encode


def to_text(document: Value) -> bytes:
    text = _encode(document)
    if _MARK not in text:
        return f"\n{text}".encode()
    return (_HAS_PARTS if _PART in text else b"") + f"{_MARK}\n{text}".encode()


def _mark_and_json(text: bytes) -> tuple[bytes, bytes]:
    first, _, rest = text.partition(b"\n")
    return first.removeprefix(_HAS_PARTS), rest


def has_parts(text: bytes) -> bool:
    return text.startswith(_HAS_PARTS)


def _references(mark: bytes) -> re.Pattern[bytes]:
    return re.compile(rb'\{"%s part":"(\w+)"\}' % mark)


def digests_in(text: bytes) -> set[str]:
    """The parts that a text itself refers to. They may refer to more."""
    if not has_parts(text):
        return set()
    mark, rest = _mark_and_json(text)
    return {each.decode() for each in _references(mark).findall(rest)}


def digest_of(text: bytes) -> str:
    """The mark is left out, since each process has another. JSON has no NUL of its own."""
    mark, rest = _mark_and_json(text)
    return hashlib.sha256(rest.replace(mark, b"\0") if mark else rest).hexdigest()


def from_text(text: bytes, part: Callable[[str], Value] | None = None) -> Value:
    """`part` gives the value that a digest stands for."""
    mark, rest = map(bytes.decode, _mark_and_json(text))
    if not mark:
        return json.loads(rest)
    assert part or not has_parts(text)
    reference = f"{mark} part"

    def decoded(found: Json) -> Value:
        if mark in found:
            return Secret(found[mark])
        return part(found[reference]) if part and reference in found else found

    return json.loads(rest, object_hook=decoded)


def to_plain_json(text: bytes, text_of: Callable[[str], bytes]) -> bytes:
    """A whole document as JSON in ASCII, with its secrets in plain. Only a text that has a secret is parsed."""
    mark, rest = _mark_and_json(text)
    if mark and mark + b'":' in rest:
        key = mark.decode()
        rest = _encode(json.loads(rest, object_hook=lambda found: found.get(key, found))).encode()
    if not has_parts(text):
        return rest
    return _references(mark).sub(lambda found: to_plain_json(text_of(found[1].decode()), text_of), rest)


class Assembler:
    """Puts documents together again. They share their large strings, but no list or map, since those may be changed."""

    def __init__(self, text_of: Callable[[str], bytes]) -> None:
        self._text_of, self._strings = text_of, dict[str, str]()

    def document(self, text: bytes) -> Value:
        return from_text(text, self._part)

    def _part(self, digest: str) -> Value:
        if digest in self._strings:
            return self._strings[digest]
        if isinstance(value := self.document(text := self._text_of(digest)), str):
            self._strings[digest] = value
        else:
            effort.note(size=len(text))  # It was read once, but each use takes this much memory.
        return value


def split(document: Json) -> tuple[bytes, Parts]:
    """A document's text, and all the parts that it refers to at any depth."""
    text, parts = to_text(document), Parts()
    if len(text) < WHOLE_BYTES:
        return text, parts
    outline = {name: _outlined(value, parts)[0] for name, value in document.items()}
    return to_text(outline) if parts else text, parts


def _outlined(value: Value, parts: Parts) -> tuple[Value, int]:
    """A value with references in place of its parts, and about how long its text is."""
    if isinstance(value, str):
        if len(value) < _STRING_BYTES:
            return value, len(value) + 3
        digest, text = _string_part(value)
    elif isinstance(value, dict | list | tuple):
        outline: Value
        steps: Iterable[tuple[Value, Value]]
        if isinstance(value, dict):
            outline, steps, size = {}, value.items(), sum(map(len, map(str, value))) + 3 * len(value)
        else:
            outline, steps, size = [None] * len(value), enumerate(value), 2
        for step, item in steps:
            outline[step], item_size = _outlined(item, parts)
            size += item_size
        if size < _COLLECTION_BYTES:
            return outline, size
        digest = digest_of(text := to_text(outline))
    elif value is None or isinstance(value, int | float):
        return value, 5
    else:
        return _outlined(_encodable(value), parts)
    parts[digest] = text
    return {_PART: digest}, _REFERENCE_BYTES


@lru_cache(8)  # Every member of a group may hold the same file.
def _string_part(value: str) -> tuple[str, bytes]:
    return digest_of(text := to_text(value)), text

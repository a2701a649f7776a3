"""Writing a reply as JSON, in chunks. A large value that the reply repeats is encoded once, and kept once."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from calor.service.disclosure import Sensitive
from calor.template import effort
from calor.template.values import Json, Value

CHUNK_BYTES = 256 * 1024
_SHARED_BYTES = 1024  # the smallest value that is worth a chunk of its own
_BULKY_BYTES = 8 * 1024  # A list whose items are this large may well repeat something.
_MOST_AT_ONCE = 16
_OUTER_LEVELS = 2  # the maps around a reply's lists, as in {"stack": {"resources": [...]}}


class Document(Struct, frozen=True):
    chunks: list[bytes]
    order: list[int]  # The text is the chunks at these indexes, joined.

    @classmethod
    def of(cls, text: bytes) -> Document:
        chunks = [text[start : start + CHUNK_BYTES] for start in range(0, len(text), CHUNK_BYTES)]
        return cls(chunks, list(range(len(chunks))))

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.chunks))

    def joined(self) -> bytes:
        return b"".join([self.chunks[index] for index in self.order])


def batches(indexes: Iterable[int], sizes: Sequence[int]) -> Iterator[list[int]]:
    """Group the indexes of chunks, so that each group but the last is at least `CHUNK_BYTES` long."""
    batch, size = [], 0
    for index in indexes:
        batch.append(index)
        if (size := size + sizes[index]) >= CHUNK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encode(
    body: Value, chosen: Callable[[object], Value], masked: Callable[[str], str] = str, *, repeats: bool = False
) -> Document:
    """The text that `json.dumps(body, default=chosen)` gives. `masked` is applied to the text of each whole value.

    Pass `repeats` if the body may repeat a large value outside a list.
    """
    writer = _Writer(chosen, masked, repeats)
    writer.write(body, 0)
    writer.flush()
    return writer.document


class _Writer:
    """Leaves a list's items to the `json` module, a few at a time. Once they prove bulky, it looks inside them."""

    def __init__(self, chosen: Callable[[object], Value], masked: Callable[[str], str], is_bulky: bool) -> None:
        self.document = Document([], [])
        self._chosen, self._masked, self._is_bulky = chosen, masked, is_bulky
        self._encode = json.JSONEncoder(default=chosen).encode
        self._pending: list[str] = []
        self._written = self._flushed = 0
        self._large: dict[int, Value] = {}  # by id. Holding each value keeps another from getting its id.
        self._shared: dict[Hashable, range] = {}

    def write(self, value: Value, depth: int) -> None:
        if isinstance(value, Sensitive):
            self.write(self._chosen(value), depth)
        elif isinstance(value, str) and len(value) >= _SHARED_BYTES:
            self._share(value, value)
        elif id(value) in self._large:
            self._share(id(value), value)
        elif isinstance(value, list) or (isinstance(value, dict) and (self._is_bulky or depth < _OUTER_LEVELS)):
            before = self._written
            self._list(value) if isinstance(value, list) else self._map(value, depth)
            if self._written - before >= _SHARED_BYTES:
                self._large[id(value)] = value
        else:
            self._add(self._text(value))

    def _map(self, value: Json, depth: int) -> None:
        self._add("{")
        for index, (key, item) in enumerate(value.items()):
            name = self._text(key if isinstance(key, str) else json.dumps(key))
            self._add(f", {name}: " if index else f"{name}: ")
            self.write(item, depth + 1)
        self._add("}")

    def _list(self, items: list[Value]) -> None:
        self._add("[")
        start, most = 0, 1
        while start < len(items):
            if start:
                self._add(", ")
            plain = takewhile(lambda item: not isinstance(item, list), items[start : start + most])
            if not self._is_bulky and (some := list(plain)):
                self._add(text := self._text(some)[1:-1])
                self._is_bulky = len(text) > _BULKY_BYTES * len(some)
                start, most = start + len(some), min(4 * most, _MOST_AT_ONCE)
            else:
                self.write(items[start], _OUTER_LEVELS)
                start += 1
        self._add("]")

    def _text(self, value: Value) -> str:
        return self._masked(self._encode(value))

    def _add(self, text: str) -> None:
        self._pending.append(text)
        self._written += len(text)
        if self._written - self._flushed >= CHUNK_BYTES:
            self.flush()

    def _share(self, key: Hashable, value: Value) -> None:
        self.flush()
        if key not in self._shared:
            self._shared[key] = self._keep(self._text(value))
        self.document.order.extend(self._shared[key])
        self._flushed = self._written = self._written + _SHARED_BYTES

    def flush(self) -> None:
        self.document.order.extend(self._keep("".join(self._pending)))
        self._pending, self._flushed = [], self._written

    def _keep(self, text: str) -> range:
        chunks, first = self.document.chunks, len(self.document.chunks)
        if chunks:  # A reply that is one small chunk is as good as sent.
            effort.note(size=len(text))
        chunks += Document.of(text.encode()).chunks
        return range(first, len(chunks))

"""Which stacks a shared state has, and which objects each has, so that a search need not open them all.

Listings cannot serve, since they may be out of date. A stack is marked *open* before it stores anything that its entry
lacks, and every search includes the open stacks.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Iterable

from msgspec import Struct

from calor.store.connection import Row
from calor.store.documents import Assembler, to_text
from calor.store.parts import opened_key, part_id
from calor.store.sealing import Sealer
from calor.store.shared.moved_out import is_moved_out
from calor.store.shared.rows import Changes, Rows, live_root, of_table
from calor.store.tables import parts_key_id
from calor.template.layers import is_output_origin
from calor.template.values import Json

_TERM_BYTES = 6  # A false match costs only the reading of one more stack.


class Place(Struct, frozen=True, order=True, array_like=True):
    """What has one log: a stack's name, in one of the state's clouds."""

    cloud_id: str
    name: str

    @property
    def prefix(self) -> str:
        digest = hashlib.sha256(json.dumps([self.cloud_id, self.name]).encode()).hexdigest()[:16]
        return f"stacks/{re.sub(r'[^A-Za-z0-9_.-]', '_', self.name[:80])}-{digest}/"


class Entry(Struct, frozen=True, array_like=True):
    place: Place
    is_open: bool
    is_live: bool
    terms: bytes

    @property
    def is_needed(self) -> bool:
        return self.is_open or bool(self.terms)

    def may_have(self, terms: Collection[bytes]) -> bool:
        return self.is_open or any(each in self.terms for each in terms)


Index = dict[str, Entry]


def terms_for(values: Iterable[str | None]) -> set[bytes]:
    return {hashlib.sha256(each.encode(errors="replace")).digest()[:_TERM_BYTES] for each in values if each}


def terms_in(rows: Rows | Changes) -> set[bytes]:
    """What other stacks may search these rows for."""
    root, columns = live_root(rows), ("physical_id", "server_id", "implementation")
    found = {record[column] for record in of_table(rows, "records") for column in columns}
    return terms_for(
        [*found, *(each["physical_id"] for each in of_table(rows, "retained")), root["id"] if root else None]
    )


def all_terms(rows: Rows, sealer: Sealer) -> set[bytes]:
    """With the outputs that the stack takes. Nothing's safety rests on those, so they do not make a stack open."""
    parameters = _without_files(root, rows, sealer).get("parameters", {}) if (root := live_root(rows)) else {}
    origins = (each["origin"] or "" for each in parameters.values())
    return terms_in(rows) | terms_for(each for each in origins if is_output_origin(each))


def _without_files(root: Row, rows: Rows, sealer: Sealer) -> Json:
    """A root's body, with null for each file that would have to be fetched."""

    def text_of(digest: str) -> bytes:
        key = opened_key(sealer, rows["keys"][parts_key_id(root["id"])]["body"])
        part = rows["parts"][part_id(key, digest)]
        return to_text(None) if is_moved_out(part) else sealer.decrypt(part["body"])

    body: Json = Assembler(text_of).document(sealer.decrypt(root["body"]))
    return body


def entry_for(place: Place, rows: Rows, sealer: Sealer, is_open: bool) -> Entry:
    if is_open:
        return Entry(place, is_open=True, is_live=True, terms=b"")
    return Entry(place, False, live_root(rows) is not None, b"".join(sorted(all_terms(rows, sealer))))


def with_entry(index: Index, entry: Entry) -> Index:
    prefix = entry.place.prefix
    if entry.is_needed:
        return {**index, prefix: entry}
    return {key: each for key, each in index.items() if key != prefix}

"""Turning the model's objects into rows, and back. A field with no column of its name goes in the sealed `body`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec

from calor.model import (
    Delegation,
    Event,
    Intent,
    KnownCloud,
    Message,
    Operation,
    Record,
    Retained,
    Revision,
    Snapshot,
    Software,
    Stack,
)
from calor.store.bodies import Bodies, MissingPart
from calor.store.connection import Connection, Given, Row
from calor.store.documents import split, to_text
from calor.store.tables import WITH_PARTS, Table
from calor.template.values import Json

Model = TypeVar(
    "Model",
    Stack,
    Record,
    Revision,
    Operation,
    Intent,
    Event,
    Message,
    Snapshot,
    Delegation,
    Software,
    Retained,
    KnownCloud,
)


def _holds_dataclass(annotation: object) -> bool:
    return is_dataclass(annotation) or any(map(_holds_dataclass, get_args(annotation)))


def _defaults(model: Any) -> dict[str, object]:
    found: Sequence[Any] = fields(model) if is_dataclass(model) else msgspec.structs.fields(model)
    return {each.name: each.default_factory() if callable(each.default_factory) else each.default for each in found}


def _getter(paths: Sequence[str]) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*paths) if len(paths) > 1 else lambda item: tuple(getattr(item, each) for each in paths)


class _Layout:
    """Where each of a model's fields is stored."""

    def __init__(self, model: type, table: Table) -> None:
        defaults = _defaults(model)
        self.columns = [name for name in defaults if name in table.columns]
        self.unmodelled = [name for name in table.columns if name not in defaults]
        # A "group" is a field that is itself a struct, such as a record's `spec`. Its fields are stored flat, as if
        # they were the model's own.
        groups = {name: type(each) for name, each in defaults.items() if isinstance(each, msgspec.Struct)}
        self.group_of = {field: name for name, group in groups.items() for field in group.__struct_fields__}
        self.sealed = {name: each for name, each in defaults.items() if name not in (*self.columns, *groups)}
        for group in groups.values():
            self.sealed |= _defaults(group)
        paths = [f"{self.group_of[name]}.{name}" if name in self.group_of else name for name in self.sealed]
        self.column_values, self.sealed_values = _getter(self.columns), _getter(paths)
        hints = (each for owner in (model, *groups.values()) for each in get_type_hints(owner).items())
        self.typed = {name: hint for name, hint in hints if _holds_dataclass(hint)}


_layout_of: Callable[[type, Table], _Layout] = cache(_Layout)


class Mapper(Generic[Model]):
    def __init__(self, model: type[Model], table: Table, bodies: Bodies) -> None:
        self.model: type[Model] = model
        self.table, self._bodies = table, bodies
        self.by_id = f"SELECT * FROM {table} WHERE id = :id"

    @cached_property
    def _layout(self) -> _Layout:
        return _layout_of(self.model, self.table)

    def row(self, item: Model) -> Row:
        """If the row has `parts`, then `save_parts` must get it in the transaction that writes it."""
        layout = self._layout
        row = dict(zip(layout.columns, layout.column_values(item), strict=True))
        if layout.sealed:
            # A field at its default is left out, so a later release can add fields without a migration.
            found = zip(layout.sealed, layout.sealed_values(item), layout.sealed.values(), strict=True)
            body = {name: value for name, value, default in found if value != default}
            if isinstance(item, Record) and item.hides_id:
                row["physical_id"], body["physical_id"] = item.shown_id, item.physical_id
            text, parts = split(body) if self.table in WITH_PARTS else (to_text(body), None)
            row["body"] = self._bodies.sealer.encrypt(text)
            if parts:
                row["parts"] = parts
        return row

    def read(self, connection: Connection, query: str, given: Given = None, *, to_show: bool = False) -> list[Model]:
        """Run a query of this table's columns, with or without `body`, and build its objects.

        With `to_show` they may share cached lists and maps, so do not change them.
        """
        rows = connection.rows(query, given)
        if not (rows and "body" in rows[0]):
            return [self.built(row, {}) for row in rows]
        try:
            return list(map(self.built, rows, self._bodies.open(connection, rows, to_show)))
        except MissingPart:
            # A writer's transaction has no snapshot, so another stack's row may have dropped a part meanwhile.
            if connection.rows(query, given) == rows:
                raise
            return self.read(connection, query, given, to_show=to_show)

    def built(self, row: Row, body: Json) -> Model:
        layout = self._layout
        for name in layout.unmodelled:
            row.pop(name, None)
        if not layout.typed.keys().isdisjoint(body):
            body = body | {
                name: msgspec.convert(body[name], hint) for name, hint in layout.typed.items() if name in body
            }
        if not layout.group_of:
            return self.model(**row, **body)
        item, group_of = self.model(**row), layout.group_of
        for name, value in body.items():
            setattr(getattr(item, group_of[name]) if name in group_of else item, name, value)
        return item

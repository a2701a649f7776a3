"""Turning the model's objects into rows, and back. A field with no column of its name goes in the sealed `body`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from operator import itemgetter
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec
from sqlalchemy import Connection, Select, Table, bindparam, select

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
from calor.store.sealing import Sealer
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
Row = dict[str, Any]


def _holds_dataclass(annotation: object) -> bool:
    return is_dataclass(annotation) or any(map(_holds_dataclass, get_args(annotation)))


def _defaults(model: Any) -> dict[str, object]:
    found: Sequence[Any] = fields(model) if is_dataclass(model) else msgspec.structs.fields(model)
    return {each.name: each.default_factory() if callable(each.default_factory) else each.default for each in found}


class Mapper(Generic[Model]):
    def __init__(self, model: type[Model], table: Table, sealer: Sealer) -> None:
        self.model: type[Model] = model
        self.table, self._sealer = table, sealer
        self.by_id = select(table).where(table.c.id == bindparam("id"))
        defaults = _defaults(model)
        self._columns = [name for name in defaults if name in table.c]
        # A "group" is a field that is itself a struct, such as a record's `spec`. Its fields are stored flat, as if
        # they were the model's own.
        self._groups = {name: type(each) for name, each in defaults.items() if isinstance(each, msgspec.Struct)}
        self._grouped = [(name, defaults[name], _defaults(group).items()) for name, group in self._groups.items()]
        self._group_of = {field: name for name, group in self._groups.items() for field in group.__struct_fields__}
        # A field at its default is left out, so a later release can add fields without a migration.
        self._sealed = {name: each for name, each in defaults.items() if name not in (*self._columns, *self._groups)}
        hints = (each for owner in (model, *self._groups.values()) for each in get_type_hints(owner).items())
        self._typed = {name: hint for name, hint in hints if _holds_dataclass(hint)}

    def row(self, item: Model) -> Row:
        row = {name: getattr(item, name) for name in self._columns}
        if self._sealed:
            body = {name: value for name, default in self._sealed.items() if (value := getattr(item, name)) != default}
            for group_name, empty, defaults in self._grouped:
                if (group := getattr(item, group_name)) != empty:
                    for name, default in defaults:
                        if (value := getattr(group, name)) != default:
                            body[name] = value
            if isinstance(item, Record) and item.hides_id:
                row["physical_id"], body["physical_id"] = item.shown_id, item.physical_id
            row["body"] = self._sealer.seal(body)
        return row

    def read(
        self, connection: Connection, query: Select[Any], given: Row | None = None, *, to_show: bool = False
    ) -> list[Model]:
        """Run a query and build its objects.

        With `to_show` they may share cached lists and maps, so do not change them.
        """
        result = connection.execute(query, given)
        names = list(result.keys())
        columns, wanted = self._columns, itemgetter(*map(names.index, self._columns))
        rows = result.fetchall()
        heads = (dict(zip(columns, wanted(row) if len(columns) > 1 else [wanted(row)], strict=True)) for row in rows)
        if "body" not in names:
            return [self.model(**head) for head in heads]
        body, opened = names.index("body"), self._sealer.open_shared if to_show else self._sealer.open
        return [self._built(head, opened(row[body])) for head, row in zip(heads, rows, strict=True)]

    def _built(self, head: Row, body: Json) -> Model:
        if not self._typed.keys().isdisjoint(body):
            body = body | {
                name: msgspec.convert(body[name], hint) for name, hint in self._typed.items() if name in body
            }
        if not self._groups:
            return self.model(**head | body)
        item, group_of = self.model(**head), self._group_of
        for name, value in body.items():
            setattr(getattr(item, group_of[name]) if name in group_of else item, name, value)
        return item

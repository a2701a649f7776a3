"""Running SQL text on a database's own driver. `sqlite.py` and `postgres.py` have all that differs between them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

from calor.store.tables import Table
from calor.template import effort

Row = dict[str, Any]
Given = Mapping[str, Any] | None
Converters = Mapping[str, Callable[[Any], Any]]  # by a column's name; NULL is never converted

_PARAMETER = re.compile(r"IN :(\w+)|:(\w+)")
# The numbers of rows that one INSERT may have. Using only a few sizes lets SQLite reuse its prepared statements. The
# largest stays well within the limits on parameters.
_SIZES = (256, 64, 16, 4, 1)
_NOT_UPDATED = ("id", "epoch", "sequence")
_ROWS_AT_ONCE = 64
_BYTES_PER_ROW = 1024  # roughly the memory that a row's object takes, apart from its text
_NOTABLE_BYTES = 50_000


class Duplicate(Exception):
    """A row was refused, since another has the same id or unique name."""


class DatabaseError(Exception):
    def __init__(self, cause: Exception, is_lost: bool = False) -> None:
        """`cause` is the driver's error. `is_lost` says that the connection has ended."""
        super().__init__(str(cause))
        self.cause, self.is_lost = cause, is_lost


class Database(ABC):
    """A pool of connections, and the dialect that they speak."""

    driver: ModuleType
    alembic_url: str
    idle_kept: int
    encoders: Converters
    decoders: Converters
    # Clauses that end a SELECT. They are empty where a writer has the whole database to itself.
    for_update = skip_locked = ""
    join_texts: str  # the aggregate function that joins texts with a separator
    json_items: str  # the function that gives a row, with a `value`, for each text of a JSON list
    table_named: str  # a query that finds a row if the table `:name` exists

    def __init__(self) -> None:
        self._idle: list[Connection] = []

    @abstractmethod
    def connect(self) -> Any:
        """A new connection of the driver's, which starts no transaction by itself."""

    @abstractmethod
    def begin(self, writes: bool) -> str: ...

    def begin_migration(self) -> str:
        return self.begin(writes=True)

    @abstractmethod
    def turn(self, writes: bool) -> AbstractContextManager[object]:
        """What a thread holds throughout a transaction."""

    @staticmethod
    @abstractmethod
    def placeholder(number: int) -> str: ...

    @abstractmethod
    def among(self, values: list[Any], number: int) -> tuple[str, list[Any]]:
        """The test for being one of any number of values, and its parameters, of which the first has this number."""

    @abstractmethod
    def lock(self, connection: Connection, name: str) -> None:
        """Make other writers that ask for this name wait until the transaction ends."""

    @staticmethod
    def upsert(columns: Sequence[str]) -> str:
        return "ON CONFLICT (id) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in columns)

    def cursor(self, raw: Any) -> Any:
        return raw.cursor()

    def is_lost(self, raw: Any) -> bool:
        return False

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        with self.turn(writes):
            connection, _ = self._started(self.begin(writes))
            try:
                yield connection
                connection.change("COMMIT")
            finally:
                self._release(connection)

    def read(self, query: str, given: Given = None) -> list[Any]:
        """Run one query. It sees one snapshot by itself, so this saves the two round trips of a transaction."""
        with self.turn(writes=False):
            connection, rows = self._started(query, given)
            self._release(connection)
            return rows

    def _started(self, sql: str, given: Given = None) -> tuple[Connection, list[Any]]:
        """Take a connection and run a first statement, which must be safe to repeat."""
        try:
            connection, is_new = self._idle.pop(), False
        except IndexError:
            connection, is_new = self._open(), True
        try:
            rows = connection.execute(sql, given)
        except BaseException as error:
            self._release(connection)
            if is_new or not (isinstance(error, DatabaseError) and error.is_lost):
                raise
            self.close()  # Whatever ended this connection has probably ended the other idle ones.
            return self._started(sql, given)
        return connection, rows

    def _open(self) -> Connection:
        try:
            return Connection(self, self.connect())
        except self.driver.Error as error:
            raise DatabaseError(error) from None

    def _release(self, connection: Connection) -> None:
        try:
            connection.raw.rollback()
        except self.driver.Error:
            connection.close()
        else:
            self._idle.append(connection) if len(self._idle) < self.idle_kept else connection.close()

    def close(self) -> None:
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return


class Connection:
    """In SQL text, `:name` stands for one of the values that are `given`, and `IN :name` for a collection of them."""

    def __init__(self, database: Database, raw: Any) -> None:
        self.database, self.raw = database, raw

    def close(self) -> None:
        self.raw.close()

    def run(self, sql: str, values: Sequence[Any] = ()) -> tuple[Any, list[Any]]:
        """Run a statement that has the driver's own placeholders. Returns the cursor and its rows."""
        try:
            cursor = self.database.cursor(self.raw).execute(sql, values)
            return cursor, _fetched(cursor) if cursor.description else []
        except self.database.driver.IntegrityError as error:
            raise Duplicate(str(error)) from None
        except self.database.driver.Error as error:
            raise DatabaseError(error, self.database.is_lost(self.raw)) from None

    def _bound(self, sql: str, given: Given) -> tuple[str, list[Any]]:
        if not given:
            return sql, []
        database, values = self.database, list[Any]()
        text, parameters = _parsed(sql)
        for collection, name, following in parameters:
            if name:
                values.append(given[name])
                text += database.placeholder(len(values)) + following
            else:
                test, more = database.among(list(given[collection]), len(values) + 1)
                values += more
                text += test + following
        return text, values

    def execute(self, sql: str, given: Given = None) -> list[Any]:
        """The rows as tuples, with the driver's own values. To read booleans or JSON, use `rows`."""
        return self.run(*self._bound(sql, given))[1]

    def scalars(self, sql: str, given: Given = None) -> list[Any]:
        return [row[0] for row in self.execute(sql, given)]

    def scalar(self, sql: str, given: Given = None) -> Any:
        return rows[0][0] if (rows := self.execute(sql, given)) else None

    def rows(self, sql: str, given: Given = None) -> list[Row]:
        cursor, found = self.run(*self._bound(sql, given))
        names = [column[0] for column in cursor.description] if found else []
        rows = [dict(zip(names, values, strict=True)) for values in found]
        for name, decode in self.database.decoders.items():
            for row in rows if name in names else ():
                if row[name] is not None:
                    row[name] = decode(row[name])
        return rows

    def change(self, sql: str, given: Given = None) -> int:
        """Returns the number of rows that the statement matched."""
        count: int = self.run(*self._bound(sql, given))[0].rowcount
        return count

    def update(self, table: Table, values: Row, where: str, given: Given = None) -> int:
        encoded = dict(values)
        for name, encode in self.database.encoders.items():
            if encoded.get(name) is not None:
                encoded[name] = encode(encoded[name])
        settings = ", ".join(f"{name} = :{name}" for name in values)
        return self.change(f"UPDATE {table} SET {settings} WHERE {where}", {**encoded, **(given or {})})

    def delete(self, table: Table, **equal: str) -> None:
        self.change(f"DELETE FROM {table} WHERE {table.matching(equal)}", equal)

    def insert(self, table: Table, rows: Sequence[Row], *, overwrite: bool = False) -> None:
        """Insert rows, which all have the same columns. With `overwrite`, a row replaces the one that has its id.

        This avoids `executemany`. SQLite's releases the GIL after each row, and on a busy server the waits to get it
        back would keep the write lock held for seconds. psycopg's uses a pipeline, where PostgreSQL's idle time-out
        does not apply, so a node that froze would keep its locks.
        """
        if not rows:
            return
        names, start = tuple(name for name in rows[0] if name in table.columns), 0
        values = [row[name] for row in rows for name in names]
        for name, encode in self.database.encoders.items():
            if name in names:
                column = slice(names.index(name), None, len(names))
                values[column] = [None if value is None else encode(value) for value in values[column]]
        for size in _SIZES:
            while (end := start + size * len(names)) <= len(values):
                self.run(_insertion(type(self.database), table, names, size, overwrite), values[start:end])
                start = end

    def lock(self, name: str) -> None:
        self.database.lock(self, name)

    def lock_stack(self, id: str) -> None:
        self.execute(f"SELECT id FROM stacks WHERE id = :id {self.database.for_update}", {"id": id})


@lru_cache(500)  # Scanning a query takes about as long as an indexed read.
def _parsed(sql: str) -> tuple[str, list[tuple[str, str, str]]]:
    """The text before the first parameter; and for each, its name as a collection or a value, and the text after it."""
    first, *rest = _PARAMETER.split(sql)
    return first, list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))


def _fetched(cursor: Any) -> list[Any]:
    """Fetch a query's rows, noting their size on the way. Neighbouring rows are alike, so one stands for several."""
    rows: list[Any] = []
    try:
        while part := cursor.fetchmany(_ROWS_AT_ONCE):
            rows += part
            size = len(part) * sum([len(cell) for cell in part[-1] if type(cell) in (str, bytes)], _BYTES_PER_ROW)
            if size > _NOTABLE_BYTES:
                effort.note(size=size)
    except BaseException:
        cursor.close()  # Or SQLite would keep this connection on its old snapshot, even after a rollback.
        raise
    return rows


@cache
def _insertion(dialect: type[Database], table: Table, names: tuple[str, ...], rows: int, overwrite: bool) -> str:
    marks = [dialect.placeholder(number + 1) for number in range(rows * len(names))]
    values = ", ".join(f"({', '.join(marks[at : at + len(names)])})" for at in range(0, len(marks), len(names)))
    ending = dialect.upsert([name for name in names if name not in _NOT_UPDATED]) if overwrite else ""
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {values} {ending}"

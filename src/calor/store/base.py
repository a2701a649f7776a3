"""Opening a store, its transactions, and reading or writing one model object. Every method blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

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
from calor.store import tables
from calor.store.bodies import Bodies
from calor.store.connection import Connection, Database, DatabaseError, Given, Row
from calor.store.database import open_postgres, open_sqlite
from calor.store.digests import Digests
from calor.store.mapper import Mapper, Model
from calor.store.parts import save_parts
from calor.store.sealing import Sealer, StoreError


class BaseStore:
    is_shared = False
    gather_s = 0.05  # how long to collect changes before a commit that nothing waits for

    def __init__(self, database: Database, sealer: Sealer) -> None:
        self.database, self.sealer, self.digests = database, sealer, Digests(self)
        self.bodies = bodies = Bodies(sealer, self.sealed_bodies)
        self.stacks = Mapper(Stack, tables.stacks, bodies)
        self.records = Mapper(Record, tables.records, bodies)
        self.revisions = Mapper(Revision, tables.revisions, bodies)
        self.operations = Mapper(Operation, tables.operations, bodies)
        self.intents = Mapper(Intent, tables.intents, bodies)
        self.events = Mapper(Event, tables.events, bodies)
        self.messages = Mapper(Message, tables.messages, bodies)
        self.snapshots = Mapper(Snapshot, tables.snapshots, bodies)
        self.retained = Mapper(Retained, tables.retained, bodies)
        self.delegations = Mapper(Delegation, tables.delegations, bodies)
        self.clouds = Mapper(KnownCloud, tables.clouds, bodies)
        self.software = Mapper(Software, tables.software, bodies)

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        path = folder / "state.db"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in (*folder.glob("state.db*"), *folder.glob("state.key"), *folder.glob("sandbox.db*")):
                with suppress(FileNotFoundError):
                    if file.stat().st_mode & 0o077:  # A copy or a restore may have made the file readable by others.
                        file.chmod(0o600)
            sealer = Sealer.from_file(folder / "state.key", may_create=not path.exists())
            return cls(open_sqlite(path, sealer), sealer)
        except (OSError, DatabaseError) as error:
            raise StoreError(f"Cannot open the state in {folder}: {error}") from None

    @classmethod
    def in_postgres(cls, url: str, key_file: Path) -> Self:
        """Open a cluster's store. The key file is never created here, or each node would create a different one."""
        try:
            sealer = Sealer.from_file(key_file, may_create=False)
            store = cls(open_postgres(url, sealer), sealer)
        except OSError as error:
            raise StoreError(f"Cannot read the key file {key_file}: {error.strerror}") from None
        except DatabaseError as error:
            raise StoreError(f"Cannot open the state in PostgreSQL: {error}") from None
        try:
            store.find(store.operations, "SELECT * FROM operations LIMIT 1")  # A wrong key fails now, not mid-stack.
        except StoreError:
            store.close()
            raise
        return store

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        try:
            with self.database.transaction(writes) as connection:
                if writes:
                    # Load the newest key only once the write lock is held. Otherwise a key rotation could finish in
                    # between, and this write would use the retired key.
                    self.sealer.renew()
                yield connection
        except DatabaseError as error:
            raise StoreError(f"The state could not be {'written' if writes else 'read'}: {error}") from None

    def find(self, mapper: Mapper[Model], query: str, given: Given = None) -> list[Model]:
        with self.transaction() as connection:
            return mapper.read(connection, query, given)

    def sealed_bodies(self, rows: Sequence[Row]) -> list[bytes]:
        """A shared state keeps some bodies apart from their rows, and fetches them here."""
        return [row["body"] for row in rows]

    def get(self, mapper: Mapper[Model], id: str | None) -> Model | None:
        return next(iter(self.find(mapper, mapper.by_id, {"id": id})), None)

    def put(self, mapper: Mapper[Model], item: Model) -> None:
        """Store an object without checking which process owns its stack. Operations must use `Store.write`."""
        with self.transaction(writes=True) as connection:
            row = mapper.row(item)
            if mapper.table in tables.WITH_PARTS:
                connection.lock_stack(row["root_id"])
                save_parts(connection, self.sealer, row["root_id"], {mapper.table: [row]})
            connection.insert(mapper.table, [row], overwrite=True)

    def drop(self, mapper: Mapper[Model], id: str) -> None:
        with self.transaction(writes=True) as connection:
            assert mapper.table not in tables.WITH_PARTS
            connection.delete(mapper.table, id=id)

    def where(self, mapper: Mapper[Model], **equal: str | None) -> list[Model]:
        """The objects whose columns have these values, oldest first."""
        table = mapper.table
        order = "sequence" if "sequence" in table.columns else "created_at"
        return self.find(mapper, f"SELECT * FROM {table} WHERE {table.matching(equal)} ORDER BY {order}", equal)

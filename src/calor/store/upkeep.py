"""Rotating the key and taking backups. Both are safe while a server runs, and safe to kill."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

from calor.store.connection import Connection, DatabaseError
from calor.store.private_files import locked, sync_folder
from calor.store.sealing import StoreError, read_keys, write_keys
from calor.store.sqlite import Sqlite
from calor.store.store import Store
from calor.store.tables import SEALED, Table

_ROWS_AT_ONCE = 100
_DRAFT = ".backup-"
# A backup copies these in order. Copying the sandbox last ensures that it has every object that the state refers to.
_DATABASES = ("state.db", "sandbox.db")


def _guard(key_file: Path) -> FileLock:
    """Keeps a rotation from retiring a key that another rotation, or a backup, still needs."""
    return FileLock(f"{key_file}.lock", mode=0o600)


def rotate_key(store: Store, key_file: Path, *, keep_old: bool = False) -> int:
    """Encrypt everything with a new key, and return the number of rows that were rewritten."""
    try:
        with _guard(key_file):
            new = os.urandom(32)
            write_keys(key_file, [new, *read_keys(key_file)])
            count = reseal(store)
            if not keep_old:
                assert isinstance(store.database, Sqlite)
                store.database.compact()  # Its free pages and its log still hold data that the old key decrypts.
                write_keys(key_file, [new])
            return count
    except (OSError, DatabaseError) as error:
        raise StoreError(f"The rotation stopped, and can be run again: {error}") from None


def reseal(store: Store) -> int:
    """Encrypt every row with the first key of the key file."""
    return sum(_reseal(store, table) for table in SEALED)


def _reseal(store: Store, table: Table) -> int:
    """Re-encrypt one table.

    One pass is enough: concurrent writers load the newest key inside their transactions, so they cannot write a row
    with the old key after this has passed it.
    """
    after, count = "", 0
    while True:
        with store.transaction(writes=True) as connection:
            page = f"SELECT id FROM {table} WHERE id > :after ORDER BY id LIMIT {_ROWS_AT_ONCE}"
            ids = connection.scalars(page, {"after": after})
            # Skip locked rows, and do them singly below: waiting for one while holding others could deadlock.
            renewed = _renew(store, connection, table, ids, skip_locked=True)
        for id in ids:
            if id not in renewed:
                with store.transaction(writes=True) as connection:
                    renewed |= _renew(store, connection, table, [id], skip_locked=False)
        count += sum(renewed.values())
        if len(ids) < _ROWS_AT_ONCE:
            return count
        after = ids[-1]


def _renew(
    store: Store, connection: Connection, table: Table, ids: Sequence[str], skip_locked: bool
) -> dict[str, bool]:
    """Re-encrypt some rows. Returns, for each row that could be locked, whether it was under an older key."""
    locking = f"{store.database.for_update} {store.database.skip_locked if skip_locked else ''}"
    renewed = {}
    for id, body in connection.execute(f"SELECT id, body FROM {table} WHERE id IN :ids {locking}", {"ids": ids}):
        fresh = store.sealer.renewed(body)
        renewed[id] = fresh is not body
        if renewed[id]:
            connection.update(table, {"body": fresh}, "id = :id", {"id": id})
    return renewed


def back_up(folder: Path, target: Path) -> None:
    """Copy a consistent snapshot of the state in `folder` to the new folder `target`.

    The key is written last, so a killed backup leaves no copy of it, and a backup that has its key is complete.
    """
    if target.exists():
        raise StoreError(f"{target} exists already; a backup needs a new folder")
    key_file = folder / "state.key"
    try:
        _remove_dead_drafts(target.parent)
        with (
            _guard(key_file),
            tempfile.TemporaryDirectory(prefix=_DRAFT, dir=target.parent) as scratch,
            locked(Path(scratch)),
        ):
            keys, draft = read_keys(key_file), Path(scratch, "state")
            draft.mkdir(mode=0o700)
            for name in _DATABASES:
                if (folder / name).exists():
                    (draft / name).touch(0o600)
                    with closing(_connect(folder / name)) as source, closing(_connect(draft / name)) as copy:
                        source.backup(copy)
            sync_folder(draft)
            draft.rename(target)
            try:
                write_keys(target / key_file.name, keys, overwrite=False)
            except BaseException:
                shutil.rmtree(target, ignore_errors=True)
                raise
            sync_folder(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot back up to {target}: {getattr(error, 'strerror', error)}") from None


def _remove_dead_drafts(folder: Path) -> None:
    """Remove the scratch folders of killed backups. A running backup locks its own before it puts anything in it."""
    for scratch in folder.glob(f"{_DRAFT}{'?' * 8}"):
        with suppress(OSError):  # The folder is in use, or is another user's.
            if os.listdir(scratch) == ["state"] and _holds_only_state(scratch / "state"):
                with locked(scratch, wait=False):
                    shutil.rmtree(scratch)


def _holds_only_state(draft: Path) -> bool:
    return all(name.startswith((*_DATABASES, "state.key", "tmp")) for name in os.listdir(draft))


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60)

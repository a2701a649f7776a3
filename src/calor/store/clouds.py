"""The table of known clouds. Everything here blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import TypeVar

from calor.model import KnownCloud
from calor.store import tables
from calor.store.connection import Connection, Duplicate
from calor.store.store import NameTaken, Store

T = TypeVar("T")
_ALL = "SELECT * FROM clouds ORDER BY id"


class Outdated(Exception):
    """In a shared state, another command changed the known clouds first. They have been read again."""


def known_clouds(store: Store) -> dict[str, KnownCloud]:
    return {each.id: each for each in store.find(store.clouds, _ALL)}


class Editor:
    """Edits the known clouds. Changes to `clouds` are stored when the `editing` block ends."""

    def __init__(self, store: Store, connection: Connection) -> None:
        self._connection = connection
        found = store.clouds.read(connection, _ALL)
        self.clouds = {each.id: each for each in found}

    def move_stacks(self, old_id: str, new_id: str, project_id: str | None = None, label: str | None = None) -> None:
        """Move root stacks to another known cloud. Raises `NameTaken` if it has a stack of the same name."""
        roots = f"cloud_id = :old AND parent_id IS NULL {'' if project_id is None else 'AND project_id = :project'}"
        moved = {"cloud_id": new_id} | ({} if label is None else {"cloud": label})
        try:
            self._connection.update(tables.stacks, moved, roots, {"old": old_id, "project": project_id})
        except Duplicate:
            raise NameTaken from None

    def merge(self, old_id: str, into: KnownCloud, label: str | None = None) -> None:
        """Join two known clouds that have turned out to be the same, and move the old one's stacks."""
        self.move_stacks(old_id, into.id, into.project_id, label)
        self.absorb(old_id, into)

    def absorb(self, old_id: str, into: KnownCloud) -> None:
        """Like `merge`, for a cloud that has no live stacks."""
        if old := self.clouds.pop(old_id, None):
            into.differs_from = sorted({*into.differs_from, *old.differs_from} - {old_id, into.id})
        for each in self.clouds.values():
            if old_id in each.differs_from:
                each.differs_from = sorted({*each.differs_from, into.id} - {old_id, each.id})


@contextmanager
def editing(store: Store) -> Iterator[Editor]:
    with store.transaction(writes=True) as connection:
        connection.lock("calor clouds")  # There may be no row to lock yet.
        editor = Editor(store, connection)
        before = deepcopy(editor.clouds)
        yield editor
        if gone := before.keys() - editor.clouds.keys():
            connection.change("DELETE FROM clouds WHERE id IN :gone", {"gone": gone})
        if changed := [store.clouds.row(each) for id, each in editor.clouds.items() if each != before.get(id)]:
            connection.insert(tables.clouds, changed, overwrite=True)


def edit(store: Store, change: Callable[[Editor], T]) -> T:
    """Like `editing`, but `change` is called again if its edit was of outdated clouds."""
    while True:
        with suppress(Outdated), editing(store) as editor:
            return change(editor)


def places_in_use(store: Store) -> set[tuple[str, str]]:
    """The (cloud id, region) of each live root stack, and of deleted ones with a create request of unknown outcome."""
    query = """
        SELECT DISTINCT cloud_id, region FROM stacks
        WHERE parent_id IS NULL AND (deleted_at IS NULL OR id IN (SELECT root_id FROM intents))"""
    with store.transaction() as connection:
        return set(connection.execute(query))

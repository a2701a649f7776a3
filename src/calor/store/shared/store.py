"""A `Store` whose stacks are in a shared state. It loads each when a query needs it. Every method blocks."""

from __future__ import annotations

import hmac
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from calor.model import Event, Intent, KnownCloud, Operation, Revision, Snapshot, Stack
from calor.store import tables
from calor.store.clouds import Outdated
from calor.store.connection import Connection, Row
from calor.store.digests import KEY_ID
from calor.store.sealing import StoreError
from calor.store.shared import cache
from calor.store.shared import rows as stack_rows
from calor.store.shared.documents import take_turn
from calor.store.shared.held_stack import HeldStack
from calor.store.shared.index import Entry, Place, terms_for
from calor.store.shared.moved_out import Fetched
from calor.store.shared.repair import repair
from calor.store.shared.rows import Changes, Rows
from calor.store.shared.state import Copy, Settings, SharedState
from calor.store.store import Base, Store
from calor.template.values import Json

T = TypeVar("T")
# A search of other stacks reads none of these.
_HISTORY = ("events", "messages", "revisions", "snapshots")


class Wait(Protocol):
    def __call__(self, work: Coroutine[Any, Any, T], timeout_s: float | None = None) -> T:
        """Run a coroutine on the event loop of the shared state, and block until it ends."""


class SharedStore(Store):
    is_shared = True
    gather_s = 3  # Each commit costs two requests, so progress alone is stored less often.

    def __init__(self, state: SharedState, wait: Wait) -> None:
        super().__init__(cache.open_cache(), state.sealer)
        self.state, self.wait = state, wait
        self.held: HeldStack | None = None
        self._turn, self._fetched = threading.RLock(), Fetched(state.log(""))
        self._loaded: dict[Place, tuple[Copy, bool]] = {}  # each with whether its history is loaded too
        self._place_of: dict[str, Place] = {}  # by root id
        self._clouds: dict[str, bytes] = {}
        with self._loading() as connection:
            key = self.sealer.seal({"key": hmac.digest(state.key, b"digests", "sha256").hex()})
            connection.insert(tables.keys, [{"id": KEY_ID, "body": key}])
        self._load_clouds()

    @property
    def _held_place(self) -> Place | None:
        return self.held.place if self.held else None

    @contextmanager
    def _loading(self) -> Iterator[Connection]:
        """A transaction that changes only the cache."""
        with self._turn, self.database.transaction() as connection:
            yield connection
            cache.forget_changes(connection)

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        with self._turn:
            with super().transaction(writes) as connection:
                yield connection
                changes = cache.take_changes(connection) if writes else {}
                clouds, held = changes.pop("clouds", None), self.held
                self._require_held(changes)
            if held and changes:
                held.pending.append(changes)
        # Wait outside the lock, so that other threads' transactions can join the next entry.
        if clouds:
            self._store_clouds(clouds)
        if held and changes:
            self.wait(held.commit())

    def _require_held(self, changes: Changes) -> None:
        place = self._held_place
        for table, changed in changes.items():
            ids = {stack_rows.root_id_of(row) for row in changed.values() if row}
            if not place or table not in cache.OF_STACKS or any(self._place_of.get(id, place) != place for id in ids):
                raise StoreError("A command can change only the stack that it holds")
            self._place_of.update(dict.fromkeys(ids, place))

    def _load_clouds(self) -> None:
        with self._loading() as connection:
            self._clouds = self.state.settings.clouds
            connection.delete(tables.clouds)
            connection.insert(tables.clouds, [{"id": id, "body": body} for id, body in self._clouds.items()])

    def _store_clouds(self, changed: dict[str, Row | None]) -> None:
        before = self._clouds
        after = {id: body for id, body in before.items() if id not in changed}
        after |= {id: row["body"] for id, row in changed.items() if row}
        try:
            # Of several runners that meet a new cloud at once, most find out here, and need not queue for the lease.
            if self.wait(self.state.read_settings()).clouds == before:
                self.wait(self.state.change_settings(lambda old: _with_clouds(old, before, after)))
        finally:
            self._load_clouds()
        if self._clouds != after:
            raise Outdated

    @contextmanager
    def holding(
        self, place: Place, holder: Json, wait_s: float = 0, may_be_damaged: bool = False
    ) -> Iterator[HeldStack]:
        """Take a stack's lease, or raise `Leased`. Only that stack can be written, and only inside this block."""
        assert self.held is None
        held = self.wait(HeldStack.take(self.state, place, holder, wait_s, may_be_damaged))
        try:
            self._unload()
            self._add([Copy(place, held.rows, None, 0)], with_history=True)
            self.held = held
            yield held
        finally:
            self.held = None
            self.wait(held.release())
            self._unload()

    def abandon(self) -> None:
        """Give up the lease now, if that can be done quickly. For a process that is about to exit."""
        if held := self.held:
            with suppress(TimeoutError):
                self.wait(held.abandon(), timeout_s=2)

    def show_instead(self, rows: Rows) -> None:
        """Let queries see other rows for the held stack, such as those that are about to be restored."""
        held, self.held = self.held, None
        assert held
        self._unload()
        self._add([Copy(held.place, rows, None, 0)], with_history=False)
        self.held = held

    def can_change(self, root_id: str) -> bool:
        return self.held is not None and self._place_of.get(root_id) == self.held.place

    def refresh(self) -> None:
        self.wait(self.state.read_afresh())

    def repair(self) -> Json:
        def cloud_row(root: Row) -> bytes:
            known = KnownCloud(
                id=root["cloud_id"], project_id=root["project_id"], region=root["region"], label=root["cloud"]
            )
            return bytes(self.clouds.row(known)["body"])

        report = self.wait(repair(self.state, cloud_row))
        self._load_clouds()
        return report

    def holder_of(self, place: Place) -> Json | None:
        return self.wait(self.state.copies([place]))[0].holder

    def _unload(self) -> None:
        with self._loading() as connection:
            cache.remove_stacks(connection, self._place_of)
            self._loaded, self._place_of = {}, {}

    def _add(self, copies: Sequence[Copy], with_history: bool) -> None:
        with self._loading() as connection:
            for copy in copies:
                old, had_history = self._loaded.get(copy.place, (None, False))
                is_loaded = old and old.read_at >= copy.read_at and (had_history or not with_history)
                if is_loaded or copy.place == self._held_place:
                    continue
                ids = {stack_rows.root_id_of(each) for each in stack_rows.of_table(copy.rows, "stacks")}
                # One id can be in two clouds, after a move or in a clone. The cache keeps the one that is live.
                rivals = {self._place_of.get(id, copy.place) for id in ids} - {copy.place}
                if any(each == self._held_place or stack_rows.live_root(self._loaded[each][0].rows) for each in rivals):
                    continue
                for place in {copy.place, *rivals} & self._loaded.keys():
                    gone = [id for id, at in self._place_of.items() if at == place]
                    cache.remove_stacks(connection, gone)
                    self._place_of = {id: at for id, at in self._place_of.items() if at != place}
                    del self._loaded[place]
                is_whole = with_history or had_history
                cache.add_rows(
                    connection, copy.rows, (each for each in cache.OF_STACKS if is_whole or each not in _HISTORY)
                )
                self._loaded[copy.place] = copy, is_whole
                self._place_of.update(dict.fromkeys(ids, copy.place))

    def _search(self, is_wanted: Callable[[Entry], bool], with_history: bool = False) -> None:
        own = self._held_place
        self._add(self.wait(self.state.search(lambda each: each.place != own and is_wanted(each))), with_history)

    def include(self, cloud_id: str | None, values: Collection[str] | None) -> None:
        terms = None if values is None else terms_for(values)
        if terms is None or terms:
            self._search(lambda each: cloud_id in (None, each.place.cloud_id) and (not terms or each.may_have(terms)))
            # The index no longer leads to a stack that has given an object up, but the cache's copy may still have it.
            loaded = [copy for copy, _ in list(self._loaded.values()) if copy.place != self._held_place]
            if matching := [each.place for each in loaded if not (terms and terms.isdisjoint(each.terms))]:
                self._add(self.wait(self.state.copies(matching)), with_history=False)

    def roots(self, **equal: str) -> list[Stack]:
        cloud_id = equal.get("cloud_id")
        if "name" in equal:
            self._include_named(equal["name"], [cloud_id] if cloud_id is not None else ["", *self._clouds])
        elif "id" in equal:
            terms = terms_for([equal["id"]])
            self._search(lambda each: each.may_have(terms), with_history=True)
        else:
            self._search(lambda each: each.is_live and cloud_id in (None, each.place.cloud_id))
        return super().roots(**equal)

    def _include_named(self, name: str, cloud_ids: Sequence[str]) -> None:
        own = self._held_place
        places = [place for id in cloud_ids if (place := Place(id, name)) != own]
        copies = self.wait(self.state.copies(places)) if places else []
        self._add(copies, with_history=True)
        if not any(each.rows for each in copies):
            for place in places:
                self.wait(self.state.require_absent(place))

    def roots_outside(self, cloud_ids: Collection[str], project_id: str) -> list[Stack]:
        if wanted := self._clouds.keys() - cloud_ids:
            self._search(lambda each: each.is_live and each.place.cloud_id in wanted)
        return [each for each in super().roots(project_id=project_id) if each.cloud_id not in cloud_ids]

    def root_names(self) -> list[str]:
        return [each.place.name for each in self.wait(self.state.index()).values() if each.is_live]

    def abandoned_intents(self, project_id: str, cloud_id: str) -> list[Intent]:
        """Only the held stack's, since the sweeper must be able to remove each."""
        return [each for each in super().abandoned_intents(project_id, cloud_id) if self.can_change(each.root_id)]

    def sealed_bodies(self, rows: Sequence[Row]) -> list[bytes]:
        if names := self._fetched.lacking(rows):
            self.wait(self._fetched.fetch(names))
        return list(map(self._fetched.body_of, rows))

    def submit(
        self,
        root: Stack,
        operation: Operation,
        event: Event,
        base: Base | None,
        beside: Sequence[Revision | Snapshot] = (),
        nested: Stack | None = None,
    ) -> None:
        with self._taking_over(root, operation):
            super().submit(root, operation, event, base, beside, nested)

    @contextmanager
    def _taking_over(self, root: Stack, operation: Operation) -> Iterator[None]:
        """Let one import or adoption at a time compare itself with the others, so that two cannot take one object."""
        if not (operation.takes_over and self.held):
            yield
            return
        self.wait(self.held.mark_open())
        turn = self.wait(take_turn(self.state.log("imports/"), self.state.lease_s))
        try:
            self.wait(turn.read())
            self.wait(turn.append(True))  # Only a log that stores something deletes its old epochs.
            self.refresh()
            self.include(root.cloud_id, operation.takes_over)
            yield
        finally:
            self.wait(turn.release(True))


def _with_clouds(settings: Settings, before: dict[str, bytes], after: dict[str, bytes]) -> Settings:
    return replace(settings, clouds=after) if settings.clouds == before else settings

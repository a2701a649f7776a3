"""Storing operations, and reading and writing a stack as its owner. Every method blocks."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import field
from typing import Any

from calor.classes import dataclass
from calor.model import (
    Delegation,
    Event,
    Intent,
    Message,
    Operation,
    Record,
    Revision,
    Snapshot,
    Stack,
    State,
)
from calor.model.state import DelegationDetails
from calor.store import tables
from calor.store.base import BaseStore
from calor.store.connection import Connection, Duplicate, Row
from calor.store.hidden import add_hidden, read_hidden
from calor.store.mapper import Mapper
from calor.store.parts import save_parts
from calor.store.sealing import HEAD_BYTES, StoreError
from calor.store.tables import LIVE_ROOT, Table
from calor.template.bundle import Bundle
from calor.template.hidden import NONE_HIDDEN, HiddenValues, hidden_in
from calor.template.values import Json

# After a commit, a process may assume for this long that it still owns the stack. Another that takes the stack over
# from a silent owner waits at least as long.
PROOF_S = 5
# The columns of a root stack that each new request sets. The process that runs an operation also writes them, but stops
# once a newer operation is stored, so as not to overwrite that request.
_TARGET_COLUMNS = (
    *("action", "status", "reason", "reason_kind", "updated_at", "deleted_at"),
    *("description", "tags", "timeout_mins", "rollback", "operation_id", "revision_id"),
)
# Likewise for the nested stack that a request is made of.
_NESTED_COLUMNS = (
    *("action", "status", "reason", "reason_kind", "updated_at"),
    *("tags", "timeout_mins", "rollback", "operation_id"),
)

RAISE_EPOCH = "UPDATE stacks SET epoch = epoch + 1 WHERE id = :root"
WORK = """
    SELECT id FROM operations WHERE root_id = :root AND NOT is_done
    UNION ALL SELECT id FROM messages WHERE root_id = :root LIMIT 1"""
_IS_OWNED = "id = :root AND epoch = :owner"
_CURRENT_OPERATION = "SELECT operation_id FROM stacks WHERE id = :root"
_NONCES = " UNION ALL ".join(
    f"SELECT substr(body, 1, {HEAD_BYTES}) FROM {table} WHERE root_id = :root"
    for table in (tables.stacks, tables.records, tables.intents)
)
# The root stacks whose newest operations are not done, with those operations. A root's status does not tell: steps go
# on after a cancel, and an operation may be on a nested stack.
_BUSY = f"stacks JOIN operations ON operations.id = stacks.operation_id WHERE {LIVE_ROOT} AND NOT is_done"


class NameTaken(Exception):
    pass


class AlreadyOwned(Exception):
    """Another stack is importing or adopting one of the same objects."""


class Overtaken(Exception):
    """Another process owns the stack now, or a newer operation was stored after the request was planned."""


@dataclass
class Batch:
    """Rows that are committed together."""

    root: Row | None = None
    # The operation that `root` belongs to. If a newer one has been stored, `_TARGET_COLUMNS` are not written.
    operation_id: str | None = None
    saved: dict[Table, list[Row]] = field(default_factory=dict)
    removed: dict[Table, list[str]] = field(default_factory=dict)
    events: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Base:
    """The stack as a request found it."""

    operation_id: str | None
    is_running: bool = False  # If True, the request is refused unless the operation `operation_id` is still running.


@dataclass(frozen=True)
class Ownership:
    epoch: int  # every write by this owner must carry it
    state: State
    operation: Operation
    messages: list[Message]
    snapshots: list[Snapshot]


class Store(BaseStore):
    def amend_delegation(self, id: str, amended: Callable[[DelegationDetails], DelegationDetails]) -> DelegationDetails:
        """Update a delegation's details atomically, even across nodes. Returns the new details."""
        with self.transaction(writes=True) as connection:
            connection.lock(id)  # There may be no row to lock yet.
            found = self.delegations.read(connection, self.delegations.by_id, {"id": id})
            before = found[0].details if found else {}
            if (details := amended(before)) != before:
                row = self.delegations.row(Delegation(id=id, details=details))
                connection.insert(tables.delegations, [row], overwrite=True)
            return details

    def add_event(self, event: Event) -> None:
        with self.transaction(writes=True) as connection:
            # Lock the root's row, as every writer of events does, so that events commit in order and paging skips none.
            connection.lock_stack(event.root_id)
            connection.insert(tables.events, [self.events.row(event)])

    def post_once(self, message: Message, receipt: Operation) -> None:
        """Store a message along with its receipt, or raise `Overtaken` if that receipt is stored already."""
        try:
            with self.transaction(writes=True) as connection:
                connection.insert(tables.operations, [row := self.operations.row(receipt)])
                if "parts" in row:
                    connection.lock_stack(receipt.root_id)
                    save_parts(connection, self.sealer, receipt.root_id, {tables.operations: [row]})
                connection.insert(tables.messages, [self.messages.row(message)])
        except Duplicate:
            raise Overtaken from None

    def roots(self, **equal: str) -> list[Stack]:
        """The root stacks that are not deleted, oldest first."""
        query = f"SELECT * FROM stacks WHERE {LIVE_ROOT} AND {tables.stacks.matching(equal)} ORDER BY created_at"
        return self.find(self.stacks, query, equal)

    def roots_outside(self, cloud_ids: Collection[str], project_id: str) -> list[Stack]:
        return [each for each in self.roots(project_id=project_id) if each.cloud_id not in cloud_ids]

    def roots_that_may_take(self, root: Stack, origins: Collection[str]) -> list[Stack]:
        """The stacks beside `root`, including all those that have a parameter with one of these origins."""
        self.include(root.cloud_id, origins)
        return Store.roots(self, project_id=root.project_id, cloud_id=root.cloud_id)

    def root_names(self) -> list[str]:
        return [each.name for each in self.roots()]

    def include(self, cloud_id: str | None, values: Collection[str] | None) -> None:
        """Call this before searching all stacks for some ids of objects or servers, names of types, or outputs.

        None stands for any. A shared state loads the stacks that may match, and this store has them all already.
        """

    def refresh(self) -> None:
        """Have the next search see the other stacks as they are now. A shared state reuses them for a few seconds."""

    def can_change(self, root_id: str) -> bool:
        """In a shared state, a command can write only to the stack that it holds."""
        return True

    def events_of(self, root_id: str) -> list[Event]:
        return self.where(self.events, root_id=root_id)

    def abandoned_intents(self, project_id: str, cloud_id: str) -> list[Intent]:
        query = """
            SELECT intents.* FROM intents JOIN stacks ON stacks.id = intents.root_id
            WHERE intents.project_id = :project AND record_id IS NULL AND cloud_id = :cloud ORDER BY sent_at"""
        return self.find(self.intents, query, {"project": project_id, "cloud": cloud_id})

    def roots_to_sweep(self, root_id: str | None = None) -> list[Stack]:
        """The stacks, even deleted ones, that gave up on a create request which may yet produce a stray object."""
        abandoned = f"SELECT root_id FROM intents WHERE record_id IS NULL {'AND root_id = :root' if root_id else ''}"
        return self.find(self.stacks, f"SELECT * FROM stacks WHERE id IN ({abandoned})", {"root": root_id})

    def record_of(self, project_id: str, physical_id: str, cloud_id: str | None = None) -> Record | None:
        return next(iter(self.records_of(project_id, physical_id, cloud_id)), None)

    def records_of(self, project_id: str, physical_id: str, cloud_id: str | None = None) -> list[Record]:
        """The records of an object, in any of a project's stacks."""
        self.include(cloud_id, [physical_id])
        query = f"""
            SELECT records.* FROM records JOIN stacks ON stacks.id = records.root_id
            WHERE project_id = :project AND physical_id = :id {"" if cloud_id is None else "AND cloud_id = :cloud"}"""
        return self.find(self.records, query, {"project": project_id, "id": physical_id, "cloud": cloud_id})

    def load(self, root_id: str, *, fingerprinted: bool = False) -> State:
        with self.transaction() as connection:
            state = self._load(connection, root_id)
            state.fingerprint = _fingerprint(connection, root_id) if fingerprinted else None
            return state

    def _load(self, connection: Connection, root_id: str) -> State:
        def read(mapper: Mapper[Any], rest: str) -> list[Any]:
            query = f"SELECT * FROM {mapper.table} WHERE root_id = :root {rest}"
            return mapper.read(connection, query, {"root": root_id})

        stacks = read(self.stacks, "AND (deleted_at IS NULL OR id = :root)")
        root = next(stack for stack in stacks if stack.id == root_id)
        records = read(self.records, "ORDER BY created_at, id")
        state = State(root, stacks, records, read(self.intents, "AND record_id IS NOT NULL"))
        state.hidden = read_hidden(connection, self.sealer, root_id)
        return state

    def hidden_values(self, root_id: str) -> HiddenValues:
        with self.transaction() as connection:
            return read_hidden(connection, self.sealer, root_id)

    def take_over(self, root_id: str, known: State | None = None) -> Ownership:
        """Become the only process that may write a stack, by incrementing its `epoch`, which every write checks.

        `known` is a state that the caller loaded earlier. It is reused if the stack's rows have not changed since.
        """
        given = {"root": root_id}
        with self.transaction(writes=True) as connection:
            connection.change(RAISE_EPOCH, given)
            [epoch] = connection.scalars("SELECT epoch FROM stacks WHERE id = :root", given)
            self._require_not_moving(connection, root_id)
        # Load outside the write transaction, so as not to hold up other stacks' writers. The previous owner cannot
        # change this stack in between, because its epoch is now out of date.
        with self.transaction() as connection:
            is_current = (
                known is not None
                and known.root.operation_id == connection.scalar(_CURRENT_OPERATION, given)
                and (epoch == 1 or known.fingerprint == _fingerprint(connection, root_id))
            )
            state = known if known and is_current else self._load(connection, root_id)
            state.begin_epoch(epoch)
            return Ownership(
                epoch,
                state,
                self.operations.read(connection, self.operations.by_id, {"id": state.root.operation_id})[0],
                self.messages.read(connection, "SELECT * FROM messages WHERE root_id = :root ORDER BY sequence", given),
                self.snapshots.read(connection, "SELECT * FROM snapshots WHERE root_id = :root", given),
            )

    def has_work(self, root_id: str) -> bool:
        with self.transaction() as connection:
            return connection.scalar(WORK, {"root": root_id}) is not None

    def submit(
        self,
        root: Stack,
        operation: Operation,
        event: Event,
        base: Base | None,
        beside: Sequence[Revision | Snapshot] = (),
        nested: Stack | None = None,
    ) -> None:
        """Store a new operation, or raise `Overtaken` if the stack has changed since the request read it.

        `base` is what the request read, or None for a new stack. `nested` is the stack that the operation is on, if
        that is not the root.
        """
        row = self.stacks.row(root)
        revision = next((each for each in beside if isinstance(each, Revision)), None)
        hidden = hidden_in(Bundle.from_json(revision.bundle)) if revision else NONE_HIDDEN
        added = {
            tables.revisions: [self.revisions.row(each) for each in beside if isinstance(each, Revision)],
            tables.snapshots: [self.snapshots.row(each) for each in beside if isinstance(each, Snapshot)],
            tables.operations: [self.operations.row(operation)],
        }
        try:
            with self.transaction(writes=True) as connection:
                self.sealer.renew(itertools.chain([row], *added.values()))
                if operation.takes_over:
                    self._require_no_rival(connection, root, operation)
                if base is None:
                    connection.insert(tables.stacks, [row])
                else:
                    self._retarget(connection, row, base, nested)
                for table, rows in added.items():
                    connection.insert(table, rows)
                save_parts(connection, self.sealer, root.id, added | {tables.stacks: [] if base else [row]})
                connection.insert(tables.events, [self.events.row(event)])
                add_hidden(connection, self.sealer, root.id, hidden)
        except Duplicate:
            raise NameTaken from None

    def _retarget(self, connection: Connection, root: Row, base: Base, nested: Stack | None) -> None:
        """Point a stack at its new operation, and end the earlier ones."""
        given = {"root": root["id"], "base": base.operation_id, "nested": nested and nested.id}
        running = "AND status = 'IN_PROGRESS'" if base.is_running else ""
        as_read = f"id = :root AND operation_id = :base AND deleted_at IS NULL {'' if nested else running}"
        if not connection.update(tables.stacks, _only(root, _TARGET_COLUMNS), as_read, given):
            raise Overtaken
        self._require_not_moving(connection, root["id"])
        if nested:
            shown = {name: getattr(nested, name) for name in _NESTED_COLUMNS}
            if not connection.update(tables.stacks, shown, f"id = :nested AND deleted_at IS NULL {running}", given):
                raise Overtaken
        connection.change("UPDATE operations SET is_done = TRUE WHERE root_id = :root AND NOT is_done", given)

    def _require_not_moving(self, connection: Connection, root_id: str) -> None:
        if body := connection.scalar(tables.KEY, {"id": tables.moving_id(root_id)}):
            raise StoreError(
                f"The stack is being moved to {self.sealer.open(body)['to']}. "
                "If that was interrupted, run the same `calor state move` again, or with --cancel."
            )

    def _require_no_rival(self, connection: Connection, root: Stack, operation: Operation) -> None:
        """Refuse if another running operation is importing or adopting one of the same objects.

        That operation may not have stored a record for the object yet, so checking records alone would miss it.
        """
        connection.lock(f"owners of {root.project_id}")
        for other in self._running(connection, root):
            if not set(other.takes_over).isdisjoint(operation.takes_over):
                raise AlreadyOwned

    def running_on_other_stacks(self, root: Stack) -> list[Operation]:
        """The operations in progress on the other stacks in the same project and cloud."""
        with self.transaction() as connection:
            return self._running(connection, root)

    def _running(self, connection: Connection, root: Stack) -> list[Operation]:
        query = (
            f"SELECT operations.* FROM {_BUSY} AND project_id = :project AND cloud_id = :cloud AND stacks.id != :root"
        )
        given = {"project": root.project_id, "cloud": root.cloud_id, "root": root.id}
        return self.operations.read(connection, query, given)

    def write(self, root_id: str, epoch: int, batch: Batch) -> bool:
        """Commit changes from the process that owns the stack. Return False if a newer operation has been stored."""
        own = {"root": root_id, "owner": epoch}
        with self.transaction(writes=True) as connection:
            self.sealer.renew(itertools.chain([batch.root or {}], *batch.saved.values()))
            touched = {"body": batch.root["body"]} if batch.root else {"epoch": epoch}
            if batch.root or self.is_shared or self.database.for_update:
                is_owner = bool(connection.update(tables.stacks, touched, _IS_OWNED, own))
            else:  # SQLite has one writer, so the row needs no lock. An update would copy its body, which may be large.
                is_owner = bool(connection.scalar(f"SELECT id FROM stacks WHERE {_IS_OWNED}", own))
            if not is_owner:
                raise Overtaken
            newest_id = connection.scalar(_CURRENT_OPERATION, own)
            is_newest = bool(newest_id == batch.operation_id)
            if batch.root and is_newest:
                connection.update(tables.stacks, _only(batch.root, _TARGET_COLUMNS), "id = :root", own)
            subjects = set() if is_newest else self._keep_statuses(connection, root_id, newest_id, batch)
            saved = {table: rows for table, rows in batch.saved.items() if is_newest or table is not tables.operations}
            for table, rows in saved.items():
                connection.insert(table, rows, overwrite=True)
            if batch.root:
                saved[tables.stacks] = [*saved.get(tables.stacks, ()), batch.root]
            save_parts(connection, self.sealer, root_id, saved, batch.removed)
            for table, ids in batch.removed.items():
                connection.change(f"DELETE FROM {table} WHERE id IN :ids", {"ids": ids})
            events = [row for row in batch.events if not (row["is_of_stack"] and row["stack_id"] in subjects)]
            if events:
                connection.insert(tables.events, events)
            elif (batch.root or batch.saved or batch.removed) and not self.is_shared:
                # So that the stack's stamp changes; see `stamps.py`. Each sealing gives other bytes.
                mark = {"id": tables.commit_mark_id(root_id), "body": self.sealer.seal({})}
                connection.insert(tables.keys, [mark], overwrite=True)
            return is_newest

    def _keep_statuses(self, connection: Connection, root_id: str, newest_id: str, batch: Batch) -> set[str]:
        """Keep an overtaken operation's batch from changing the stacks that show the newest one. Return their ids."""
        query = f"SELECT id, {', '.join(_NESTED_COLUMNS)} FROM stacks WHERE root_id = :root AND operation_id = :newest"
        stored = {each["id"]: each for each in connection.rows(query, {"root": root_id, "newest": newest_id})}
        for row in batch.saved.get(tables.stacks, ()):
            if row["deleted_at"] is None:
                row.update(stored.get(row["id"], {}))
        return {root_id, *stored}

    def unfinished(self) -> list[str]:
        """The ids of the root stacks that have work waiting."""
        with self.transaction() as connection:
            return connection.scalars(f"SELECT stacks.id FROM {_BUSY} UNION SELECT root_id FROM messages")


def _fingerprint(connection: Connection, root_id: str) -> bytes:
    """A digest of a stack's rows. It changes at every write, since each row is sealed with a new nonce."""
    return hashlib.sha256(b"".join(sorted(connection.scalars(_NONCES, {"root": root_id})))).digest()


def _only(row: Row, names: Iterable[str]) -> Json:
    return {name: row[name] for name in names}

"""`calor state move`: handing a stack from one state to another. Nothing in the cloud changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.classes import dataclass
from calor.engine.ownership import is_object
from calor.model import Record, Stack, format_address
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.service.local.connection import Connection
from calor.store import moving
from calor.store.clouds import known_clouds
from calor.store.queries import records_with_ids
from calor.store.store import NameTaken, Store
from calor.template.redaction import DERIVED
from calor.template.values import reveal
from calor.types.contract import Reachability


@dataclass(frozen=True)
class Side:
    """A state that stacks leave or enter, seen with one login."""

    label: str
    store: Store
    project_id: str
    cloud_id: str = ""
    cloud_label: str = ""
    connection: Connection | None = None  # None for a server's state

    @classmethod
    def of(cls, connection: Connection) -> Side:
        pipeline = connection.pipeline
        project_id = connection.runner.run(pipeline.cloud.session()).project_id
        label = connection.choice.label if connection.choice.url else str(connection.folder)
        return cls(label, connection.store, project_id, pipeline.cloud_id, pipeline.label, connection)

    @classmethod
    def of_server(cls, label: str, store: Store, login: Connection) -> Side:
        session = login.runner.run(login.cloud.session())
        # A server's own cloud is the one that has no project. It is known by its region and its Keystone.
        for known in known_clouds(store).values():
            is_same = known.addresses is None or login.login.addresses.lead_to(known.addresses, ["identity"])
            if not (known.project_id or (is_same and known.region == session.region)):
                raise Refused(f"This login leads to another cloud or region than that of {label}.")
        return cls(label, store, session.project_id)

    def is_same(self, other: Side) -> bool:
        """Two URLs can lead to one shared state, and one URL to two. Each state has a key of its own."""
        if self.store.is_shared and other.store.is_shared:
            return self.store.digests.key_of("") == other.store.digests.key_of("")
        return self.label == other.label

    def holding(self, name: str) -> AbstractContextManager[None]:
        connection = self.connection
        return (
            connection.lock(self.cloud_id, self.project_id, name).holding("state move") if connection else nullcontext()
        )

    def stacks(self, **equal: str) -> list[Stack]:
        return self.store.roots(project_id=self.project_id, cloud_id=self.cloud_id, **equal)

    def named(self, name: str) -> Stack:
        if not (found := self.stacks(name=name)):
            raise NoSuchStack(f"There is no stack {name} of this login's project and cloud in {self.label}.")
        return found[0]


def move(name: str, source: Side, target: Side, confirm_guests: Callable[[Sequence[str]], None]) -> None:
    """`confirm_guests` gets the resources whose guests hold the address of a server that the stack is leaving."""
    runtime = Runtime()
    with source.holding(name), target.holding(name):
        root = source.named(name)
        begun = moving.move_of(source.store, root.id)
        if begun and begun.to != target.label:
            raise Conflict(f"Stack {name} is being moved to {begun.to}. Finish that move, or --cancel it.")
        if not (begun and moving.has_arrived(target.store, root.id, begun)):
            if target.stacks(name=name):
                raise Conflict(f"{target.label} already has a stack {name}. It was not moved.")
            _require_unowned(root, source, target)
            if (connection := target.connection) and connection.current:
                connection.runner.run(connection.current.require_unambiguous(name, connection.flags))
            if source.connection is None and (guests := _with_guests(source.store, root)):
                confirm_guests(guests)
            _copy(root, source, target, begun or moving.Move(target.label, runtime.new_id()))
        # A server's clients can list its deleted stacks, and would expect a template of each.
        moving.remove(source.store, root.id, runtime.now() if source.connection else None)


def _copy(root: Stack, source: Side, target: Side, move: moving.Move) -> None:
    try:
        moving.mark(source.store, root.id, move)
    except moving.HasWork:
        raise Conflict(f"Stack {root.name} has an operation that is not finished. Finish that first.") from None
    try:
        placed = replace(root, cloud_id=target.cloud_id, cloud=target.cloud_label)
        moving.copy(source.store, target.store, placed, move, _hidden_server)
    except NameTaken:
        moving.unmark(source.store, root.id)
        raise Conflict(f"{target.label} has, or once had, a stack with the id of {root.name}.") from None


def destination_of(name: str, source: Side) -> str | None:
    return begun.to if (begun := moving.move_of(source.store, source.named(name).id)) else None


def cancel(name: str, source: Side) -> None:
    with source.holding(name):
        moving.unmark(source.store, source.named(name).id)


def _require_unowned(root: Stack, source: Side, target: Side) -> None:
    own = {each.physical_id or "": each for each in source.store.load(root.id).records.values() if is_object(each)}
    for other in records_with_ids(target.store, replace(root, cloud_id=target.cloud_id), own):
        if is_object(other) and (record := own.get(other.physical_id or "")):
            owner = target.store.get(target.store.stacks, other.root_id)
            raise Conflict(
                f"The object of `{record.name}` belongs to stack {owner and owner.name} in {target.label} too. "
                "Forget it in one of them first."
            )


def _hidden_server(record: Record) -> str | None:
    server = reveal(record.spec.properties.get("server"))
    is_digest = record.server_id and record.server_id.startswith(DERIVED) and record.server_id != server
    return str(server) if is_digest else None


def _with_guests(store: Store, root: Stack) -> list[str]:
    state, catalog = store.load(root.id), installed()
    return [
        format_address(state.address(record))
        for record in state.records.values()
        if (found := catalog.get(record.implementation))
        and found.reachability(reveal(record.spec.properties)) is not Reachability.NEVER
    ]

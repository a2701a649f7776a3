"""Finding which stack owns a cloud object. An object has one owner at most, and only that may destroy it."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from calor.cloud.batches import Batches
from calor.engine.contexts import ReadContext, StackContext
from calor.engine.installation import Installation
from calor.model import Operation, Permission, Record, Stack, State, format_address
from calor.plan.current_scopes import as_peer
from calor.store.queries import records_of_types, records_with_ids, retained_with_ids
from calor.template.values import MASK, reveal
from calor.types.contract import SELF, Failure, Health, ResourceType


class Holder(Struct, frozen=True):
    """The resource that owns an object, or that retained it (left it in the cloud on purpose)."""

    stack_name: str
    address: str
    record: Record | None = None  # None if the object was retained
    # The other stack's running operation that is deleting the object, if there is one.
    deleting_operation: Operation | None = None

    def __str__(self) -> str:
        return f"`{self.address}` of stack {self.stack_name}" + ("" if self.record else ", and was retained")


def is_object(record: Record) -> bool:
    """Whether the record's id names an object of its own. A volume attachment, say, only has its volume's id."""
    return SELF in record.notes.made and not record.origin.is_external


def _identities(record: Record, catalog: Mapping[str, ResourceType]) -> set[tuple[str, str]]:
    """Return a (namespace, id) pair for everything that a record owns. Records that share a pair are in conflict.

    A link, such as a volume attachment, reuses another object's id. Its namespace is its type's name, so that it
    conflicts with another attachment of that volume, but not with the volume.
    """
    found = catalog.get(record.implementation)
    if record.origin.is_external or not (found and found.service):
        return set()
    parts = {("", id) for id in found.parts(as_peer(record), record.notes.made)}
    if not record.physical_id:  # A server's ports are created before the server has an id.
        return parts
    # Some objects have a name for an id. Their namespace is the service, since a Nova key pair and a Swift container
    # can have the same name.
    if found.referenced_by == "name":
        return parts | {(found.service, record.physical_id)}
    links = (f"{found.name} {key}" for key in record.notes.made or [""])
    return parts | {(kind, record.physical_id) for kind in ([""] if is_object(record) else links)}


class Owners:
    """Looks up in the store which other stacks own an object."""

    def __init__(self, installation: Installation, state: State) -> None:
        self._installation, self._state, self._batches = installation, state, Batches()
        self._index: asyncio.Future[dict[tuple[str, str], Record]] | None = None

    async def holder_of(self, ids: Iterable[str], or_link: bool = False) -> Holder | None:
        """Return the holder of the first of `ids` that another stack owns, or that any stack has retained.

        With `or_link`, a resource that only links objects, such as a router interface, counts as an owner too.
        """

        async def fetch(asked: list[str]) -> dict[str, Any]:
            return await self._installation.runtime.blocking(partial(self._read, asked))

        for id in ids:
            if found := (await self._batches.read("holders", id, fetch)).get(id):
                holder: Holder = found["holder"]
                if or_link or holder.record is None or is_object(holder.record):
                    return holder
        return None

    async def holder_of_name(self, found: ResourceType, name: str, stack_context: StackContext) -> Holder | None:
        """Like `holder_of`, for objects that are identified by name, such as key pairs.

        Another stack's object may have been deleted, and its name reused. So a record with this name counts only if the
        record's resource type does not report its object as gone.
        """
        installation = self._installation
        # If an object's name is a secret, the database indexes its record under MASK instead, so fetch those too.
        for other in await installation.runtime.blocking(
            partial(records_with_ids, installation.store, self._state.root, [name, MASK])
        ):
            type = installation.catalog.get(other.implementation)
            if not (type and type.service == found.service and other.physical_id == name and is_object(other)):
                continue
            if await self._is_another_users(other, type, stack_context):
                continue
            if await type.observe(ReadContext(other, stack_context)) is not Health.GONE:
                return await self.as_holder(other)
        return None

    async def _is_another_users(self, record: Record, type: ResourceType, stack_context: StackContext) -> bool:
        """Whether another user created the record's object. Key pairs are per user, so equal names are no conflict."""
        if "user" not in type.properties or reveal(record.spec.properties.get("user")):
            return False
        maker = (await self._installation.runtime.blocking(partial(self._stack, record.root_id))).user_name
        return bool(maker and maker != (await stack_context.cloud.session()).user_name)

    async def records_of(self, implementations: Collection[str]) -> list[Record]:
        installation = self._installation
        return await installation.runtime.blocking(
            partial(records_of_types, installation.store, self._state.root, implementations)
        )

    async def as_holder(self, record: Record) -> Holder:
        def read() -> Holder:
            running = self._installation.store.running_on_other_stacks(self._state.root)
            return self._holder(record, next((each for each in running if each.root_id == record.root_id), None))

        return await self._installation.runtime.blocking(read)

    def _read(self, ids: Collection[str]) -> dict[str, Any]:
        store, root = self._installation.store, self._state.root
        holders = {
            each.physical_id: Holder(self._stack(each.root_id).name, each.address)
            for each in retained_with_ids(store, root, ids)
        }
        records = [each for each in records_with_ids(store, root, ids) if not each.origin.is_external]
        records = [
            each for each in sorted(records, key=is_object) if is_object(each) or each.physical_id not in holders
        ]
        running = {each.root_id: each for each in store.running_on_other_stacks(root)} if records else {}
        holders |= {each.physical_id or "": self._holder(each, running.get(each.root_id)) for each in records}
        return {id: {"holder": holder} for id, holder in holders.items()}

    def _stack(self, id: str) -> Stack:
        store = self._installation.store
        return store.get(store.stacks, id) or Stack(id=id, root_id=id, name=id, project_id="", created_at=0)

    def _holder(self, record: Record, running: Operation | None = None) -> Holder:
        address = format_address((*self._stack(record.stack_id).path, record.name))
        is_doomed = running and running.consent.records.get(record.id) is Permission.DESTROY
        is_leaving = running and is_doomed and record.spec.deletion_policy != "Retain" and not running.options.abandon
        return Holder(self._stack(record.root_id).name, address, record, running if is_leaving else None)

    async def require_unowned(self, record: Record) -> None:
        """Raise `Failure` if another record owns the object that `record` is about to import or adopt."""
        installation = self._installation
        self._index = self._index or asyncio.ensure_future(installation.runtime.blocking(self._everything))
        index = await self._index
        for identity in sorted(_identities(record, installation.catalog)):
            other = index.get(identity)
            if other is None or other.id == record.id:
                index[identity] = record
            elif other.root_id == record.root_id:
                raise Failure(f"`{other.name}` has that object; move it instead")
            else:
                holder = await installation.runtime.blocking(partial(self._holder, other))
                what = "that object" if identity[1] == record.physical_id else f"its part {identity[1]}"
                raise Failure(f"stack {holder.stack_name} manages {what}, as `{holder.address}`; forget it there first")

    def _everything(self) -> dict[tuple[str, str], Record]:
        """Map each pair from `_identities` to the record that owns it.

        This loads the records, since SQL cannot search what is encrypted: secret ids, and the ids of parts such as a
        server's ports.
        """
        store, catalog, root = self._installation.store, self._installation.catalog, self._state.root
        # A stack that is being abandoned no longer counts as an owner.
        abandoned = {each.root_id for each in store.running_on_other_stacks(root) if each.options.abandon}
        others = records_of_types(store, root, [name for name, found in catalog.items() if found.service])
        records = [*(each for each in others if each.root_id not in abandoned), *list(self._state.records.values())]
        return {identity: record for record in records for identity in _identities(record, catalog)}

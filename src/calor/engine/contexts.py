"""The read-only view of a record that is passed to a resource type's methods."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Protocol

from calor.cloud.client import Cloud
from calor.engine.installation import Installation
from calor.model import Record, State
from calor.plan.current_scopes import as_peer
from calor.store.queries import retained_with_ids
from calor.template.redaction import DERIVED
from calor.template.values import MASK, Json, has_secret, reveal
from calor.types.contract import GuestEndpoint, Key, Peer, Wait
from calor.types.entries import by_key
from calor.types.search import Creation
from calor.types.software import config_of, is_config


def _hides_server(record: Record) -> bool:
    return has_secret(
        (record.spec.properties if record.progress.pending is None else record.progress.pending).get("server")
    )


def shown_server(record: Record) -> str | None:
    stored = record.server_id
    # If a deployment's server id was a secret, a digest was stored in its place, and is shown as MASK. A value that
    # equals the `server` property is no digest, even if it looks like one.
    is_digest = stored and stored.startswith(DERIVED) and stored != record.spec.properties.get("server")
    return MASK if is_digest or (stored and _hides_server(record)) else stored


class StackContext(Protocol):
    @property
    def cloud(self) -> Cloud: ...
    @property
    def state(self) -> State: ...
    @property
    def installation(self) -> Installation | None: ...


async def find_foreign(stack_context: StackContext, id: str) -> Peer | None:
    record, installation = stack_context.state.named_by(id), stack_context.installation
    if record is None and installation and not installation.is_for_reader:
        root = stack_context.state.root
        record = await installation.runtime.blocking(
            partial(installation.store.record_of, root.project_id, id, root.cloud_id)
        )
    return as_peer(record) if record else None


class ReadContext:
    """What a resource type's methods get as `obj` when they may only read. `ApplyContext` adds the writing methods."""

    def __init__(self, record: Record, stack_context: StackContext, spared: Collection[Key] = ()) -> None:
        self._record, self._stack_context = record, stack_context
        self.cloud, self.runtime, self.spared = stack_context.cloud, stack_context.cloud.runtime, spared
        self.name, self.logical_name = record.physical_name, record.name
        self.data, self.scratch = record.notes.data, record.notes.scratch
        self.changed: Collection[str] = record.progress.touched
        self.asked: Collection[str] | None = None  # the properties to check for drift; None means all
        self.deletion_policy = record.spec.deletion_policy
        self.repairs = False  # True in an update that also repairs drift.
        self.has_ignored_as_found = False  # True once `props` has the real values of what is ignored.
        self.seen = {record.id}  # the ids of the records that the type has been shown

    @property
    def id(self) -> str | None:
        return self._record.physical_id

    @id.setter
    def id(self, value: str | None) -> None:
        self._record.physical_id = value
        self._stack_context.state.note_change(self._record)

    @property
    def server_id(self) -> str | None:
        return shown_server(self._record)

    @server_id.setter
    def server_id(self, value: str | None) -> None:
        if value and _hides_server(self._record):
            assert self._stack_context.installation, "Only a verb that acts deploys, and it has an installation"
            value = self._stack_context.installation.store.digests.of_server(value)
        self._record.server_id = value

    @cached_property
    def props(self) -> Json:
        record = self._record
        plain: Json = reveal(record.spec.properties if record.progress.pending is None else record.progress.pending)
        return plain

    @cached_property
    def old(self) -> Json:
        plain: Json = reveal(self._record.spec.properties)
        return plain

    @property
    def metadata(self) -> Json:
        plain: Json = reveal(self._record.spec.metadata)
        return plain

    @property
    def elapsed_s(self) -> float:
        return self.runtime.now() - self._record.progress.started_at

    @property
    def deadline(self) -> float | None:
        return None

    @property
    def stack_owner(self) -> str:
        return self._stack_context.state.root.user_name

    @property
    def made(self) -> Mapping[str, str]:
        return self._record.notes.made

    @property
    def guest_endpoint(self) -> GuestEndpoint:
        state, installation = self._stack_context.state, self._stack_context.installation
        stack = state.stacks.get(self._record.stack_id, state.root)
        base_url = installation.guest_urls.base if installation and installation.guest_urls else None
        is_unattended = bool(installation and installation.is_unattended)
        return GuestEndpoint(
            base_url,
            stack.project_id,
            stack.region,
            stack.id,
            stack.name,
            self._record.id,
            is_unattended,
            stack.root_id,
        )

    def asks_about(self, *names: str) -> bool:
        return self.asked is None or any(name in self.asked for name in names)

    def ignores(self, name: str, key: str | None = None) -> bool:
        ignored = self._record.spec.ignored
        # An ignored property is among the changed ones only if calor itself disturbed it, and must put it back.
        is_named = ([name] in ignored and name not in self.changed) or [name, key] in ignored
        return is_named and self._record.origin.is_made

    def is_foreign(self, name: str, key: str) -> bool:
        if self.ignores(name, key):
            return True
        own = (self.old.get(name), *self._record.progress.attempted.get(name, ()))
        return not (self.repairs or any(key in by_key(each) for each in own))

    def peer(self, reference: str) -> Peer | None:
        record = self._stack_context.state.named_by(reference)
        return self._shown(record) if record else None

    def _shown(self, record: Record) -> Peer:
        self.seen.add(record.id)
        return as_peer(record)

    def resource(self, *path: str) -> Peer | None:
        stack_id, record = self._record.stack_id, None
        for name in path:
            record = next(iter(self._stack_context.state.copies(stack_id, name)), None)
            stack_id = (record and record.physical_id) or ""
        return self._shown(record) if record else None

    async def foreign(self, id: str) -> Peer | None:
        return self.peer(id) or await find_foreign(self._stack_context, id)

    async def is_held(self, id: str) -> bool:
        installation, root = self._stack_context.installation, self._stack_context.state.root
        if await self.foreign(id):
            return True
        return bool(
            installation
            and await installation.runtime.blocking(partial(retained_with_ids, installation.store, root, [id]))
        )

    def readers(self, peer: Peer) -> list[Peer]:
        state = self._stack_context.state
        pending, found = [state.records[peer.record_id or ""]], dict[str, Record]()
        while pending:
            users = (each for each in state.needing(pending.pop()) if each.is_current and each.id != peer.record_id)
            fresh = {each.id: each for each in users if each.id not in found}
            found |= fresh
            pending += fresh.values()
        return [self._shown(each) for id in sorted(found) for each in (found[id], *state.beneath(found[id]))]

    async def software_config(self, id: str) -> Json | None:
        if len(id) != 36:
            return None
        installation, found = self._stack_context.installation, await self.foreign(id)
        if found or not installation or installation.is_for_reader:
            return config_of(found.data) if found and is_config(found.data) else None
        alone = await self.runtime.blocking(partial(installation.store.get, installation.store.software, id))
        is_ours = alone and (alone.kind, alone.project_id) == ("config", self._stack_context.state.root.project_id)
        return alone.document if alone and is_ours else None

    async def make(self, key: str, creation: Callable[[str], Creation]) -> str:
        raise RuntimeError("Only a verb that acts may make something")

    async def mirror(self, record_id: str) -> None:
        raise RuntimeError("Only a verb that acts may write a server's metadata")

    def forget(self, key: str) -> None:
        self._record.notes.made.pop(key, None)

    def note(self, text: str) -> None:
        raise RuntimeError("Only a verb that acts may add an event")

    def note_wait(self, wait: Wait | str) -> None:
        raise RuntimeError("Only a verb that acts may add an event")

    def tell(self, peer: Peer, data: Json) -> None:
        raise RuntimeError("Only a verb that acts may change what another resource remembers")

    def amend(self, group: Peer, data: Json) -> None:
        raise RuntimeError("Only a signal may amend a group")

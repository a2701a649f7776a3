"""Requests from guests (software inside servers), which may read their own metadata or signal their resource."""

from __future__ import annotations

import hmac
import json
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Protocol

from msgspec import Struct, structs

from calor.changes.errors import Refused
from calor.engine.inbox import refuses_signals_now
from calor.engine.installation import Installation
from calor.engine.metadata import own_metadata, read_metadata, takes_deployments
from calor.engine.run import record_event
from calor.model import Event, Message, Record, Stack, reasons, stack_arn
from calor.model.state import MessageKind
from calor.resources.software import users
from calor.service.batching import Batcher, K, V
from calor.store import guests as stored
from calor.store.store import Store
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value, reveal
from calor.types import guests
from calor.types.software import is_deployed

_ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = re.compile(rf"{re.escape(guests.TOKEN_PREFIX)}({_ID})\.([0-9]{{1,12}})(?:\.({_ID}))?\.[0-9a-f]+")
_PASSWORD = re.compile(rf"({_ID})\.[0-9a-f]+")
_LOGIN_LASTS_S = 3600
_POLLS_REMEMBERED = 10_000
_GATHER_S = 0.02  # Requests that have gathered for their first read stay together for the later ones.
# The most that may wait in one root stack's inbox before guests' signals are refused.
INBOX_MESSAGES, INBOX_BYTES = 20_000, 256 * 1024 * 1024
_SHARE_OF_WAITING = 0.1


class Denied(Refused):
    """A guest's request is refused. The message never says why, so that it reveals nothing about what exists."""

    def __init__(self) -> None:
        super().__init__("This credential is not valid, or does not open that")


class InboxFull(Refused):
    """A signal is refused for now, since its stack has not yet applied the earlier ones."""


class Inboxes(Protocol):
    async def signal_record(self, stack: Stack, record: Record, details: Value) -> None: ...
    async def remember(self, stack: Stack, record: Record, data: Json) -> None: ...


class UntimelySignal(Refused):
    """The resource is suspended or being deleted."""


async def store_refusal(installation: Installation, stack: Stack, record: Record) -> Event:
    """Add the event for an `UntimelySignal`. An alarm or a guest shows the refusal to no one, but the event does."""
    runtime, store = installation.runtime, installation.store

    def add() -> Event:
        whole = store.get(store.stacks, stack.id) or stack  # The caller's may lack its path.
        event = record_event(record, (*whole.path, record.name), runtime, reasons.signal_refused(record.action))
        store.add_event(event)
        return event

    return await runtime.blocking(add)


def review_signal(installation: Installation, record: Record, details: Value) -> None:
    """Raise `Refused` if the resource does not accept this signal."""
    found = installation.catalog.get(record.implementation)
    if refuses_signals_now(found, record):
        raise UntimelySignal(f"Signal resource during {record.action} is not supported.", "not-supported")
    if found is None or not found.takes_signals:
        raise Refused("signal is not supported for resource.", "not-supported")
    try:
        found.check_signal(reveal(record.spec.properties), details)
    except Invalid as error:
        raise Refused(error.message) from None


class LocalInboxes(Struct, frozen=True):
    """Inboxes for a command that drives a stack itself. Messages to other stacks wait for their next command."""

    installation: Installation
    wake: Callable[[], None]

    async def signal_record(self, stack: Stack, record: Record, details: Value) -> None:
        try:
            review_signal(self.installation, record, details)
        except UntimelySignal:
            await store_refusal(self.installation, stack, record)
            raise
        await self._post("signal", record, details)

    async def remember(self, stack: Stack, record: Record, data: Json) -> None:
        if self.installation.store.can_change(record.root_id):  # A poll must be answered even if it cannot be noted.
            await self._post("remember", record, data)

    async def _post(self, kind: MessageKind, record: Record, details: Value) -> None:
        runtime, store = self.installation.runtime, self.installation.store
        message = Message(id=runtime.new_id(), root_id=record.root_id, kind=kind, created_at=runtime.now())
        message.stack_id, message.record_id, message.details = record.stack_id, record.id, details
        await runtime.blocking(partial(store.put, store.messages, message))
        self.wake()


class Guest(Struct, frozen=True):
    """A caller that uses the credential of one record."""

    stack: Stack  # only partly loaded
    record: Record
    config_id: str = ""  # for a software deployment: the config that the credential was issued for
    cloud_id: str = ""  # that of the root stack
    has_digests: bool = True  # False if the state is known to have no digests, and so no hidden ids of servers

    def is_in(self, project_id: str, stack_name: str, stack_id: str) -> bool:
        return project_id == self.stack.project_id and (stack_name, stack_id) in self._stacks

    def calls_its_stack(self, given: str | None) -> bool:
        return any(given in (name, id, stack_arn(self.stack.project_id, name, id)) for name, id in self._stacks)

    def is_called(self, name: str) -> bool:
        return name == self.record.name or any(
            name == place["address"][-1] for place in self.record.origin.former_places
        )

    @property
    def _stacks(self) -> list[tuple[str, str]]:
        """The (name, id) of the resource's stack, and of any stack that it was moved from.

        A guest keeps using the URL that it booted with, which names the stack of that time.
        """
        former = ((place["stack_name"], place["stack_id"]) for place in self.record.origin.former_places)
        return [(self.stack.name, self.stack.id), *former]


def is_guest_id(text: str) -> bool:
    """Whether an id has the form of a guest's, a UUID with hyphens. Keystone's own ids and keys have none."""
    return re.fullmatch(_ID, text) is not None


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


class Guests:
    """Authenticates and serves guests. The cost of a request does not grow with the size of the stack.

    Nothing is cached. Each request reads its credential and its metadata, so every node of a cluster answers alike.
    """

    def __init__(self, installation: Installation, inboxes: Inboxes) -> None:
        self.installation, self.inboxes = installation, inboxes
        self._polled: OrderedDict[str, None] = OrderedDict()  # ids of records whose first poll may not be stored yet
        self._credential = self._reader(stored.credentials, _GATHER_S)
        self._named = self._reader(stored.named_records)
        self._deployments = self._reader(stored.deployments)
        self._inbox_size = Batcher(installation.runtime, partial(stored.inbox_sizes, installation.store)).get

    def _reader(
        self, read: Callable[[Store, Collection[K]], Mapping[K, V]], gather_s: float = 0
    ) -> Callable[[K], Awaitable[V | None]]:
        store = self.installation.store
        if not stored.reads_at_once(store):
            return Batcher(self.installation.runtime, partial(read, store), gather_s).get

        async def at_once(key: K) -> V | None:  # Handing the read to a thread would cost more than the read.
            return read(store, (key,)).get(key)

        return at_once

    async def claiming(self, id: str) -> Guest:
        """Return the guest that a request claims to be. The caller must still verify the credential."""
        if not is_guest_id(id) or (found := await self._credential(id)) is None:
            raise Denied
        record = found.record()
        if not guests.has_credential(record.notes.data) or users.is_inactive(record.notes.data):
            raise Denied
        return Guest(found.stack, record, cloud_id=found.cloud_id, has_digests=found.has_digests)

    def is_shared(self, guest: Guest) -> bool:
        """Whether a whole group of servers may hold this credential, as with a handle's, a policy's or a key."""
        data = guest.record.notes.data
        if users.user_of_key(data) or users.policies_of(data) is not None:
            return True
        found = self.installation.catalog.get(guest.record.implementation)
        return bool(found and found.takes_signals and not is_deployed(data))

    async def with_token(self, token: str) -> Guest:
        if (parts := _TOKEN.fullmatch(token)) is None:
            raise Denied
        guest, expires_at = await self.claiming(parts[1]), int(parts[2])
        guest = structs.replace(guest, config_id=parts[3] or "")
        is_genuine = same_secret(
            token, guests.token(guest.record.id, guest.record.notes.data, expires_at, guest.config_id)
        )
        if not is_genuine or 0 < expires_at <= self.installation.runtime.now():
            raise Denied
        return guest

    async def log_in(self, user_id: str, password: str) -> tuple[Guest, str, int]:
        """Check a guest's password, and return the guest, a token and the token's expiry time."""
        guest = await self.claiming(user_id)
        if is_deployed(guest.record.notes.data) and (parts := _PASSWORD.fullmatch(password)):
            guest = structs.replace(guest, config_id=parts[1])
        if not same_secret(password, guests.password(guest.record.notes.data, guest.config_id)):
            raise Denied
        expires_at = int(self.installation.runtime.now()) + _LOGIN_LASTS_S
        return guest, guests.token(user_id, guest.record.notes.data, expires_at, guest.config_id), expires_at

    def _takes_signals(self, record: Record) -> bool:
        found = self.installation.catalog.get(record.implementation)
        return bool(found and found.takes_signals)

    async def signal(self, guest: Guest, name: str, details: Callable[[], Value]) -> None:
        """Store a signal. `details` is called only after the guest has been authorised."""
        if not guest.is_called(name) or not self._takes_signals(guest.record):
            raise Denied
        given = details()
        if is_deployed(guest.record.notes.data) and isinstance(given, dict | None):
            # Tag the signal with its config, since a newer config may be deployed before the signal is applied.
            given = (given or {}) | {guests.REPORTS_ON: guest.config_id}
        await self._require_room(guest.record)
        await self.inboxes.signal_record(guest.stack, guest.record, given)

    async def _require_room(self, record: Record) -> None:
        # Signals such as a scaling policy's stay queued until the operation ends. They get only a part of the inbox, or
        # they could keep out the signals that the operation is waiting for.
        share = _SHARE_OF_WAITING if self.installation.catalog[record.implementation].signals_wait else 1
        count, size = await self._inbox_size(record.root_id) or (0, 0)
        if count >= INBOX_MESSAGES * share or size >= INBOX_BYTES * share:
            raise InboxFull(f"The stack has {count} messages of {size} bytes waiting; send this one again later")

    async def metadata(self, guest: Guest, name: str) -> tuple[Record, str]:
        """Return the record that a guest asks for, and its metadata as JSON."""
        record = await self._readable(guest, name)
        metadata = await self._metadata_of(guest, record)
        if not (guests.first_polled_at(record.notes.data) is not None or record.id in self._polled or record.is_nested):
            if len(self._polled) >= _POLLS_REMEMBERED:
                self._polled.popitem(last=False)
            self._polled[record.id] = None
            await self.inboxes.remember(guest.stack, record, guests.poll_note(self.installation.runtime.now()))
        return record, metadata

    async def _metadata_of(self, guest: Guest, record: Record) -> str:
        store, project_id = self.installation.store, guest.stack.project_id
        if not (record.physical_id and takes_deployments(record)):
            return json.dumps(own_metadata(record))
        server = stored.Server(record.physical_id, project_id, guest.cloud_id, guest.has_digests)
        if (found := await self._deployments(server)) is None or (configs := found()) is None:
            runtime = self.installation.runtime
            return await runtime.blocking(lambda: json.dumps(read_metadata(store, project_id, record)))
        listed = f"[{', '.join(configs)}]"
        members = (
            f"{json.dumps(key)}: {listed if key == 'deployments' else json.dumps(value)}"
            for key, value in own_metadata(record).items()
        )
        return f"{{{', '.join(members)}}}"

    async def _readable(self, guest: Guest, name: str) -> Record:
        own = guest.record
        user: Record | None = own
        if user_id := users.user_of_key(own.notes.data):
            user = found.record() if (found := await self._credential(user_id)) else None
        if user and (policy_names := users.policies_of(user.notes.data)) is not None:
            for policy_name in policy_names:
                policy = await self._current(guest, policy_name)
                is_listed = policy and name in reveal(policy.spec.properties).get("AllowedResources", ())
                if is_listed and (record := await self._current(guest, name)):
                    return record
        elif user is own and (guest.is_called(name) or name == own.id) and not self._takes_signals(own):
            return own
        raise Denied

    async def _current(self, guest: Guest, name: str) -> Record | None:
        return found() if (found := await self._named((guest.stack.id, name))) else None

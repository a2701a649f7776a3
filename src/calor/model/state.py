"""The stored classes other than records and operations, and `State`, which holds one root stack in memory."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NotRequired, TypeAlias, TypedDict

from msgspec import Struct

from calor.model.reasons import Reason, ReasonDetails, ReasonKind
from calor.model.record_index import RecordIndex
from calor.model.records import Record
from calor.model.statuses import COMPLETE, IN_PROGRESS, ActionName, Status
from calor.model.waits import StoredWait
from calor.template.bundle import StoredBundle
from calor.template.hidden import NONE_HIDDEN
from calor.template.values import Json, Value, reveal

# The path to a resource: the names of its parent resources from the root stack down, and then its own.
Address: TypeAlias = tuple[str, ...]


def format_address(address: Address) -> str:
    return "/".join(address)


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


OriginKind: TypeAlias = Literal["given", "parent", "default", "parameter_defaults"]


class StoredParameter(TypedDict):
    value: Value
    text: Value  # the value as Heat's API shows it
    # Where the value came from, in words and as a kind. Both are None for a pseudo parameter.
    origin: str | None
    origin_kind: OriginKind | None


class StoredOutput(TypedDict):
    value: Value
    description: Value
    error: str | None
    pending: NotRequired[bool]  # present, and true, until the output first has a value or an error


class DeclaredResource(TypedDict):
    type: str  # the type as the template spells it
    needs: list[str]  # the names of the resources in the same stack that this one depends on


@dataclass(slots=True, kw_only=True)
class Stack:
    """A root stack or a nested stack."""

    id: str
    root_id: str
    name: str
    project_id: str
    region: str = ""
    cloud: str = ""  # the user's name for the cloud
    cloud_id: str = ""  # Root only: the id of its `KnownCloud`. Empty for a server's own cloud and the sandbox.
    parent_id: str | None = None
    action: ActionName = "INIT"
    status: Status = COMPLETE
    reason: str = ""
    reason_kind: ReasonKind = "transition"  # The reason's details are stored only in the event.
    created_at: float
    updated_at: float | None = None
    deleted_at: float | None = None
    user_name: str = ""
    description: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout_mins: int | None = None
    rollback: bool = False
    # The newest operation. A nested stack has one only if a request was made of that stack itself.
    operation_id: str | None = None
    revision_id: str | None = None  # root stack only: the newest requested revision

    path: list[str] = field(default_factory=list)
    # Root only: the last revision that completed, which a rollback returns to.
    good_revision_id: str | None = None
    # Root only: the addresses that the update to that revision left for later.
    left_out: list[str] = field(default_factory=list)
    parameters: dict[str, StoredParameter] = field(default_factory=dict)
    outputs: dict[str, StoredOutput] = field(default_factory=dict)
    # The names of the outputs that can change between operations, and so are read from the cloud when they are shown.
    live_outputs: list[str] = field(default_factory=list)
    # True for a nested stack that an update left out, or failed before reaching. Its template may be an older one, so
    # its outputs cannot be computed again.
    is_behind: bool = False
    # The resources in the stack's template, whether or not they exist yet.
    declared: dict[str, DeclaredResource] = field(default_factory=dict)
    # Nested only: the name of the stack's template among the revision's files, or a generated template.
    template: str | Json | None = None
    # Root only: the waits that belong to no running step, such as at hooks. `engine/waits.py` chooses the keys.
    waits: dict[str, StoredWait] = field(default_factory=dict)

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"

    @property
    def is_suspended_alone(self) -> bool:
        """Whether this is a nested stack that was suspended without its parent."""
        return self.action == "SUSPEND" and bool(self.parent_id and self.operation_id)

    def set_status(self, action: ActionName, status: Status, reason: Reason) -> None:
        self.action, self.status, self.reason, self.reason_kind = action, status, reason.text, reason.kind

    @property
    def arn(self) -> str:
        return stack_arn(self.project_id, self.name, self.id)


def stack_arn(project_id: str, name: str, id: str) -> str:
    return f"arn:openstack:heat::{project_id}:stacks/{name}/{id}"


@dataclass(slots=True, kw_only=True)
class Revision:
    """The template, files, environments and settings of one request. A revision never changes."""

    id: str
    root_id: str
    created_at: float
    user_name: str = ""

    bundle: StoredBundle
    tags: list[str] = field(default_factory=list)
    timeout_mins: int | None = None
    rollback: bool = False
    returns_to: int | None = None  # for a return to an earlier revision: that revision's number
    only: list[str] = field(default_factory=list)  # the addresses that the update was limited to
    is_partial: bool = False  # True if that limit left changes for later.


class StoredSearch(TypedDict):
    """A `Search` in stored form. That class documents the fields."""

    api: Json  # the fields of a `Collection`
    query: Json
    match: Json
    is_unique: bool
    undo: list[str] | None


@dataclass(slots=True, kw_only=True)
class Intent:
    """A create request, stored before it is sent and removed once its outcome is known."""

    id: str  # the unique token that marks the new object, if the object can carry one
    root_id: str
    project_id: str
    region: str
    # None once the engine has stopped waiting for the request. If the object appears after that, `engine/sweeper.py`
    # deletes it.
    record_id: str | None
    sent_at: float

    key: str
    search: StoredSearch
    matched_before: list[str] = field(default_factory=list)
    implementation: str | None = None  # the resource type, if the request creates a resource's main object


class Event(Struct, kw_only=True):
    id: str
    root_id: str
    stack_id: str
    # The resource's address. For an event of a nested stack, the address of the resource that stands for that stack.
    address: str
    name: str
    type: str
    physical_id: str | None
    action: ActionName
    status: Status
    reason: str
    kind: ReasonKind = "note"
    details: ReasonDetails | None = None
    time: float
    is_of_stack: bool = False

    @property
    def status_reason(self) -> Reason:
        return Reason(self.kind, self.reason, self.details)

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"


MessageKind: TypeAlias = Literal[
    "signal",  # `details` is what the sender gave.
    "hook",  # `details` names the hook to clear.
    "health",  # `details` is a `HealthMark`.
    "remember",  # `details` is added to the record's notes.
    "refresh",  # Metadata must be evaluated again.
    # A group must be resized. Once the engine has chosen the members to delete, `details` lists their record ids.
    "converge",
    "delete-snapshot",  # `details` is the snapshot's id.
]


class HealthMark(TypedDict):
    unhealthy: bool
    reason: str


@dataclass(slots=True, kw_only=True)
class Message:
    """A row in a root stack's inbox. The engine removes it in the same commit that stores its effect."""

    id: str
    root_id: str
    kind: MessageKind
    created_at: float

    stack_id: str = ""
    name: str = ""
    record_id: str | None = None
    details: Value = None


class SavedResource(TypedDict):
    implementation: str
    saved: Value  # what the resource type needs to restore the object


@dataclass(slots=True, kw_only=True)
class Snapshot:
    id: str
    root_id: str
    name: str | None
    action: ActionName = "CREATE"
    status: Status = IN_PROGRESS
    reason: str = ""
    created_at: float

    revision_id: str | None = None
    resources: dict[str, SavedResource] = field(default_factory=dict)  # keyed by address


class DelegationDetails(TypedDict, total=False):
    since: float
    session: Json  # the `Session` fields of the latest login to the stack's own project
    roles: list[str]  # the roles of that login
    role_ids: list[str]  # the same roles, by id
    by_credential: bool  # whether that login used an application credential
    # The kind of login, if Keystone does not let that kind create a trust (a lasting delegation). Otherwise empty.
    source: str
    outsider: Json  # the `Session` of a later request from another project, such as an administrator's
    trust: str
    retired: list[str]  # old trusts that still have to be deleted
    problem: str  # why there is no trust


@dataclass(slots=True, kw_only=True)
class Delegation:
    """The credentials with which a server works on a stack in the background. The id is the root stack's."""

    id: str

    details: DelegationDetails = field(default_factory=lambda: DelegationDetails())


SoftwareKind: TypeAlias = Literal["config", "deployment"]


@dataclass(slots=True, kw_only=True)
class Software:
    """A software config or deployment created through the API. Those from templates are stored as records."""

    id: str
    project_id: str
    kind: SoftwareKind
    server_id: str | None = None
    config_id: str | None = None
    created_at: float
    updated_at: float | None = None

    document: Json = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Retained:
    """An object that a stack left in the cloud on purpose. No deletion may destroy it as a side effect."""

    id: str  # the id of the object's former record
    root_id: str
    project_id: str
    physical_id: str
    address: str


class State:
    """One root stack in memory, with its nested stacks, records and intents."""

    def __init__(
        self, root: Stack, stacks: Iterable[Stack] = (), records: Iterable[Record] = (), intents: Iterable[Intent] = ()
    ) -> None:
        self.root = root
        self.stacks = {stack.id: stack for stack in (*stacks, root)}
        self.records: dict[str, Record] = {}
        self.last_serial = 0
        # A digest of the database rows that this state was loaded from. While they are unchanged, the engine can reuse
        # the state instead of loading it again.
        self.fingerprint: bytes | None = None
        self.intents: dict[str, Intent] = {}
        self._intents_of: dict[str | None, list[Intent]] = defaultdict(list)
        for intent in intents:
            self.add_intent(intent)
        self.hidden = NONE_HIDDEN  # the hidden values of all the stack's revisions
        self._by_stack: dict[str, dict[str, list[Record]]] = defaultdict(dict)
        self._watchers: list[set[str]] = []
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.records[record.id] = record
        self.last_serial = max(self.last_serial, record.serial)
        self._by_stack[record.stack_id].setdefault(record.name, []).append(record)
        self.note_change(record)

    def note_change(self, item: Record | Stack) -> None:
        """Call this after changing a record or a stack, so that the indexes follow. Saving it in the journal does."""
        for changed in self._watchers:
            changed.add(item.id)

    def watch(self) -> set[str]:
        """Return a set of all records' and stacks' ids. An id that the caller takes out is put back at each change."""
        self._watchers.append(changed := {*self.records, *self.stacks})
        return changed

    def add_intent(self, intent: Intent) -> None:
        self.intents[intent.id] = intent
        self._intents_of[intent.record_id].append(intent)

    def remove_intent(self, intent: Intent) -> None:
        del self.intents[intent.id]
        self._intents_of[intent.record_id].remove(intent)

    def intents_of(self, record: Record) -> list[Intent]:
        return list(self._intents_of.get(record.id, ()))

    def begin_epoch(self, epoch: int) -> None:
        """Move `last_serial` to a fresh range, so that a new record never gets the serial number of a deleted one.

        `epoch` is a counter that rises each time a process takes ownership of the stack.
        """
        self.last_serial = max(self.last_serial, epoch << 32)

    def add_new(self, record: Record) -> None:
        record.serial = self.last_serial + 1
        self.add(record)

    def remove(self, record: Record) -> None:
        del self.records[record.id]
        named = self._by_stack[record.stack_id]
        named[record.name] = [other for other in named[record.name] if other is not record]

    def copies(self, stack_id: str, name: str) -> list[Record]:
        """Return a resource's records: the current one first, and the others from newest to oldest."""
        found = self._by_stack[stack_id].get(name, [])
        return sorted(found, key=lambda each: (not each.is_current, -each.created_at)) if len(found) > 1 else found

    def within(self, stack_id: str) -> list[Record]:
        return [record for copies in self._by_stack[stack_id].values() for record in copies]

    def beneath(self, record: Record) -> Iterator[Record]:
        """Yield the records inside a nested stack's record, at any depth."""
        if record.is_nested and record.physical_id:
            for inner in self.within(record.physical_id):
                yield inner
                yield from self.beneath(inner)

    def lineage(self, record: Record) -> list[Record]:
        """Return the records of the nested stacks around `record`, outermost first, followed by `record`."""
        stack = self.stacks[record.stack_id]
        if stack.parent_id is None:
            return [record]
        holder = next(each for each in self.copies(stack.parent_id, stack.path[-1]) if each.physical_id == stack.id)
        return [*self.lineage(holder), record]

    def named_by(self, reference: str) -> Record | None:
        """Return the record whose physical id or `get_resource` value is `reference`."""
        newest_first = reversed(self._by_reference.find(reference))
        return max(newest_first, key=lambda each: (not each.is_nested, each.is_current), default=None)

    def with_physical_id(self, id: str) -> list[Record]:
        return [each for each in self._by_reference.find(id) if each.physical_id == id]

    def needing(self, record: Record) -> list[Record]:
        """Return the records of the same stack that depend on `record` directly."""
        return [each for each in self._by_need.find(record.id) if each.stack_id == record.stack_id]

    @cached_property
    def _by_reference(self) -> RecordIndex:
        return RecordIndex(self.records, self.watch(), lambda each: (reveal(each.observed.reference), each.physical_id))

    @cached_property
    def _by_need(self) -> RecordIndex:
        return RecordIndex(self.records, self.watch(), lambda each: each.spec.needs)

    def address(self, record: Record) -> Address:
        return (*self.stacks[record.stack_id].path, record.name)

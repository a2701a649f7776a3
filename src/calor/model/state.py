"""Stacks, their records, and what is stored beside them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final, TypeAlias

from msgspec import Struct

from calor.template.hidden import NONE_HIDDEN
from calor.template.values import MASK, Json, Value, reveal

# Resource names from the root stack down.
Address: TypeAlias = tuple[str, ...]

IN_PROGRESS: Final = "IN_PROGRESS"
COMPLETE: Final = "COMPLETE"
FAILED: Final = "FAILED"


def format_address(address: Address) -> str:
    return "/".join(address)


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass(slots=True, kw_only=True)
class Stack:
    """A root stack, or a scope nested in one."""

    id: str
    root_id: str
    name: str
    project_id: str
    region: str = ""
    cloud: str = ""  # how the user named the cloud
    cloud_id: str = ""  # Of a root: its `KnownCloud`. Empty for the state's own: a server's cloud, or the sandbox.
    parent_id: str | None = None
    action: str = "INIT"
    status: str = COMPLETE
    reason: str = ""
    created_at: float
    updated_at: float | None = None
    deleted_at: float | None = None
    user_name: str = ""
    description: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout_mins: int | None = None
    rollback: bool = False
    # Of a root: the operation that stands, and the revision that it aims at.
    operation_id: str | None = None
    revision_id: str | None = None

    path: list[str] = field(default_factory=list)
    # Of a root: the last revision that was reached, to which a rollback returns.
    good_revision_id: str | None = None
    # name: {"value", "text", "origin"}
    parameters: Json = field(default_factory=dict)
    # name: {"value", "description", "error"}
    outputs: Json = field(default_factory=dict)
    # The resources that its template has, made or not. name: {"type", "needs"}
    declared: Json = field(default_factory=dict)
    # Of a nested stack: the name of its template among the revision's files, or a generated template.
    template: str | Json | None = None

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"

    @property
    def arn(self) -> str:
        return stack_arn(self.project_id, self.name, self.id)


def stack_arn(project_id: str, name: str, id: str) -> str:
    return f"arn:openstack:heat::{project_id}:stacks/{name}/{id}"


@dataclass(slots=True, kw_only=True)
class Override:
    """A property that a restore or an import gave another value than the template's.

    The object keeps that value until the template says something new about the property.
    """

    # What the template said then, with names and with ids; empty if it said nothing. None where that was not
    # recorded, and what the template says next stands in for it.
    stated: list[Value] | None
    actual: Value  # None for no value


class Record(Struct, kw_only=True):
    """One physical object. A resource has several while old and new copies coexist."""

    id: str
    root_id: str
    stack_id: str
    name: str
    type: str  # as the template spells it
    implementation: str  # what that resolved to
    physical_id: str | None = None
    action: str = "INIT"
    status: str = COMPLETE
    reason: str = ""
    created_at: float
    updated_at: float
    is_current: bool = True
    serial: int = 0  # Higher for each new record of a root stack. Clocks cannot tell that: nodes' clocks differ.
    server_id: str | None = None  # of a deployment: the server whose metadata carries it

    physical_name: str = ""
    is_made: bool = False  # its creation completed
    is_external: bool = False
    is_nested: bool = False
    hides_id: bool = False  # its physical id is a hidden value, such as a key pair's name
    # Its action stopped because of something else, so it can carry on.
    was_interrupted: bool = False
    is_unhealthy: bool = False
    is_protected: bool = False
    was_imported: bool = False  # so no rollback deletes it
    was_released: bool = False  # It is external since it was forgotten, so a rollback takes it back.
    # Where it has moved from, which is where running guests look for it. {"address", "stack_id", "stack_name"}
    former_places: list[Json] = []
    properties: Json = {}
    overrides: dict[str, Override] = {}  # by property
    restoration_id: str | None = None  # of the last restore that gave it its data
    # Set on a replacement whose predecessor had to be deleted first: what that one held, such as its boot volume.
    displaced_for: str = ""
    # The target of an unfinished update, and every property that such an update, or lending, may have disturbed.
    pending: Json | None = None
    touched: list[str] = []
    lent: list[list[Value]] = []  # the keys of the claims that it has given up
    # The id that each name first resolved to, by "kind name".
    names: dict[str, str] = {}
    metadata: Json = {}
    update_policy: Json = {}
    deletion_policy: str = "Delete"
    description: str = ""
    hooks: list[str] = []
    attributes: Json = {}
    # What the cloud chose for single values that the template left unstated, by path. None if that was never seen.
    unstated: Json | None = None
    stale: list[str] = []  # attributes to read again
    reference: Value = None
    data: Json = {}
    scratch: Json = {}
    made: dict[str, str] = {}
    started_at: float = 0
    quiet_until: float = 0  # A change that got no reply may land until then, and would undo a later one.
    is_changing: bool = False  # A change may be on its way. Only an owner that died leaves this set.
    # What a dead owner sent may land until then. The same change can go on at once, but another must wait.
    in_doubt_until: float = 0
    # Ids of the sibling records that it uses, and of those it used before the update in progress.
    needs: list[str] = []
    former_needs: list[str] = []

    @classmethod
    def standing_for(cls, implementation: str, physical_id: str) -> Record:
        """One that is never stored, through which a type can look at an object that no stack holds."""
        return cls(
            id="",
            root_id="",
            stack_id="",
            name="",
            type=implementation,
            implementation=implementation,
            physical_id=physical_id,
            is_external=True,
            created_at=0,
            updated_at=0,
        )

    def needs_other_than(self, needs: Collection[str]) -> list[str]:
        """Its `former_needs`, once it needs these."""
        return [id for id in dict.fromkeys([*self.needs, *self.former_needs]) if id not in needs]

    @property
    def has_served(self) -> bool:
        """Whether its object may hold something of value. One whose creation never completed does not."""
        return self.is_made or (self.action == "ADOPT" and self.physical_id is not None)

    @property
    def shown_id(self) -> str | None:
        return MASK if self.hides_id and self.physical_id else self.physical_id

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"


@dataclass(slots=True, kw_only=True)
class Revision:
    """What was asked for. It never changes."""

    id: str
    root_id: str
    created_at: float
    user_name: str = ""

    bundle: Json
    tags: list[str] = field(default_factory=list)
    timeout_mins: int | None = None
    rollback: bool = False
    returns_to: int | None = None  # the number of the revision that it repeats


@dataclass(slots=True, kw_only=True)
class Intent:
    """A request that creates, stored before it is sent and removed once its outcome is known."""

    id: str  # the token
    root_id: str
    project_id: str
    region: str
    # None once its record has stopped waiting for it. What then arrives is swept away.
    record_id: str | None
    sent_at: float

    key: str
    search: Json
    matched_before: list[str] = field(default_factory=list)
    implementation: str | None = None  # the type of what it makes, where that is a resource's own object


class Event(Struct, kw_only=True):
    id: str
    root_id: str
    stack_id: str
    address: str  # of the resource; for an event of a stack itself, of the resource that holds it
    name: str
    type: str
    physical_id: str | None
    action: str
    status: str
    reason: str
    time: float
    is_of_stack: bool = False

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"


@dataclass(slots=True, kw_only=True)
class Message:
    """A row in a root stack's inbox. Anyone may add one; the owner removes it in the commit that gives it effect."""

    id: str
    root_id: str
    kind: str
    created_at: float

    stack_id: str = ""
    name: str = ""
    record_id: str | None = None
    details: Value = None


@dataclass(slots=True, kw_only=True)
class Snapshot:
    id: str
    root_id: str
    name: str | None
    action: str = "CREATE"
    status: str = IN_PROGRESS
    reason: str = ""
    created_at: float

    revision_id: str | None = None
    # address: {"implementation", "saved"}, where the second is what the type needs to restore it.
    resources: Json = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Delegation:
    """What lets a server go on working on a stack after its user's request. Its id is the root stack's."""

    id: str

    details: Json = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Software:
    """A software config or deployment that was made through the API. Those of templates are records."""

    id: str
    project_id: str
    kind: str  # "config" or "deployment"
    server_id: str | None = None
    config_id: str | None = None
    created_at: float
    updated_at: float | None = None

    document: Json = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Retained:
    """An object that a stack has left in the cloud on purpose. No stack may destroy it along with something else."""

    id: str  # of the record that it had
    root_id: str
    project_id: str
    physical_id: str
    address: str


class State:
    """All that is stored of one root stack."""

    def __init__(
        self, root: Stack, stacks: Iterable[Stack] = (), records: Iterable[Record] = (), intents: Iterable[Intent] = ()
    ) -> None:
        self.root = root
        self.stacks = {stack.id: stack for stack in (*stacks, root)}
        self.records: dict[str, Record] = {}
        self.last_serial = 0
        self.fingerprint: bytes | None = None  # of the rows that it was read from
        self.intents = {intent.id: intent for intent in intents}
        self.hidden = NONE_HIDDEN  # what its revisions have hidden
        self._by_stack: dict[str, dict[str, list[Record]]] = defaultdict(dict)
        self._by_reference: dict[str, Record] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.records[record.id] = record
        self.last_serial = max(self.last_serial, record.serial)
        self._by_stack[record.stack_id].setdefault(record.name, []).append(record)

    def begin_epoch(self, epoch: int) -> None:
        """Each owner numbers its records above those of all earlier owners, even the ones that have been deleted."""
        self.last_serial = max(self.last_serial, epoch << 32)

    def add_new(self, record: Record) -> None:
        record.serial = self.last_serial + 1
        self.add(record)

    def remove(self, record: Record) -> None:
        del self.records[record.id]
        named = self._by_stack[record.stack_id]
        named[record.name] = [other for other in named[record.name] if other is not record]

    def copies(self, stack_id: str, name: str) -> list[Record]:
        """A resource's records: the current one first, then the newest."""
        found = self._by_stack[stack_id].get(name, [])
        return sorted(found, key=lambda each: (not each.is_current, -each.created_at)) if len(found) > 1 else found

    def within(self, stack_id: str) -> list[Record]:
        return [record for copies in self._by_stack[stack_id].values() for record in copies]

    def beneath(self, record: Record) -> Iterator[Record]:
        """The records nested in one, at any depth."""
        if record.is_nested and record.physical_id:
            for inner in self.within(record.physical_id):
                yield inner
                yield from self.beneath(inner)

    def lineage(self, record: Record) -> list[Record]:
        """The nested stacks that hold a record, outermost first, and then the record."""
        stack = self.stacks[record.stack_id]
        if stack.parent_id is None:
            return [record]
        holder = next(each for each in self.copies(stack.parent_id, stack.path[-1]) if each.physical_id == stack.id)
        return [*self.lineage(holder), record]

    def named_by(self, reference: str) -> Record | None:
        """The object that has this id, or for which `get_resource` gives this."""
        found = self._by_reference.get(reference)
        if found is None or found.id not in self.records:
            self._by_reference = {
                key: record
                for record in sorted(self.records.values(), key=lambda each: (not each.is_nested, each.is_current))
                for key in (reveal(record.reference), record.physical_id)
                if isinstance(key, str)
            }
        return self._by_reference.get(reference)

    def address(self, record: Record) -> Address:
        return (*self.stacks[record.stack_id].path, record.name)

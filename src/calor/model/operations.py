"""An operation: one accepted request to change a stack, what it may harm, and how far it has got."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NewType

from calor.model.state import SavedResource
from calor.model.statuses import ActionName
from calor.template.values import Json

# One hook of one resource. It is a text because it is stored as the key of a map.
HookKey = NewType("HookKey", str)


def hook_key(stack_id: str, resource_name: str, hook: str) -> HookKey:
    return HookKey(f"{stack_id} {hook} {resource_name}")


class Permission(enum.IntEnum):
    """What may be done to an object. Each level includes those below it."""

    NONE = 0
    INTERRUPT = 1  # detach from it, resize it
    OVERWRITE = 2  # rebuild it, restore a backup over it
    DESTROY = 3


class Grantor(enum.StrEnum):
    """Where a consent comes from."""

    PLAN = "plan"  # A person saw the plan.
    REQUEST = "request"  # It came through Heat's API, which shows no plan.
    ROLLBACK = "rollback"
    SIGNAL = "signal"


@dataclass(slots=True, kw_only=True)
class Consent:
    """The objects that an operation may destroy or interrupt. `plan/consent.py` has the rules."""

    grantor: Grantor = Grantor.REQUEST
    records: dict[str, Permission] = field(default_factory=dict)  # by record id
    # The ids of objects that no stack holds, and that the user agreed to lose along with one of the records'.
    dependents: list[str] = field(default_factory=list)
    # Records with a higher `serial` were made after the request was planned, so they are the operation's own.
    last_serial: int | None = None


@dataclass(slots=True, kw_only=True)
class Bound:
    """The most that an approved plan allows."""

    changes: dict[str, tuple[int, int]]  # by address: how far the action reaches, and its harm
    removals: list[str]  # record ids
    refactorings: list[str] = field(default_factory=list)
    # Of those removals, the ones that were shown to keep or copy the object: their deletion policy, by record id.
    policies: dict[str, str] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)  # those shown as harmless since their creation had not ended


@dataclass(slots=True, kw_only=True)
class Safeguard:
    """What a request states to keep an existing object from being lost. It counts even if the request fails."""

    deletion_policy: str = "Delete"
    is_protected: bool = False


@dataclass(slots=True, kw_only=True)
class Restoration:
    id: str  # Tells this restore from an earlier one of the same snapshot.
    taken_at: float
    resources: dict[str, SavedResource]  # as in `Snapshot`


@dataclass(slots=True, kw_only=True)
class Options:
    """What a request asks for besides its revision."""

    converge: bool = False  # Also put right what differs from the records.
    adopt: Json | None = None  # what abandoning a stack gave, or what was read from Heat
    imports: dict[str, str] = field(default_factory=dict)  # the id or name of an object, by address
    forgets: list[str] = field(default_factory=list)
    unprotect: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)  # the codes of preflight checks that must not stop it
    returns: bool = False  # The revision repeats an earlier one.
    restore: Restoration | None = None
    abandon: bool = False
    force: bool = False  # A deletion gives up on what the cloud will not let go.
    cancelled: bool = False  # It only ends the operation before it.
    snapshot_id: str | None = None  # of the snapshot that it takes
    saved_plan_id: str | None = None

    @property
    def is_takeover(self) -> bool:
        """Whether it adopts a stack that was read from a running Heat."""
        return "stack_id" in (self.adopt or ())


@dataclass(slots=True, kw_only=True)
class Progress:
    needs_preflight: bool = False
    # The root stacks whose deletions it is waiting for. Two stacks must not wait for each other.
    waits_for: list[str] = field(default_factory=list)
    has_unstored_edits: bool = False  # Its moves, imports and forgetting are not in the records yet.
    hooks: dict[HookKey, bool] = field(default_factory=dict)  # whether each hook that was reached has been cleared
    left: list[str] = field(default_factory=list)  # what a forced deletion left in the cloud
    service: list[str] = field(default_factory=list)  # After a failure: what serves again, and what is down.
    from_nothing: bool = False  # It updates a stack that has no objects, as after a create that was rolled back.
    # After a failed update: the ids of the records whose metadata a signal may still refresh. None means all.
    refreshable: list[str] | None = None


@dataclass(slots=True, kw_only=True)
class Operation:
    id: str
    root_id: str
    action: ActionName
    revision_id: str | None  # None: the target is nothing at all
    created_at: float
    deadline: float
    is_done: bool = False
    options: Options = field(default_factory=Options)
    consent: Consent = field(default_factory=Consent)
    bound: Bound | None = None
    # Of an approved plan: by address, digests of the changes made by hand that it showed. None: no check.
    overwrites: dict[str, list[str] | None] | None = None
    safeguards: dict[str, Safeguard] = field(default_factory=dict)  # by record id
    takes_over: list[str] = field(default_factory=list)  # the ids of the existing objects that it imports or adopts
    progress: Progress = field(default_factory=Progress)

"""An operation: one accepted request to change a stack, what it may destroy, and its progress."""

from __future__ import annotations

import enum
from dataclasses import field
from typing import NewType, NotRequired, TypedDict

from calor.classes import dataclass
from calor.model.state import SavedResource
from calor.model.statuses import ActionName
from calor.template.values import Json

# Identifies one hook of one resource. A string, because it is stored as a JSON key.
HookKey = NewType("HookKey", str)


def hook_key(stack_id: str, resource_name: str, hook: str) -> HookKey:
    return HookKey(f"{stack_id} {hook} {resource_name}")


class Permission(enum.IntEnum):
    """What may be done to an object. Each level includes those below it."""

    NONE = 0
    INTERRUPT = 1  # such as a detach or a resize
    OVERWRITE = 2  # such as a rebuild, or restoring a backup over the object
    DESTROY = 3


class Grantor(enum.StrEnum):
    """What gave an operation its consent."""

    PLAN = "plan"  # A user saw the plan.
    REQUEST = "request"  # The request came through Heat's API, which shows no plan.
    ROLLBACK = "rollback"
    SIGNAL = "signal"


@dataclass(slots=True, kw_only=True)
class Consent:
    """The objects that an operation may destroy or interrupt. `plan/consent.py` has the rules."""

    grantor: Grantor = Grantor.REQUEST
    records: dict[str, Permission] = field(default_factory=dict)  # keyed by record id
    # The ids of objects in no stack that the user agreed to lose as a side effect of deleting the records.
    dependents: list[str] = field(default_factory=list)
    # The highest `Record.serial` when the request was planned. A record with a higher one was created by this
    # operation.
    last_serial: int | None = None


@dataclass(slots=True, kw_only=True)
class Bound:
    """The limits of an approved plan. The engine refuses any step that exceeds them."""

    # For each address, how drastic the planned change is: the rank of its action (a replacement ranks above an update),
    # and its `Harm`.
    changes: dict[str, tuple[int, int]]
    removals: list[str]  # the ids of the records that may be deleted
    refactorings: list[str] = field(default_factory=list)
    # Maps a record's id to Retain or Snapshot, if the plan showed that the record is removed under that policy.
    policies: dict[str, str] = field(default_factory=dict)
    # The ids of the records whose deletion was shown as harmless, because their objects were not fully created. If such
    # an object is completed before the plan is approved, the plan is refused.
    unfinished: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Safeguard:
    """The deletion policy and protection that a request gives an existing object.

    They take effect even if the operation fails before it reaches that object.
    """

    deletion_policy: str = "Delete"
    is_protected: bool = False
    is_no_longer_disposable: bool = False


@dataclass(slots=True, kw_only=True)
class Restoration:
    id: str  # distinguishes this restore from an earlier one of the same snapshot
    taken_at: float
    resources: dict[str, SavedResource]  # as in `Snapshot`


@dataclass(slots=True, kw_only=True)
class Target:
    """The nested stack that a request was made of."""

    stack_id: str
    rolls_back_to: str | None = None  # for an update: the root's revision before it
    keeps_values: bool = False  # for an update: use the values that the parent last gave, and don't evaluate them again


@dataclass(slots=True, kw_only=True)
class Selection:
    """The part of a stack that an update with `--only` changes. It is stored for when the update resumes."""

    addresses: list[str]  # the resources that were named and those that they need, each with all that is nested in it
    lingering: list[str] = field(default_factory=list)  # as in `Plan`


class RuleSet(TypedDict):
    """Policies in Rego that are compiled together."""

    modules: dict[str, str]  # each file's text, keyed by the name to show
    data: Json  # what the rules find under `data`
    cloud: NotRequired[str]  # the user's name for the cloud, which the rules find in `input.cloud`


@dataclass(slots=True, kw_only=True)
class Options:
    """What a request asks for besides its revision."""

    converge: bool = False  # Also repair drift between the cloud and the records.
    adopt: Json | None = None  # adoption data, from an abandoned stack or read from Heat
    imports: dict[str, str] = field(default_factory=dict)  # the id or name of an object, keyed by address
    forgets: list[str] = field(default_factory=list)
    # The addresses to replace on purpose. Only records with a `serial` up to the given one are replaced, so a resumed
    # operation does not replace its own replacement. A rollback returns to those records.
    replaces: dict[str, int] = field(default_factory=dict)
    only: list[str] = field(default_factory=list)  # the addresses that the user limited the update to
    selection: Selection | None = None  # what `only` comes to; set by the first plan
    unprotect: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)  # codes of preflight errors to treat as warnings
    policies: list[RuleSet] = field(default_factory=list)  # the user's own; a server's are in `PlanInputs`
    returns: bool = False  # True if the user asked to go back to an earlier revision, as with `calor rollback`.
    restore: Restoration | None = None
    abandon: bool = False
    force: bool = False  # A deletion skips the objects that the cloud refuses to delete.
    cancelled: bool = False  # This operation only cancels the previous one.
    snapshot_id: str | None = None  # the snapshot that the operation takes
    saved_plan_id: str | None = None
    target: Target | None = None  # If set, the operation changes nothing outside this nested stack.

    @property
    def is_takeover(self) -> bool:
        """Whether the operation adopts a stack that was read from a running Heat."""
        return "stack_id" in (self.adopt or ())


@dataclass(slots=True, kw_only=True)
class Progress:
    needs_preflight: bool = False
    # The ids of the root stacks whose deletions this operation waits for. Stored to detect deadlocks.
    waits_for: list[str] = field(default_factory=list)
    has_unstored_edits: bool = False  # True until the operation's moves, imports and forgets are stored.
    hooks: dict[HookKey, bool] = field(default_factory=dict)  # whether each hook that was reached has been cleared
    left: list[str] = field(default_factory=list)  # what a forced deletion left in the cloud
    # After a failure: status lines on what works again and what is down.
    service: list[str] = field(default_factory=list)
    deleted_first: list[str] = field(default_factory=list)  # the addresses of objects deleted before the clean-up
    from_nothing: bool = False  # True for an update of a stack with no objects, as after a rolled-back create.
    # After a failed update: the ids of the records whose metadata a signal may still refresh. None means all.
    refreshable: list[str] | None = None


@dataclass(slots=True, kw_only=True)
class Operation:
    id: str
    root_id: str
    action: ActionName
    revision_id: str | None  # None if the operation has no template to reach, as in a deletion
    created_at: float
    deadline: float
    is_done: bool = False
    user_name: str | None = None  # who asked for it; None for an automatic rollback
    request_digest: str | None = None  # Set if the client may send the request again; see `changes/repeats.py`.
    options: Options = field(default_factory=Options)
    consent: Consent = field(default_factory=Consent)
    bound: Bound | None = None
    # For each address, the digests of the manual changes that the user agreed to overwrite. A step fails if it would
    # overwrite any other. None, for the whole map or for one address, turns that check off.
    overwrites: dict[str, list[str] | None] | None = None
    safeguards: dict[str, Safeguard] = field(default_factory=dict)  # keyed by record id
    takes_over: list[str] = field(default_factory=list)  # the ids of the existing objects to import or adopt
    progress: Progress = field(default_factory=Progress)

"""The results of the checks that run after planning, such as quota. These types appear as they are in a plan's JSON."""

from typing import Literal, TypedDict

from calor.template.values import Json, Value


class ProtectionChanges(TypedDict):
    """The addresses that gain or lose protection. The stack's own address is ""."""

    added: list[str]
    lifted: list[str]


class SettingChange(TypedDict):
    name: str
    old: Value
    new: Value


class RemovedMembers(TypedDict):
    address: str  # the group's address
    indexes: list[str]


class OutsideUser(TypedDict):
    """An object outside the stack that uses one which the plan removes."""

    address: str  # the address of the stack's resource that this object uses
    kind: str
    id: str
    name: str | None
    stack: str | None  # the stack that owns this object, if any; `resource` is its resource there
    resource: str | None
    effect: Literal["blocks", "may block", "destroyed", "detached", "dropped"]
    certain: bool


class QuotaNeed(TypedDict):
    service: str
    name: str
    project: str | None
    needed: int
    least: int
    free: int | None
    limit: int | None
    fits: bool | None
    certain: bool


class NotChecked(TypedDict):
    """The addresses of the resources whose types do not declare `quota` or `dependents`."""

    quota: list[str]
    dependents: list[str]


class ExistingObject(TypedDict):
    """An object that no stack has, and that a new stack would make a second of."""

    address: str | None  # the resource that would have its name, if the template still has that
    kind: str
    id: str
    name: str


class PlannedOutput(TypedDict):
    name: str
    old: Value
    new: Value
    changes: bool  # True too if it only may change
    known: bool
    secret: bool
    removed: bool
    error: str | None
    taken_by: list[dict[str, str]] | None  # each `stack` and `parameter`; None if the other stacks were not searched


class Findings(TypedDict, total=False):
    output_values: list[PlannedOutput]
    protection: ProtectionChanges
    outputs: list[str]  # the names of the outputs that are added, removed or changed
    settings: list[SettingChange]
    removed_members: list[RemovedMembers]
    outside_users: list[OutsideUser]
    quota: list[QuotaNeed]
    quota_uncounted: list[str]  # the addresses whose quota needs are not known yet
    not_checked: NotChecked  # absent if everything was checked
    drift: list[Json]  # as in the drift report; absent if the cloud was not read
    not_compared: list[str]  # the addresses whose objects only their owners can see; absent if there are none
    existing_objects: list[ExistingObject]
    policies: list[str]  # the names of the user's policy files that the plan was checked against

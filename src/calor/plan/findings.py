"""What is learnt after planning, of the cloud and of the last revision. Each key becomes a part of the plan's JSON."""

from typing import Literal, TypedDict

from calor.template.values import Value


class ProtectionChanges(TypedDict):
    """Addresses. That of the stack is empty."""

    added: list[str]
    lifted: list[str]


class SettingChange(TypedDict):
    name: str
    old: Value
    new: Value


class RemovedMembers(TypedDict):
    address: str  # of a group
    indexes: list[str]


class OutsideUser(TypedDict):
    """An object outside the stack that uses one which the plan removes."""

    address: str  # of the resource that it uses
    kind: str
    id: str
    name: str | None
    stack: str | None  # With `resource`, who holds it.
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
    """The addresses of the resources whose types do not declare these."""

    quota: list[str]
    dependents: list[str]


class Findings(TypedDict, total=False):
    protection: ProtectionChanges
    outputs: list[str]  # the names of those that are added, removed or rewritten
    settings: list[SettingChange]
    removed_members: list[RemovedMembers]
    outside_users: list[OutsideUser]
    quota: list[QuotaNeed]
    quota_uncounted: list[str]  # the addresses whose needs cannot be told yet
    not_checked: NotChecked  # only if there is any

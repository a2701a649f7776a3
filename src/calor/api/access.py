"""Who may do what. Every decision about a caller is made here."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING

from calor.api.errors import Fault

if TYPE_CHECKING:
    from calor.api.identity import Caller


class Role(enum.IntEnum):
    """Each includes those before it, as Keystone's default roles do."""

    READER = 1
    MEMBER = 2
    ADMIN = 3


def holds(caller: Caller, role: Role) -> bool:
    return any(each.name.lower() in caller.roles for each in Role if each >= role)


def require(caller: Caller, role: Role) -> None:
    if not holds(caller, role):
        message = f"You are not authorized to complete this action. It needs the {role.name.lower()} role."
        raise Fault(403, message, "Forbidden")


def authorize(caller: Caller, role: Role, path: dict[str, str]) -> None:
    """Whether a caller may use a route at all. What it then finds is bounded by `visible_project`."""
    if path["tenant_id"] != caller.project_id and not holds(caller, Role.ADMIN):
        raise Fault(403, "Access was denied to this resource. The token is not for the project in the URL.")
    require(caller, role)


def visible_project(caller: Caller) -> str | None:
    """The project whose things a caller can find; None for all of them."""
    return None if holds(caller, Role.ADMIN) else caller.project_id

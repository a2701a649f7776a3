"""Who may do and see what. Every decision about a caller is made here."""

from __future__ import annotations

import enum
from dataclasses import replace
from typing import TYPE_CHECKING

from calor.api.encoding import Document, encode
from calor.api.errors import Fault
from calor.engine.installation import Installation
from calor.engine.secrets import without_signatures
from calor.service.disclosure import ReadersView, Sensitive
from calor.template.values import Value
from calor.types.restricted import needs_admin

if TYPE_CHECKING:
    from calor.api.identity import Caller


class Role(enum.IntEnum):
    """Each role includes those before it, as Keystone's default roles do."""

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
    """Raise unless the caller may use a route. `visible_project` then limits what the route finds."""
    if not caller.project_id:  # Otherwise the administrator of one domain could reach every domain's stacks.
        raise Fault(403, "Access was denied to this resource. The token must be scoped to a project.", "Forbidden")
    if path["tenant_id"] != caller.project_id and not holds(caller, Role.ADMIN):
        raise Fault(403, "Access was denied to this resource. The token is not for the project in the URL.")
    require(caller, role)


def visible_project(caller: Caller) -> str | None:
    """The project whose things a caller can find; None for all of them."""
    return None if holds(caller, Role.ADMIN) else caller.project_id


def may_use_type(caller: Caller, installation: Installation, name: str) -> bool:
    return holds(caller, Role.ADMIN) or not needs_admin(name, installation.admin_types)


def sees_secrets(caller: Caller) -> bool:
    return holds(caller, Role.MEMBER)


def planning_installation(caller: Caller, installation: Installation) -> Installation:
    """The installation to plan with. For a caller with only the reader role, it withholds stored secrets.

    Otherwise a reader could see a secret by previewing a template that reads it.
    """
    return installation if sees_secrets(caller) else replace(installation, is_for_reader=True)


def visible_json(caller: Caller, installation: Installation, body: Value, repeats: bool = False) -> Document:
    """A reply's body as JSON, with the secrets that this caller may not see masked.

    This blocks. See `encode` for `repeats`.
    """
    view = None if sees_secrets(caller) else ReadersView(installation)

    def chosen(part: object) -> Value:
        if not isinstance(part, Sensitive):
            raise TypeError(f"A reply cannot hold a {type(part).__name__}")
        return part.for_readers(view) if view else part.for_members()

    # Also mask credentials by their format. A value that is not marked as secret may still hold one, such as another
    # stack's signed URL that was passed in as a parameter.
    return encode(body, chosen, without_signatures if view else str, repeats=repeats)

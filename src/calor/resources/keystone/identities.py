"""Users, groups and roles."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from calor.cloud.collection import keystone
from calor.resources.keystone import lookups
from calor.resources.keystone.base import DESCRIPTION, DOMAIN, ENABLED, NAME, InDomain, KeystoneType
from calor.resources.keystone.grants import ROLES, Grants, only_adds, role_problems
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Instance
from calor.types.linked import LinkedType, Links, call_on
from calor.types.renamable import RenamableType
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Harm, Prop, naming

_USERS, _GROUPS = keystone("user"), keystone("group")


class _Memberships(Links):
    async def present(self, obj: Instance) -> Json:
        return dict.fromkeys(group["id"] for group in (await call_on(obj, _USERS, "GET", "groups"))["groups"])

    async def _call(self, obj: Instance, method: str, group: str) -> None:
        await obj.cloud.call("identity", method, f"{_GROUPS.url(group)}/users/{quote(obj.id or '', safe='')}")

    async def add(self, obj: Instance, entries: Json) -> None:
        for group in entries:
            await self._call(obj, "PUT", group)

    async def remove(self, obj: Instance, key: str) -> None:
        await self._call(obj, "DELETE", key)


class _RoleHolder(InDomain, LinkedType):
    def problems(self, props: Json) -> Iterable[Invalid]:
        return role_problems(props)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return IN_PLACE if only_adds(name, old, new) else super().effect(name, old, new)


class User(_RoleHolder):
    """A Keystone user, with its groups and roles.

    A change of `domain` is refused in the plan. Unlike in Heat, removing `password`, `email` or `default_project`
    leaves the user without one.
    """

    name = "OS::Keystone::User"
    api = _USERS
    lookup = lookups.USER
    loss = Harm.DATA_LOSS  # Deleting a user deletes its credentials and trusts.
    holds = "the user's credentials and trusts"
    links: ClassVar = (_Memberships("groups"), Grants("roles", "user"))
    properties = {
        "name": NAME,
        "domain": DOMAIN,
        "description": replace(DESCRIPTION, default=""),
        "enabled": ENABLED,
        "email": Prop("string", "Its email address.", change=IN_PLACE),
        "password": Prop("string", "Its password. A change revokes its tokens.", change=INTERRUPTS, secret=True),
        "default_project": replace(
            naming("keystone.project", "The project that a login gets if it names none."),
            change=IN_PLACE,
            sent_as="default_project_id",
        ),
        "groups": Prop(
            "list",
            "The groups that it belongs to.",
            change=INTERRUPTS,
            items=naming("keystone.group", "A group."),
            unordered=True,
            sent_as="",
        ),
        "roles": ROLES,
    }
    attributes = {
        "name": Attr("string", "Its name."),
        "default_project_id": Attr(
            "string", "The id of its default project.", changes_with=["default_project"], echoes=["default_project"]
        ),
        "domain_id": Attr("string", "The id of its domain."),
        "enabled": Attr("boolean", "Whether it can log in."),
        "password_expires_at": Attr("string", "When its password expires, if ever.", changes_with=["password"]),
        "show": SHOW,
    }


class Group(_RoleHolder):
    """A Keystone group, with the roles that its members get.

    A change of `domain` is refused in the plan.
    """

    name = "OS::Keystone::Group"
    api = _GROUPS
    lookup = lookups.GROUP
    name_limit = 64
    links: ClassVar = (Grants("roles", "group"),)
    properties = {"name": NAME, "domain": DOMAIN, "description": replace(DESCRIPTION, default=""), "roles": ROLES}


class Role(KeystoneType, RenamableType):
    """A Keystone role, for the whole cloud or for one domain.

    Other resources of the same stack take it with `get_resource`, since a plain name means a role that already exists.
    """

    name = "OS::Keystone::Role"
    api = keystone("role")
    found_by = filters = ("name", "domain_id")
    properties = {
        "name": NAME,
        "domain": replace(naming("keystone.domain", "The one domain that has it, if not all."), sent_as="domain_id"),
    }

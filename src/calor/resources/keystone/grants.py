"""Roles that a user or a group has on projects and domains."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from calor.classes import dataclass
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, Value, is_known, reveal
from calor.types.contract import Claim, Instance
from calor.types.dependents import NO_DEPENDENTS
from calor.types.linked import Links, LinksOnlyType
from calor.types.schema import IN_PLACE, INTERRUPTS, Effect, Prop, naming
from calor.types.usage import NO_QUOTA

ROLES = Prop(
    "list",
    "The roles that it has, each on one project or one domain.",
    change=INTERRUPTS,
    unordered=True,
    sent_as="",
    items=Prop(
        "map",
        keys={
            "role": replace(naming("keystone.role", "The role."), required=True),
            "project": naming("keystone.project", "The project on which it has the role."),
            "domain": naming("keystone.domain", "The domain on which it has the role."),
        },
    ),
)


def _path(scope: str, scope_id: str, kind: str, holder: str, role: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in (f"{scope}s", scope_id, f"{kind}s", holder, "roles", role))


def _paths(kind: str, holder: Value, roles: Value) -> list[str]:
    """The API path of each role assignment whose values are known."""
    return [
        _path(scope, each[scope], kind, holder, each["role"])
        for each in (roles if isinstance(roles, list) else ())
        for scope in ("project", "domain")
        if is_known([holder, each]) and scope in each
    ]


def role_problems(props: Json) -> Iterable[Invalid]:
    if isinstance(roles := props.get("roles"), list):
        for index, each in enumerate(roles):
            if not isinstance(each, dict):
                continue
            if "project" not in each and "domain" not in each:
                yield Invalid(
                    "missing-property", "Either project or domain must be specified for a role", "roles", index
                )
            elif "project" in each and "domain" in each and is_known([each["project"], each["domain"]]):
                yield exclusive(["project", "domain"], "roles", index)


def only_adds(name: str, old: Json, new: Json) -> bool:
    """Whether a change to `roles` or `groups` only adds entries, so that nobody loses access."""
    kept = new.get(name) or []
    return name in ("roles", "groups") and isinstance(kept, list) and all(each in kept for each in old.get(name) or ())


@dataclass(frozen=True)
class Grants(Links):
    """The roles of the resource's own user or group. Keys are the grants' URLs."""

    kind: str

    def holder(self, obj: Instance, props: Json) -> Value:
        return obj.id

    def wanted(self, obj: Instance, props: Json) -> Json:
        return dict.fromkeys(_paths(self.kind, self.holder(obj, props), props.get("roles")))

    async def present(self, obj: Instance) -> Json:
        holder = self.holder(obj, obj.props)
        reply = await obj.cloud.call("identity", "GET", "/role_assignments", query={f"{self.kind}.id": holder})
        return dict.fromkeys(
            _path(scope, each["scope"][scope]["id"], self.kind, holder, each["role"]["id"])
            for each in reply["role_assignments"]
            for scope in ("project", "domain")
            if scope in each["scope"] and "OS-INHERIT:inherited_to" not in each["scope"]
        )

    async def add(self, obj: Instance, entries: Json) -> None:
        for path in entries:
            await obj.cloud.call("identity", "PUT", path)

    async def remove(self, obj: Instance, key: str) -> None:
        await obj.cloud.call("identity", "DELETE", key)


class _Assigned(Grants):
    """The roles of the user or group that a role assignment resource names."""

    def holder(self, obj: Instance, props: Json) -> Value:
        return props[self.kind]

    async def remove(self, obj: Instance, key: str) -> None:
        # Keep the role if it has moved to the `roles` property of the user's or group's own resource.
        holder = obj.peer(key.split("/")[4])
        if not (holder and key in _paths(self.kind, holder.id, reveal(holder.props).get("roles"))):
            await super().remove(obj, key)


class _RoleAssignment(LinksOnlyType):
    service = "identity"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    referenced_by_name = True
    links: ClassVar[Grants]

    def problems(self, props: Json) -> Iterable[Invalid]:
        return role_problems(props)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return IN_PLACE if only_adds(name, old, new) else super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        kind = self.links.kind
        paths = _paths(kind, props.get(kind), props.get("roles"))
        return [Claim(("grant", path), "roles", f"a role of the {kind}") for path in paths]


def _holder(kind: str) -> Prop:
    return replace(naming(f"keystone.{kind}", f"The {kind} that gets the roles."), required=True, change=INTERRUPTS)


class UserRoleAssignment(_RoleAssignment):
    """Gives a user roles on projects and domains.

    Unlike in Heat, a role that the user already had is not taken away with the resource, and a change of `user` moves
    the roles to the new one.
    """

    name = "OS::Keystone::UserRoleAssignment"
    links = _Assigned("roles", "user")
    properties = {"user": _holder("user"), "roles": ROLES}


class GroupRoleAssignment(_RoleAssignment):
    """Gives a group roles on projects and domains.

    Unlike in Heat, a role that the group already had is not taken away with the resource, and a change of `group`
    moves the roles to the new one.
    """

    name = "OS::Keystone::GroupRoleAssignment"
    links = _Assigned("roles", "group")
    properties = {"group": _holder("group"), "roles": ROLES}

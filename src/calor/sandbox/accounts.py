"""The fixed users, projects and roles."""

from collections.abc import Mapping
from dataclasses import dataclass

PROJECT_IDS = {
    "admin": "ad3100000000400080000000000000a1",
    "demo": "de3000000000400080000000000000a2",
    "alt_demo": "a17de300000040008000000000000fa3",
    "service": "5e471ce0000040008000000000000fa4",
}
ROLE_IDS = {
    "reader": "401e00000000400080000000000000c1",
    "member": "401e00000000400080000000000000c2",
    "manager": "401e00000000400080000000000000c3",
    "admin": "401e00000000400080000000000000c4",
    "service": "401e00000000400080000000000000c5",
}
_RANKS = ("reader", "member", "manager", "admin")


def with_implied(roles: list[str]) -> list[str]:
    """The roles with those that they imply: a higher role includes every lower one."""
    highest = max((_RANKS.index(role) for role in roles if role in _RANKS), default=-1)
    return [*_RANKS[: highest + 1], *(role for role in roles if role not in _RANKS)]


@dataclass(frozen=True)
class Account:
    username: str
    password: str
    project_name: str
    user_id: str
    roles: tuple[str, ...]

    @property
    def project_id(self) -> str:
        return PROJECT_IDS[self.project_name]


ACCOUNTS: Mapping[str, Account] = {
    name: Account(name, "sandbox-password", project, user_id, tuple(with_implied(roles)))
    for name, project, user_id, roles in (
        ("demo", "demo", "05e400000000400080000000000000b1", ["member"]),
        ("alt_demo", "alt_demo", "05e400000000400080000000000000b2", ["member"]),
        ("admin", "admin", "05e400000000400080000000000000b3", ["admin"]),
        ("service", "service", "05e400000000400080000000000000b4", ["admin", "service"]),
        ("reader", "demo", "05e400000000400080000000000000b5", ["reader"]),
    )
}
USERS = {account.user_id: account for account in ACCOUNTS.values()}

"""What the front and a worker send each other."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from calor.api.call import Work
from calor.api.identity import Caller, TokenLogin
from calor.model import RuleSet, Stack
from calor.server.config import Config


class Setup(Struct, frozen=True):
    """All that a worker needs to start. It reads no settings itself, since their files may have changed."""

    config: Config
    folder: Path
    base_url: str
    sandbox: bool
    policies: RuleSet | None


class Asked(Struct, frozen=True):
    """A request that the front has authorized."""

    work: Work
    caller: Caller  # without its `cloud`
    login: TokenLogin
    base_url: str
    path: dict[str, str]
    query: list[tuple[str, str]]
    fetched: dict[str, str]


class Answered(Struct, frozen=True):
    """A reply. Unless its `body` is here, the worker keeps the chunks for the front to fetch."""

    status: int
    headers: dict[str, str]
    body: bytes | None
    sizes: list[int]
    order: list[int]


def stub_of(root: Stack) -> Stack:
    """Enough of a stack to look after its credentials. The whole may be very large."""
    return Stack(id=root.id, root_id=root.id, name=root.name, project_id=root.project_id, created_at=root.created_at)

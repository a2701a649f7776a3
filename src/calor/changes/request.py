"""What a user asks of a stack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from calor.model import Options
from calor.template.bundle import SourceDocument
from calor.template.values import Json

PREVIOUS = 0  # as a revision's number


@dataclass(frozen=True)
class Waivers:
    """What may not stop this one change."""

    ignore: Sequence[str] = ()  # the codes of the checks against the cloud
    unprotect: Sequence[str] = ()  # addresses


@dataclass(frozen=True)
class CreateOrUpdate:
    """What a stack should be. With `existing`, whatever is not given here stays as it is."""

    template: SourceDocument | None = None
    files: dict[str, str] | None = None
    layers: Sequence[SourceDocument] = ()
    existing: bool = False
    cleared: Sequence[str] = ()  # parameters that go back to their defaults
    tags: Sequence[str] | None = None
    timeout_mins: int | None = None
    rollback: bool | None = None
    converge: bool = False  # also put right what differs from the records
    adopt: Json | None = None  # what abandoning a stack gave, or what was read from Heat
    revision: int | None = None  # the number of the revision that `existing` keeps, if not the present one
    imports: Mapping[str, str] = field(default_factory=dict)  # the id or name of an object, by address
    forgets: Sequence[str] = ()
    waivers: Waivers = Waivers()
    saved: Json | None = None  # a saved plan, which stands for all the rest

    @property
    def heat_id(self) -> str | None:
        """The id of the stack that it takes over, if it does."""
        return (self.adopt or {}).get("stack_id")

    @property
    def options(self) -> Options:
        return Options(
            converge=self.converge,
            adopt=self.adopt,
            returns=self.revision is not None,
            imports=dict(self.imports),
            forgets=list(self.forgets),
            unprotect=list(self.waivers.unprotect),
            ignore=list(self.waivers.ignore),
        )


@dataclass(frozen=True)
class Deletion:
    abandon: bool = False  # the stack is only forgotten
    waivers: Waivers = Waivers()
    force: bool = False  # give up on what the cloud will not let go


@dataclass(frozen=True)
class Restore:
    snapshot_id: str


@dataclass(frozen=True)
class Action:
    name: Literal["SUSPEND", "RESUME", "CHECK"]


@dataclass(frozen=True)
class TakeSnapshot:
    name: str | None = None


@dataclass(frozen=True)
class Cancel:
    rollback: bool


@dataclass(frozen=True)
class ChangeRequest:
    name: str
    change: CreateOrUpdate | Deletion | Restore | Action | TakeSnapshot | Cancel
    stack_id: str | None = None  # Without it, the stack is the one of that name in the user's project.
    must_be_new: bool = False

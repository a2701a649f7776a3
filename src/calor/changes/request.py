"""The requests that a user can make to change a stack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

from calor.classes import dataclass
from calor.model import Options, RuleSet
from calor.template.bundle import SourceDocument
from calor.template.values import Json

PREVIOUS = 0  # a revision number that means the last completed revision before the current one
# When a plan compares every object with its record. "if-unchanged" does so only if the plan changes no resource.
DriftCheck: TypeAlias = Literal["always", "if-unchanged", "never"]


@dataclass(frozen=True)
class Waivers:
    """The checks and protections that the user has switched off for this one request."""

    ignore: Sequence[str] = ()  # codes of preflight errors to treat as warnings
    unprotect: Sequence[str] = ()  # addresses of resources whose protection is lifted


@dataclass(frozen=True)
class EditedText:
    name: str
    text: str | None = field(repr=False)  # None removes the document


@dataclass(frozen=True)
class Edit:
    """Changes to a stack's documents, in the masked form in which they are shown, and the values that were typed."""

    template: EditedText | None = None
    files: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    environments: Sequence[EditedText] = ()
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    cleared: Sequence[str] = ()  # parameters that go back to their environments' values, or else to their defaults


@dataclass(frozen=True)
class CreateOrUpdate:
    """A request to create or update a stack. With `existing`, anything not given here keeps its current value."""

    template: SourceDocument | None = None
    files: dict[str, str] | None = None
    layers: Sequence[SourceDocument] = ()
    existing: bool = False
    cleared: Sequence[str] = ()  # parameters that go back to their defaults
    tags: Sequence[str] | None = None
    timeout_mins: int | None = None  # 0 clears it
    rollback: bool | None = None
    converge: bool = False  # also repair drift between the cloud and the records
    adopt: Json | None = None  # adoption data, from an abandoned stack or read from Heat
    revision: int | None = None  # the number of an earlier revision to start from, instead of the current one
    imports: Mapping[str, str] = field(default_factory=dict)  # the id or name of an object, keyed by address
    forgets: Sequence[str] = ()
    waivers: Waivers = Waivers()
    replaces: Sequence[str] = ()  # addresses of resources to replace, even if they have not changed
    only: Sequence[str] = ()  # if given, the addresses of the resources to change, along with what they need
    saved: Json | None = None  # a saved plan; of the fields above, only `layers` counts, for other stacks' outputs
    policies: Sequence[RuleSet] = ()  # rules that the plan must pass
    drift: DriftCheck = "never"
    edit: Edit | None = None  # in place of `template`, `files`, `layers` and `cleared`

    @property
    def heat_id(self) -> str | None:
        """The id of the Heat stack that this request takes over, or None."""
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
            policies=list(self.policies),
        )


@dataclass(frozen=True)
class Deletion:
    abandon: bool = False  # forget the stack, and leave its objects in the cloud
    waivers: Waivers = Waivers()
    force: bool = False  # skip the objects that the cloud refuses to delete
    policies: Sequence[RuleSet] = ()  # rules that the plan must pass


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
    stack_id: str | None = None  # If None, the stack is found by name in the user's project.
    must_be_new: bool = False

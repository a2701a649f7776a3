"""A record: all that calor remembers of one physical object."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict

from msgspec import Struct, field, structs

from calor.model.reasons import Reason, ReasonDetails, ReasonKind
from calor.model.statuses import COMPLETE, ActionName, Status
from calor.template.values import MASK, Json, Value


@dataclass(slots=True, kw_only=True)
class Override:
    """A property that a restore or an import gave another value than the template's.

    The object keeps that value until the template says something new about the property.
    """

    # What the template said then, with names and with ids; empty if it said nothing. None where that was not
    # recorded, and what the template says next stands in for it.
    stated: list[Value] | None
    actual: Value  # None for no value


class FormerPlace(TypedDict):
    address: list[str]
    stack_id: str
    stack_name: str


class Origin(Struct, kw_only=True):
    """How the stack came by an object."""

    is_made: bool = False  # its creation completed
    is_external: bool = False
    was_imported: bool = False  # so no rollback deletes it
    was_released: bool = False  # It is external since it was forgotten, so a rollback takes it back.
    # Where it has moved from, which is where running guests look for it.
    former_places: list[FormerPlace] = []
    restoration_id: str | None = None  # of the last restore that gave it its data


class Spec(Struct, kw_only=True):
    """What the template said of an object when its last step completed."""

    properties: Json = {}
    overrides: dict[str, Override] = {}  # by property
    # The id that each name first resolved to, by "kind name".
    names: dict[str, str] = {}
    metadata: Json = {}
    update_policy: Json = {}
    deletion_policy: str = "Delete"
    description: str = ""
    hooks: list[str] = []
    is_protected: bool = False
    # Ids of the sibling records that it uses, and of those it used before the update in progress.
    needs: list[str] = []
    former_needs: list[str] = []


class Observed(Struct, kw_only=True):
    """What was last learnt of an object, from the cloud or from a user."""

    attributes: Json = {}
    stale: list[str] = []  # attributes to read again
    reference: Value = None
    # What the cloud chose for single values that the template left unstated, by path. None if that was never seen.
    unstated: Json | None = None
    is_unhealthy: bool = False


class TypeNotes(Struct, kw_only=True):
    """What an object's type has stored about it."""

    data: Json = {}
    scratch: Json = {}
    made: dict[str, str] = {}


class StepProgress(Struct, kw_only=True):
    """How far an unfinished step has got, so that it can carry on or be undone."""

    # Its action stopped because of something else, so it can carry on.
    was_interrupted: bool = False
    started_at: float = 0
    # The target of an unfinished update, and every property that such an update, or lending, may have disturbed.
    pending: Json | None = None
    touched: list[str] = []
    lent: list[list[Value]] = []  # the keys of the claims that it has given up
    # Set on a replacement whose predecessor had to be deleted first: what that one held, such as its boot volume.
    displaced_for: str = ""
    is_changing: bool = False  # A change may be on its way. Only an owner that died leaves this set.
    quiet_until: float = 0  # A change that got no reply may land until then, and would undo a later one.
    # What a dead owner sent may land until then. The same change can go on at once, but another must wait.
    in_doubt_until: float = 0


class Record(Struct, kw_only=True):
    """One physical object. A resource has several while old and new copies coexist."""

    id: str
    root_id: str
    stack_id: str
    name: str
    type: str  # as the template spells it
    implementation: str  # what that resolved to
    physical_id: str | None = None
    action: ActionName = "INIT"
    status: Status = COMPLETE
    reason: str = ""
    reason_kind: ReasonKind = "transition"
    reason_details: ReasonDetails | None = None
    created_at: float
    updated_at: float
    is_current: bool = True
    serial: int = 0  # Higher for each new record of a root stack. Clocks cannot tell that: nodes' clocks differ.
    server_id: str | None = None  # of a deployment: the server whose metadata carries it

    physical_name: str = ""
    is_nested: bool = False
    hides_id: bool = False  # its physical id is a hidden value, such as a key pair's name

    # A row holds the fields of these groups side by side, so no two may have the same name.
    origin: Origin = field(default_factory=Origin)
    spec: Spec = field(default_factory=Spec)
    observed: Observed = field(default_factory=Observed)
    notes: TypeNotes = field(default_factory=TypeNotes)
    progress: StepProgress = field(default_factory=StepProgress)

    @classmethod
    def standing_for(cls, implementation: str, physical_id: str) -> Record:
        """One that is never stored, through which a type can look at an object that no stack holds."""
        return cls(
            id="",
            root_id="",
            stack_id="",
            name="",
            type=implementation,
            implementation=implementation,
            physical_id=physical_id,
            origin=Origin(is_external=True),
            created_at=0,
            updated_at=0,
        )

    def copy(self) -> Record:
        """One whose fields can be set without changing this one. Its lists and maps are still shared."""
        return structs.replace(
            self,
            origin=structs.replace(self.origin),
            spec=structs.replace(self.spec),
            observed=structs.replace(self.observed),
            notes=structs.replace(self.notes),
            progress=structs.replace(self.progress),
        )

    def settled_at(self, properties: Json) -> Record:
        """A copy as it would be after a completed update to these properties."""
        settled = self.copy()
        settled.spec.properties, settled.progress.pending = properties, None
        return settled

    def needs_other_than(self, needs: Collection[str]) -> list[str]:
        """Its `former_needs`, once it needs these."""
        return [id for id in dict.fromkeys([*self.spec.needs, *self.spec.former_needs]) if id not in needs]

    @property
    def has_served(self) -> bool:
        """Whether its object may hold something of value. One whose creation never completed does not."""
        return self.origin.is_made or (self.action == "ADOPT" and self.physical_id is not None)

    @property
    def status_reason(self) -> Reason:
        return Reason(self.reason_kind, self.reason, self.reason_details)

    def set_status(self, action: ActionName, status: Status, reason: Reason) -> None:
        self.action, self.status = action, status
        self.reason, self.reason_kind, self.reason_details = reason.text, reason.kind, reason.details

    @property
    def shown_id(self) -> str | None:
        return MASK if self.hides_id and self.physical_id else self.physical_id

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"

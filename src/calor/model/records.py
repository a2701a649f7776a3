"""A record: everything that calor stores about one object in the cloud."""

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
    """A property whose real value differs from the template's, because of a restore or an import.

    The object keeps the real value until the template changes that property.
    """

    # The template's value at the time, with names and with ids, or empty if the template omitted the property.
    # None if that was not recorded; the next template's value is then used.
    stated: list[Value] | None
    actual: Value  # the real value; None if the property is unset


class FormerPlace(TypedDict):
    address: list[str]
    stack_id: str
    stack_name: str


class Origin(Struct, kw_only=True):
    """How the object came to be in the stack."""

    is_made: bool = False  # True once the object's creation has completed.
    is_external: bool = False
    was_imported: bool = False  # A rollback never deletes an imported object.
    was_released: bool = False  # True if the object became external by being forgotten. A rollback manages it again.
    # The resource's addresses before it was moved. Running servers still use them to poll and to signal.
    former_places: list[FormerPlace] = []
    restoration_id: str | None = None  # the last restore that set the object's data


class Spec(Struct, kw_only=True):
    """What the template declared for the object when its last step completed."""

    properties: Json = {}
    overrides: dict[str, Override] = {}  # keyed by property
    # The id that each name first resolved to, by "kind name".
    names: dict[str, str] = {}
    metadata: Json = {}
    update_policy: Json = {}
    deletion_policy: str = "Delete"
    description: str = ""
    hooks: list[str] = []
    is_protected: bool = False
    # The ids of the records in the same stack that this one depends on, now and before the current update.
    needs: list[str] = []
    former_needs: list[str] = []


class Observed(Struct, kw_only=True):
    """What calor last learned about the object, from the cloud or from a user."""

    attributes: Json = {}
    stale: list[str] = []  # attributes to read again
    reference: Value = None
    # The cloud's defaults for scalars that the template omits, keyed by path. None if they were never read.
    unstated: Json | None = None
    is_unhealthy: bool = False


class TypeNotes(Struct, kw_only=True):
    """What the resource type stores about the object. `scratch` lasts for one action; `made` has created ids."""

    data: Json = {}
    scratch: Json = {}
    made: dict[str, str] = {}


class StepProgress(Struct, kw_only=True):
    """The progress of an unfinished step, so that it can be resumed or undone."""

    # True if the action was stopped from outside, rather than failing itself, so it can resume.
    was_interrupted: bool = False
    started_at: float = 0
    pending: Json | None = None  # the target properties of an unfinished update
    touched: list[str] = []  # properties that an unfinished update or a released `Claim` may have changed
    lent: list[list[Value]] = []  # the keys of the claims, such as fixed addresses, released to other objects
    # If the old object had to be deleted before this replacement was created: what that freed, such as a boot volume.
    displaced_for: str = ""
    is_changing: bool = False  # True while a request may be in flight. If set on loading, the process crashed.
    quiet_until: float = 0  # No request is sent before this time, since an unanswered one could still undo it.
    # A crashed process's request may take effect until this time. The same change may resume at once; others wait.
    in_doubt_until: float = 0


class Record(Struct, kw_only=True):
    """One object in the cloud. A resource has several records while its old and new objects both exist."""

    id: str
    root_id: str
    stack_id: str
    name: str
    type: str  # the type as the template spells it
    implementation: str  # the name of the resource type that `type` resolved to
    physical_id: str | None = None
    action: ActionName = "INIT"
    status: Status = COMPLETE
    reason: str = ""
    reason_kind: ReasonKind = "transition"
    reason_details: ReasonDetails | None = None
    created_at: float
    updated_at: float
    is_current: bool = True
    # Increases with each new record of a root stack. Timestamps would not do, since nodes' clocks differ.
    serial: int = 0
    server_id: str | None = None  # for a software deployment: the server that it is deployed to

    physical_name: str = ""
    is_nested: bool = False
    hides_id: bool = False  # True if the physical id is a hidden value, as a key pair's name can be.

    # These groups are flattened into one database row, so their field names must be unique across all of them.
    origin: Origin = field(default_factory=Origin)
    spec: Spec = field(default_factory=Spec)
    observed: Observed = field(default_factory=Observed)
    notes: TypeNotes = field(default_factory=TypeNotes)
    progress: StepProgress = field(default_factory=StepProgress)

    @classmethod
    def placeholder(cls, implementation: str, physical_id: str) -> Record:
        """Return a temporary record, so that a resource type can read an object that belongs to no stack."""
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
        """Return a copy whose fields can be set independently. Lists and maps are still shared."""
        return structs.replace(
            self,
            origin=structs.replace(self.origin),
            spec=structs.replace(self.spec),
            observed=structs.replace(self.observed),
            notes=structs.replace(self.notes),
            progress=structs.replace(self.progress),
        )

    def as_updated_to(self, properties: Json) -> Record:
        """Return a copy of the record as it would be after a completed update to these properties."""
        settled = self.copy()
        settled.spec.properties, settled.progress.pending = properties, None
        return settled

    def needs_other_than(self, needs: Collection[str]) -> list[str]:
        """Return the current and former dependencies that are not in `needs`: the next value of `former_needs`."""
        return [id for id in dict.fromkeys([*self.spec.needs, *self.spec.former_needs]) if id not in needs]

    @property
    def has_served(self) -> bool:
        """Whether the object may hold data. An object whose creation never completed does not."""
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

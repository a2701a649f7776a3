"""A record: everything that calor stores about one object in the cloud."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TypedDict

from msgspec import Struct, field, structs

from calor.classes import dataclass
from calor.model.reasons import Reason, ReasonDetails, ReasonKind
from calor.model.statuses import COMPLETE, IN_PROGRESS, ActionName, Status
from calor.model.waits import StoredWait
from calor.template.values import MASK, Json, Value


@dataclass(slots=True, kw_only=True)
class Override:
    """A property whose real value differs from the template's, because of a restore, an import or a rollback.

    The object keeps the real value until the template changes that property.
    """

    # The template's value when the override began, in two forms: as written, and with ids in place of names. The
    # override lasts while the template matches either. Empty if the template omitted the property. None if the value
    # was not recorded, in which case it is taken from the next template.
    stated: list[Value] | None
    actual: Value  # the real value; None if the property is unset
    is_irreversible: bool = False  # True if a rollback could not undo the change, as with a volume that has grown.


@dataclass(slots=True, kw_only=True)
class Pin:
    """The definition that a resource kept when an update left it out. An automatic rollback returns to it.

    The fields are those of `Record`, `Spec` and `StepProgress`.
    """

    left_at: str
    is_left_in_part: bool
    type: str
    implementation: str
    is_nested: bool
    external_id: str | None
    properties: Json
    overrides: dict[str, Override]
    names: dict[str, str]
    metadata: Json
    update_policy: Json
    deletion_policy: str
    ignored: list[list[str]]
    needs: list[str]


class FormerPlace(TypedDict):
    address: list[str]
    stack_id: str
    stack_name: str


class Origin(Struct, kw_only=True):
    """How the object came to be in the stack."""

    is_made: bool = False  # True once the object's creation has completed.
    is_external: bool = False
    # True if the object existed before and was imported. A rollback never deletes such an object.
    was_imported: bool = False
    # True if the user had calor forget the object, and the template now refers to it by `external_id`. Rolling back to
    # a template that manages the object imports it again.
    was_released: bool = False
    # The resource's addresses before it was moved. Running servers still use them to poll and to signal.
    former_places: list[FormerPlace] = []
    restoration_id: str | None = None  # the last restore that set the object's data


class Spec(Struct, kw_only=True):
    """What the template declared for the object when its last step completed."""

    properties: Json = {}
    overrides: dict[str, Override] = {}  # keyed by property
    # The id that each name in the properties, such as an image's, first resolved to. A key is the kind of object and
    # the name, such as "glance.image cirros".
    names: dict[str, str] = {}
    metadata: Json = {}
    update_policy: Json = {}
    deletion_policy: str = "Delete"
    description: str = ""
    hooks: list[str] = []
    is_protected: bool = False
    is_disposable: bool = False  # by its own `calor:disposable`, or by that of a nested stack around it
    deletes_first: bool = False  # likewise, by `calor:delete_first`
    ignored: list[list[str]] = []  # from `calor:ignore`: each is a property's name, and then any keys inside it
    # The ids of the records in the same stack that this one depends on, now and before the current update.
    needs: list[str] = []
    former_needs: list[str] = []


class Observed(Struct, kw_only=True):
    """What calor last learned about the object, from the cloud or from a user."""

    attributes: Json = {}
    stale: list[str] = []  # attributes to read again
    reference: Value = None
    stands_for: str | None = None  # for a nested stack: the resource in it whose id its `OS::stack_id` output gives
    # The values that the cloud chose for scalar properties that the template omits. A key is a property's name, or
    # "property.key" for an entry of a map. None if the values were never read.
    unstated: Json | None = None
    is_unhealthy: bool = False


class TypeNotes(Struct, kw_only=True):
    """What the resource type stores about the object.

    `data` is kept between actions. `scratch` is cleared after each action, such as an update. `made` has the ids of the
    objects that the type created for this record, such as a server and its ports.
    """

    data: Json = {}
    scratch: Json = {}
    made: dict[str, str] = {}


class StepProgress(Struct, kw_only=True):
    """The progress of an unfinished step, so that it can be resumed or undone."""

    # True if the action was stopped from outside, rather than failing itself, so it can resume.
    was_interrupted: bool = False
    started_at: float = 0
    wait: StoredWait | None = None
    pending: Json | None = None  # the target properties of an unfinished update
    # The properties that may no longer match the record, because an update did not finish, or because the object gave
    # up something, such as a fixed address, for another object to use.
    touched: list[str] = []
    # The values that unfinished updates may have given each shared property, such as `tags`. Their entries are calor's.
    attempted: dict[str, list[Value]] = {}
    # Set while the stack's template has changes for the resource that `--only` left out: the id of the revision that
    # the resource still follows.
    left_at: str | None = None
    is_left_in_part: bool = False  # For a nested stack with `left_at`: some of its contents follow the newer template.
    pin: Pin | None = None  # Set once a later operation reaches such a resource, until an operation completes.
    # The `Claim.key` of each thing, such as a fixed address, that this object gave up for another object to use.
    lent: list[list[Value]] = []
    # Set on a replacement if the old object was deleted early, to free something that the new one needs, such as a boot
    # volume. It names that thing, to explain the outage if the replacement fails.
    displaced_for: str = ""
    # True while a cloud request may be in flight. If a record is loaded with this set, the process that stored it
    # stopped mid-request.
    is_changing: bool = False
    # A request that got no reply may still take effect, and undo a later one. So none is sent before this time.
    quiet_until: float = 0
    # After a crash, a request that was in flight may still take effect until this time. Resuming the same change is
    # safe at once, but a different change must wait.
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

    def ignoring(self, paths: Iterable[Sequence[str]]) -> Record:
        """Return a copy of the record as it would be with another `calor:ignore`."""
        marked = self.copy()
        marked.spec.ignored = [list(path) for path in paths]
        return marked

    def needs_other_than(self, needs: Collection[str]) -> list[str]:
        """Return the current and former dependencies that are not in `needs`: the next value of `former_needs`."""
        return [id for id in dict.fromkeys([*self.spec.needs, *self.spec.former_needs]) if id not in needs]

    @property
    def has_served(self) -> bool:
        """Whether the object may hold data. An object whose creation never completed does not."""
        return self.origin.is_made or (self.action == "ADOPT" and self.physical_id is not None)

    @property
    def is_marked_unhealthy(self) -> bool:
        """Whether a user marked it. The engine also sets `is_unhealthy`, on a failed creation that cannot resume."""
        return self.observed.is_unhealthy and (self.origin.is_made or self.action == "CHECK")

    @property
    def status_reason(self) -> Reason:
        return Reason(self.reason_kind, self.reason, self.reason_details)

    def set_status(self, action: ActionName, status: Status, reason: Reason) -> None:
        self.action, self.status = action, status
        self.reason, self.reason_kind, self.reason_details = reason.text, reason.kind, reason.details
        if status != IN_PROGRESS:
            self.progress.wait = None

    @property
    def shown_id(self) -> str | None:
        return MASK if self.hides_id and self.physical_id else self.physical_id

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"

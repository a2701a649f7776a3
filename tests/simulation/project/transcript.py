"""All that a story's users and its cloud could know of it. The judge reads this, and nothing else."""

from dataclasses import dataclass, field

HAND = "a hand"  # as the sender of a request to the cloud; calor's own requests have a stack's name
ACKNOWLEDGED, REFUSED, UNANSWERED = "acknowledged", "refused", "unanswered"


@dataclass
class Request:
    """What a user asked of a stack, and what came of that."""

    stack: str
    # "up", "down", "restore", "snapshot", "suspend", "resume", "check", "cancel", "signal", "mark" or "drop snapshot"
    verb: str
    label: str  # the operation in the user's words, such as "refresh" or "forced delete"
    door: str = ""
    template: dict | None = None
    files: dict = field(default_factory=dict)
    notes: dict = field(default_factory=dict)
    existing: bool = False
    tags: list | None = None
    rollback: bool | None = None
    converge: bool = False
    revision: int | None = None
    imports: dict = field(default_factory=dict)
    forgets: list = field(default_factory=list)
    adopt: dict | None = None
    unprotect: list = field(default_factory=list)
    ignore: list = field(default_factory=list)
    force: bool = False
    abandon: bool = False
    saved: dict | None = None  # the saved plan that it applies
    snapshot: dict | None = None  # the one that it restores or deletes, as the API showed it
    resource: str | None = None  # the address that it signals or marks

    plan: dict | None = None  # through calor's own doors, the plan that the user approved
    previews: list = field(default_factory=list)  # through Heat's, what the same request's preview showed
    asked_at: float = 0
    planned_at: float | None = None  # when the approved plan had arrived
    sent_at: float | None = None
    event_id: str | None = None  # of the event with which its operation began, if one did
    outcome: str = UNANSWERED
    message: str = ""
    reply: dict | None = None

    @property
    def revision_name(self):
        return self.template and self.template["description"]


@dataclass(frozen=True)
class Event:
    """An entry of a stack's event list."""

    time: float
    id: str
    stack: str  # the root's name
    stack_id: str  # of the stack, perhaps a nested one, that has the resource
    address: str
    type: str
    physical_id: str | None
    action: str
    status: str
    reason: str
    is_of_stack: bool


@dataclass(frozen=True)
class Look:
    """What `calor show` gave, some time between `began` and `time`. `shown` is None for a stack that is gone."""

    began: float
    time: float
    stack: str
    shown: dict | None
    # The device of each port, if the whole story was at rest.
    devices: dict | None = None
    running: frozenset = frozenset()  # the ids of the servers that are active


@dataclass
class Transcript:
    requests: list = field(default_factory=list)
    events: list = field(default_factory=list)
    looks: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)  # from the sandbox
    losses: list = field(default_factory=list)
    errors: list = field(default_factory=list)  # tracebacks, and replies with status 500
    remarks: list = field(default_factory=list)  # (time, text) of what else happened, for a reader

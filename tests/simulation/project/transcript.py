"""The record of what a story's users and its cloud could observe. The judge reads nothing else."""

from dataclasses import dataclass, field

MANUAL = "a hand"  # the sender of a manual request to the cloud; calor's own requests have a stack's name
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
    saved: dict | None = None  # the saved plan to apply
    snapshot: dict | None = None  # the snapshot to restore or delete, as the API showed it
    resource: str | None = None  # the address to signal or mark

    plan: dict | None = None  # with calor's API or the command line, the plan that the user approved
    previews: list = field(default_factory=list)  # with Heat's API, what the same request's preview showed
    asked_at: float = 0
    planned_at: float | None = None  # when the approved plan had arrived
    sent_at: float | None = None
    event_id: str | None = None  # the id of its operation's first event, if an operation began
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
    stack_id: str  # the id of the stack, perhaps a nested one, that has the resource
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
    # The device of each port; None unless nothing was running at the time.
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
    remarks: list = field(default_factory=list)  # (time, text) of other happenings, for the failure report

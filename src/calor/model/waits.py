"""What an operation waits for, and the time that it spends outside its steps."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

DelayKind: TypeAlias = Literal[
    "stopped",  # No process was running the operation.
    "planning",
    "obstacle",  # Another stack had to delete something first.
    "cloud",  # reading from the cloud between steps, as to look up a name
    "pause",  # between the batches of a rolling update
    "other-object",  # changing an object that has no step of its own, as to free its fixed address
    "snapshots",  # deleting a stack's snapshots
    "outputs",
]


class Delay(TypedDict):
    """A stretch of an operation that no step shows. It is stored in the details of the next event."""

    kind: DelayKind
    since: float | None  # None for "stopped", which began at some time after the last event
    until: float
    address: NotRequired[str]  # for "pause": the group


class StoredWait(TypedDict):
    # A stack's own wait is over once it has another operation. A step's lasts until the engine starts on that one,
    # which a request that hangs can delay. The engine then empties this, unless the step goes on.
    operation_id: str
    address: str  # empty for the stack itself
    type: str
    action: str
    what: str  # completes "Waiting for ...", and has no clock time in it
    since: float
    until: float | None  # when the wait gives up
    hook: NotRequired[str]
    delay: NotRequired[DelayKind]

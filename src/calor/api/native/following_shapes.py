"""The bodies and replies of the routes that follow and steer a stack."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta, Struct

from calor.api.bodies import Body
from calor.api.native import bodies
from calor.api.native.replies import Summary
from calor.service.steering import STACK_ACTIONS, StackAction
from calor.template.registry import MARKS

# A UUID that the client makes up. Sending the same request again gives the same reply, and starts nothing.
RequestId = Annotated[str, Meta(pattern="^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", max_length=36)]


class ApprovedChange(bodies.ApprovedChange, total=False):
    request_id: RequestId | None


class ActionRequest(Struct):
    """`after` is the id of the stack's newest operation, as the user saw it."""

    action: StackAction | Literal["clear-hook", "mark-unhealthy", "mark-healthy"]
    after: str | None = None
    address: Annotated[str, Meta(max_length=2048)] | None = None
    hook: str | None = None
    request_id: RequestId | None = None

    def __post_init__(self) -> None:
        needed = "after" if self.action in STACK_ACTIONS else "address"
        if not getattr(self, needed):
            raise ValueError(f'must contain "{needed}" for the action "{self.action}"')
        if self.action in STACK_ACTIONS and self.address:
            raise ValueError(f'cannot contain "address" for the action "{self.action}", which is for the whole stack')
        if self.action == "clear-hook" and self.hook not in MARKS["hooks"]:
            raise ValueError(f'must contain "hook", as one of {", ".join(MARKS["hooks"])}')


class StartedAction(TypedDict):
    """Clearing a hook and marking a resource start no operation."""

    operation_id: str | None


class Stamp(TypedDict):
    stamp: str


class NewestOperation(TypedDict):
    """With `is_stop`, it only stops the `action` that was running. `address` is that of the nested stack it is on."""

    id: str
    action: str
    user: str | None
    began: str
    deadline: str
    is_done: bool
    is_stop: bool
    address: str


class WaitingResource(TypedDict):
    address: str
    type: str
    what: str
    since: str
    until: str | None
    hook: str | None


class StackStanding(Summary):
    revision: int
    operation: NewestOperation
    waiting: list[WaitingResource]
    waiting_total: int
    actions: list[StackAction]
    has_live_outputs: bool


class SummarizedStack(TypedDict):
    stack: StackStanding


CHANGE = Body(ApprovedChange)
ACTION = Body(ActionRequest)

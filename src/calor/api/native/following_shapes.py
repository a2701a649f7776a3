"""The bodies and replies of the routes that follow and steer a stack."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta, Struct

from calor.api.bodies import Body
from calor.api.native.bodies import RequestId
from calor.api.native.replies import Summary, Wait
from calor.service.steering import STACK_ACTIONS, StackAction
from calor.template.registry import MARKS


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


class WaitingResource(Wait):
    address: str
    type: str


class StackStanding(Summary):
    revision: int
    operation: NewestOperation
    waiting: list[WaitingResource]
    waiting_total: int
    actions: list[StackAction]
    has_live_outputs: bool


class SummarizedStack(TypedDict):
    stack: StackStanding


ACTION = Body(ActionRequest)

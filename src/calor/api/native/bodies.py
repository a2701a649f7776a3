"""The bodies of requests to calor's own routes."""

import re
from typing import Annotated, Literal, NotRequired, Required, TypedDict

from msgspec import UNSET, Meta, Struct, UnsetType

from calor.api.bodies import Body
from calor.template.values import Json

_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
Tag = Annotated[str, Meta(pattern="^[^,]+$", max_length=80)]
# A UUID that the client makes up. Sending the same request again gives the same reply, and starts nothing.
RequestId = Annotated[str, Meta(pattern="^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", max_length=36)]
Addresses = Annotated[list[Annotated[str, Meta(max_length=2048)]], Meta(max_length=1000)]


class TemplateFile(TypedDict):
    name: str
    content: str | Json


class Layer(Struct):
    """An environment, or with any other `kind` a map of parameters. Later layers win.

    `secrets` make their parameters hidden. `unknowns` have no values yet, and can be planned with but not applied.
    """

    name: str
    content: str | Json
    kind: Literal["document", "values", "secrets", "unknowns"] = "document"

    def __post_init__(self) -> None:
        if self.kind != "document" and isinstance(self.content, str):
            raise ValueError(f'has the kind "{self.kind}", so its "content" must be object')


class CheckRequest(TypedDict, total=False):
    template: Required[TemplateFile]
    files: dict[str, str]
    layers: list[Layer]


class Document(TypedDict):
    name: str
    text: str


class EditedEnvironment(TypedDict):
    name: str
    text: str | None  # null removes it


class Edit(TypedDict, total=False):
    """Replaces documents in place. A mask that is still where `/sources` put it stands for the stored value."""

    template: Document | None
    files: dict[str, str | None]
    environments: list[EditedEnvironment]
    values: dict[str, str]
    cleared: list[str]


class StackRequest(TypedDict, total=False):
    """What a stack should be. With `existing`, whatever is not given stays as it is."""

    template: TemplateFile | None
    files: dict[str, str] | None
    layers: list[Layer]
    existing: bool
    cleared: list[str]
    edit: Edit | None  # in place of `template`, `files`, `layers` and `cleared`
    tags: list[Tag] | None
    timeout_mins: Annotated[int, Meta(ge=0, le=10**7)] | None  # 0 clears it
    rollback: bool | None
    converge: bool
    revision: Annotated[int, Meta(ge=0, le=10**9)] | None
    imports: dict[str, Annotated[str, Meta(min_length=1, max_length=1024)]]
    forgets: list[str]
    replaces: Addresses
    only: Addresses
    saved: Json | None
    adopt: Json | None
    drift: Literal["always", "if-unchanged", "never"]


class FormRequest(TypedDict, total=False):
    name: str  # needed with `existing`
    request: Required[StackRequest]


class Policies(TypedDict, total=False):
    """Rules in Rego that are compiled together. `modules` has each file's text, keyed by its name."""

    modules: Required[dict[str, str]]
    data: Json
    cloud: str


class _Change(TypedDict, total=False):
    name: Required[str]
    request: Required[StackRequest | None]  # null deletes the stack
    abandon: bool
    force: bool
    ignore: list[Literal["over-quota", "in-use", "needs-admin", "already-exists"]]
    policies: Annotated[list[Policies], Meta(max_length=8)]
    unprotect: list[str]


class PlanRequest(_Change, total=False):
    save: bool


class Bound(TypedDict):
    """The most that an approved plan allows."""

    changes: dict[str, tuple[int, int]]
    removals: list[str]
    refactorings: list[str]
    policies: dict[str, Literal["Retain", "Snapshot"]]
    unfinished: list[str]


class Approval(TypedDict):
    """Pass it on unchanged from `/plans` to `/changes`. Every field is required, since each stands for a check."""

    after: str | None
    bound: Bound
    seen: list[str]
    users: list[str]


class ApprovedChange(_Change):
    approval: Approval
    request_id: NotRequired[RequestId | None]


class TakenResource(Struct):
    resource_id: str | None
    facts: Json = {}
    stack_name: str = ""
    resources: "dict[str, TakenResource] | UnsetType" = UNSET  # set only for a nested stack

    def __post_init__(self) -> None:
        if self.resources is UNSET:
            return
        if not re.fullmatch(_UUID, self.resource_id or ""):
            raise ValueError('is a nested stack, so its "resource_id" must be a UUID')
        if not 1 <= len(self.stack_name) <= 255:
            raise ValueError('is a nested stack, so its "stack_name" must have 1 to 255 characters')


class Takeover(TypedDict):
    """A request's `adopt`: what `calor adopt` has read from Heat."""

    stack_id: Annotated[str, Meta(pattern=_UUID, max_length=36)]
    resources: dict[str, TakenResource]


CHECK = Body(CheckRequest)
FORM = Body(FormRequest)
PLAN = Body(PlanRequest)
CHANGE = Body(ApprovedChange)
TAKEOVER = Body(Takeover)

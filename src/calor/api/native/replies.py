"""The replies of calor's own routes, for the OpenAPI document. A test checks the real replies against them."""

from typing import Any, Literal, NotRequired, TypedDict

from calor.api.native.bodies import Approval
from calor.model.reasons import ReasonKind
from calor.model.state import OriginKind
from calor.service.failures import Failure
from calor.template.values import Json

Harm = Literal["harmless", "overriding", "interrupting", "destroys data"]
Move = TypedDict("Move", {"from": str, "to": str, "type": str})


class _Position(TypedDict):
    file: str | None
    line: int | None
    column: int | None
    path: str | None
    text: str | None


class Diagnostic(_Position):
    severity: Literal["error", "warning"]
    code: str
    message: str
    hint: str | None
    plain_hint: str | None
    waiver: dict[str, str] | None
    missing_file: NotRequired[str]


class CheckResult(TypedDict):
    diagnostics: list[Diagnostic]


class SecurityRule(TypedDict):
    """It also has the fields of a Neutron rule."""

    path: list[str | int]
    text: str
    known: bool


class RuleChanges(TypedDict):
    added: list[SecurityRule]
    removed: list[SecurityRule]


class PlannedResource(TypedDict):
    address: str
    type: str
    declared_type: str
    action: str
    certain: bool
    harm: Harm
    forgets: bool
    nested: bool
    external: bool
    sample: bool
    physical_id: str | None
    id: str | None
    before: Json | None
    after: Json | None
    unknown: list[str]
    security_rules: list[SecurityRule]


class PlannedChange(TypedDict):
    address: str
    type: str
    action: str
    harm: Harm
    forgets: bool
    loses: str | None
    disposable: bool
    deletes_first: bool
    new_properties: Json
    security_rules: RuleChanges
    certain: bool
    nested: bool
    holds_resources: bool
    physical_id: str | None
    reason: str | None
    properties: list[Json]
    metadata: bool
    deferred: str | None
    batches: list[list[str]]
    notes: list[str]
    after: list[str]


class Import(TypedDict):
    address: str
    type: str
    physical_id: str


class Protection(TypedDict):
    added: list[str]
    lifted: list[str]


class LeftChange(TypedDict):
    address: str
    type: str
    action: str
    certain: bool
    forgets: bool
    nested: bool
    reason: str | None


class Irreversible(TypedDict):
    address: str
    property: str
    value: Any


class Interrupted(TypedDict):
    action: str
    user: str | None
    began: str


class Plan(TypedDict):
    """The preflight checks add keys of their own, and so does saving the plan."""

    stack: str
    action: str
    harm: Harm
    has_changes: bool
    interrupts: Interrupted | None
    counts: dict[str, int]
    parameters: list[Json]
    changes: list[PlannedChange]
    resources: list[PlannedResource]
    tags: list[str]
    ignored: list[str]
    only: list[str]
    left_out: list[LeftChange]
    irreversible: list[Irreversible]
    drift: "list[DriftedResource] | None"
    moves: list[Move]
    imports: list[Import]
    protection: Protection
    outputs: list[str]
    settings: list[Json]
    diagnostics: list[Diagnostic]


class PlanResult(TypedDict):
    """Pass `approval` to `/changes`, and `abandons` as its `abandon`."""

    plan: Plan
    approval: Approval
    abandons: bool


class StartedChange(TypedDict):
    stack_id: str
    operation_id: str
    marker: str


class StackHeading(TypedDict):
    name: str
    id: str
    status: str
    reason: str


class Summary(StackHeading):
    reason_kind: ReasonKind
    cloud: str
    created: str
    updated: str | None
    tags: list[str] | None
    failure: Failure | None


class ResourceState(TypedDict):
    address: str
    type: str
    status: str
    reason: str
    reason_kind: ReasonKind
    physical_id: str | None
    nested: bool
    current: bool
    external: bool
    properties: Json
    defaulted: list[str]
    security_rules: list[SecurityRule]


class ParameterValue(TypedDict):
    value: Any
    origin: str
    origin_kind: OriginKind


class OutputValue(TypedDict):
    value: Any
    description: Any
    error: str | None
    pending: NotRequired[bool]


class Details(Summary):
    description: str | None
    timeout_mins: int | None
    rollback: bool
    parameters: dict[str, ParameterValue]
    resources: list[ResourceState]
    outputs: dict[str, OutputValue]


class Stacks(TypedDict):
    stacks: list[Summary]


class ShownStack(TypedDict):
    stack: Details


class Outputs(TypedDict):
    outputs: dict[str, OutputValue]


class EventDetails(TypedDict, total=False):
    waits_for: str
    hook: str


class EventSummary(TypedDict):
    id: str
    time: str
    address: str
    of_stack: bool
    type: str
    status: str
    reason: str
    reason_kind: ReasonKind
    physical_id: str | None
    details: EventDetails


class Events(TypedDict):
    events: list[EventSummary]


class Progress(Events):
    """`stack` is null until the operation has ended."""

    marker: str
    waiting: dict[str, str]
    overtaken: bool
    stack: Details | None


class Wait(TypedDict):
    what: str
    since: str
    until: str | None
    hook: str | None


class Node(TypedDict):
    address: str
    name: str
    parent: str
    type: str
    status: str
    reason: str
    reason_kind: ReasonKind
    physical_id: str | None
    unhealthy: bool
    waiting: Wait | None
    nested: bool
    group: bool
    needs: list[str]


class Graph(TypedDict):
    stack: StackHeading
    nodes: list[Node]


class Revision(TypedDict):
    number: int
    id: str
    user: str | None
    time: str
    operation: str
    action: str
    status: str
    reason: str
    rollback: str | None
    returns_to: int | None
    only: list[str]
    partial: bool
    current: bool
    parameters: list[Json]
    files: list[str]
    tags: dict[str, list[str]]
    settings: list[Json]
    resources: list[Json]


class History(TypedDict):
    stack: str
    total: int
    revisions: list[Revision]


class DriftedProperty(TypedDict):
    name: str
    recorded: Any
    actual: Any
    partial: bool
    repairable: bool
    as_rules: NotRequired[bool]


class DriftedRules(RuleChanges):
    kept: list[SecurityRule]


class DriftedResource(TypedDict):
    address: str
    type: str
    physical_id: str | None
    external: bool
    state: Literal["changed", "gone", "broken", "unknown"]
    reason: str | None
    properties: list[DriftedProperty]
    security_rules: NotRequired[DriftedRules]


class Drift(TypedDict):
    stack: str
    checked: int
    resources: list[DriftedResource]
    existence_only: list[str]
    not_compared: list[str]


class Cause(_Position):
    address: str
    type: str
    status: str
    kind: ReasonKind
    waiting: bool
    since: str
    until: str | None
    hook: str | None
    elapsed_s: float
    during: str | None
    message: str
    http_status: int | None
    request_id: str | None
    exit_code: int | None
    stderr: str | None
    via: list[Json]


class Why(TypedDict):
    stack: str
    status: str
    causes: list[Cause]
    more: int
    service: list[str]


class OperationHeading(TypedDict):
    id: str
    action: str
    began: str


class TimedOperation(OperationHeading):
    status: str
    ended: str | None
    elapsed_s: float


class TimedStep(TypedDict):
    address: str
    type: str
    action: str
    status: str
    reason_kind: ReasonKind
    nested: bool
    start_s: float
    end_s: float | None
    critical: bool


class Gap(TypedDict):
    start_s: float
    end_s: float
    cause: str | None


class Timeline(TypedDict):
    operation: TimedOperation
    operations: list[OperationHeading]
    steps: list[TimedStep]
    critical_path: list[str]
    gaps: list[Gap]


class DeployedTemplate(TypedDict):
    stack: str
    address: str
    status: str
    complete: bool
    masked: bool
    name: str | None
    text: str
    template: Json
    environment: Json
    files: dict[str, str]

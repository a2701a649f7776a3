"""The replies of Heat's API, for the OpenAPI document. A test checks the real replies against these types."""

from typing import Any, NotRequired, TypedDict

from calor.template.values import Json


class Link(TypedDict):
    href: str
    rel: str


class Notice(TypedDict):
    """The body of a 202 or a 302."""

    message: str
    code: str
    title: str


class _StackFields(TypedDict):
    id: str
    links: list[Link]
    stack_name: str
    description: str
    creation_time: str
    updated_time: str | None
    deletion_time: str | None
    stack_owner: str | None
    parent: str | None
    stack_user_project_id: str
    tags: list[str] | None


class StackSummary(_StackFields):
    """Only an administrator's list has `project`."""

    stack_status: str
    stack_status_reason: str
    project: NotRequired[str]


class OutputSummary(TypedDict):
    output_key: str
    description: Any


class Output(OutputSummary):
    output_value: Any
    output_error: NotRequired[str]


class _StackDetailFields(_StackFields):
    template_description: str
    parameters: Json
    notification_topics: list[str]
    capabilities: list[str]
    disable_rollback: bool
    timeout_mins: int | None
    outputs: NotRequired[list[Output]]


class StackDetails(StackSummary, _StackDetailFields):
    """A deleted stack, a list and `resolve_outputs=false` have no `outputs`."""


class _Page(TypedDict):
    links: NotRequired[list[Link]]
    count: NotRequired[int]


class StackList(_Page):
    stacks: list[StackSummary]


class DetailedStackList(_Page):
    stacks: list[StackDetails]


class OneStack(TypedDict):
    stack: StackDetails


class StackLink(TypedDict):
    id: str
    links: list[Link]


class CreatedStack(TypedDict):
    stack: StackLink


class PreviewedStack(_StackDetailFields):
    """Each of `resources` is a resource, or for a nested stack a list of them."""

    resources: list[Json | list[Any]]


class CreationPreview(TypedDict):
    stack: PreviewedStack


class Identity(TypedDict):
    tenant: str
    stack_name: str
    stack_id: str
    path: str


class PreviewedResource(TypedDict):
    resource_name: str
    resource_type: str
    physical_resource_id: str
    resource_action: str
    resource_status: str
    resource_status_reason: str
    creation_time: str | None
    updated_time: str | None
    resource_identity: Identity
    stack_identity: Identity
    stack_name: str
    required_by: list[str]
    description: Any
    metadata: Json
    attributes: Json
    certain: bool
    parent_resource: NotRequired[str]


class ResourceChanges(TypedDict):
    unchanged: list[PreviewedResource]
    updated: list[PreviewedResource]
    replaced: list[PreviewedResource]
    added: list[PreviewedResource]
    deleted: list[PreviewedResource]


class UpdatePreview(TypedDict):
    resource_changes: ResourceChanges


class StackEnvironment(TypedDict):
    parameters: Json
    parameter_defaults: Json
    resource_registry: Json
    event_sinks: list[Json]
    encrypted_param_names: NotRequired[list[str]]


class OutputList(TypedDict):
    outputs: list[OutputSummary]


class OneOutput(TypedDict):
    output: Output


class ExportedStack(TypedDict):
    name: str
    id: str
    action: str
    status: str
    template: Json
    environment: StackEnvironment
    files: dict[str, str]
    project_id: str
    stack_user_project_id: str
    tags: list[str] | None
    resources: dict[str, Json]


class Snapshot(TypedDict):
    id: str
    name: str | None
    action: str
    status: str
    status_reason: str
    creation_time: str
    data: Json | None


class SnapshotList(TypedDict):
    snapshots: list[Snapshot]


class OneSnapshot(TypedDict):
    snapshot: Snapshot


class Resource(TypedDict):
    """A list has `description` and `attributes` only with `with_detail`."""

    resource_name: str
    logical_resource_id: str
    physical_resource_id: str
    resource_type: str
    resource_status: str
    resource_status_reason: str
    creation_time: str
    updated_time: str | None
    required_by: list[str]
    links: list[Link]
    parent_resource: NotRequired[str]
    description: NotRequired[Any]
    attributes: NotRequired[Json]


class ResourceList(TypedDict):
    resources: list[Resource]


class OneResource(TypedDict):
    resource: Resource


class ResourceMetadata(TypedDict):
    metadata: Json


class Event(TypedDict):
    id: str
    event_time: str
    resource_name: str
    logical_resource_id: str
    physical_resource_id: str
    resource_status: str
    resource_status_reason: str
    links: list[Link]


class EventDetails(Event):
    resource_type: str
    resource_properties: Json


class EventList(TypedDict):
    events: list[Event]


class OneEvent(TypedDict):
    event: EventDetails


class ConfigSummary(TypedDict):
    id: str
    name: str | None
    group: str | None
    creation_time: str
    project: NotRequired[str]


class Config(ConfigSummary):
    config: Any
    inputs: list[Json]
    outputs: list[Json]
    options: Json | None


class ConfigList(TypedDict):
    software_configs: list[ConfigSummary]


class OneConfig(TypedDict):
    software_config: Config


class ServerConfigs(TypedDict):
    metadata: list[Config]


class Deployment(TypedDict):
    id: str
    server_id: str | None
    config_id: str
    action: str | None
    status: str | None
    status_reason: str | None
    input_values: Json | None
    output_values: Json | None
    creation_time: str
    updated_time: NotRequired[str]


class DeploymentList(TypedDict):
    software_deployments: list[Deployment]


class OneDeployment(TypedDict):
    software_deployment: Deployment


class Validation(TypedDict):
    Description: Any
    Parameters: dict[str, Json]
    Environment: StackEnvironment
    ParameterGroups: NotRequired[list[Json]]
    NestedParameters: NotRequired[dict[str, Json]]


class DescribedType(TypedDict):
    resource_type: str
    description: str


class TypeList(TypedDict):
    resource_types: list[str | DescribedType]


class SupportStatus(TypedDict):
    status: str
    message: None
    version: None
    previous_status: None


class TypeSchema(TypedDict):
    resource_type: str
    properties: dict[str, Json]
    attributes: dict[str, Json]
    support_status: SupportStatus
    description: NotRequired[str]


class TemplateVersion(TypedDict):
    version: str
    type: str
    aliases: list[str]


class VersionList(TypedDict):
    template_versions: list[TemplateVersion]


class Function(TypedDict):
    functions: str
    description: str


class FunctionList(TypedDict):
    template_functions: list[Function]


class Build(TypedDict):
    revision: str


class BuildInfo(TypedDict):
    api: Build
    engine: Build


class Engine(TypedDict):
    id: str
    engine_id: str
    host: str
    hostname: str
    created_at: str
    updated_at: str
    binary: str
    topic: str
    status: str
    report_interval: int
    deleted_at: None


class EngineList(TypedDict):
    services: list[Engine]

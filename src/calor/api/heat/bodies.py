"""The bodies of requests to Heat's API. As in Heat, most fields may be null, and unknown ones are ignored."""

from typing import Annotated, Any, Required, TypedDict

from msgspec import Meta

from calor.api.bodies import Body
from calor.template.values import Json

Name = Annotated[str, Meta(max_length=255)]
Id = Annotated[str, Meta(min_length=1, max_length=255)]
WholeFloat = Annotated[float, Meta(multiple_of=1)]


class Sources(TypedDict, total=False):
    template: Json | str | None
    template_url: str | None
    files: dict[str, str | Json] | None
    files_container: Annotated[str, Meta(max_length=256)] | None
    environment: Json | str | None
    environment_files: list[str] | None
    parameters: Json | None


class _StackFields(Sources, total=False):
    timeout_mins: int | WholeFloat | str | None
    disable_rollback: bool | str | None
    tags: str | list[str] | None


class StackCreation(_StackFields, total=False):
    stack_name: str
    adopt_stack_data: Json | str | None


class StackUpdate(_StackFields, total=False):
    existing: bool | str | None
    converge: bool | str | None
    clear_parameters: list[str] | None


class StackAction(TypedDict, total=False):
    """Exactly one of these keys. Its value is ignored."""

    suspend: Any
    resume: Any
    check: Any
    cancel_update: Any
    cancel_without_rollback: Any


class NewSnapshot(TypedDict, total=False):
    name: Name | None


class HealthMark(TypedDict, total=False):
    mark_unhealthy: Required[bool | str]
    resource_status_reason: str | None


class NewConfig(TypedDict, total=False):
    name: Name | None
    group: Name | None
    config: Json | str | None
    inputs: list[Json] | None
    outputs: list[Json] | None
    options: Json | None


class _DeploymentFields(TypedDict, total=False):
    action: Name | None
    status: Name | None
    status_reason: str | None
    input_values: Json | None


class NewDeployment(_DeploymentFields):
    config_id: Id
    server_id: Id


class DeploymentUpdate(_DeploymentFields, total=False):
    config_id: Name | None
    output_values: Json | None


class AbandonedResource(TypedDict, total=False):
    resource_id: str | None
    resource_data: Json | None
    resources: "dict[str, AbandonedResource] | None"


class AbandonedStack(TypedDict, total=False):
    """What abandoning a stack gives, and `adopt_stack_data` takes."""

    template: Required[Json | str]
    files: dict[str, str | Json] | None
    environment: Json | None
    resources: dict[str, AbandonedResource] | None


ACTIONS = tuple(StackAction.__annotations__)

VALIDATE = Body(Sources)
CREATE = Body(StackCreation)
UPDATE = Body(StackUpdate)
ACTION = Body(StackAction | None, optional=True)
SNAPSHOT = Body(NewSnapshot | None, optional=True)
SIGNAL = Body(Any, optional=True)
HEALTH = Body(HealthMark)
CONFIG = Body(NewConfig)
NEW_DEPLOYMENT = Body(NewDeployment)
CHANGED_DEPLOYMENT = Body(DeploymentUpdate)
ABANDONED = Body(AbandonedStack)

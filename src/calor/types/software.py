"""The notes of software configs and deployments, which Heat's API and servers' metadata show too.

They are declared here, below the types, so that the engine can serve them without knowing any type.
"""

from typing import TypedDict, cast

from calor.template.values import Json
from calor.types.notes import data_as


class ConfigNotes(TypedDict, total=False):
    config: Json  # the document, as Heat's API shows it


class Deployment(TypedDict, total=False):
    """The latest run of a config, in the fields of Heat's API."""

    config: Json  # the derived config: the source with its inputs filled in
    config_id: str
    action: str
    status: str
    status_reason: str
    input_values: Json | None
    output_values: Json | None
    updated_time: str


class DeploymentNotes(TypedDict, total=False):
    source: Json  # the config that was deployed, which may be gone by the time of a later action
    deployment: Deployment
    awaited_config: str  # the config that a guest's credential must name. If absent, the credential names none either.


config_notes, deployment_notes = data_as(ConfigNotes), data_as(DeploymentNotes)


def is_config(data: Json) -> bool:
    return "config" in cast(ConfigNotes, data)


def config_of(data: Json) -> Json:
    """Raises KeyError unless `is_config`."""
    return cast(ConfigNotes, data)["config"]


def is_deployed(data: Json) -> bool:
    """Whether these are the notes of a deployment that has offered a config to its server."""
    return "deployment" in cast(DeploymentNotes, data)


def deployment_of(data: Json) -> Deployment:
    """Empty unless `is_deployed`."""
    return cast(DeploymentNotes, data).get("deployment", {})


def source_of(data: Json) -> Json | None:
    return cast(DeploymentNotes, data).get("source")


def holds_software(data: Json) -> bool:
    return is_config(data) or is_deployed(data) or source_of(data) is not None

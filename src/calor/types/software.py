"""The stored `data` of software configs and deployments, which Heat's API and server metadata also show.

It is declared here so that the engine can read it without importing a concrete resource type.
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
    # The config id that a signal's credential must carry. If absent, the credential must carry none.
    awaited_config: str


config_notes, deployment_notes = data_as(ConfigNotes), data_as(DeploymentNotes)


def is_config(data: Json) -> bool:
    return "config" in cast(ConfigNotes, data)


def config_of(data: Json) -> Json:
    """The stored config. Raises KeyError unless `is_config(data)`."""
    return cast(ConfigNotes, data)["config"]


def is_deployed(data: Json) -> bool:
    """Whether `data` belongs to a deployment that has published a config to its server."""
    return "deployment" in cast(DeploymentNotes, data)


def deployment_of(data: Json) -> Deployment:
    """The latest deployment, or {} unless `is_deployed(data)`."""
    return cast(DeploymentNotes, data).get("deployment", {})


def source_of(data: Json) -> Json | None:
    return cast(DeploymentNotes, data).get("source")


def holds_software(data: Json) -> bool:
    return is_config(data) or is_deployed(data) or source_of(data) is not None

"""The replies of the routes that describe one resource, for the OpenAPI document."""

from typing import Literal, TypedDict

from calor.api.native.replies import DriftedResource, EventSummary, SecurityRule, Wait
from calor.model.reasons import ReasonKind
from calor.template.values import Json


class ResourcePlace(TypedDict):
    file: str
    line: int | None


class OldCopy(TypedDict):
    physical_id: str | None
    status: str


class DescribedResource(TypedDict):
    address: str
    type: str
    status: str
    reason: str
    reason_kind: ReasonKind
    physical_id: str | None
    created: str | None
    updated: str | None
    nested: bool
    external: bool
    unhealthy: bool
    is_replaceable: bool
    waiting: Wait | None
    properties: Json
    defaulted: list[str]
    security_rules: list[SecurityRule]
    metadata: Json
    place: ResourcePlace | None
    old_copies: list[OldCopy]
    events: list[EventSummary]


class LabelledAddress(TypedDict):
    label: str
    address: str


class Observation(TypedDict):
    """An attribute that could not be read is left out, and `attributes_error` says why."""

    name: str | None
    addresses: list[LabelledAddress]
    attributes: Json
    attributes_error: str | None
    drift: DriftedResource | None
    drift_checked: Literal["properties", "existence", "no"]
    drift_error: str | None

"""All that a plug-in may import. docs/plugins.md is the manual."""

from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound
from calor.resources.contract import SELF, Claim, Failure, Health, Instance, ResourceType, Wait
from calor.resources.rest import RestType
from calor.resources.schema import IN_PLACE, INTERRUPTS, REPLACE, SHOW, Attr, Harm, Prop
from calor.resources.search import Creation, Search
from calor.template.constraints import AllowedPattern, AllowedValues, Custom, Length, Range
from calor.template.diagnostics import Invalid
from calor.template.values import is_known

__all__ = [
    "INTERRUPTS",
    "IN_PLACE",
    "REPLACE",
    "SELF",
    "SHOW",
    "AllowedPattern",
    "AllowedValues",
    "Attr",
    "Claim",
    "CloudError",
    "Collection",
    "Creation",
    "Custom",
    "Failure",
    "Harm",
    "Health",
    "Instance",
    "Invalid",
    "Length",
    "NotFound",
    "Prop",
    "Range",
    "ResourceType",
    "RestType",
    "Search",
    "Wait",
    "is_known",
]

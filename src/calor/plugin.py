"""All that a plug-in may import. docs/plugins.md is the manual."""

from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound
from calor.template.constraints import AllowedPattern, AllowedValues, Custom, Length, Range
from calor.template.diagnostics import Invalid
from calor.template.values import is_known
from calor.types.contract import SELF, Claim, Failure, Health, Instance, ResourceType, Wait
from calor.types.importer import ById, Caveat, Existing, HeatResource
from calor.types.notes import data_as, scratch_as
from calor.types.rest import RestType
from calor.types.schema import IN_PLACE, INTERRUPTS, REPLACE, SHOW, Attr, Harm, Prop
from calor.types.search import Creation, Search

__all__ = [
    "INTERRUPTS",
    "IN_PLACE",
    "REPLACE",
    "SELF",
    "SHOW",
    "AllowedPattern",
    "AllowedValues",
    "Attr",
    "ById",
    "Caveat",
    "Claim",
    "CloudError",
    "Collection",
    "Creation",
    "Custom",
    "Existing",
    "Failure",
    "Harm",
    "Health",
    "HeatResource",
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
    "data_as",
    "is_known",
    "scratch_as",
]

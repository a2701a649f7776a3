"""All that a plug-in may import. docs/plugins.md is the manual."""

from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound
from calor.cloud.features import Extension, Microversion
from calor.cloud.names import NameLookup
from calor.template.constraints import AllowedPattern, AllowedValues, Custom, Length, Range
from calor.template.diagnostics import Invalid
from calor.template.values import is_known
from calor.types.contract import SELF, Claim, Failure, Health, Instance, Peer, ResourceType, Wait
from calor.types.demand import Meter, step
from calor.types.dependents import NO_DEPENDENTS, Dependent, ReferredBy, Standing, TakesAlong, UsedBy
from calor.types.importer import ById, Caveat, Existing, HeatResource
from calor.types.listing import NOT_LISTED, Description, IdOf, Listing, Project, description_of
from calor.types.notes import data_as, scratch_as
from calor.types.rest import RestType
from calor.types.schema import IN_PLACE, INTERRUPTS, REPLACE, SHOW, Attr, Harm, Prop
from calor.types.search import Creation, Search
from calor.types.usage import NO_QUOTA, Counts, Item, Limit, Limits, Quota
from calor.types.users import Consequence, Lookout, Records, Use

BLOCKS, DESTROYED, DETACHED = Consequence.BLOCKS, Consequence.DESTROYED, Consequence.DETACHED

__all__ = [
    "BLOCKS",
    "DESTROYED",
    "DETACHED",
    "INTERRUPTS",
    "IN_PLACE",
    "NOT_LISTED",
    "NO_DEPENDENTS",
    "NO_QUOTA",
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
    "Counts",
    "Creation",
    "Custom",
    "Dependent",
    "Description",
    "Existing",
    "Extension",
    "Failure",
    "Harm",
    "Health",
    "HeatResource",
    "IdOf",
    "Instance",
    "Invalid",
    "Item",
    "Length",
    "Limit",
    "Limits",
    "Listing",
    "Lookout",
    "Meter",
    "Microversion",
    "NameLookup",
    "NotFound",
    "Peer",
    "Project",
    "Prop",
    "Quota",
    "Range",
    "Records",
    "ReferredBy",
    "ResourceType",
    "RestType",
    "Search",
    "Standing",
    "TakesAlong",
    "Use",
    "UsedBy",
    "Wait",
    "data_as",
    "description_of",
    "is_known",
    "scratch_as",
    "step",
]

"""Designate's types."""

from calor.resources.designate.record_set import RecordSet
from calor.resources.designate.zone import Zone
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [Zone, RecordSet]

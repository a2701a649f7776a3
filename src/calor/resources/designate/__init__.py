"""Designate's types."""

from calor.resources.contract import ResourceType
from calor.resources.designate.record_set import RecordSet
from calor.resources.designate.zone import Zone

TYPES: list[type[ResourceType]] = [Zone, RecordSet]

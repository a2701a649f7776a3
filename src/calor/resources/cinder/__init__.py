"""Cinder types."""

from calor.resources.cinder.attachment import VolumeAttachment
from calor.resources.cinder.volume import Volume
from calor.resources.contract import ResourceType

TYPES: list[type[ResourceType]] = [Volume, VolumeAttachment]

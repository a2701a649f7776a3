"""Glance's types."""

from calor.resources.glance.web_image import WebImage
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [WebImage]

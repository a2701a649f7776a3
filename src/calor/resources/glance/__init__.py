"""Glance's types."""

from calor.resources.contract import ResourceType
from calor.resources.glance.web_image import WebImage

TYPES: list[type[ResourceType]] = [WebImage]

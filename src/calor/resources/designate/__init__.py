"""Designate's types."""

from calor.resources.contract import ResourceType

TYPES: list[type[ResourceType]] = []

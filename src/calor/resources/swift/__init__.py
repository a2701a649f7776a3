"""Swift's types."""

from calor.resources.swift import containers
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [containers.Bucket, containers.Container]

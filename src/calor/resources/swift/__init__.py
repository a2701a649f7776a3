"""Swift's types."""

from calor.resources.contract import ResourceType
from calor.resources.swift import containers

TYPES: list[type[ResourceType]] = [containers.Bucket, containers.Container]

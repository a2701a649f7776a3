"""Types that templates know by more than one name."""

from collections.abc import Collection
from typing import ClassVar

from calor.types.contract import ResourceType


class Renamed(ResourceType):
    """A type that is in the catalogue under several names. A change from one to another keeps the object."""

    all_names: ClassVar[Collection[str]]


def is_same_type(type: ResourceType, name: str) -> bool:
    """Whether `type` can take over an object that the type called `name` made."""
    return name == type.name or (isinstance(type, Renamed) and name in type.all_names and type.name in type.all_names)

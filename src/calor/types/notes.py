"""Typed access to a type's *notes*: the state that it stores about an object.

`obj.data` and `obj.scratch` are plain dicts. A type declares their keys in a TypedDict, and reads and writes them
through an accessor from here. The accessor gives the very same dict, so mypy checks each use and nothing is copied.
Code outside the type treats the dict as opaque, and passes it to the type's functions.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Protocol, TypedDict, TypeVar

from calor.template.values import Json

Shape = TypeVar("Shape")


class HasData(Protocol):
    @property
    def data(self) -> Json: ...


class HasScratch(Protocol):
    @property
    def scratch(self) -> Json: ...


def data_as(shape: type[Shape]) -> Callable[[HasData], Shape]:
    """Return a function that reads an object's `data` dict, typed as `shape` so that mypy checks its keys."""
    return attrgetter("data")


def scratch_as(shape: type[Shape]) -> Callable[[HasScratch], Shape]:
    return attrgetter("scratch")


class SnapshotScratch(TypedDict, total=False):
    snapshot: Json  # what `ResourceType.snapshot` saved, which the engine stores with the stack's snapshot


snapshot_scratch = scratch_as(SnapshotScratch)

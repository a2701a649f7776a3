"""The resource types that exist: the built-in ones and those of installed plug-ins."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module, metadata

from calor.resources.contract import ResourceType

_BUILT_IN = (
    *("heat", "neutron", "nova", "cinder", "software", "aws"),
    *("keystone", "glance", "octavia", "designate", "barbican", "aodh", "swift"),
)
ENTRY_POINTS = "calor.resources"


class Catalog(Mapping[str, ResourceType]):
    def __init__(self, types: Iterable[type[ResourceType]]) -> None:
        self._types = {each.name: each() for each in types}

    def __getitem__(self, name: str) -> ResourceType:
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)


@cache
def installed() -> Catalog:
    """Each package or entry point gives a list of types; a later one replaces an earlier one of its name."""
    lists = [import_module(f"calor.resources.{name}").TYPES for name in _BUILT_IN]
    lists += [entry.load() for entry in metadata.entry_points(group=ENTRY_POINTS)]
    return Catalog(each for types in lists for each in types)

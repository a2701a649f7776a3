"""The resource types that exist: the built-in ones and those of installed plug-ins."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module, metadata

from calor.cloud.errors import Unavailable
from calor.types.contract import ResourceType

_BUILT_IN = (
    *("heat", "neutron", "cinder", "nova", "software", "aws"),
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


def _plugged_in(entry: metadata.EntryPoint) -> list[type[ResourceType]]:
    try:
        types = list(entry.load())
        if not all(isinstance(each, type) and issubclass(each, ResourceType) and each.name for each in types):
            raise TypeError("it must be a list of subclasses of ResourceType")
    except Exception as error:
        raise Unavailable(f"The plug-in {entry.name} ({entry.value}) could not be loaded: {error}") from None
    return types


@cache
def installed() -> Catalog:
    """Each package or entry point gives a list of types; a later one replaces an earlier one of its name."""
    lists = [import_module(f"calor.resources.{name}").TYPES for name in _BUILT_IN]
    lists += [_plugged_in(entry) for entry in metadata.entry_points(group=ENTRY_POINTS)]
    return Catalog(each for types in lists for each in types)

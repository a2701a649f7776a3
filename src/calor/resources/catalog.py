"""The resource types that exist: the built-in ones and those of installed plug-ins."""

from functools import cache
from importlib import import_module, metadata

from calor.cloud.errors import Unavailable
from calor.cloud.names import NameLookup
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType

_BUILT_IN = (
    *("heat", "neutron", "cinder", "nova", "software", "aws"),
    *("keystone", "glance", "octavia", "designate", "barbican", "aodh", "swift"),
)
ENTRY_POINTS = "calor.resources"


def _plugged_in(entry: metadata.EntryPoint) -> list[type[ResourceType] | NameLookup]:
    try:
        types = list(entry.load())
        classes = (each for each in types if not isinstance(each, NameLookup))
        if not all(isinstance(each, type) and issubclass(each, ResourceType) and each.name for each in classes):
            raise TypeError("it must be a list of subclasses of ResourceType")
    except Exception as error:
        raise Unavailable(f"The plug-in {entry.name} ({entry.value}) could not be loaded: {error}") from None
    return types


@cache
def installed() -> Catalog:
    """A built-in package has its `TYPES`, and in `LOOKUPS` the service's kinds of name that no type declares."""
    packages = [import_module(f"calor.resources.{name}") for name in _BUILT_IN]
    lists = [[*each.TYPES, *getattr(each, "LOOKUPS", ())] for each in packages]
    lists += [_plugged_in(entry) for entry in metadata.entry_points(group=ENTRY_POINTS)]
    return Catalog(each for types in lists for each in types)

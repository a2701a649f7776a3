"""The resource types that exist: the built-in ones and those of installed plug-ins."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module, metadata

from calor import resources
from calor.cloud.errors import Unavailable
from calor.cloud.names import NameLookup
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType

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


def _built_in() -> Iterator[type[ResourceType] | NameLookup]:
    """Yield every class in this package that defines a type `name`, and the lookups in each module's `LOOKUPS`."""
    for found in pkgutil.walk_packages(resources.__path__, f"{resources.__name__}."):
        module = import_module(found.name)
        yield from getattr(module, "LOOKUPS", ())
        for each in vars(module).values():
            is_defined_here = isinstance(each, type) and each.__module__ == found.name
            if is_defined_here and issubclass(each, ResourceType) and "name" in vars(each):
                yield each


@cache
def installed() -> Catalog:
    plugged_in = (each for entry in metadata.entry_points(group=ENTRY_POINTS) for each in _plugged_in(entry))
    return Catalog([*_built_in(), *plugged_in])

"""The resource types that exist: the built-in ones and those of installed plug-ins."""

import os
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from calor import resources
from calor.resources.plugins import plugged_in
from calor.types.catalog import Catalog, Entry, LazyCatalog
from calor.types.contract import ResourceType

_DECLARED_NAME = re.compile(rb'\n    name = "([\w:]+)"')


@cache
def installed() -> Catalog:
    # A plug-in may replace any type or lookup, so with one, all are loaded at once.
    entries = plugged_in()
    return Catalog([*_built_in(), *entries]) if entries else LazyCatalog(_find, _built_in)


def _built_in() -> Iterator[Entry]:
    """Yield every class in this package that defines a type `name`, and the lookups in each module's `LOOKUPS`."""
    import pkgutil

    for found in pkgutil.walk_packages(resources.__path__, f"{resources.__name__}."):
        module = import_module(found.name)
        yield from getattr(module, "LOOKUPS", ())
        yield from _types_in(module)


def _types_in(module: ModuleType) -> Iterator[type[ResourceType]]:
    for each in vars(module).values():
        is_defined_here = isinstance(each, type) and each.__module__ == module.__name__
        if is_defined_here and issubclass(each, ResourceType) and "name" in vars(each):
            yield each


def _find(name: str) -> type[ResourceType] | None:
    """Search the source files for a type's name, which is far quicker than importing them, and import only its own."""
    # `OS::Nova::Server` is most likely in `nova`, so search that package first.
    words = name.lower().split("::")
    for package in sorted(_packages(), key=lambda each: each not in words):
        if module := _declared_in(package).get(name):
            return next((each for each in _types_in(import_module(module)) if each.name == name), None)
    return None


@cache
def _packages() -> list[str]:
    return next((folders for _, folders, _ in os.walk(resources.__path__[0])), [])


@cache
def _declared_in(package: str) -> dict[str, str]:
    """The module of each type name that a package's source files spell out."""
    root, modules = resources.__path__[0], dict[str, str]()
    for folder, _, files in os.walk(os.path.join(root, package)):
        prefix = resources.__name__ + folder.removeprefix(root).replace(os.sep, ".")
        for stem in (each.removesuffix(".py") for each in files if re.fullmatch(r"[a-z]\w*\.py", each)):
            with open(os.path.join(folder, f"{stem}.py"), "rb") as file:
                modules |= {each.decode(): f"{prefix}.{stem}" for each in _DECLARED_NAME.findall(file.read())}
    return modules

"""The resource types of installed plug-ins."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

from calor.cloud.errors import Unavailable
from calor.cloud.names import NameLookup
from calor.types.catalog import Entry
from calor.types.contract import ResourceType

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "calor.resources"


def plugged_in() -> list[Entry]:
    if not _may_have_plugins():
        return []
    from importlib import metadata

    return [each for entry in metadata.entry_points(group=ENTRY_POINTS) for each in _load(entry)]


def _load(entry: EntryPoint) -> list[Entry]:
    try:
        types = list(entry.load())
        classes = (each for each in types if not isinstance(each, NameLookup))
        if not all(isinstance(each, type) and issubclass(each, ResourceType) and each.name for each in classes):
            raise TypeError("it must be a list of subclasses of ResourceType")
    except Exception as error:
        raise Unavailable(f"The plug-in {entry.name} ({entry.value}) could not be loaded: {error}") from None
    return types


def _may_have_plugins() -> bool:
    """False only if no installed package mentions the group. `importlib.metadata` takes ten times as long to say so."""
    if any(each is not PathFinder and hasattr(each, "find_distributions") for each in sys.meta_path):
        return True
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except FileNotFoundError:
            continue
        except OSError:  # It may be a zip file.
            return True
        for name in (each for each in names if each.lower().endswith(("dist-info", "egg-info"))):
            with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                if ENTRY_POINTS.encode() in file.read():
                    return True
    return False

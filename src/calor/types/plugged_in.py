"""Fitting a plug-in's type into a catalogue, where it may replace another type or use a name that calor reads."""

import inspect
from collections.abc import Mapping
from typing import Any

from calor.cloud.names import NameLookup
from calor.template.values import Json
from calor.types.contract import ResourceType
from calor.types.dependents import Dependents
from calor.types.importer import ById
from calor.types.schema import Prop
from calor.types.usage import Quota

# Members that the contract gained after its first release, so a plug-in may have its own of the same name.
_VALUES: dict[str, Any] = {
    "lookup": NameLookup | None,
    "quota": Quota | None,
    "dependents": Dependents | None,
    "importer": ById,
    "metadata_mirrors": type(None),
    "chosen_with": Mapping,
    "generated_name_limit": int,
}
_METHODS = ("parts", "may_have_let_go", "native_props", "takes_along", "reachability")


def fitted(own: ResourceType, replaced: ResourceType | None) -> ResourceType:
    """The type as calor sees it. The plug-in's methods still run on `own`, and so see their members unchanged."""
    cls = type(own)
    classes = [each for each in cls.__mro__[:-1] if not each.__module__.startswith("calor.")]
    if not classes:
        return own
    names = {name for each in classes for name in vars(each) if not name.startswith("_")} | vars(own).keys()
    overrides = {name: vars(ResourceType)[name] for name in names if _means_something_else(own, name)}
    if replaced and not isinstance(own, type(replaced)) and _can_be_read_as(own, replaced):
        overrides |= _kept_checks(own, replaced, overrides)
    if not overrides:
        return own
    forwarded = {name: property(lambda _, name=name: getattr(own, name)) for name in names}  # type: ignore[misc]
    members = forwarded | overrides | {"__doc__": cls.__doc__, "__module__": cls.__module__}
    seen: ResourceType = object.__new__(type(cls.__name__, (cls,), members))
    return seen


def _means_something_else(own: ResourceType, name: str) -> bool:
    if name in _VALUES:
        return not isinstance(getattr(own, name), _VALUES[name])
    if name not in _METHODS:
        return False
    member, expected = getattr(own, name), vars(ResourceType)[name]
    try:
        inspect.signature(member).bind(*range(expected.__code__.co_argcount - 1))
    except (TypeError, ValueError):
        return True
    return inspect.iscoroutinefunction(member) != inspect.iscoroutinefunction(expected)


def _can_be_read_as(own: ResourceType, replaced: ResourceType) -> bool:
    """Whether the replaced type's `quota` and `dependents` will find what they read in the plug-in's properties."""
    if own.service != replaced.service or type(replaced).native_props is not ResourceType.native_props:
        return False
    return all(
        _has_shape(own.properties.get(name), prop, must_be_set=prop.required)
        for name, prop in replaced.properties.items()
    )


def _is_always_set(prop: Prop) -> bool:
    return prop.required or prop.default is not None


def _has_shape(own: Prop | None, expected: Prop, must_be_set: bool) -> bool:
    if own is None:
        return not must_be_set
    if own.kind != expected.kind or (must_be_set and not _is_always_set(own)):
        return False
    if expected.items and not (own.items and _has_shape(own.items, expected.items, must_be_set=False)):
        return False
    keys = own.keys or {}
    return all(_has_shape(keys.get(name), each, _is_always_set(each)) for name, each in (expected.keys or {}).items())


def _kept_checks(own: ResourceType, replaced: ResourceType, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The objects are of the same kind in the cloud, so they take the same quota and have the same dependents."""
    quota, dependents = (overrides.get(name, getattr(own, name)) for name in ("quota", "dependents"))
    if dependents and replaced.dependents:
        # A plug-in cannot declare these two sorts, and other types' checks rely on them.
        kept = Dependents()
        kept.ties, kept.reassignments = replaced.dependents.ties, replaced.dependents.reassignments
        dependents |= kept
    defaults = {name: prop.default for name, prop in replaced.properties.items() if prop.default is not None}

    def native_props(_: ResourceType, props: Json) -> Json:
        return defaults | props if props else props

    return {
        "quota": quota or replaced.quota,
        "dependents": dependents or replaced.dependents,
        "native_props": native_props,
    }

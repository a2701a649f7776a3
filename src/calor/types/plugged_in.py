"""Adapts a plug-in's resource type before it enters the catalogue.

There are two reasons to adapt one. An older plug-in may use, for its own purpose, a member name that `ResourceType`
has since gained. And a plug-in that replaces another type should keep that type's quota and dependents checks.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from calor.cloud.features import Feature
from calor.cloud.names import NameLookup
from calor.template.values import Json
from calor.types.contract import ResourceType
from calor.types.dependents import Dependents
from calor.types.importer import ById
from calor.types.schema import Prop
from calor.types.usage import Quota

# `ResourceType` gained the members in `_VALUES` and `_METHODS` after its first release, so an older plug-in may use
# the same names for something else. `_VALUES` maps each attribute to the type that calor expects it to have.
_VALUES: dict[str, Any] = {
    "lookup": NameLookup | None,
    "quota": Quota | None,
    "dependents": Dependents | None,
    "importer": ById,
    "metadata_mirrors": type(None),
    "chosen_with": Mapping,
    "generated_name_limit": int,
    "needs_feature": Feature | None,
}
_METHODS = (
    "parts",
    "may_have_let_go",
    "rests_on",
    "native_props",
    "takes_along",
    "reachability",
    "features_used",
    "compare_rules",
    "is_hidden_from_login",
    "read_addresses",
)


def fitted(own: ResourceType, replaced: ResourceType | None) -> ResourceType:
    """Return the plug-in's type `own`, or a proxy for it if any member must be overridden.

    `replaced` is the type that had the same name before, if any. In the proxy, a member whose name clashes has
    `ResourceType`'s default. The plug-in's methods still run on `own`, so they see their own members unchanged.
    """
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
    """Whether the plug-in's member only shares a name with calor's, judging by its type or its signature."""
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
    """Whether the plug-in's properties are enough like the replaced type's to reuse its `quota` and `dependents`."""
    if own.service != replaced.service or type(replaced).native_props is not ResourceType.native_props:
        return False
    return all(
        _has_shape(own.properties.get(name), prop, must_be_set=prop.required)
        for name, prop in replaced.properties.items()
    )


def _is_always_set(prop: Prop) -> bool:
    return prop.required or prop.default is not None


def _has_shape(own: Prop | None, expected: Prop, must_be_set: bool) -> bool:
    """Whether code written for the property `expected` can read values of the plug-in's property `own`."""
    if own is None:
        return not must_be_set
    if own.kind != expected.kind or (must_be_set and not _is_always_set(own)):
        return False
    if expected.items and not (own.items and _has_shape(own.items, expected.items, must_be_set=False)):
        return False
    keys = own.keys or {}
    return all(_has_shape(keys.get(name), each, _is_always_set(each)) for name, each in (expected.keys or {}).items())


def _kept_checks(own: ResourceType, replaced: ResourceType, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return overrides that give the plug-in the replaced type's `quota` and `dependents`, if it declares none.

    Both types create the same kind of cloud object, so the same checks apply.
    """
    quota, dependents = (overrides.get(name, getattr(own, name)) for name in ("quota", "dependents"))
    if dependents and replaced.dependents:
        # The plug-in has its own `dependents`, but plug-ins cannot declare `Ties` or `Reassigns`. Keep the replaced
        # type's, because other types' dependency checks rely on them.
        kept = Dependents()
        kept.ties, kept.reassignments = replaced.dependents.ties, replaced.dependents.reassignments
        dependents |= kept
    defaults = {name: prop.default for name, prop in replaced.properties.items() if prop.default is not None}

    def native_props(_: ResourceType, props: Json) -> Json:
        # The reused checks expect the replaced type's defaults, which the plug-in's schema may lack.
        return defaults | props if props else props

    return {
        "quota": quota or replaced.quota,
        "dependents": dependents or replaced.dependents,
        "native_props": native_props,
    }

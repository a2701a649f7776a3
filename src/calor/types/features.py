"""Finding the microversions and extensions that a resource's properties use."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from calor.cloud.features import Feature
from calor.template.values import Json, Unknown, Value
from calor.types.schema import Prop

# A feature, and the path of the property that uses it. The path is empty if the type itself does.
FeatureUse: TypeAlias = tuple[Feature, tuple[str | int, ...]]


def gated(schema: Mapping[str, Prop]) -> dict[str, Prop]:
    """The properties that need a feature, or hold one that does."""
    return {name: prop for name, prop in schema.items() if _is_gated(prop)}


def _is_gated(prop: Prop) -> bool:
    return bool(prop.needs or (prop.items and _is_gated(prop.items)) or gated(prop.keys or {}))


def declared(schema: Mapping[str, Prop], prefix: str = "") -> Iterator[tuple[str, Feature]]:
    """Each property that needs a feature, by its dotted name."""
    for name, prop in schema.items():
        for each in filter(None, (prop, prop.items)):
            if each.needs and each.status != "HIDDEN":
                yield prefix + name, each.needs
            yield from declared(each.keys or {}, f"{prefix}{name}.")


def uses_in(values: Json, schema: Mapping[str, Prop], path: tuple[str | int, ...] = ()) -> Iterator[FeatureUse]:
    for name, prop in schema.items():
        yield from _uses(values.get(name), prop, (*path, name))


def _uses(value: Value, prop: Prop, path: tuple[str | int, ...]) -> Iterator[FeatureUse]:
    # A value that is not known yet may turn out empty. The engine checks it again once it is known.
    if value in (None, "", [], {}, prop.default) or (isinstance(value, Unknown) and not value.is_new):
        return
    if prop.needs:
        yield prop.needs, path
    if prop.keys and isinstance(value, dict):
        yield from uses_in(value, prop.keys, path)
    elif prop.items and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _uses(item, prop.items, (*path, index))

"""A resource's properties as they are shown: with the names that the template gave, and every secret marked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from calor.model import Record, State
from calor.template.quoting import may_declare_hidden
from calor.template.template import Template
from calor.template.values import Json, Secret, Value, conceal, has_secret, map_leaves, reveal, secret_texts
from calor.template.versions import VERSION_KEYS
from calor.types.contract import ResourceType
from calor.types.properties import map_names, secret_entries, secret_names
from calor.types.schema import Prop


def with_names(props: Json, schema: Mapping[str, Prop], ids: Mapping[str, str]) -> Json:
    """The properties with names, such as `m1.small`, in place of the ids that they resolved to."""

    def name_of(kind: str, id: Value, _: object) -> Value:
        plain = reveal(id)
        names = [key.split(" ", 1)[1] for key, known in ids.items() if known == plain and key.startswith(f"{kind} ")]
        return id if len(names) != 1 else Secret(names[0]) if isinstance(id, Secret) else names[0]

    return map_names(props, schema, name_of) if ids else props


def equally_secret(old: Value, new: Value) -> tuple[Value, Value]:
    """Make secret in each value what may be the same as a secret in the other."""
    if not (has_secret(old) or has_secret(new)):
        return old, new
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        pairs = {key: equally_secret(old[key], new[key]) for key in new}
        return {key: pair[0] for key, pair in pairs.items()}, {key: pair[1] for key, pair in pairs.items()}
    if isinstance(old, list) and isinstance(new, list) and reveal(old) == reveal(new):
        items = list(map(equally_secret, old, new))
        return [pair[0] for pair in items], [pair[1] for pair in items]
    if not (has_secret(old) and has_secret(new)):
        return (conceal(old), new) if has_secret(new) else (old, conceal(new))
    return _hiding(old, set(secret_texts(new)) - set(secret_texts(old))), _hiding(
        new, set(secret_texts(old)) - set(secret_texts(new))
    )


def _hiding(value: Value, texts: set[str]) -> Value:
    return map_leaves(value, lambda leaf: conceal(leaf) if any(each in str(leaf) for each in texts if each) else leaf)


def defaulted(type: ResourceType | None, props: Json) -> list[str]:
    """The names of the properties that have their default values."""
    schema = type.properties if type else {}
    return [name for name, value in props.items() if name in schema and schema[name].default == value]


class ShownProperties:
    def __init__(self, catalog: Mapping[str, ResourceType], state: State, templates: Iterable[Template] = ()) -> None:
        # A nested stack's properties hold the definitions of what is inside it. A value there becomes secret only when
        # it reaches a secret property or a hidden parameter, so it is recognised by its key.
        self._catalog, self._state = catalog, state
        self._hidden = {name for each in templates for name, given in each.parameters.items() if given.hidden}
        for stack in state.stacks.values():
            self._hidden.update(name for name, each in stack.parameters.items() if has_secret(each["value"]))

    # These two load every type, so they are made only for a stack that has a nested one.

    @cached_property
    def _keys(self) -> set[str]:
        return self._hidden.union(*(secret_names(each.properties) for each in self._catalog.values()))

    @cached_property
    def _patterns(self) -> set[str]:
        return {prop.secret_entries for each in self._catalog.values() for prop in each.properties.values()} - {""}

    def of(
        self, type: ResourceType | None, props: Json, ids: Mapping[str, str], is_nested: bool, is_empty: bool
    ) -> Json:
        """`is_empty` says that a group has no members, so that their template may not have been read."""
        named = with_names(props, type.properties, ids) if type else props
        # A record from an earlier release has these entries unmarked.
        for name, prop in type.properties.items() if type else ():
            if secret := secret_entries(named.get(name), prop):
                named = named | {name: named[name] | secret}
        shown: Json = self._inside(named, is_empty) if is_nested else _without_templates(named)
        return shown

    def stored(self, type: ResourceType | None, record: Record) -> Json:
        is_empty = record.is_nested and not any(self._state.beneath(record))
        return self.of(type, record.spec.properties, record.spec.names, record.is_nested, is_empty)

    def _inside(self, value: Value, is_empty: bool) -> Value:
        if isinstance(value, list):
            return [self._inside(item, is_empty) for item in value]
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("type"), str) and isinstance(value.get("properties"), dict):
            if is_empty and value["type"] not in self._catalog:  # Any parameter of that template may be hidden.
                value = value | {"properties": {name: conceal(each) for name, each in value["properties"].items()}}
            is_empty = True  # The member may itself be a group with no members.
        items = _without_templates(value).items()
        return {key: conceal(item) if self._is_secret(key) else self._inside(item, is_empty) for key, item in items}

    def _is_secret(self, key: str) -> bool:
        return key in self._keys or any(re.search(each, str(key)) for each in self._patterns)


def _has_hidden_parameters(value: Value) -> bool:
    return isinstance(value, str) and any(key in value for key in VERSION_KEYS) and may_declare_hidden(value)


def _without_templates(values: Json) -> Json:
    """Mark as secret the text of a template with hidden parameters, and the maps beside it, which may give them."""
    if not any(map(_has_hidden_parameters, values.values())):
        return values
    return {
        key: conceal(item) if _has_hidden_parameters(item) or isinstance(item, dict) else item
        for key, item in values.items()
    }

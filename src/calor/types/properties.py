"""Validating and normalising property values against a schema."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from calor.template.diagnostics import Invalid, Place, Problems, exclusive, nearest, one_of
from calor.template.parameters import to_number
from calor.template.values import (
    BROKEN,
    MASK,
    Json,
    Secret,
    Unknown,
    Value,
    conceal,
    is_known,
    kind_of,
    opened,
    quoted,
    reveal,
)
from calor.types.schema import Prop

Path = tuple[str | int, ...]
_EMPTY: dict[str, Callable[[], Value]] = {"string": str, "list": list, "map": dict}


def conform(given: Value, schema: Mapping[str, Prop], at: Place, problems: Problems) -> Json:
    """Validate and normalise values: convert types, add defaults, map old property names to new, and drop nulls."""
    is_hidden, given = isinstance(given, Secret), opened(given) or {}
    if isinstance(given, Unknown):
        return {name: given for name, prop in schema.items() if not prop.renamed_to}
    if not isinstance(given, dict):
        problems.error("wrong-type", f"A map is needed here, not {kind_of(given)}", at)
        return dict.fromkeys(schema, BROKEN)
    result: Json = {}
    misspelt = set()
    for name, value in given.items():
        if (prop := schema.get(name)) is None:
            choices = sorted(key for key, each in schema.items() if each.status != "HIDDEN")
            hint, meant = one_of(name, choices), nearest(name, choices)
            shown, place = (MASK, at) if is_hidden else (name, at.key(name))
            problems.error("unknown-property", f"Unknown Property {shown}", place, hint)
            misspelt.add(meant)
            if meant and schema[meant].secret:
                (at / name).hide()
            continue
        value, key = _conform_value(value, prop, at / name, problems), prop.renamed_to or name
        if value is None:
            continue
        if key in result and is_known([value, result[key]]):
            old = next(old for old, each in schema.items() if each.renamed_to == key and old in given)
            clash = exclusive([key, old])
            problems.error(clash.code, clash.message, at.key(old), f"`{old}` is the old spelling of `{key}`")
        result[key] = value
    for name, prop in schema.items():
        if name in result or prop.renamed_to:
            continue
        if prop.default is not None:
            result[name] = prop.default
        elif prop.required and name in given and prop.kind == "any":
            continue
        elif (
            prop.required
            and name in given
            and prop.kind in _EMPTY
            and not (prop.constraints or prop.refers or prop.keys)
        ):
            # As in Heat, an explicit null satisfies a required property, and becomes an empty value.
            result[name] = _EMPTY[prop.kind]()
        elif prop.required:
            if name not in misspelt:
                problems.error("missing-property", f"Property {name} not assigned", at, prop.description)
            result[name] = BROKEN
    return result


def _conform_value(given: Value, prop: Prop, at: Place, problems: Problems) -> Value:
    if not prop.implemented and given is not None:
        name = next(step for step in reversed(at.path) if isinstance(step, str))
        problems.error("unsupported", f"Property {name} not implemented yet", at, "remove it")
        return BROKEN
    if isinstance(given, Unknown):
        return given
    given = prop.if_null if given is None else given
    if prop.secret and not isinstance(given, Secret):
        at.hide()
    if given is None or (prop.kind != "any" and given in ("", Secret(""))):
        # Templates pass "" for an optional name or address that is not wanted.
        if prop.keeps_empty:
            return ""
        if given is None or prop.names_kind or (prop.constraints and not _allows_empty(prop)):
            return None
    try:
        value = _convert(conceal(given) if prop.secret else given, prop, at, problems)
        for constraint in prop.constraints:
            constraint.check(value)
    except Invalid as error:
        problems.invalid(error, at)
        return BROKEN
    return value


def secret_entries(given: Value, prop: Prop) -> Json:
    """The entries of a map that `Prop.secret_entries` matches, marked as secret."""
    if not (prop.secret_entries and isinstance(given, dict)):
        return {}
    return {key: conceal(item) for key, item in given.items() if re.search(prop.secret_entries, str(key))}


def secret_names(schema: Mapping[str, Prop]) -> Iterator[str]:
    """The names of the secret properties, and of the secret keys inside the others."""
    for name, prop in schema.items():
        yield from [name] if prop.secret else secret_names(prop.keys or {})


def _allows_empty(prop: Prop) -> bool:
    """Whether "" counts as a value. With a custom constraint, such as an address format, it means "not set"."""
    return not any("custom_constraint" in constraint.definition() for constraint in prop.constraints)


def _convert(given: Value, prop: Prop, at: Place, problems: Problems) -> Value:
    if prop.kind == "any":
        return given
    if prop.kind == "map":
        if not isinstance(opened(given), dict):
            raise Invalid("wrong-type", f"{quoted(given)} is not a map")
        if prop.keys is not None:
            return conform(given, prop.keys, at, problems)
        for key in (secret := secret_entries(given, prop)):
            (at / key).hide()
        return given | secret if secret else given
    if prop.kind == "list":
        if not isinstance(items := opened(given), list):
            hint = "write it in brackets" if isinstance(reveal(given), str) else ""
            raise Invalid("wrong-type", f"{quoted(given)} is not a list", hint=hint)
        if prop.items:
            items = [_conform_value(item, prop.items, at / index, problems) for index, item in enumerate(items)]
        return [item for item in items if item is not None] if prop.items or prop.refers else items
    value = given.value if isinstance(given, Secret) else given
    try:
        value = _SCALARS[prop.kind](value)
    except (ValueError, TypeError, KeyError, OverflowError):
        wanted = {"integer": "an integer", "boolean": "a valid boolean"}.get(prop.kind, f"a {prop.kind}")
        message = f"Value must be a string; got {kind_of(given)}" if prop.kind == "string" else ""
        raise Invalid("wrong-type", message or f"Value {quoted(given)} is not {wanted}") from None
    return Secret(value) if isinstance(given, Secret) else value


def _to_text(value: Value) -> str:
    if isinstance(value, dict | list):
        raise TypeError
    return str(value)


_SCALARS: dict[str, Callable[[Value], Value]] = {
    "string": _to_text,
    "integer": int,
    "number": to_number,
    "boolean": lambda value: {"true": True, "false": False}[str(value).lower()],
}


def map_names(values: Json, schema: Mapping[str, Prop], resolve: Callable[[str, Value, Path], Value]) -> Json:
    """The values, with each name of a cloud object passed through `resolve(kind, name, path)`."""

    def visit(value: Value, prop: Prop, path: Path) -> Value:
        if prop.kind == "list" and isinstance(value, list):
            item = replace(prop.items or Prop("string"), refers=prop.refers) if prop.refers else prop.items
            return [visit(each, item, (*path, index)) for index, each in enumerate(value)] if item else value
        if prop.keys is not None and isinstance(value, dict):
            return {key: visit(each, prop.keys[key], (*path, key)) for key, each in value.items()}
        kind = prop.names_kind
        return resolve(kind, value, path) if kind and not isinstance(value, Unknown | dict | list) else value

    return {name: visit(value, schema[name], (name,)) if name in schema else value for name, value in values.items()}


def comparable(value: Value, prop: Prop | None) -> Value:
    """Sort the unordered lists in a value, so that reordering them does not count as a change."""
    if prop is None:
        return value
    if isinstance(value, dict) and prop.keys:
        return {key: comparable(item, prop.keys.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        items = [comparable(item, prop.items) for item in value] if prop.items else value
        if not prop.unordered:
            return items
        if is_known(items):
            return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
        # A list with an unknown item cannot be sorted, so treat the whole list as unknown.
        new = any(isinstance(item, Unknown) and item.is_new for item in items)
        return Unknown("an item of the list", is_new=new)
    return value

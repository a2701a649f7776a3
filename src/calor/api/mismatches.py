"""Rewording msgspec's errors for the API's users.

msgspec names Python's types, quotes a value that is not among the allowed ones, and writes any key of a map as `[...]`.
A user needs JSON's types, no value (it may be secret), and the key.
"""

import re
from typing import Any

import msgspec
from msgspec import inspect

Path = tuple[str | int, ...]

_STEP = re.compile(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]")
_JSON_WORDS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "|": "or"}


def explain(error: msgspec.ValidationError, data: Any, shape: Any) -> tuple[Path, str]:
    """Where `data` does not fit `shape`, and a complaint such as "must be string". This modifies `data`."""
    cause, at, place = str(error).rpartition(" - at `$")
    if not at:
        cause, place = place, ""
    path = _path(place, str(error), data, shape)
    if cause.startswith("Invalid enum value"):
        return path, f"must be one of {', '.join(_choices(inspect.type_info(shape), path))}"
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", cause):
        return path, f'must contain "{missing[1]}"'
    if expected := re.fullmatch(r"Expected `(.+?)`(.*?)(, got .*)?", cause):
        kinds = " ".join(_JSON_WORDS.get(word, word) for word in expected[1].split())
        return path, f"must be {kinds}{expected[2]}"
    return path, cause  # raised by one of calor's `__post_init__` methods


def _path(place: str, message: str, data: Any, shape: Any) -> Path:
    def fails_alike() -> bool:
        try:
            msgspec.convert(data, shape)
        except msgspec.ValidationError as again:
            return str(again) == message
        return False

    path, inner = list[str | int](), data
    for field, index in _STEP.findall(place):
        if index:
            path.append(int(index))
        else:
            # msgspec's error does not say which key of a map is wrong. To find it, reduce the map to one entry at a
            # time until the same error recurs. Removed entries are not put back, which keeps the search linear.
            for key, value in [(field, inner[field])] if field else list(inner.items()):
                inner.clear()
                inner[key] = value
                if field or fails_alike():
                    break
            path.append(key)
        inner = inner[path[-1]]
    return tuple(path)


def _choices(kind: inspect.Type, path: Path) -> list[str]:
    """The values that the `Literal` at `path` allows."""
    match kind:
        case inspect.LiteralType():
            return [str(value) for value in kind.values]
        case inspect.UnionType():
            return [value for member in kind.types for value in _choices(member, path)]
        case inspect.ListType():
            return _choices(kind.item_type, path[1:])
        case inspect.DictType():
            return _choices(kind.value_type, path[1:])
        case inspect.TypedDictType() | inspect.StructType():
            return [value for each in kind.fields if each.name == path[0] for value in _choices(each.type, path[1:])]
    return []

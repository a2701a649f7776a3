"""Template values: JSON, whose leaves may also be not yet known, or secret."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

Value: TypeAlias = Any
Json: TypeAlias = dict[str, Any]

MASK: Final = "******"
# An unknown value is shown in JSON as a text with this prefix. Like `MASK`, it is part of the public format.
UNKNOWN_MARK = "(known later: "


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that is not known yet. `source` says what it waits for, such as "the id of `port`"."""

    source: str
    # True for the id of an object that is certain to be created, which therefore equals no existing value.
    is_new: bool = False
    # The unknowns that it is computed from. They tell, for example, which new servers a deployment may be meant for.
    inputs: tuple[Unknown, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """A plain value that came from a hidden parameter or a secret attribute."""

    value: Value

    def __repr__(self) -> str:
        return MASK


# Stands in for a value whose error has been reported, so that one mistake gives one message.
BROKEN: Final = Unknown("a value that has an error")


# Every value goes through the functions below many times, so they pass over these kinds of leaf without a call.
_PLAIN: Final[frozenset[type]] = frozenset({str, int, float, bool, type(None)})
_NOT_SECRET: Final = _PLAIN.union([Unknown])
_KNOWN: Final = _PLAIN.union([Secret])


def leaves(value: Value) -> Iterator[Value]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))
        else:
            yield item


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def _first_other(value: Value, passed: frozenset[type], wanted: type) -> Value:
    """The first leaf of the kind `wanted`, or None. `passed` has the other kinds of leaf."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            item = item.values()
        elif not isinstance(item, list):
            if isinstance(item, wanted):
                return item
            continue
        if not passed.issuperset(map(type, item)):
            pending.extend(reversed(item))
    return None


def first_unknown(value: Value) -> Unknown | None:
    return None if type(value) in _KNOWN else _first_other(value, _KNOWN, Unknown)


def computed_from(value: Value) -> Unknown:
    """The result of a function of `value`, which holds at least one unknown."""
    inputs = tuple(leaf for leaf in leaves(value) if isinstance(leaf, Unknown))
    return Unknown(inputs[0].source, inputs=inputs)


def sources_of(value: Value) -> set[str]:
    """The `source` of each unknown in a value, and of each that those are computed from."""
    found: dict[int, Unknown] = {}
    pending = [leaf for leaf in leaves(value) if isinstance(leaf, Unknown)]
    while pending:
        if id(unknown := pending.pop()) not in found:
            found[id(unknown)] = unknown
            pending += unknown.inputs
    return {each.source for each in found.values()}


def is_known(value: Value) -> bool:
    return first_unknown(value) is None


def has_secret(value: Value) -> bool:
    return type(value) not in _NOT_SECRET and _first_other(value, _NOT_SECRET, Secret) is not None


def reveal(value: Value) -> Value:
    """A copy of the value, with what each secret holds in its place."""
    if isinstance(value, dict):
        if _NOT_SECRET.issuperset(map(type, value.values())):
            return dict(value)
        return {key: item if type(item) in _NOT_SECRET else reveal(item) for key, item in value.items()}
    if isinstance(value, list):
        if _NOT_SECRET.issuperset(map(type, value)):
            return list(value)
        return [item if type(item) in _NOT_SECRET else reveal(item) for item in value]
    return value.value if isinstance(value, Secret) else value


def conceal(value: Value) -> Value:
    """Make a value secret. Unknown parts stay unknown, since they reveal nothing."""
    if value is None or isinstance(value, Unknown):
        return value
    if is_known(value):
        return Secret(reveal(value))
    if isinstance(value, dict):
        return {key: conceal(item) for key, item in value.items()}
    return [conceal(item) for item in value]


def opened(value: Value) -> Value:
    """A secret list or map as a plain one of secret items; any other value as it is."""
    if isinstance(value, Secret) and isinstance(value.value, dict):
        return {key: conceal(item) for key, item in value.value.items()}
    if isinstance(value, Secret) and isinstance(value.value, list):
        return [conceal(item) for item in value.value]
    return value


def masked(value: Value) -> Value:
    """The value as JSON that is safe to show."""
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) in _PLAIN else masked(item) for item in value]
    if isinstance(value, Unknown):
        return f"{UNKNOWN_MARK}{value.source})"
    return MASK if isinstance(value, Secret) else value


def secret_texts(value: Value) -> Iterator[str]:
    """The secret texts in a value, to be masked in messages from the cloud or a resource type."""
    for leaf in leaves(value) if has_secret(value) else ():
        if isinstance(leaf, Secret):
            yield from (str(text) for text in leaves(leaf.value) if text is not None and not isinstance(text, bool))


def hidden_keys(value: Value) -> Iterator[str]:
    """The keys of the maps that are secret as a whole."""
    pending = [leaf.value for leaf in leaves(value) if isinstance(leaf, Secret)]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from map(str, item)
        if isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)


def quoted(value: Value) -> str:
    """A value as short, masked text for a message."""
    text = str(masked(value))
    return f'"{text[:200]}..."' if len(text) > 200 else f'"{text}"'


def kind_of(value: Value) -> str:
    kinds = {dict: "a map", list: "a list", str: "a string", bool: "a boolean", int: "a number", float: "a number"}
    return kinds.get(type(value.value if isinstance(value, Secret) else value), "null")


def _are_texts(items: Iterable[Value]) -> bool:
    return {str}.issuperset(map(type, items))


def same(old: Value, new: Value) -> bool | None:
    """Whether two plain values are equal; None when that depends on an unknown."""
    if type(new) is str:
        return bool(old == new)
    if isinstance(new, Unknown):
        return False if new.is_new else None
    if isinstance(old, dict) and isinstance(new, dict):
        # A key that only `new` has is no certain difference if its value is unknown: the value may turn out null, which
        # counts as leaving the key out.
        if any(key not in new for key in old) or any(is_known(new[key]) for key in new if key not in old):
            return False
        if _are_texts(new.values()):
            return old == new
        verdicts = [same(old.get(key), item) for key, item in new.items()]
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return False
        if _are_texts(new):
            return old == new
        verdicts = [same(before, after) for before, after in zip(old, new, strict=True)]
    else:
        return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)
    return False if False in verdicts else None if None in verdicts else True

"""Checking arguments whose types nothing has enforced. No message quotes a value, since it may be a secret."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import TypeAlias
from uuid import UUID

from calor.library.errors import UsageError
from calor.template.limits import Limits
from calor.template.values import Json, Value

__tracebackhide__ = True

Path: TypeAlias = str | os.PathLike[str]
_AS_TEXT = (UUID, IPv4Address, IPv6Address, IPv4Network, IPv6Network)


def flag(name: str, given: object) -> bool:
    """A text such as "false" would count as true."""
    if not isinstance(given, bool):
        raise UsageError(f"{name} must be True or False")
    return given


def text(name: str, given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        raise UsageError(f"{name} must be a text that is not empty")
    return given


def choice(name: str, given: object, choices: Collection[str]) -> str:
    if not isinstance(given, str) or given not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}")
    return given


def path(name: str, given: object) -> str:
    found = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(found, str) or not found:
        raise UsageError(f"{name} must be a path that is not empty")
    if "\n" in found:
        raise UsageError(f"{name} has several lines, so it is no path. Parse YAML text with yaml.safe_load first.")
    return found


def items(name: str, given: object) -> list[object]:
    """One item stands for a list of it."""
    if isinstance(given, str | os.PathLike | Mapping):
        return [given]
    if not isinstance(given, Iterable):
        raise UsageError(f"{name} must be a list")
    return list(given)


def texts(name: str, given: object) -> list[str]:
    return [text(f"Each of {name}", each) for each in items(name, given)]


def plain(name: str, given: Mapping[str, object], shown_depth: int) -> Json:
    """A copy that holds only JSON. A message names `shown_depth` keys at most, since deeper ones may be secret."""
    limits, count = Limits(), 0

    def wrong(trail: tuple[str | int, ...], why: str) -> UsageError:
        return UsageError(f"{name}{''.join(f'[{step!r}]' for step in trail[:shown_depth])} {why}")

    def key_of(key: object, trail: tuple[str | int, ...]) -> str:
        # As in a YAML file, a key such as 80 or True becomes text.
        if isinstance(found := copy(key, trail), list | dict):
            raise wrong(trail, "has a key that is not a text or a number")
        return found if isinstance(found, str) else json.dumps(found)

    def copy(value: object, trail: tuple[str | int, ...]) -> Value:
        nonlocal count
        if (count := count + 1) > 2 * limits.template_values:  # Keys count too.
            raise wrong((), f"has more than {limits.template_values:,} values")
        if len(trail) > limits.value_depth:
            raise wrong(trail, f"is nested more than {limits.value_depth} deep, or holds itself")
        if isinstance(value, float) and not math.isfinite(value):
            raise wrong(trail, "holds an infinity or NaN")
        if value is None or type(value) in (str, bool, int, float):
            return value
        if isinstance(value, str | int | float):  # such as a member of an enumeration
            return json.loads(json.dumps(value))
        if isinstance(value, Mapping):
            return {(step := key_of(key, trail)): copy(item, (*trail, step)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, (*trail, index)) for index, item in enumerate(value)]
        if isinstance(value, date):  # `yaml.safe_load` makes one of `heat_template_version`.
            return value.isoformat()
        if isinstance(value, _AS_TEXT):
            return str(value)
        raise wrong(trail, f"holds a {type(value).__name__}; use texts, numbers, booleans, lists and dicts")

    return dict(copy(given, ()))

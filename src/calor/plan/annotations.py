"""The `calor:` keys of a resource's metadata. Heat ignores them, and calor does not pass them on to the cloud."""

from __future__ import annotations

from msgspec import Struct

from calor.model import Address
from calor.plan.scope import Scope
from calor.template.diagnostics import Place, one_of
from calor.template.values import BROKEN, Unknown, Value, has_secret, reveal

PROTECT, MOVED_FROM, DISPOSABLE = "calor:protect", "calor:moved_from", "calor:disposable"
_KEYS = (PROTECT, MOVED_FROM, DISPOSABLE)
_FLAGS = {"true": True, "false": False}


class Marks(Struct, frozen=True):
    is_protected: bool | None = False  # None if the whole metadata is still unknown
    moved_from: Address | None = None
    is_disposable: bool | None = None  # None if it is left to the nested stack around the resource


UNMARKED = Marks()


def unmarked(metadata: Value) -> Value:
    if isinstance(metadata, dict) and not metadata.keys().isdisjoint(_KEYS):
        return {key: value for key, value in metadata.items() if key not in _KEYS}
    return metadata


def read_marks(metadata: Value, scope: Scope, at: Place) -> Marks:
    if not isinstance(metadata, dict):
        return Marks(None, is_disposable=False)
    given = {key: value for key, value in metadata.items() if isinstance(key, str) and key.startswith("calor:")}
    if not given:
        return UNMARKED
    for key, value in list(given.items()):
        if key not in _KEYS:
            hint = one_of(key, _KEYS)
            scope.problems.warn("unused-key", f"calor does nothing with `{key}`", at.key(key), hint)
        elif isinstance(reveal(value), Unknown):
            del given[key]
            if not (scope.context.inputs.is_check or value is BROKEN):
                scope.problems.error("bad-mark", f"`{key}` must be known before anything is made", at / key)
    flags = {key: _FLAGS.get(str(reveal(given[key])).lower()) for key in (PROTECT, DISPOSABLE) if key in given}
    for key in (key for key, flag in flags.items() if flag is None):
        scope.problems.error("bad-mark", f"`{key}` must be true or false", at / key)
    source = given.get(MOVED_FROM)
    moved_from = None if source in (None, "") else _address(source, scope, at / MOVED_FROM)
    return Marks(bool(flags.get(PROTECT)), moved_from, flags.get(DISPOSABLE))


def _address(given: Value, scope: Scope, at: Place) -> Address | None:
    """Resolve `calor:moved_from` like a file path: relative to the resource's stack, or to the root after a slash."""
    if has_secret(given) or not isinstance(given, str | int) or isinstance(given, bool):
        scope.problems.error("bad-mark", f"`{MOVED_FROM}` must be an address that is not hidden", at, "as in web/port")
        return None
    steps = [] if str(given).startswith("/") else list(scope.path)
    for step in filter(None, str(given).split("/")):
        if step != "..":
            steps.append(step)
        elif steps:
            steps.pop()
        else:
            # `..` leads above the root. That happens if a template that is usually nested is used as the root.
            return None
    return tuple(steps) or None

"""The `calor:` keys of a resource's metadata. Heat ignores them, and calor does not pass them on to the cloud."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from calor.model import Address
from calor.plan.scope import Scope
from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.values import BROKEN, Value, first_unknown, has_secret, quoted, reveal
from calor.types.contract import ResourceType
from calor.types.schema import Prop

PROTECT, MOVED_FROM, DISPOSABLE = "calor:protect", "calor:moved_from", "calor:disposable"
IGNORE, DELETE_FIRST = "calor:ignore", "calor:delete_first"
_KEYS = (PROTECT, MOVED_FROM, DISPOSABLE, IGNORE, DELETE_FIRST)
_FLAGS = {"true": True, "false": False}


class Marks(Struct, frozen=True):
    is_protected: bool | None = False  # None if the whole metadata is still unknown
    moved_from: Address | None = None
    is_disposable: bool | None = None  # None if it is left to the nested stack around the resource
    deletes_first: bool | None = None  # likewise
    ignored: tuple[tuple[str, ...], ...] = ()  # each is a property's name, and then any keys inside it


UNMARKED = Marks()


def unmarked(metadata: Value) -> Value:
    if isinstance(metadata, dict) and not metadata.keys().isdisjoint(_KEYS):
        return {key: value for key, value in metadata.items() if key not in _KEYS}
    return metadata


def read_marks(metadata: Value, type: ResourceType, scope: Scope, at: Place) -> Marks:
    if not isinstance(metadata, dict):
        return Marks(None, is_disposable=False)
    given = {key: value for key, value in metadata.items() if isinstance(key, str) and key.startswith("calor:")}
    if not given:
        return UNMARKED
    for key, value in list(given.items()):
        if key not in _KEYS:
            hint = one_of(key, _KEYS)
            scope.problems.warn("unused-key", f"calor does nothing with `{key}`", at.key(key), hint)
        elif unknown := first_unknown(value):
            del given[key]
            if not (scope.context.inputs.is_check or unknown is BROKEN):
                scope.problems.error("bad-mark", f"`{key}` must be known before anything is made", at / key)
    stated = (key for key in (PROTECT, DISPOSABLE, DELETE_FIRST) if key in given)
    flags = {key: _FLAGS.get(str(reveal(given[key])).lower()) for key in stated}
    for key in (key for key, flag in flags.items() if flag is None):
        scope.problems.error("bad-mark", f"`{key}` must be true or false", at / key)
    source = given.get(MOVED_FROM)
    moved_from = None if source in (None, "") else _address(source, scope, at / MOVED_FROM)
    ignored = _ignored(given.get(IGNORE), type, scope, at / IGNORE)
    return Marks(bool(flags.get(PROTECT)), moved_from, flags.get(DISPOSABLE), flags.get(DELETE_FIRST), ignored)


def _ignored(given: Value, type: ResourceType, scope: Scope, at: Place) -> tuple[tuple[str, ...], ...]:
    if given in (None, "") or type.schemaless:
        return ()
    named = [(each, at / index) for index, each in enumerate(given)] if isinstance(given, list) else [(given, at)]
    paths = set()
    for text, place in named:
        try:
            if not isinstance(text, str):
                message = f"`{IGNORE}` must list the names of properties, and they must not be hidden"
                raise Invalid("bad-mark", message, hint="as in [flavor, metadata.owner]")
            paths.add(_path(text, type.properties, "property"))
        except Invalid as error:
            scope.problems.invalid(error, place)
    return tuple(sorted(paths))


def _path(text: str, schema: Mapping[str, Prop], noun: str) -> tuple[str, ...]:
    """Split a name such as `metadata.owner`. The keys of a map without a schema may have dots of their own."""
    name, _, key = (text, "", "") if text in schema else text.partition(".")
    if name not in schema:
        choices = (each for each, prop in schema.items() if prop.status != "HIDDEN")
        raise Invalid(
            "bad-mark", f"`{IGNORE}` names {quoted(name)}, which is no {noun} here", hint=one_of(name, choices)
        )
    name = schema[name].renamed_to or name
    if not key:
        return (name,)
    prop = schema[name]
    if prop.keys is not None:
        return (name, *_path(key, prop.keys, f"key of {name}"))
    item = prop.items or Prop("string")
    has_labels = item.kind == "string" and prop.unordered and not (prop.names_kind or item.names_kind)
    if not (prop.kind in ("map", "any") or (prop.kind == "list" and (has_labels or "Key" in (item.keys or ())))):
        raise Invalid(
            "bad-mark", f"`{IGNORE}` names a key of {name}, which has no keys", hint=f"name all of it: {name}"
        )
    return name, key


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

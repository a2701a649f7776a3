"""Helpers for drift detection: comparing an object in the cloud with its properties."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from ipaddress import ip_interface

from calor.template.values import Json, Value, conceal, has_secret, map_leaves, reveal, secret_texts
from calor.types.contract import BY_HAND, Instance, ResourceType
from calor.types.entries import by_key, joined, those_of, with_part
from calor.types.fields import as_strings


def by_hand(name: str) -> str:
    """The key under which `drift` reports entries that someone manually added to or removed from property `name`.

    When an update must undo those changes, the key is in `obj.changed`.
    """
    return name + BY_HAND


def entries(name: str, added: Iterable[Value] = (), removed: Iterable[Value] = ()) -> Json:
    """Report drift that no property value can express, such as the removal of a security group's default rule."""
    found = {way: listed for way, listed in (("added", list(added)), ("removed", list(removed))) if listed}
    return {by_hand(name): found} if found else {}


def needs_update(obj: Instance, name: str) -> bool:
    """In `update`: whether the property changed in the template, or has manual changes to revert."""
    return name in obj.changed or by_hand(name) in obj.changed


def canonical(value: Value) -> Value:
    """Normalise a value so that forms which services treat alike compare equal: 1 and "1", or IP address notations."""
    if isinstance(value, dict):
        return tuple(sorted((key, canonical(item)) for key, item in value.items() if item is not None))
    if isinstance(value, list):
        return frozenset(map(canonical, value))
    text = "" if value is None else str(value)
    if text.lower() in ("true", "false"):
        return text.lower()
    with suppress(ValueError):
        return str(ip_interface(text).network) if ":" in text or "." in text else text
    return text


def differ(one: Value, other: Value) -> bool:
    """Whether two values differ after normalisation. Lists are compared as sets."""
    return bool(one != other and canonical(one) != canonical(other))


def differs_from_stated(real: Value, stated: Value) -> bool:
    """Like `differ`, but ignores map keys that the service added as defaults, and compares lists in order."""
    if isinstance(stated, dict) and isinstance(real, dict):
        return any(differs_from_stated(real.get(key), item) for key, item in stated.items() if item is not None)
    if isinstance(stated, list) and isinstance(real, list):
        return len(real) != len(stated) or any(map(differs_from_stated, real, stated))
    with suppress(TypeError, ValueError):
        if float(real) == float(stated):
            return False
    return differ(real, stated)


def is_renamed(obj: Instance, real: Value, wanted: Value) -> bool:
    """Whether the name has drifted. An adopted object may keep the name that its previous stack generated."""
    is_generated = re.fullmatch(rf".+-{re.escape(obj.logical_name)}-[a-z0-9]{{12}}", real or "")
    return bool(real != wanted and (obj.props.get("name") or not is_generated))


def metadata_drift(stated: Json, real: dict[str, str]) -> Json:
    """Compare metadata as text, as services store it. Unchanged entries are reported as the template wrote them."""
    wanted = as_strings(stated)
    kept = {str(key): value for key, value in stated.items() if real.get(str(key)) == wanted[str(key)]}
    return {} if real == wanted else {"metadata": real | kept}


def with_foreign(obj: Instance, name: str, wanted: Value, real: Value) -> Value:
    """In `update`: the whole value to send for a shared property, given the `real` one that was just read."""
    own = those_of(wanted, lambda key: not obj.ignores(name, key))
    stated = by_key(own)
    return joined(own, those_of(real, lambda key: key not in stated and obj.is_foreign(name, key)))


def without_ignored(type: ResourceType, found: Json, props: Json, ignored: Iterable[Sequence[str]]) -> Json:
    """A result of `drift` or `mismatches`, less what `calor:ignore` leaves to others."""
    for name, *keys in ignored:
        if not keys:
            names = type.drift_names(name)
            found = {key: real for key, real in found.items() if key.removesuffix(BY_HAND) not in names}
        elif name in found and (real := with_part(found[name], props.get(name), keys)) is not found[name]:
            # A service may add keys of its own to a map that has a schema.
            differs = differs_from_stated if type.properties[name].keys else differ
            found = {key: each for key, each in found.items() if key != name}
            found |= {name: real} if differs(reveal(real) or None, reveal(props.get(name)) or None) else {}
    return found


def hide_secrets_like(recorded: Json, found: Json) -> Json:
    """Mark values in `found` as secret where the recorded value is secret, or where they contain a recorded secret."""
    # Skip very short secrets, which would match ordinary words.
    secrets = {text for text in secret_texts(recorded) if len(text) > 3} if found else set()

    def unless_copied(leaf: Value) -> Value:
        return conceal(leaf) if isinstance(leaf, str | int) and any(text in str(leaf) for text in secrets) else leaf

    def hidden(like: Value, value: Value) -> Value:
        if isinstance(like, dict) and isinstance(value, dict):
            return {key: hidden(like.get(key), item) for key, item in value.items()}
        return conceal(value) if has_secret(like) else map_leaves(value, unless_copied)

    def hidden_entries(name: str, value: Value) -> Value:
        if name in recorded:
            return hidden([recorded[name]], value)
        # The entries match no recorded property, as when an AWS type reports under an OpenStack name. So any secret
        # hides them all, except that one in a map, such as a container's key, hides only those that name its key.
        maps = [each for each in recorded.values() if isinstance(each, dict)]
        keys = {_folded(key) for each in maps for key, item in each.items() if has_secret(item)}
        if _folded(name) in keys or has_secret([each for each in recorded.values() if not isinstance(each, dict)]):
            return conceal(value)
        return map_leaves(
            value, lambda leaf: conceal(leaf) if any(key in _folded(leaf) for key in keys) else unless_copied(leaf)
        )

    return {
        name: hidden_entries(name.removesuffix(BY_HAND), value)
        if name.endswith(BY_HAND)
        else hidden(recorded.get(name), value)
        for name, value in found.items()
    }


def _folded(text: Value) -> str:
    return str(text).casefold().replace("_", "-")


def hide_secrets(obj: Instance, found: Json) -> Json:
    """Hide secrets in a `drift` result. Plans show it, and it may hold a secret that the template no longer has."""
    own = obj.resource(obj.logical_name) if found else None
    return hide_secrets_like(own.props, found) if own else found

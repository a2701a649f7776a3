"""The entries of a property, by key: those of a map, a list of labels, or a list of AWS's `Key` and `Value` pairs.

Other tools may own some of an object's entries. These functions keep `Secret` and `Unknown` values as they are.
"""

from collections.abc import Callable, Sequence

from calor.template.values import Secret, Unknown, Value, conceal, opened, reveal


def _key_of(item: Value) -> str:
    plain = reveal(item)
    return str(plain.get("Key") if isinstance(plain, dict) else plain)


def by_key(value: Value) -> dict[str, Value]:
    items = opened(value)
    if isinstance(items, dict):
        return {str(key): item for key, item in items.items()}
    return {_key_of(item): item for item in items} if isinstance(items, list) else {}


def those_of(value: Value, is_wanted: Callable[[str], bool]) -> Value:
    """The entries of `value` whose keys are wanted."""
    items = opened(value)
    if isinstance(items, dict):
        items = {key: item for key, item in items.items() if is_wanted(str(key))}
    elif isinstance(items, list):
        items = [item for item in items if is_wanted(_key_of(item))]
    return conceal(items) if isinstance(value, Secret) else items


def joined(first: Value, second: Value) -> Value:
    """The entries of two values that share no key. Either may be None."""
    if not (reveal(first) and reveal(second)):
        return second if reveal(second) else first
    items = opened(first) | opened(second) if isinstance(opened(first), dict) else opened(first) + opened(second)
    return conceal(items) if isinstance(first, Secret) else items


def known_to(value: Value, *others: Value) -> Value:
    """The entries of `value` whose keys one of the `others` has too."""
    return those_of(value, {key for other in others for key in by_key(other)}.__contains__)


def with_part(target: Value, source: Value, path: Sequence[str]) -> Value:
    """`target` with the entry at a path of keys as `source` has it, or without it if `source` has none."""
    if not path:
        return source
    key, own = path[0], by_key(target).get(path[0])
    new = with_part(own, by_key(source).get(key), path[1:])
    if isinstance(target, Unknown) or reveal(new) == reveal(own):
        return target
    is_list = isinstance(opened(source if target is None else target), list)
    return joined(those_of(target, key.__ne__), None if new is None else [new] if is_list else {key: new})

"""Functions of lists and maps."""

import itertools
import json
import math
import re
from collections.abc import Sequence

from calor.template.diagnostics import Invalid, one_of, past_limit
from calor.template.expressions import Context, FunctionCall
from calor.template.functions.signature import (
    ANY,
    LIST,
    MAP,
    NULL,
    TEXT,
    Named,
    Positional,
    expect,
    pure,
    within_text_limit,
)
from calor.template.loading import parse_json
from calor.template.values import Json, Unknown, Value, is_known


def _shapes_known(items: Sequence[Value]) -> bool:
    return not any(isinstance(item, Unknown) for item in items)


@pure("map_merge", takes=Positional([], rest=MAP + NULL), usage="[MAP, MAP, ...]", sees_unknowns=True)
def map_merge(maps: list[Value], call: FunctionCall, context: Context) -> Value:
    """Maps merged into one, with later ones winning."""
    if not _shapes_known(maps):
        return None
    return {key: value for each in maps for key, value in (each or {}).items()}


@pure("map_replace", takes=Positional([MAP + NULL, MAP + NULL]), usage="[MAP, {keys: {...}, values: {...}}]")
def map_replace(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """A map with some keys or values replaced."""
    original, changes = (argument or {} for argument in arguments)
    for name, table in changes.items():
        if name not in ("keys", "values"):
            hint = one_of(name, ("keys", "values"))
            raise Invalid("bad-arguments", f'"map_replace" has no argument "{name}"', 1, name, hint=hint)
        expect(call, table, MAP + NULL, 1, name)
    keys, values = changes.get("keys") or {}, changes.get("values") or {}
    result = {}
    for key, value in original.items():
        renamed = key if keys.get(key) is None else keys[key]
        expect(call, renamed, (*TEXT, int, float), 1, "keys", key)
        renamed = renamed if isinstance(renamed, str) else json.dumps(renamed)
        if renamed != key and (renamed in original or renamed in result):
            raise Invalid("key-collision", f"key replacement {renamed} collides with another key", 1, "keys", key)
        result[renamed] = values.get(value, value) if isinstance(value, str) else value
    return result


@pure("list_concat", takes=Positional([], rest=LIST + NULL), usage="[LIST, LIST, ...]", sees_unknowns=True)
def list_concat(lists: list[Value], call: FunctionCall, context: Context) -> Value:
    """Lists joined into one."""
    if not _shapes_known(lists):
        return None
    if sum(len(each or ()) for each in lists) > context.limits.value_items:
        raise past_limit("value_items", f'"{call.name}" would build more than {context.limits.value_items} items')
    return [item for each in lists for item in each or ()]


@pure("list_concat_unique", takes=Positional([], rest=LIST + NULL), usage="[LIST, LIST, ...]")
def list_concat_unique(lists: list[Value], call: FunctionCall, context: Context) -> Value:
    """Lists joined into one, without repeats."""
    return list({json.dumps(item, sort_keys=True): item for item in list_concat(lists, call, context)}.values())


@pure("filter", takes=Positional([ANY, ANY]), usage="[VALUES_TO_DROP, LIST]")
def filter_(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """A list without certain values."""
    unwanted, items = arguments
    if not items:
        return items
    for index, argument in enumerate(arguments):
        expect(call, argument or [], LIST, index)
    return [item for item in items if item not in unwanted] if unwanted else items


@pure(
    "repeat",
    takes=Named({"for_each": MAP, "template": ANY}, {"permutations": (bool,)}, others_allowed=True),
    usage="{for_each: {PLACEHOLDER: LIST}, template: VALUE}",
    sees_unknowns=True,
)
def repeat(arguments: Json, call: FunctionCall, context: Context) -> Value:
    """A copy of a value for each item of some lists, with placeholders replaced."""
    loops = arguments["for_each"]
    combine = arguments.get("permutations", True) if call.version.since("2017-09-01") else True
    if not is_known([loops, combine]):
        return None
    for placeholder, items in loops.items():
        kind = LIST + NULL + (MAP if combine and call.version.since("2016-10-14") else ())
        expect(call, items, kind, "for_each", placeholder)
    lists = [list(items or ()) for items in loops.values()]
    if not combine and len({len(items) for items in loops.values() if items is not None}) > 1:
        raise Invalid("length-mismatch", "Without permutations, the lists of repeat must be equally long", "for_each")
    if combine and math.prod(map(len, lists)) > context.limits.repeat_items:
        raise past_limit("repeat_items", f'"repeat" would make more than {context.limits.repeat_items} copies')
    size = 0

    def fill(template: Value, row: Sequence[Value]) -> Value:
        nonlocal size
        size += 8
        within_text_limit(size, call, context)
        if isinstance(template, dict):
            return {fill(key, row): fill(item, row) for key, item in template.items()}
        if isinstance(template, list):
            return [fill(item, row) for item in template]
        if isinstance(template, Unknown):
            return template
        if isinstance(template, str):
            for placeholder, item in zip(loops, row, strict=True):
                expect(call, item, (*TEXT, int, float), "for_each", placeholder)
                within_text_limit(size + template.count(placeholder) * len(str(item)), call, context)
                template = template.replace(placeholder, str(item))
            size += len(template)
        return template

    rows = itertools.product(*lists) if combine else zip(*lists, strict=False)
    return [fill(arguments["template"], row) for row in rows]


@pure("Fn::Select", takes=Positional([ANY, LIST + MAP + TEXT + NULL]), usage="[INDEX, COLLECTION]")
def select_item(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """An item of a list or map, or an empty string."""
    index, items = arguments
    items = parse_json(items) if items and isinstance(items, str) else items
    if items is None or items == "":
        return ""
    expect(call, items, LIST + MAP, 1)
    if isinstance(items, dict):
        expect(call, index, TEXT, 0)
        return items.get(index, "")
    try:
        return items[int(index)]
    except IndexError:
        return ""
    except (TypeError, ValueError):
        raise Invalid("wrong-type", 'Index to "Fn::Select" must be an integer', 0) from None


@pure("Fn::MemberListToMap", takes=Positional([TEXT, TEXT, LIST]), usage="[KEY_NAME, VALUE_NAME, LIST]")
def member_list_to_map(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """A map from a list of `.member.N.Name=value` strings."""
    key_name, value_name, items = arguments
    members: dict[str, Json] = {}
    for index, item in enumerate(items):
        expect(call, item, TEXT, 2, index)
        if "=" not in item:
            raise Invalid("bad-arguments", 'Each item of "Fn::MemberListToMap" must have the form KEY=VALUE', 2, index)
        if match := re.fullmatch(r"\.member\.(\d+)\.([^=]*)=(.*)", item, re.DOTALL):
            members.setdefault(match[1], {})[match[2]] = match[3]
    return {each[key_name]: each[value_name] for each in members.values() if key_name in each and value_name in each}

"""JSON Schemas of values: what a property takes, or else a function in its place.

Besides draft 7 they use the YAML language server's `doNotSuggest` and `errorMessage`, which other tools ignore.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from calor.service.schemas import template_functions
from calor.template.constraints import AllowedPattern, AllowedValues, Custom, Length, Modulo, Range
from calor.template.diagnostics import NOWHERE, Problems
from calor.template.formats import FORMATS
from calor.template.values import Json, Value
from calor.template.versions import HOT, NEWEST, VERSIONS
from calor.types.properties import conform
from calor.types.schema import Prop

HOT_VERSIONS = [version for (key, name), version in VERSIONS.items() if key == HOT and name == version.date]

# Patterns for strings that are valid as numbers or booleans. Editors read YAML 1.2, where `1_000` and `yes` are
# strings, but calor reads YAML 1.1, where they are not. A ResourceGroup replaces `%index%` with a number.
_NUMBER = r"^\s*[-+]?\.?[0-9]|%index%"
_BOOLEAN = "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"
_SCALAR = ["string", "number", "boolean", "null"]
_NUMERIC = {"type": _SCALAR, "pattern": _NUMBER, "errorMessage": "A number is needed here."}
_KINDS: dict[str, Json] = {
    "string": {"type": _SCALAR, "errorMessage": "A string is needed here."},
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "boolean": {"type": ["boolean", "string", "null"], "pattern": _BOOLEAN, "errorMessage": "Give true or false."},
    "list": {"type": ["array", "null"], "errorMessage": "A list is needed here."},
    "map": {"type": ["object", "null"], "errorMessage": "A map is needed here."},
}
_STATUSES = {"DEPRECATED": "Deprecated.", "UNSUPPORTED": "Unsupported."}


def ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def described(description: str, *schemas: Json) -> Json:
    """Add a description to schemas. They go in `allOf`, since draft 7 ignores the siblings of a `$ref`."""
    return {"description": description, **({"allOf": list(schemas)} if schemas else {})}


def closed(keys: Json, *required: str) -> Json:
    return {"properties": keys, "additionalProperties": False, **({"required": list(required)} if required else {})}


def offering(values: list[Value], schema: Json) -> Json:
    """Wrap a schema so that editors suggest `values`. They find suggestions in an `anyOf`, but not inside an `if`."""
    return {"anyOf": [{"enum": values}, schema]}


def unless(exception: Json, schema: Json) -> Json:
    return {"if": exception, "else": schema}


def escaped(text: str) -> str:
    """Escape a text for a pattern. JavaScript refuses some of the escapes that `re.escape` makes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def any_of(texts: Iterable[str]) -> str:
    """A pattern that matches exactly these texts.

    Unlike with an `enum`, editors do not list the texts on hover, or match them against a half-typed word.
    """
    return f"^({'|'.join(map(escaped, texts))})$"


def _functions(of_conditions: bool) -> Json:
    texts = {
        each["functions"]: each["description"]
        for version in HOT_VERSIONS
        for each in template_functions(f"{HOT}.{version.date}", with_conditions=True)
    }
    found = {}
    for name, text in sorted(texts.items()):
        having = [
            each for each in HOT_VERSIONS if name in (each.condition_functions if of_conditions else each.functions)
        ]
        if not having:
            continue
        arguments = ref("condition" if of_conditions else "any")
        if having[-1] is NEWEST:
            found[name] = described(f"{text} Since {having[0].date}.", arguments)
        else:
            found[name] = {**described(f"{text} Only until {having[-1].date}.", arguments), "doNotSuggest": True}
    return found


def value_definitions() -> Json:
    functions, alone = _functions(of_conditions=False), {"type": "object", "minProperties": 1, "maxProperties": 1}
    return {
        # `any` and `condition` accept anything. They only let editors complete and describe functions, at any depth.
        "any": {"properties": functions, "additionalProperties": ref("any"), "items": ref("any")},
        "condition": {"properties": _functions(of_conditions=True), "items": ref("condition")},
        "call": {"allOf": [alone, closed(functions)]},
        "is_call": {**alone, "propertyNames": {"pattern": any_of(functions)}},
        # Any falsy value counts as an empty section.
        "empty": {
            "maxItems": 0,
            "maxLength": 0,
            "maxProperties": 0,
            "minimum": 0,
            "maximum": 0,
            "not": {"const": True},
        },
        "map_or_empty": unless(ref("empty"), {"type": "object"}),
        **{kind: _spelt_out(Prop(kind)) for kind in ("string", "integer", "number", "boolean", "list", "map")},
    }


def keyed(properties: Mapping[str, Prop]) -> Json:
    """The schema of a map of properties. It accepts values that are not maps, so the caller must check the type."""
    schema, choices = closed({name: property_schema(prop) for name, prop in properties.items()}), []
    for name in required_in(properties):
        if old := [other for other, prop in properties.items() if prop.renamed_to == name]:
            choices.append(unless({"anyOf": [{"required": [each]} for each in old]}, {"required": [name]}))
        else:
            schema.setdefault("required", []).append(name)
    return {**schema, "allOf": choices} if choices else schema


def required_in(properties: Mapping[str, Prop]) -> list[str]:
    return [name for name, prop in properties.items() if prop.required and prop.default is None and not prop.renamed_to]


def property_schema(prop: Prop) -> Json:
    schema = described(" ".join(filter(None, _sentences(prop))), _value(prop))
    if prop.default is not None:
        schema["default"] = prop.default
    if prop.status == "HIDDEN" or prop.renamed_to or not prop.implemented:
        schema["doNotSuggest"] = True
    return schema


def _sentences(prop: Prop) -> Iterator[str]:
    yield from (_STATUSES.get(prop.status, ""), prop.description)
    if prop.required and prop.default is None:
        yield "Required."
    for constraint in prop.constraints:
        match constraint:
            case Range():
                what = "Length" if isinstance(constraint, Length) else "Range"
                yield f"{what}: {', '.join(f'{end} {bound}' for end, bound in constraint.bounds().items())}."
            case Modulo():
                yield f"A multiple of {constraint.step}, plus {constraint.offset}."
            case AllowedPattern():
                yield f"Pattern: {constraint.pattern}"
            case Custom() if constraint.name in FORMATS:
                yield f"It must be {FORMATS[constraint.name][0]}."
    if prop.default is not None:
        yield f"Default: {json.dumps(prop.default)}."


def _value(prop: Prop) -> Json:
    if prop.kind == "any":
        return ref("any")
    schema = _spelt_out(prop)
    return ref(prop.kind) if schema == _spelt_out(Prop(prop.kind)) else schema


def _spelt_out(prop: Prop) -> Json:
    literal = dict(_KINDS[prop.kind])
    offered: list[Value] = [True, False] if prop.kind == "boolean" else []
    choices = [each for each in prop.constraints if isinstance(each, AllowedValues)]
    if not prop.implemented:
        literal = {"type": "null", "errorMessage": "calor does not implement this property."}
    elif prop.kind == "map":
        literal = {"allOf": [literal, ref("any") if prop.keys is None else keyed(prop.keys)]}
    elif prop.kind == "list":
        item = prop.items or Prop("string" if choices else "any")
        literal["items"] = _value(replace(item, constraints=[*item.constraints, *choices]))
    elif choices:
        allowed = list(choices[0].allowed)
        # Suggest only the strings, if any: a protocol may also be any of 256 numbers, which would bury the names.
        offered = [each for each in allowed if isinstance(each, str)] or allowed
        literal = _choice(allowed, f"Choose from: {', '.join(map(str, offered))}.")
    elif bounds := _bounds(prop):
        literal = {"allOf": [literal, bounds]}
    if _takes_empty_text(prop) and literal != _KINDS["string"]:
        literal = unless({"const": ""}, literal)
    # Where a property does not take a map, any map must be a function call. Checking it as one reports a misspelt
    # function name, such as `get_parm`.
    schema = {"if": ref("is_call") if prop.kind == "map" else {"type": "object"}, "then": ref("call"), "else": literal}
    return offering(offered, schema) if offered else schema


def _choice(allowed: list[Value], message: str) -> Json:
    """The schema of allowed values. They are compared as the property's type, so `80` equals `"80"`."""
    others: dict[str, Value] = {"null": None}
    for text in map(str, allowed):
        with suppress(ValueError):
            if isinstance(plain := json.loads(text.lower()), int | float):
                others[json.dumps(plain)] = plain
    return {
        "if": {"type": "string"},
        "then": {"pattern": f"{any_of(map(str, allowed))}|%index%", "errorMessage": message},
        "else": {"enum": list(others.values()), "errorMessage": message},
    }


def _bounds(prop: Prop) -> Json:
    bounds: Json = {}
    for constraint in prop.constraints:
        if isinstance(constraint, Length):
            bounds |= {f"{end}Length": int(bound) for end, bound in constraint.bounds().items()}
        elif isinstance(constraint, Range):
            bounds |= {f"{end}imum": bound for end, bound in constraint.bounds().items()}
    return bounds


def _takes_empty_text(prop: Prop) -> bool:
    problems = Problems()
    conform({"value": ""}, {"value": replace(prop, required=False, renamed_to=None)}, NOWHERE, problems)
    return not problems.error_count

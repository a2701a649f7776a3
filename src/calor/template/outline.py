"""What a template says about its parameters, read without checking or evaluating anything."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from calor.template.diagnostics import Problems, Source
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.parameters import TYPES
from calor.template.values import Json, Value
from calor.template.versions import HOT, NEWEST, VERSION_KEYS

# The keys of maps that assign values to properties by name.
GIVING = ("properties", "Properties", "resource_properties", "LoginProfile")
_TYPES = {spelling: type for type in TYPES for spelling in (type, type.title().replace("_", ""))}


def limits_for(*contents: str | Json) -> Limits:
    """Limits that are high enough for stored texts, which a server may have accepted under raised limits."""
    usual, size = Limits(), max((len(str(each)) for each in contents), default=0)
    return replace(usual, template_bytes=size, template_values=max(size, usual.template_values))


def parsed(content: str | Json) -> Json:
    """The map that a text holds; an empty one if it holds none."""
    return load(Source("", content), Problems(), limits_for(content)) or {} if isinstance(content, str) else content


def section(data: Value, word: str) -> Json:
    """Find a template's section under its HOT name or its CloudFormation name."""
    found = data.get(word) or data.get(word.title()) if isinstance(data, dict) else None
    return found if isinstance(found, dict) else {}


def declarations(template: Json) -> dict[str, Json]:
    return {name: each for name, each in section(template, "parameters").items() if isinstance(each, dict)}


def declared_types(template: Json) -> dict[str, str]:
    """Each parameter's type, under its HOT name. A parameter whose type is wrong is left out."""
    written = {name: str(each.get("type", each.get("Type"))) for name, each in declarations(template).items()}
    return {name: _TYPES[type] for name, type in written.items() if type in _TYPES}


def is_hidden(declaration: Json) -> bool:
    return bool(declaration.get("hidden")) or str(declaration.get("NoEcho")).lower() == "true"


def bare(template: Json) -> Json:
    """A copy of a template with only its version and its parameters' types and defaults.

    It is quick to parse, and has no constraints, so parsing it runs none of the user's regular expressions.
    """
    found = {key: template[key] for key in VERSION_KEYS if key in template} or {HOT: NEWEST.date}
    found["parameters" if HOT in found else "Parameters"] = {
        name: {key: value for key, value in each.items() if key.lower() in ("type", "default")}
        for name, each in declarations(template).items()
    }
    return found


def sources_by_key(data: Json) -> dict[str, set[str]]:
    """Map each key in the `resources` section, at any depth, to the parameters that are read beneath that key.

    For example, `password: {get_param: pw}` maps "password" to {"pw"}.
    """
    resources, sources = section(data, "resources"), dict[str, set[str]]()
    held = {
        name for name, each in resources.items() if isinstance(each, dict) and each.get("type") == "OS::Heat::Value"
    }

    def read(value: Value) -> set[str]:
        found: set[str] = set()
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            first = item[0] if isinstance(item, list) and item else item
            if isinstance(first, str) and (key in ("get_param", "Ref") or (key == "get_attr" and first in held)):
                # For `get_attr` this is the name of an OS::Heat::Value. The loop below maps that name to the parameters
                # that the Value reads.
                found.add(first)
            if isinstance(item, dict | list) and (inner := read(item)):
                found |= inner
                sources.setdefault(str(key), set()).update(inner)
        return found

    for name, resource in resources.items():
        if isinstance(resource, dict) and (inner := read(resource)) and name in held:
            sources.setdefault(name, set()).update(inner)
    return sources


def passed_on(templates: Collection[dict[str, set[str]]], keys: Iterable[str]) -> set[str]:
    """The parameters whose values end up under any of `keys`, even by way of nested templates.

    `templates` holds the result of `sources_by_key` for each template.
    """
    found, pending = set[str](), list(keys)
    while pending:
        key = pending.pop()
        fresh = {source for each in templates for source in each.get(key, ())} - found
        found |= fresh
        pending += fresh
    return found

"""`calor schema`: a JSON Schema of HOT templates, for editors. It is lenient, and leaves the rest to `check`."""

import json
from argparse import Namespace

from calor import __version__
from calor.cli.commands.schema.resource_types import type_definitions
from calor.cli.commands.schema.values import (
    HOT_VERSIONS,
    closed,
    described,
    offering,
    property_schema,
    ref,
    unless,
    value_definitions,
)
from calor.cli.terminal import Terminal
from calor.plan.annotations import DELETE_FIRST, DISPOSABLE, IGNORE, MOVED_FROM, PROTECT
from calor.resources.catalog import installed
from calor.template.constraints import AllowedValues
from calor.template.formats import FORMATS, OBJECT_KINDS
from calor.template.parameters import TYPES
from calor.template.values import Json
from calor.template.versions import HOT, NEWEST, Version
from calor.types.catalog import Catalog
from calor.types.schema import Prop


def run(args: Namespace, terminal: Terminal) -> None:
    terminal.out.write(json.dumps(template_schema(installed())) + "\n")


def template_schema(catalog: Catalog) -> Json:
    versions = [name for version in reversed(HOT_VERSIONS) for name in _names(version)]
    sections = {
        HOT: {"description": "The version of the language, which decides what functions there are.", "enum": versions},
        "description": described("What the template is for."),
        "parameters": _section("The template's inputs, by name.", _parameter(catalog)),
        "parameter_groups": _groups(),
        "conditions": _section("What is true or false, given the parameters, by name.", ref("condition")),
        "resources": _section("What the stack holds, by name.", _resource()),
        "outputs": _section("What the stack tells its user or its parent, by name.", _output()),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": f"Written by `calor schema`, of calor {__version__}.",
        "type": "object",
        **closed(sections, HOT),
        "allOf": [rule for version in HOT_VERSIONS if (rule := _lacking(version))],
        "definitions": value_definitions() | type_definitions(catalog),
    }


def _names(version: Version) -> list[str]:
    return [name for name in (version.date, version.alias) if name]


def _section(description: str, entry: Json) -> Json:
    return {**described(description, ref("map_or_empty")), "additionalProperties": entry}


def _flag(description: str) -> Json:
    return {"description": description, **offering([True, False], {})}


def _parameter(catalog: Catalog) -> Json:
    def numbers(description: str, *keys: str) -> Json:
        return {"description": description, "type": "object", **closed({key: {} for key in keys})}

    constraint = {
        "range": numbers("The bounds of a number.", "min", "max"),
        "length": numbers("The bounds of the length of a string, a list or a map.", "min", "max"),
        "modulo": numbers("The number must be a multiple of `step`, plus `offset`.", "step", "offset"),
        "allowed_values": {"description": "The values to choose from.", "type": "array"},
        "allowed_pattern": {"description": "A regular expression that the whole string must match.", "type": "string"},
        "custom_constraint": {
            "description": "A format, or a kind of object that the cloud must have.",
            "enum": sorted({*FORMATS, *OBJECT_KINDS, *catalog.object_kinds}),
        },
        "description": described("What to say when the constraint is broken."),
    }
    keys = {
        "type": {"description": "What kind of value it takes.", "enum": list(TYPES)},
        "label": described("A name for people to read."),
        "description": described("What it is for."),
        "default": described("Its value when none is given."),
        "hidden": _flag("Whether its value is a secret, which plans, events and errors mask."),
        "immutable": _flag("Whether an update may not change it."),
        "constraints": {
            "description": "What its value must meet.",
            "type": ["array", "null"],
            "items": {"type": "object", **closed(constraint)},
        },
        "tags": {"description": "Labels for tools that present parameters.", "type": "array"},
        "schema": {"description": "It has no effect.", "doNotSuggest": True},
    }
    return {"type": "object", **closed(keys, "type")}


def _groups() -> Json:
    keys = {
        "label": described("The group's name."),
        "description": described("What its parameters have in common."),
        "parameters": {"description": "The names of its parameters.", "type": "array"},
    }
    return {
        **described("How a form should arrange the parameters.", unless(ref("empty"), {"type": "array"})),
        "items": {"type": "object", "properties": keys, "required": ["parameters"]},
    }


def _resource() -> Json:
    marks = {
        PROTECT: Prop("boolean", "Refuse any plan that would delete, replace or rebuild it."),
        MOVED_FROM: Prop("string", "Its former name or address. The object that had it is kept."),
        DISPOSABLE: Prop("boolean", "It holds nothing worth keeping, so replacing or deleting it only interrupts."),
        IGNORE: Prop(
            "list",
            "Properties, or keys as in metadata.owner, that someone else manages once the object exists.",
            items=Prop("string"),
        ),
        DELETE_FIRST: Prop("boolean", "Delete the old object before making its replacement."),
    }
    policies = AllowedValues(sorted(NEWEST.deletion_policies))
    keys = {
        "type": ref("type"),
        "properties": described("Its settings, which hang on its type.", ref("map_or_empty")),
        "description": described("What it is for."),
        "metadata": {
            **described("Data for its guest, and marks for calor.", ref("map_or_empty"), ref("any")),
            "properties": {name: property_schema(prop) for name, prop in marks.items()},
        },
        "depends_on": described(
            "The resources to make first, besides those that it reads.",
            unless(ref("empty"), {"type": ["string", "array"], "items": {"type": "string"}}),
        ),
        "update_policy": described("How a group changes its members.", ref("map_or_empty")),
        "deletion_policy": property_schema(
            Prop("string", "What becomes of the object when the resource goes.", constraints=[policies])
        ),
        "condition": described("It exists only if this holds.", ref("condition")),
        "external_id": property_schema(Prop("string", "The id of an existing object to use, and never to change.")),
    }
    # calor ignores the properties of a resource that has an `external_id`, so those are not checked against its type.
    return {"type": "object", **closed(keys, "type"), **unless({"required": ["external_id"]}, ref("typed"))}


def _output() -> Json:
    keys = {
        "value": described("Its value.", ref("any")),
        "description": described("What it means."),
        "condition": described("It is null unless this holds.", ref("condition")),
    }
    return {"type": "object", **closed(keys, "value")}


def _lacking(version: Version) -> Json | None:
    """A rule that refuses, in an older version, the sections and keys that came later."""
    sections: Json = dict.fromkeys(sorted(NEWEST.sections - version.sections), False)
    if keys := dict.fromkeys(sorted(NEWEST.resource_keys - version.resource_keys), False):
        sections["resources"] = {"additionalProperties": {"properties": keys}}
    is_it = {"properties": {HOT: {"enum": _names(version)}}, "required": [HOT]}
    return {"if": is_it, "then": {"properties": sections}} if sections else None

"""JSON Schemas of the resource types: their names, and what each takes."""

from collections.abc import Mapping

from calor.cli.commands.schema.values import any_of, escaped, keyed, ref, required_in, unless
from calor.service.schemas import type_description
from calor.template.values import Json
from calor.types.contract import ResourceType
from calor.types.refused import LEFT_OUT
from calor.types.schema import Prop

# For each group type, the property that defines its members.
_MEMBERS = {"OS::Heat::ResourceGroup": "resource_def", "OS::Heat::AutoScalingGroup": "resource"}


def type_definitions(catalog: Mapping[str, ResourceType]) -> Json:
    kinds = [kind for _, kind in sorted(catalog.items())]
    by_type = [
        {"if": {"properties": {"type": {"const": kind.name}}}, "then": _resource(kind)}
        for kind in kinds
        if not kind.schemaless
    ]
    named = {"properties": {"type": {"anyOf": [ref("type"), ref("call")]}}}
    return {
        "type": _name(kinds),
        "typed": {"if": {"type": "object", "required": ["type"]}, "then": {"allOf": by_type}},
        "member": {"allOf": [named, ref("typed")]},
    }


def _name(kinds: list[ResourceType]) -> Json:
    """The schema of a resource's `type`.

    An unknown name must be accepted, since a resource_registry may define it. Only a name that is one typo away from a
    known type is refused.
    """
    slips = [{"if": {"pattern": _near(kind.name)}, "then": {"const": kind.name}} for kind in kinds]
    known = sorted({*LEFT_OUT, *(kind.name for kind in kinds)})
    offered = [{"const": kind.name, "description": type_description(kind)} for kind in kinds if kind.status != "HIDDEN"]
    # These choices only supply suggestions and descriptions: the last one accepts any name.
    choices = {
        "anyOf": [*offered, {"description": "A resource type, a template file, or a resource_registry's alias."}]
    }
    return {"type": "string", "minLength": 1, "allOf": [choices, unless({"pattern": any_of(known)}, {"allOf": slips})]}


def _near(name: str) -> str:
    """A pattern for a name with one character added, dropped or changed, or two neighbours swapped."""

    def slipped(text: str) -> str:
        if len(text) == 1:
            return f".?{escaped(text)}?"
        left, right = text[: len(text) // 2], text[len(text) // 2 :]
        swapped = left[:-1] + right[0] + left[-1] + right[1:]
        return f"({slipped(left)}{escaped(right)}|{escaped(left)}{slipped(right)}|{escaped(swapped)})"

    return f"^({slipped(name)}|{escaped(name)}.)$"


def _resource(kind: ResourceType) -> Json:
    sections = {"properties": _section(kind.properties)}
    if kind.update_policy:
        sections["update_policy"] = _section(kind.update_policy)
    if (member := _MEMBERS.get(kind.name)) in kind.properties:
        # A group's `index_var` renames the `%index%` placeholder. Any text in the member's definition might then stand
        # for a number, so the definition is checked only if `index_var` is not set.
        of_members = unless({"required": ["index_var"]}, {"properties": {member: ref("member")}})
        sections["properties"] = {"allOf": [sections["properties"], of_members]}
    return {"properties": sections, **({"required": ["properties"]} if required_in(kind.properties) else {})}


def _section(properties: Mapping[str, Prop]) -> Json:
    return {"if": ref("is_call"), "then": ref("call"), "else": keyed(properties)}

"""A template used as a type."""

from collections.abc import Sequence

from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.environment import Given
from calor.template.parameters import Parameter
from calor.template.template import Template
from calor.template.values import (
    BROKEN,
    Json,
    Unknown,
    Value,
    computed_from,
    conceal,
    first_unknown,
    has_secret,
    kind_of,
    opened,
    reveal,
)
from calor.types.nesting import Expansion, Nested, NestingInputs, NestingType, resource_path
from calor.types.schema import SHOW, Attr, Prop

_EMPTY = {"string": "", "number": 0, "comma_delimited_list": [], "json": {}, "boolean": False}
STACK_ID_OUTPUT = "OS::stack_id"


class TemplateType(NestingType):
    """A nested stack. Its parameters are the properties, and its outputs the attributes."""

    name = "template"

    def __init__(self, template: Template, defaults: Json) -> None:
        self.template, self.defaults = template, defaults
        # The nested template's parameters validate the values, so accept any kind here.
        self.properties = {
            name: Prop(
                "any",
                each.description,
                required=self._default(each) is None,
                secret=each.hidden,
                if_null=_EMPTY[each.type],  # As in Heat, null overrides the parameter's default.
            )
            for name, each in template.parameters.items()
        }
        self.attributes = {name: Attr("any", each.description or "") for name, each in template.outputs.items()}
        self.attributes = {"show": SHOW, **self.attributes}

    def _default(self, parameter: Parameter) -> Value:
        given = self.defaults.get(parameter.name)
        return parameter.default if given is None else given

    def expand(self, request: NestingInputs) -> Expansion:
        parameters = {}
        for name, parameter in self.template.parameters.items():
            value = request.props.get(name)
            try:
                if value is not None:
                    parameters[name] = Given(_passed(value, parameter), request.at / name)
            except Invalid as error:
                request.problems.invalid(error, request.at / name)
                parameters[name] = Given(BROKEN, request.at / name)
        return Expansion(self.template, parameters)

    def nested_reference(self, nested: Nested) -> Value:
        return nested.output(STACK_ID_OUTPUT) if STACK_ID_OUTPUT in self.template.outputs else nested.arn

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name = path[0]
        if name in self.template.outputs:
            return nested.select(nested.output(name), path[1:], at)
        if name.startswith("resource."):
            return resource_path(nested, path, at)
        if name == "show":
            return None
        raise Invalid("unknown-attribute", name, hint=one_of(name, self.template.outputs))


def _passed(given: Value, parameter: Parameter) -> Value:
    value = reveal(given)
    if parameter.type == "string" and isinstance(value, dict | list):
        raise Invalid("wrong-type", f"Value must be a string; got {kind_of(value)}")
    if parameter.type != "comma_delimited_list" or not isinstance(value, list):
        return given
    # Heat joins a list with commas and splits it again, so an item that contains commas becomes several items. So if an
    # item is not known yet, neither is the list's length. The exception is a new object's id, which has no commas.
    if unknown := first_unknown([item for item in value if not (type(item) is Unknown and item.is_new)]):
        return computed_from([unknown, value])
    if value and isinstance(value[0], dict):
        # The form that Fn::MemberListToMap reads.
        maps = [item for item in value if isinstance(item, dict)]
        flat = [f".member.{index}.{key}={entry}" for index, item in enumerate(maps) for key, entry in item.items()]
        given = conceal(flat) if has_secret(given) else flat
    if value in ([""], [None]):
        return []
    if isinstance(given, list) and given and {str}.issuperset(map(type, given)):
        return ",".join(given).split(",")
    return [part for item in opened(given) for part in ([item] if type(item) is Unknown else _split(item))]


def _split(item: Value) -> list[Value]:
    if isinstance(item, str):
        return list(item.split(","))
    if not isinstance(text := reveal(item), str):
        return [item]
    return [conceal(part) for part in text.split(",")]

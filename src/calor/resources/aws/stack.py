"""AWS::CloudFormation::Stack."""

from collections.abc import Sequence

from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.environment import Given
from calor.template.values import Json, Unknown, Value, first_unknown, opened, reveal
from calor.types.nesting import Expansion, Nested, NestingInputs, NestingType, generated
from calor.types.schema import IN_PLACE, SHOW, Prop

_OUTPUTS = "Outputs."


class NestedStack(NestingType):
    """A nested stack whose template is at a URL. Its outputs are the attributes `Outputs.NAME`."""

    name = "AWS::CloudFormation::Stack"
    properties = {
        "TemplateURL": Prop("string", "Where its template is.", required=True, change=IN_PLACE),
        "TimeoutInMinutes": Prop("integer", "Minutes that a create or update of it may take.", change=IN_PLACE),
        "Parameters": Prop("map", "Its parameters' values.", change=IN_PLACE),
    }
    attributes = {"show": SHOW}

    def expand(self, request: NestingInputs) -> Expansion:
        url, minutes = reveal(request.props["TemplateURL"]), reveal(request.props.get("TimeoutInMinutes"))
        given = opened(request.props.get("Parameters", {}))
        if isinstance(minutes, int) and minutes < 0:
            raise Invalid("bad-value", "TimeoutInMinutes must not be negative", "TimeoutInMinutes")
        try:
            template = first_unknown(url) or (given if isinstance(given, Unknown) else request.fetch(url))
        except Invalid as error:
            raise Invalid(error.code, error.message, "TemplateURL", hint=error.hint) from None
        if isinstance(template, Unknown):
            return Expansion(generated([], request.at), waits_for=template)
        for name in sorted(given.keys() - template.parameters.keys(), key=str):
            message, hint = f"The Parameter ({name}) was not defined in template.", one_of(name, template.parameters)
            raise Invalid("undeclared-parameter", message, "Parameters", name, hint=hint)
        parameters = {name: Given(value, request.at / "Parameters" / name) for name, value in given.items()}
        return Expansion(template, parameters, timeout_mins=minutes if isinstance(minutes, int) else None)

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        return [(written.get("TemplateURL"), written.get("Parameters"))]

    def nested_reference(self, nested: Nested) -> Value:
        return nested.arn

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, offered = path[0], [_OUTPUTS + each for each in nested.output_names()]
        if name in offered:
            return nested.select(nested.output(name.removeprefix(_OUTPUTS)), path[1:], at)
        if name == "show":
            return None
        if name.startswith(_OUTPUTS) and not (offered or nested.names):
            # The nested template may not have been fetched yet. The planner ignores "unknown-member" until it has.
            raise Invalid("unknown-member", f"The nested stack has no {name}")
        raise Invalid("unknown-attribute", name, hint=one_of(name, offered))

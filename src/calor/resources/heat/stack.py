"""A stack whose template is a property."""

from collections.abc import Iterable, Sequence

from calor.resources.nesting import Expansion, Nested, NestingType, Request, generated
from calor.resources.schema import IN_PLACE, SHOW, Attr, Prop
from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.environment import Given
from calor.template.template import guarded
from calor.template.values import Json, Unknown, Value, first_unknown, has_secret, opened, reveal

_OTHER_CLOUD = ("credential_secret_id", "ca_cert", "insecure")


class InlineStack(NestingType):
    """A nested stack in the same cloud and region, whose template is given as text."""

    name = "OS::Heat::Stack"
    properties = {
        "context": Prop(
            "map",
            "Where it is. Only the stack's own region is supported.",
            change=IN_PLACE,
            keys={
                "region_name": Prop("string", "The region."),
                "credential_secret_id": Prop("string", "For another cloud; refused.", change=IN_PLACE),
                "ca_cert": Prop("string", "For another cloud; refused.", change=IN_PLACE),
                "insecure": Prop("boolean", "For another cloud; refused.", default=False, change=IN_PLACE),
            },
        ),
        "template": Prop("string", "The template's text.", required=True, change=IN_PLACE),
        "timeout": Prop("integer", "Minutes that a create or update of it may take.", change=IN_PLACE),
        "parameters": Prop("map", "Its parameters' values.", default={}, change=IN_PLACE),
    }
    attributes = {"stack_name": Attr("string", "Its name."), "outputs": Attr("map", "Its outputs."), "show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        context = props.get("context")
        for key in _OTHER_CLOUD:
            if isinstance(context, dict) and context.get(key):
                yield Invalid(
                    "unsupported", f"calor does not make stacks in other clouds, so it refuses {key}", "context", key
                )

    def expand(self, request: Request) -> Expansion:
        props, region = request.props, request.region
        text, given, context = reveal(props["template"]), opened(props["parameters"]), reveal(props.get("context", {}))
        if unknown := first_unknown([text, context, props.get("timeout")]) or (
            given if isinstance(given, Unknown) else None
        ):
            return Expansion(generated([], request.at), waits_for=unknown)
        # Heat's clients match on the whole of these two messages.
        if region and (asked := context.get("region_name") or region) != region:
            cause = f"public endpoint for orchestration service in {asked} region not found"
            message = f'Cannot establish connection to Heat endpoint at region "{asked}" due to "{cause}"'
            raise Invalid("remote-stack", message, "context", "region_name", hint=f"calor works in {region} alone")
        is_hidden = has_secret(props["template"])
        try:
            template = guarded(request.parse(text, is_hidden), is_hidden, request.name_for)
        except Invalid as error:
            message = (
                f'Failed validating stack template using Heat endpoint at region "{region}" due to "ERROR: {error}"'
            )
            raise Invalid("remote-stack", message, "template") from None
        for name in given.keys() - template.parameters.keys():
            message, hint = f"The Parameter ({name}) was not defined in template.", one_of(name, template.parameters)
            hint = "" if is_hidden else hint
            raise Invalid("undeclared-parameter", message, "parameters", name, hint=hint)
        parameters = {name: Given(value, request.at / "parameters" / name) for name, value in given.items()}
        return Expansion(template, parameters, timeout_mins=reveal(props.get("timeout")))

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, rest = path[0], path[1:]
        if name == "outputs":
            wanted = [each for each in nested.output_names() if not rest or each == rest[0]] or nested.output_names()
            return nested.select({each: nested.output(each) for each in wanted}, rest, at)
        if name in self.attributes:
            return nested.stack_name if name == "stack_name" else None
        raise Invalid("unknown-attribute", name, hint=one_of(name, self.attributes))

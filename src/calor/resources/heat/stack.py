"""A stack whose template is a property."""

from collections.abc import Sequence
from typing import TypedDict, cast

from calor.cloud.login import orchestration_in
from calor.resources.heat.remote_stack import RemoteStack
from calor.template.bundle import Program
from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.environment import Given
from calor.template.redaction import without
from calor.template.template import Template, guarded
from calor.template.values import Json, Unknown, Value, conceal, first_unknown, has_secret, opened, reveal
from calor.types.nesting import Expansion, Nested, NestingInputs, NestingType, generated, member
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop

_REMOTE = "calor:remote"


_Notes = TypedDict(
    "_Notes",
    {
        "is remote": bool,  # The stack is in another region or cloud.
        "derived": list[str],  # the generated names that replace secret resource names, sorted by the secret names
        # For an adopted stack: maps each name that this installation would generate to the name in the export.
        "aliases": dict[str, str],
    },
    total=False,
)
_notes = data_as(_Notes)


class InlineStack(NestingType):
    """A stack whose template is given as text, here or in another region or cloud.

    In the same cloud and region it is a nested stack, planned with the rest. Elsewhere, the orchestration service
    there keeps it, and this resource holds one member, `calor:remote`, that stands for it. A plan cannot see inside,
    so it counts any change as destroying data. Unlike in Heat, nothing is sent if nothing changed, and a snapshot
    fails. Only the files, type mappings and `parameter_defaults` that its template mentions go with it; the registry's
    entries for single resources, such as hooks, do not.

    A server reaches another cloud only at a public address, or within `allowed_networks`.
    """

    name = "OS::Heat::Stack"
    properties = {
        "context": Prop(
            "map",
            "Where it is; by default, in the same cloud and region.",
            change=IN_PLACE,
            keys={
                "region_name": Prop("string", "The region."),
                "credential_secret_id": Prop(
                    "string",
                    "A Barbican secret with a login to another cloud, as JSON: `auth_type` (v3applicationcredential, "
                    "password or token), and `auth` as in clouds.yaml.",
                    change=IN_PLACE,
                ),
                "ca_cert": Prop("string", "The other cloud's certificate authority, as PEM text.", change=IN_PLACE),
                "insecure": Prop(
                    "boolean", "Whether the other cloud's certificates go unchecked.", default=False, change=IN_PLACE
                ),
            },
        ),
        "template": Prop("string", "The template's text.", required=True, change=IN_PLACE),
        "timeout": Prop("integer", "Minutes that a create or update of it may take.", change=IN_PLACE),
        "parameters": Prop("map", "Its parameters' values.", default={}, change=IN_PLACE),
    }
    attributes = {"stack_name": Attr("string", "Its name."), "outputs": Attr("map", "Its outputs."), "show": SHOW}

    def expand(self, request: NestingInputs) -> Expansion:
        props, region = request.props, request.region
        text, given, context = reveal(props["template"]), opened(props["parameters"]), reveal(props.get("context", {}))
        if unknown := first_unknown([text, context, props.get("timeout")]) or (
            given if isinstance(given, Unknown) else None
        ):
            return Expansion(generated([], request.at), waits_for=unknown)
        asked, is_other_cloud = context.get("region_name") or region, bool(context.get("credential_secret_id"))
        regions = [each for each in request.services or () if each.startswith(orchestration_in(""))]
        if asked and not region and not is_other_cloud and len(regions) > 1:
            message, hint = (
                f"The login names no region, so calor cannot tell whether it is {asked}",
                "set OS_REGION_NAME",
            )
            raise Invalid("remote-stack", message, "context", "region_name", hint=hint)
        is_remote = is_other_cloud or bool(region and asked != region)
        if is_remote and not is_other_cloud:
            for key in ("ca_cert", "insecure"):
                if context.get(key):
                    raise Invalid("unsupported", f"{key} is only for another cloud, with a credential", "context", key)
        # Do not reword the "Cannot establish" and "Failed validating" errors below: Heat's clients match their text.
        if is_remote and not is_other_cloud and orchestration_in(asked) not in (request.services or ()):
            cause = f"public endpoint for orchestration service in {asked} region not found"
            message = f'Cannot establish connection to Heat endpoint at region "{asked}" due to "{cause}"'
            raise Invalid("remote-stack", message, "context", "region_name")
        is_hidden = has_secret(props["template"])
        try:
            written = request.parse(text, is_hidden)
            names, data = _names(written, is_hidden, request)
            template = guarded(written, is_hidden, names)
        except Invalid as error:
            message = (
                f'Failed validating stack template using Heat endpoint at region "{region}" due to "ERROR: {error}"'
            )
            raise Invalid("remote-stack", message, "template") from None
        for name in given.keys() - template.parameters.keys():
            message, hint = f"The Parameter ({name}) was not defined in template.", one_of(name, template.parameters)
            hint = "" if is_hidden else hint
            raise Invalid("undeclared-parameter", message, "parameters", name, hint=hint)
        if is_remote:
            where = opened(props["context"]) | {"region_name": asked}
            stated = {name: props[name] for name in ("template", "parameters", "timeout") if name in props}
            remote = member(
                _REMOTE, RemoteStack.name, request.at, where | stated | _referenced_inputs(text, request.program)
            )
            return Expansion(generated([remote], request.at), data=dict(_Notes({"is remote": True})))
        parameters = {name: Given(value, request.at / "parameters" / name) for name, value in given.items()}
        return Expansion(template, parameters, data, timeout_mins=reveal(props.get("timeout")))

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        # In another region or cloud, names mean other objects.
        return [] if written.get("context") else [(written.get("template"), written.get("parameters"))]

    def nested_reference(self, nested: Nested) -> Value:
        is_remote = list(nested.names) == [_REMOTE]
        return nested.reference(_REMOTE) if is_remote else nested.stack_id

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, rest = path[0], path[1:]
        if cast(_Notes, data).get("is remote") and name in RemoteStack.attributes:
            return nested.attribute(_REMOTE, path, at)
        if name == "outputs":
            wanted = [each for each in nested.output_names() if not rest or each == rest[0]] or nested.output_names()
            return nested.select({each: nested.output(each) for each in wanted}, rest, at)
        if name in self.attributes:
            return nested.stack_name if name == "stack_name" else None
        raise Invalid("unknown-attribute", name, hint=one_of(name, self.attributes))


def _names(template: Template, is_hidden: bool, request: NestingInputs) -> tuple[dict[str, str], Json]:
    """Return (each resource's stored name keyed by its name in the template, the new `data`).

    A secret name is stored as a generated one, which differs between installations and projects. So a stack adopted
    from an export keeps the export's generated names, matched to its resources by position.
    """
    words = template.at.source.hidden_words if is_hidden else ()
    names = {name: request.name_for(name, without(words, name) != name) for name in template.resources}
    derived = [name for written, name in sorted(names.items()) if name != written]
    before, aliases = _notes(request).get("derived", ()), _notes(request).get("aliases", {})
    if not request.members and len(before) == len(derived):
        aliases = {own: old for own, old in zip(derived, before, strict=True) if own != old}
    notes: _Notes = {"derived": [aliases.get(each, each) for each in derived], "aliases": aliases}
    return {written: aliases.get(name, name) for written, name in names.items()}, {k: v for k, v in notes.items() if v}


def _referenced_inputs(template: str, program: Program) -> Json:
    """The files and environment entries that a template mentions, directly or indirectly."""
    environment, files = program.environment, dict[str, str]()
    types, registry = {name: target.name for name, target in environment.registry.types.items()}, dict[str, str]()
    texts = [template]
    for text in texts:
        mapped = {name: each for name, each in types.items() if name not in registry and name.rstrip("*") in text}
        registry |= mapped
        texts += mapped.values()
        mentioned = {name: each for name, each in program.bundle.files.items() if name not in files and name in text}
        files |= mentioned
        texts += mentioned.values()
    # Treat every default as secret: only the remote side knows which parameters are hidden.
    given = environment.parameter_defaults.items()
    defaults = {name: conceal(each.value) for name, each in given if any(name in text for text in texts)}
    return {"files": files, "environment": {"resource_registry": registry, "parameter_defaults": defaults}}

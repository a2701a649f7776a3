"""Functions that read the rest of the stack."""

from collections.abc import Sequence
from functools import wraps

from calor.template.diagnostics import Invalid, Place, Problems, did_you_mean, one_of
from calor.template.expressions import Context, FunctionCall
from calor.template.functions.signature import ANY, TEXT, Apply, Positional, Single, misuse, pure, special, withheld
from calor.template.values import (
    Secret,
    Unknown,
    Value,
    computed_from,
    conceal,
    first_unknown,
    has_secret,
    opened,
    quoted,
    reveal,
)


def select(value: Value, path: Sequence[Value], problems: Problems, at: Place, missing: Value = None) -> Value:
    """Follow keys and indexes into a value. As in Heat, a path that leads nowhere is no error."""
    for given in path:
        if first_unknown(given) or isinstance(value, Unknown):
            return computed_from([given, value])
        step, secret = reveal(given), isinstance(value, Secret) or has_secret(given)
        nothing = conceal(missing) if secret else missing  # Where a hidden value ends is secret too.
        value = opened(value)
        value = value.value if isinstance(value, Secret) else value  # A text can be indexed too.
        try:
            if isinstance(value, dict):
                value = value[step]
            elif isinstance(value, list | str) and not isinstance(step, float):
                value = value[int(step)]
            else:
                return nothing
        except (KeyError, IndexError, ValueError, TypeError):
            if isinstance(value, dict) and not secret and (hint := did_you_mean(step, value)):
                problems.warn("unknown-path", f"There is no key {quoted(step)} here, so the value is empty", at, hint)
            return nothing
        value = conceal(value) if secret else value
    return value


def _name(given: Value, call: FunctionCall, usage: str) -> str | Unknown:
    name = reveal(given)
    if not isinstance(name, str | Unknown):
        raise misuse(call, usage)
    return name


def _masking_names(apply: Apply) -> Apply:
    """Wrap a function that looks a name up, so that its errors do not repeat a hidden name."""

    @wraps(apply)
    def guarded(call: FunctionCall, context: Context) -> Value:
        try:
            return apply(call, context)
        except Invalid as error:
            raise withheld(error, call) if has_secret(call.arguments.value(context)) else error from None

    return guarded


@special("get_param")
@_masking_names
def get_param(call: FunctionCall, context: Context) -> Value:
    """The value of a parameter, or of a path inside it."""
    arguments = call.arguments.value(context)
    given, *path = arguments if isinstance(arguments, list) and arguments else [arguments]
    name = _name(given, call, "NAME, or [NAME, KEY, ...]")
    if isinstance(name, Unknown):
        return Unknown(name.source)
    return select(context.parameter(name), path, context.problems, call.at, missing="")


def _reads_resource(call: FunctionCall, context: Context, needs: dict[str, Place]) -> None:
    call.arguments.collect_needs(context, needs)
    target = (call.positional() or [call.arguments])[0]
    indirect: dict[str, Place] = {}
    target.collect_needs(context, indirect)
    name = None if indirect else reveal(target.value(context))
    if isinstance(name, str) and (call.name != "Ref" or context.has_resource(name)):
        needs.setdefault(name, call.at)


@special("get_resource", reads=_reads_resource)
@_masking_names
def get_resource(call: FunctionCall, context: Context) -> Value:
    """The id of a resource of this template."""
    name = _name(call.arguments.value(context), call, "RESOURCE")
    return Unknown(name.source) if isinstance(name, Unknown) else context.reference(name)


@special("Ref", reads=_reads_resource)
@_masking_names
def ref(call: FunctionCall, context: Context) -> Value:
    """The id of a resource, or the value of a parameter."""
    name = _name(call.arguments.value(context), call, "NAME")
    if isinstance(name, Unknown):
        return Unknown(name.source)
    if context.has_resource(name):
        return context.reference(name)
    try:
        return context.parameter(name)
    except Invalid as error:
        message = f'The specified reference "{name}" (in {call.at.dotted}) is incorrect.'
        raise Invalid("unknown-resource", message, hint=error.hint) from None


@special("get_attr", "Fn::GetAtt", reads=_reads_resource)
@_masking_names
def get_attr(call: FunctionCall, context: Context) -> Value:
    """An attribute of a resource, or a path inside it."""
    usage = "[RESOURCE, ATTRIBUTE, KEY, ...]" if call.version.is_hot else "[RESOURCE, ATTRIBUTE]"
    arguments = call.arguments.value(context)
    least = 1 if call.version.since("2015-10-15") else 2
    if not isinstance(arguments, list) or len(arguments) < least or (len(arguments) > 2 and not call.version.is_hot):
        raise misuse(call, usage)
    given, *path = arguments
    names = [_name(part, call, usage) for part in (given, *path[:1])]
    if unknown := first_unknown(names):
        return Unknown(unknown.source)
    return context.attribute(str(names[0]), [*names[1:], *path[1:]], call.at)


@pure("get_file", takes=Single(TEXT), usage="PATH")
def get_file(name: str, call: FunctionCall, context: Context) -> Value:
    """The content of a file that travels with the template."""
    return context.file(name, call.at)


@pure("resource_facade", "Fn::ResourceFacade", takes=Single(TEXT), usage="metadata")
def resource_facade(word: str, call: FunctionCall, context: Context) -> Value:
    """The metadata or a policy of the resource that this template implements."""
    keys = ("metadata", "deletion_policy", "update_policy")
    spelt = {key if call.name == "resource_facade" else key.title().replace("_", ""): key for key in keys}
    if word not in spelt:
        raise Invalid("bad-arguments", f'Incorrect arguments to "{call.name}"', hint=one_of(word, spelt))
    return context.facade(spelt[word])


@pure("Fn::FindInMap", takes=Positional([TEXT, ANY, ANY]), usage="[MAPPING, KEY, KEY]")
def find_in_map(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """An entry of the template's Mappings."""
    found = context.mapping(arguments[0])
    for index, key in enumerate(map(str, arguments[1:]), 1):
        if not isinstance(found, dict) or key not in found:
            hint = one_of(key, found) if isinstance(found, dict) else ""
            raise Invalid("unknown-key", f'The mapping "{arguments[0]}" has no key "{key}"', index, hint=hint)
        found = found[key]
    return found


@special("Fn::GetAZs")
def get_azs(call: FunctionCall, context: Context) -> Value:
    """The names of the compute service's availability zones."""
    return context.availability_zones()

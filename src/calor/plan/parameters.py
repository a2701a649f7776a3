"""A stack's parameters: their stored form, their changes, and the checks that need all templates and environments."""

from collections.abc import Iterator

from calor.model import Stack
from calor.model.state import OriginKind, StoredParameter
from calor.plan.changes import ParameterChange
from calor.plan.desired import find
from calor.plan.facts import Named
from calor.plan.scope import Binding, Scope
from calor.template.bundle import Program
from calor.template.constraints import Custom
from calor.template.diagnostics import Hint, Problems, did_you_mean
from calor.template.parameters import check_kinds
from calor.template.values import Value, is_known, opened, reveal, same

# A typo can split a secret, so that part of it looks like an undeclared parameter. These are the hints for that error:
# under True if the parameter came from a file, and under False if it came from a flag.
_CUT_HINTS: dict[bool, Hint | str] = {
    True: "it may be part of a secret; a space must follow each colon, and a value with a comma needs quotes",
    False: Hint(
        "it may be part of a secret; a lone --parameter is split at each `;`, and --parameter-file is not",
        "it may be part of a secret; in some clients, a value is split at each `;`",
    ),
}


def _origin(binding: Binding, is_nested: bool) -> tuple[OriginKind, str]:
    """Where a value comes from: the kind of source, and the source in words."""
    source = binding.at.source.name
    if binding.origin == "given":
        return ("parent", "the parent stack") if is_nested else ("given", source)
    if binding.origin == "default":
        return "default", f"the default in {source or 'the template'}"
    return "parameter_defaults", f"parameter_defaults in {source}"


def stored_parameters(scope: Scope) -> dict[str, StoredParameter]:
    stored: dict[str, StoredParameter] = {
        name: {"value": value, "text": value, "origin": None, "origin_kind": None}
        for name, value in scope.pseudo_parameters().items()
    }
    for name, binding in scope.bindings.items():
        text = scope.template.parameters[name].as_text(binding.value) if is_known(binding.value) else None
        kind, origin = _origin(binding, bool(scope.path))
        stored[scope.stored_name(name)] = {"value": binding.value, "text": text, "origin": origin, "origin_kind": kind}
    return stored


def review_parameters(scope: Scope, stack: Stack | None) -> Iterator[ParameterChange]:
    """Yield each parameter change, checking that the parameter is mutable and that the objects it names exist."""
    before = {name: old for name, old in stack.parameters.items() if old["origin"]} if stack else {}
    for name, binding in scope.bindings.items():
        old, parameter = before.get(shown := scope.stored_name(name)), scope.template.parameters[name]
        if parameter.new_kinds and not check_kinds(parameter, scope.context.catalog.object_kinds, scope.problems):
            continue
        if not is_known(binding.value) or (old and same(reveal(old["value"]), reveal(binding.value))):
            continue
        if old and parameter.immutable:
            message = f"The following parameters are immutable and may not be updated: {shown}"
            scope.problems.error("immutable-parameter", message, binding.at)
        for constraint in parameter.constraints:
            if isinstance(constraint, Custom) and constraint.names_object:
                _check_names(scope, name, constraint, binding)
        kind, now = _origin(binding, bool(scope.path))
        if not scope.path or (old and (kind, old["origin_kind"]) != ("parent", "parent")):
            yield ParameterChange(scope.path, shown, old and old["value"], binding.value, now, old and old["origin"])
    if not scope.path:
        for name, old in before.items():
            if name not in scope.bindings:
                yield ParameterChange((), name, old["value"], None, None, old["origin"])


def _check_names(scope: Scope, name: str, constraint: Custom, binding: Binding) -> None:
    context, values = scope.context, opened(binding.value)
    for given in values if isinstance(values, list) else [values]:
        question = Named(constraint.name, str(reveal(given)))
        if question.name and question.name not in context.own_ids and question not in context.facts.local_names:
            prefix = f"Parameter '{name}' is invalid: " + (
                f"{constraint.description} " if constraint.description else ""
            )
            find(question, given, binding.at, context, prefix)


def review_inputs(program: Program, problems: Problems) -> None:
    """Report values that no template declares, and parameters that nothing reads."""
    root, environment = program.root, program.environment
    assert root
    follows_hidden = None  # the place of the last declared parameter, if that is hidden
    for name, given in environment.parameters.items():
        if name in root.parameters:
            follows_hidden = given.at if root.parameters[name].hidden else None
            continue
        # Clients split a single `--parameter pw=ab;cd=e` at each `;`. So an undeclared name that directly follows a
        # hidden parameter may be the rest of its value, and must be masked.
        is_cut = bool(follows_hidden and follows_hidden.source is given.at.source and not given.at.source.text)
        shown, place = given.at.unknown_key(given.value, root.parameters, is_suspect=is_cut)
        advice = did_you_mean(name, root.parameters, "to reach nested templates, use parameter_defaults")
        hint = advice if shown == name else _CUT_HINTS[bool(given.at.source.text)]
        problems.error("undeclared-parameter", f"The Parameter ({shown}) was not defined in template.", place, hint)
    if None in program.templates.values():
        return  # A template could not be read, so its parameters are unknown.
    declared = {name for template in (root, *program.templates.values()) if template for name in template.parameters}
    # A template behind a false condition was never parsed, and may declare the parameter.
    unparsed = [text for key, text in program.bundle.files.items() if key not in program.templates]
    for name, given in environment.parameter_defaults.items():
        if name not in declared and not any(name in text for text in unparsed):
            shown, place = given.at.unknown_key(given.value, declared)
            message = f'No template has a parameter "{shown}", so this default is never read'
            problems.warn("unused-default", message, place, did_you_mean(name, declared))
    if root.parameters:
        read = list(_names_read(root.data))
        if all(isinstance(name, str) for name in read):
            for name in sorted(root.parameters.keys() - set(read)):
                problems.warn("unused-parameter", f'Nothing reads the parameter "{name}"', root.parameters[name].at)


def _names_read(data: Value) -> Iterator[Value]:
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            for key in item.keys() & {"get_param", "Ref"}:
                yield item[key][0] if isinstance(item[key], list) and item[key] else item[key]
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)

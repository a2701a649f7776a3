"""Heat's `validate` call: lists a template's parameters after a check as lenient as Heat's own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from msgspec import structs

from calor.engine.installation import Installation
from calor.model import Address
from calor.plan.changes import Change
from calor.plan.facts import Facts
from calor.plan.planner import plan_stack
from calor.service.checking import checking_inputs
from calor.service.sources import Sources
from calor.template.bundle import Bundle, Program
from calor.template.constraints import AllowedPattern, AllowedValues, Constraint, Custom, Length, Modulo, Range
from calor.template.diagnostics import Diagnostic, TemplateError
from calor.template.parameters import Parameter
from calor.template.template import Template
from calor.template.values import MASK, Json, Value, is_known, masked
from calor.types.template_type import TemplateType

CFN_TYPES = {
    "string": "String",
    "number": "Number",
    "comma_delimited_list": "CommaDelimitedList",
    "json": "Json",
    "boolean": "Boolean",
}
# The codes of errors that make the root template invalid whatever its parameter values are.
_STRUCTURAL = {
    *("unknown-type", "missing-service", "missing-file", "circular-registry", "undeclared-parameter", "limit"),
    *("unknown-resource", "unknown-attribute", "circular-dependency", "bad-policy", "bad-external"),
    *("unknown-condition", "circular-condition", "bad-condition", "removed-function", "bad-expression"),
    "unknown-constraint",
}


def validate(
    installation: Installation, bundle: Bundle, services: frozenset[str], *, nested: bool, any_service: bool
) -> Json:
    """Validate a template. With `any_service`, types whose service the cloud lacks are allowed. This blocks."""
    program = Program(bundle, installation.limits)
    program.problems.raise_errors()
    plan, _, context = plan_stack(checking_inputs(program, installation.catalog), Facts(services))
    program = context.program  # This copy has the nested templates parsed.
    assert program.root
    errors = (each for each in plan.diagnostics if each.severity == "error" or _is_bad_get_attr_argument(each))
    refused = [structs.replace(each, severity="error") for each in errors if _refuses(each, program)]
    if refused := [each for each in refused if not (any_service and each.code == "missing-service")]:
        raise TemplateError(refused)
    given = {name: each.value for name, each in program.environment.parameters.items()}
    result = _interface(program, program.root, given) | {"Description": program.root.description or "No description"}
    if nested:
        inside: dict[Address, list[Change]] = defaultdict(list)
        for address, change in plan.changes.items():
            inside[address[:-1]] += [change] if change.is_nested else []
        result |= _nested(program, inside, ())
    return result | {"Environment": Sources(program).environment()}


def _is_bad_get_attr_argument(found: Diagnostic) -> bool:
    """Whether `get_attr` has an unknown parameter in its arguments, which Heat rejects even in an output."""
    return found.code == "unknown-parameter" and "get_attr" in found.at.path[3:]


def _refuses(error: Diagnostic, program: Program) -> bool:
    assert program.root
    source, path = error.at.source, error.at.path
    if any(template and template.at.source is source for template in program.templates.values()):
        # In a nested template, ignore errors in resources, outputs and conditions, and bad parameter defaults.
        is_inside = bool(path) and str(path[0]).lower() in ("resources", "outputs", "conditions")
        return not is_inside and error.code != "bad-default"
    if source.name in program.templates:
        return True
    is_resource = bool(path) and str(path[0]).lower() == "resources"
    if error.code == "unknown-property":
        return len(path) == 4
    is_of_a_member = is_resource and path[3:4] in (("resource_def",), ("resource",), ("resources",))
    if is_of_a_member and error.code in ("unknown-type", "missing-service"):
        return False
    return error.code in _STRUCTURAL or _is_bad_get_attr_argument(error)


def _interface(program: Program, template: Template, given: Mapping[str, Value]) -> Json:
    defaults = program.environment.parameter_defaults
    parameters = {
        name: _parameter(each, given.get(name), defaults[name].value if name in defaults else None)
        for name, each in template.parameters.items()
    }
    groups = template.data.get("parameter_groups")
    return {"Parameters": parameters, **({"ParameterGroups": groups} if groups else {})}


def _nested(program: Program, inside: Mapping[Address, list[Change]], parent: Address) -> Json:
    found = {}
    for change in inside.get(parent, ()):
        assert change.desired
        entry: Json = {"Type": change.type, "Description": "No description", "Parameters": {}}
        if isinstance(kind := change.desired.type, TemplateType):
            entry |= _interface(program, kind.template, change.desired.props)
            entry["Description"] = kind.template.description or "No description"
        found[change.address[-1]] = entry | _nested(program, inside, change.address)
    return {"NestedParameters": found} if found else {}


def _parameter(parameter: Parameter, value: Value, default: Value) -> Json:
    def shown(given: Value) -> Value:
        return MASK if parameter.hidden else masked(given)

    described: Json = {
        "Type": CFN_TYPES[parameter.type],
        "Description": parameter.description,
        "NoEcho": str(parameter.hidden).lower(),
        "Label": parameter.label,
    }
    if default is not None or parameter.default is not None:
        described["Default"] = parameter.default if default is None else shown(default)
    if value and is_known(value):
        described["Value"] = shown(value)
    if parameter.tags:
        described["Tags"] = list(parameter.tags)
    for constraint in parameter.constraints:
        described |= cfn_constraint(constraint)
    if descriptions := [each.description for each in parameter.constraints if each.description]:
        described["ConstraintDescription"] = " ".join(descriptions)
    return described


def cfn_constraint(constraint: Constraint) -> Json:
    """Return a constraint as the keys of a CloudFormation parameter."""
    match constraint:
        case Range():
            suffix = "Length" if isinstance(constraint, Length) else "Value"
            return {end.title() + suffix: bound for end, bound in constraint.bounds().items()}
        case Modulo():
            return {"Step": constraint.step, "Offset": constraint.offset}
        case AllowedValues():
            return {"AllowedValues": list(constraint.allowed)}
        case AllowedPattern():
            return {"AllowedPattern": constraint.pattern}
        case Custom():
            return {"CustomConstraint": constraint.name}
    return {}

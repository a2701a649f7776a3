"""A parameter's constraints, as a form shows them."""

from collections.abc import Iterator

from calor.template.constraints import AllowedPattern, AllowedValues, Constraint, Custom, Length, Modulo, Range
from calor.template.diagnostics import Invalid
from calor.template.formats import FORMATS
from calor.template.parameters import Parameter
from calor.template.typed import as_typed
from calor.types.catalog import Catalog

_MOST_LISTED = 10


def allowed_texts(parameter: Parameter) -> list[str] | None:
    """The texts that all its `allowed_values` allow. For a list, those of the items."""
    lists = [
        dict.fromkeys(_texts(parameter, each)) for each in parameter.constraints if isinstance(each, AllowedValues)
    ]
    return [text for text in lists[0] if all(text in each for each in lists)] if lists else None


def _texts(parameter: Parameter, constraint: AllowedValues) -> Iterator[str]:
    for item in constraint.allowed:
        try:
            value = parameter.converted([item] if parameter.type == "comma_delimited_list" else item)
            AllowedValues([item]).check(value)
        except Invalid:
            continue  # No value of this type equals it.
        yield as_typed(parameter.type, value)


def sentences(parameter: Parameter, catalog: Catalog) -> list[str]:
    # CloudFormation has one description for all of a parameter's constraints.
    return list(dict.fromkeys(each.description or _worded(each, parameter, catalog) for each in parameter.constraints))


def _worded(constraint: Constraint, parameter: Parameter, catalog: Catalog) -> str:
    must = "Each item must" if parameter.type == "comma_delimited_list" else "Must"
    match constraint:
        case Length():
            unit = "character" if parameter.type == "string" else "item"
            last = constraint.min if constraint.max is None else constraint.max
            return f"Must have {_bounds(constraint)} {unit}{'' if last == 1 else 's'}."
        case Range():
            return f"Must be {_bounds(constraint)}."
        case Modulo(step=step, offset=offset):
            return f"Must be {f'{offset} plus ' if offset else ''}a multiple of {step}."
        case AllowedValues():
            texts = list(_texts(parameter, constraint))
            listed = f"{len(texts)} allowed values" if len(texts) > _MOST_LISTED else f"these: {', '.join(texts)}"
            return f"{must} be one of {listed}."
        case AllowedPattern(pattern=pattern):
            return f"Must match the pattern {pattern}"
    assert isinstance(constraint, Custom)
    if constraint.names_object:
        return f"{must} be the name or id of an existing {catalog.noun(constraint.name).lower()}."
    return f"{must} be {FORMATS[constraint.name][0]}."


def _bounds(constraint: Range) -> str:
    low, high = constraint.min, constraint.max
    if low is None or high is None:
        return f"at most {high}" if low is None else f"at least {low}"
    return f"exactly {low}" if low == high else f"from {low} to {high}"

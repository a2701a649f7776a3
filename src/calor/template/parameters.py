"""Parameter declarations, and the values given for them."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from msgspec import Struct, structs

from calor.template.constraints import AllowedPattern, AllowedValues, Constraint, Custom, Length, Modulo, Range
from calor.template.diagnostics import Invalid, Place, Problems, did_you_mean, one_of
from calor.template.formats import FORMATS, OBJECT_KINDS
from calor.template.job_runner import Compute, JobRunner, refuse_overrun
from calor.template.jobs import Job
from calor.template.limits import Limits
from calor.template.loading import parse_json
from calor.template.values import (
    BROKEN,
    MASK,
    Json,
    Unknown,
    Value,
    computed_from,
    conceal,
    first_unknown,
    has_secret,
    quoted,
    reveal,
)
from calor.template.versions import Version

TYPES = ("string", "number", "comma_delimited_list", "json", "boolean")
_HOT_KEYS = ("type", "description", "default", "schema", "constraints", "hidden", "label", "immutable")
_CFN_KEYS = (
    *("Type", "Default", "NoEcho", "Description", "Label", "ConstraintDescription"),
    *("AllowedValues", "AllowedPattern", "MaxLength", "MinLength", "MaxValue", "MinValue"),
)
_SUITS = {
    Range: ("number",),
    Modulo: ("number",),
    Length: ("string", "comma_delimited_list", "json"),
    AllowedPattern: ("string",),
    AllowedValues: ("string", "number", "boolean", "comma_delimited_list"),
    Custom: TYPES,
}
_BOOLEANS = dict.fromkeys(("1", "t", "true", "on", "y", "yes"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "false", "off", "n", "no"), False)


def to_number(value: Value) -> int | float:
    if isinstance(value, int | float):
        return value
    try:
        return int(value)
    except ValueError:
        if not math.isfinite(number := float(value)):
            raise
        return number


class Parameter(Struct, frozen=True):
    name: str
    type: str
    at: Place
    default: Value = None
    constraints: Sequence[Constraint] = ()
    hidden: bool = False
    immutable: bool = False
    description: str = ""
    label: str = ""
    tags: Sequence[str] = ()
    # The kinds of object in its constraints that Heat does not have, each with its place.
    new_kinds: Sequence[tuple[str, Place]] = ()

    def accept(self, given: Value, compute: Compute, limits: Limits) -> Value:
        """A given value as this parameter's type, checked, and secret if the parameter is hidden."""
        if self.default is BROKEN:
            return BROKEN
        if self.hidden:
            given = conceal(given)
        if isinstance(given, Unknown):
            return given
        value = self.converted(given)

        def matches(pattern: str, text: str) -> bool:
            if (done := compute(Job("pattern", pattern, text))) is None:
                return True  # The job is queued, and the value is checked again once it has run.
            refuse_overrun(done, limits, "Matching the pattern")
            return bool(done.value)

        for constraint in self.constraints:
            if isinstance(constraint, AllowedPattern):
                constraint = replace(constraint, matches=matches)
            constraint.check(value)
        return value

    def converted(self, given: Value) -> Value:
        """A given value as this parameter's type, without checking its constraints."""
        if self.type == "json" and isinstance(given, dict | list):
            return given
        if self.type == "comma_delimited_list" and isinstance(given, list):
            return [
                item if isinstance(item, (str, Unknown)) else self._keep_secret(item, _text(item)) for item in given
            ]
        if first_unknown(given):
            return computed_from(given)
        value = reveal(given)
        try:
            match self.type:
                case "number":
                    value = to_number(value)
                case "boolean":
                    value = _BOOLEANS[str(value).strip().lower()]
                case "json":
                    value = parse_json(value) if value and isinstance(value, str) else value
                case "comma_delimited_list" if isinstance(value, list):
                    value = list(map(_text, value))
                case "comma_delimited_list":
                    value = value.split(",") if value != "" else []
                case _:
                    value = str(value)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise Invalid("bad-value", f"Value {quoted(given)} is not a {self.type.replace('_', ' ')}") from None
        return self._keep_secret(given, value)

    @staticmethod
    def _keep_secret(given: Value, value: Value) -> Value:
        return conceal(value) if has_secret(given) else value

    def as_text(self, value: Value) -> str:
        """The value as Heat's API shows parameters."""
        if has_secret(value):
            return MASK
        if self.type == "json":
            return json.dumps(value)
        return ",".join(value) if self.type == "comma_delimited_list" else str(value)


def _text(item: Value) -> str:
    return "" if item is None else str(reveal(item))


def parse_parameter(
    name: str, data: Value, at: Place, version: Version, problems: Problems, jobs: JobRunner
) -> Parameter:
    """Parse a declaration. A wrong one gives a parameter that accepts anything, so that its uses add no errors."""
    if not isinstance(data, dict):
        problems.error("bad-parameter", f"Invalid parameter ({name}), expected a mapping", at)
        return Parameter(name, "string", at, default=BROKEN)
    keys = (*_HOT_KEYS, *(["tags"] if version.since("2018-03-02") else [])) if version.is_hot else _CFN_KEYS
    keyword = version.keyword
    hidden = bool(data.get("hidden")) if version.is_hot else str(data.get("NoEcho")).lower() == "true"
    for key in data:
        if key not in keys:
            shown, place = (at / key).unknown_key(data[key], keys) if hidden else (key, at.key(key))
            problems.error("unknown-key", f"Invalid key '{shown}' for parameter ({name})", place, one_of(key, keys))
    if hidden:
        (at / keyword("default")).hide()
    types, declared = {keyword(each): each for each in TYPES}, data.get(keyword("type"))
    if not isinstance(declared, str) or declared not in types:
        message = f"Invalid type ({declared})" if declared else f"Missing parameter type for parameter: {name}"
        problems.error("bad-parameter", message, at / keyword("type"), one_of(declared, types))
        return Parameter(name, "string", at, default=BROKEN, hidden=hidden)
    if not isinstance(tags := data.get("tags", []), list):
        problems.error("bad-parameter", f"Tags property should be a list for parameter: {name}", at / "tags")
    constraints, new_kinds = [], []
    for definition, place in _hot_constraints(data, at, problems) if version.is_hot else _cfn_constraints(data, at):
        try:
            constraints.append(made := _constraint(definition, types[declared], version, jobs))
            if isinstance(made, Custom) and made.names_object and made.name not in OBJECT_KINDS:
                new_kinds.append((made.name, place))
        except Invalid as error:
            problems.invalid(error, place)
    return Parameter(
        name,
        types[declared],
        at,
        default=data.get(keyword("default")),
        constraints=constraints,
        hidden=hidden,
        immutable=bool(data.get("immutable")),
        description=str(data.get(keyword("description")) or ""),
        label=str(data.get(keyword("label")) or name),
        tags=tags,
        new_kinds=new_kinds,
    )


def check_default(parameter: Parameter, at: Place, problems: Problems, jobs: JobRunner) -> None:
    """Check a default against all but custom constraints. As in Heat, this is done even when a value is given."""
    plain = [constraint for constraint in parameter.constraints if not isinstance(constraint, Custom)]
    if parameter.default is not None and (plain or parameter.type == "comma_delimited_list"):
        try:
            structs.replace(parameter, constraints=plain).accept(parameter.default, jobs.run, jobs.limits)
        except Invalid as error:
            message = f"Parameter '{parameter.name}' is invalid: Invalid default ({error.message})"
            problems.error("limit" if error.code == "limit" else "bad-default", message, at, error.hint)


def _hot_constraints(data: Json, at: Place, problems: Problems) -> Iterator[tuple[Value, Place]]:
    listed = data.get("constraints")
    if isinstance(listed, list):
        yield from ((item, at / "constraints" / index) for index, item in enumerate(listed))
    elif listed is not None:
        problems.error("bad-constraint", "Invalid parameter constraints, expected a list", at / "constraints")


def _cfn_constraints(data: Json, at: Place) -> Iterator[tuple[Value, Place]]:
    common = {"description": data.get("ConstraintDescription")}
    for kind, suffix in (("range", "Value"), ("length", "Length")):
        if bounds := {end.lower(): data[end + suffix] for end in ("Min", "Max") if end + suffix in data}:
            yield {kind: bounds, **common}, at
    for kind, key in (("allowed_values", "AllowedValues"), ("allowed_pattern", "AllowedPattern")):
        if key in data:
            yield {kind: data[key], **common}, at / key


def _numbers(given: Value, kind: str, *keys: str) -> list[Value]:
    if not isinstance(given, dict) or given.keys() - keys:
        raise Invalid("bad-constraint", f"Invalid {kind} constraint", kind, hint=f"it takes {' and '.join(keys)}")
    try:
        numbers = [None if given.get(key) is None else to_number(given[key]) for key in keys]
    except (ValueError, TypeError):
        raise Invalid("bad-constraint", f"A {kind} constraint takes numbers", kind) from None
    if numbers == [None, None]:
        raise Invalid("bad-constraint", f"A {kind} constraint needs {' or '.join(keys)}", kind)
    return numbers


def check_kinds(parameter: Parameter, installed: Collection[str], problems: Problems) -> bool:
    """Whether Heat or an installed type knows each kind of object in a parameter's constraints. Reports the others."""
    unknown = [each for each in parameter.new_kinds if each[0] not in installed]
    for kind, at in unknown:
        problems.invalid(_unknown_constraint(kind, installed), at)
    return not unknown


def _unknown_constraint(given: Value, installed: Collection[str]) -> Invalid:
    hint = did_you_mean(given, [*FORMATS, *OBJECT_KINDS.union(installed)])
    return Invalid("unknown-constraint", f'Custom constraint "{given}" not found', "custom_constraint", hint=hint)


def _constraint(data: Value, parameter_type: str, version: Version, jobs: JobRunner) -> Constraint:
    kinds = ["range", "length", "allowed_values", "allowed_pattern", "custom_constraint"]
    kinds = ["modulo", *kinds] if version.since("2017-02-24") else kinds
    if not isinstance(data, dict):
        raise Invalid("bad-constraint", "Invalid parameter constraints, expected a mapping")
    for key in data:
        if key not in (*kinds, "description"):
            raise Invalid("bad-constraint", f"Invalid key '{key}' for parameter constraints", hint=one_of(key, kinds))
    kind = next((kind for kind in kinds if kind in data), None)
    if kind is None:
        raise Invalid("bad-constraint", "No constraint expressed", hint=one_of("", kinds))
    given, description = data[kind], str(data.get("description") or "") or None
    constraint: Constraint
    if kind in ("range", "length"):
        constraint = (Range if kind == "range" else Length)(
            *_numbers(given, kind, "min", "max"), description=description
        )
    elif kind == "modulo":
        step, offset = _numbers(given, kind, "step", "offset")
        if not (isinstance(step, int) and isinstance(offset, int) and abs(offset) < abs(step) and step * offset >= 0):
            raise Invalid("bad-constraint", "modulo needs an integer step, and a smaller offset of the same sign", kind)
        constraint = Modulo(step, offset, description=description)
    elif kind == "allowed_values":
        if not isinstance(given, list):
            raise Invalid("bad-constraint", "AllowedValues must be a list", kind)
        constraint = AllowedValues(given, description=description)
    elif kind == "allowed_pattern":
        if not isinstance(given, str):
            raise Invalid("bad-constraint", "The pattern is not a regular expression: it must be a string", kind)
        done = jobs.run(Job("pattern", given, None))  # Compiling a pattern can be slow too.
        refuse_overrun(done, jobs.limits, "Compiling the pattern")
        if done.problem:
            raise Invalid("bad-constraint", f"The pattern is not a regular expression: {done.message}", kind)
        constraint = AllowedPattern(given, description=description)
    elif isinstance(given, str) and (given in FORMATS or "." in given):
        # A plug-in may add a kind of object, so the planner checks the name later, in `check_kinds`.
        constraint = Custom(given, description=description)
    else:
        raise _unknown_constraint(given, ())
    if parameter_type not in _SUITS[type(constraint)]:
        raise Invalid("bad-constraint", f"{kind} constraint invalid for {parameter_type}", kind)
    return constraint

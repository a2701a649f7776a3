"""Conditions, and choosing by them."""

from collections.abc import Sequence

from calor.template.diagnostics import Invalid, Place
from calor.template.expressions import OMITTED, Constant, Context, Expression, FunctionCall
from calor.template.functions.signature import ANY, LIST, TEXT, Positional, misuse, pure, special
from calor.template.values import Unknown, Value, computed_from, first_unknown, is_known, quoted, reveal, same


def truth(given: Value, context: Context) -> bool | Unknown:
    """The truth of a condition, given as a boolean or as a condition's name. Null means "no condition", so is true."""
    value = True if given is None else reveal(given)
    if isinstance(value, str) and value is given:
        value = reveal(context.condition(value))
    if not isinstance(value, bool | Unknown):
        raise Invalid("unknown-condition", f"Invalid condition {quoted(given)}", hint="give a boolean or a name")
    return value


def _branches(call: FunctionCall, context: Context) -> tuple[bool | Unknown, Sequence[Expression]]:
    arguments = list(call.positional() or ())
    if len(arguments) == 2 and call.version.since("2021-04-16"):
        arguments.append(Constant(OMITTED))
    if len(arguments) != 3:
        raise misuse(call, "[CONDITION, VALUE_IF_TRUE, VALUE_IF_FALSE]")
    holds = truth(arguments[0].value(context), context)
    return holds, arguments[1:] if isinstance(holds, Unknown) else [arguments[1 if holds else 2]]


def _reads_branches(call: FunctionCall, context: Context, needs: dict[str, Place]) -> None:
    try:
        branches = _branches(call, context)[1]
    except Invalid:
        return  # The error is reported when the call is evaluated.
    for branch in branches:
        branch.collect_needs(context, needs)


@special("if", "Fn::If", reads=_reads_branches)
def if_(call: FunctionCall, context: Context) -> Value:
    """Choose one of two values, depending on a condition."""
    holds, branches = _branches(call, context)
    values = [branch.evaluate(context) for branch in branches]
    return computed_from([holds, values]) if isinstance(holds, Unknown) else values[0]


@special("not", "Fn::Not")
def not_(call: FunctionCall, context: Context) -> Value:
    """The opposite of a condition."""
    argument = call.arguments.value(context)
    if call.name == "Fn::Not":
        if not isinstance(argument, list) or len(argument) != 1:
            raise misuse(call, "[CONDITION]")
        (argument,) = argument
    holds = truth(argument, context)
    return holds if isinstance(holds, Unknown) else not holds


def _combine(call: FunctionCall, context: Context, decisive: bool) -> Value:
    arguments = call.arguments.value(context)
    if not isinstance(arguments, list) or len(arguments) < 2:
        raise misuse(call, "[CONDITION, CONDITION, ...]")
    truths = []
    for argument in arguments:
        truths.append(truth(argument, context))
        if truths[-1] is decisive:
            return decisive
    return first_unknown(truths) or not decisive


@special("and", "Fn::And")
def and_(call: FunctionCall, context: Context) -> Value:
    """Whether all the conditions hold."""
    return _combine(call, context, decisive=False)


@special("or", "Fn::Or")
def or_(call: FunctionCall, context: Context) -> Value:
    """Whether any of the conditions holds."""
    return _combine(call, context, decisive=True)


@pure("equals", "Fn::Equals", takes=Positional([ANY, ANY]), usage="[VALUE, VALUE]", sees_unknowns=True)
def equals(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """Whether two values are equal."""
    known, other = sorted(arguments, key=is_known, reverse=True)
    if is_known(other):
        return known == other
    # The id of a new object differs from every text, so `id != ""` is settled at planning time.
    return same(known, other) if isinstance(other, Unknown) and is_known(known) else None


@pure("contains", takes=Positional([ANY, LIST + TEXT]), usage="[VALUE, LIST]")
def contains(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """Whether a list holds a value."""
    value, sequence = arguments
    if isinstance(sequence, str) and not isinstance(value, str):
        raise Invalid("wrong-type", '"contains" can only look for a string inside a string', 0)
    return value in sequence

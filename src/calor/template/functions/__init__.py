"""The intrinsic functions, and the parser that finds calls to them."""

from calor.template.diagnostics import Invalid, Place, Problems, did_you_mean
from calor.template.expressions import Constant, Context, Expression, Function, FunctionCall, ListOf, MapOf
from calor.template.functions import collections, logic, query, references, text
from calor.template.functions.signature import FUNCTIONS
from calor.template.values import Value
from calor.template.versions import Version, first_with

__all__ = ["FUNCTIONS", "collections", "logic", "parse", "query", "references", "text"]

# A map with a single key that begins like this may be a call to a misspelt function. Checking the spelling of every
# single-key map would be slow, and would give false warnings.
_FUNCTION_STEMS = ("get", "str_", "list_", "map_", "Fn:")


def _removed(call: FunctionCall, context: Context) -> Value:
    message = f"The template version is invalid: The function {call.name} is not supported in this version of HOT."
    raise Invalid("removed-function", message, hint="use its HOT equivalent, or an older heat_template_version")


def _misplaced(call: FunctionCall, context: Context) -> Value:
    hint = "a condition may use " + ", ".join(sorted(call.version.condition_functions))
    raise Invalid("removed-function", f'The function "{call.name}" is invalid in this context', hint=hint)


def parse(data: Value, at: Place, version: Version, problems: Problems, *, condition: bool = False) -> Expression:
    """A snippet as an expression. Parts without calls stay plain values."""
    if isinstance(data, dict) and len(data) == 1:
        ((name, arguments),) = data.items()
        if function := _function(name, version, condition):
            inner = at / name
            if name in ("if", "Fn::If") and isinstance(arguments, list):
                parts = [parse(a, inner / i, version, problems, condition=i == 0) for i, a in enumerate(arguments)]
                return FunctionCall(name, function, ListOf(parts), version, inner)
            return FunctionCall(
                name, function, parse(arguments, inner, version, problems, condition=condition), version, inner
            )
        if version.is_hot and name not in ("filter", "contains", "digest") and (newer := first_with(name)):
            message = f'"{name}" is not a function in version {version.date}, so this is a plain map'
            problems.warn("newer-function", message, at.key(name), f"it needs heat_template_version {newer.date}")
        elif str(name).startswith(_FUNCTION_STEMS) and (hint := did_you_mean(name, version.functions, cutoff=0.85)):
            message = f'"{name}" is not a function, so this is a plain map'
            problems.warn("unknown-function", message, at.key(name), hint)

    def child(item: Value, step: str | int) -> Expression:
        is_leaf = not isinstance(item, dict | list)
        return Constant(item) if is_leaf else parse(item, at / step, version, problems, condition=condition)

    if isinstance(data, dict):
        entries = {key: child(item, key) for key, item in data.items()}
        if not all(isinstance(entry, Constant) for entry in entries.values()):
            return MapOf(entries)
    elif isinstance(data, list):
        items = [child(item, index) for index, item in enumerate(data)]
        if not all(isinstance(item, Constant) for item in items):
            return ListOf(items)
    return Constant(data)


def _function(name: str, version: Version, condition: bool) -> Function | None:
    if name in (version.condition_functions if condition else version.functions):
        return FUNCTIONS[name]
    if name in version.removed_functions:
        return Function(_removed)
    return Function(_misplaced) if condition and name in version.functions else None

"""The `yaql` function."""

import json
from functools import cache
from typing import Any

from calor.template.diagnostics import Invalid
from calor.template.expressions import Call, Context
from calor.template.functions.signature import ANY, TEXT, Named, pure
from calor.template.limits import Limits
from calor.template.values import Json, Value, is_known


@cache
def _engine(limits: Limits) -> tuple[Any, Any]:
    import yaql  # Building its parser takes a fifth of a second, and few templates need it.

    options = {"yaql.limitIterators": limits.yaql_items, "yaql.memoryQuota": limits.yaql_bytes}
    return yaql.YaqlFactory().create({**options, "yaql.convertSetsToLists": True}), yaql.create_context()


def run_yaql(expression: str, data: Value, limits: Limits, only_parse: bool) -> Value:
    parse, library = _engine(limits)
    try:
        statement = parse(expression)
    except Exception as error:
        raise Invalid("bad-expression", f"Bad expression {error}", "expression") from None
    if only_parse:
        return None
    try:
        return json.loads(json.dumps(statement.evaluate({"data": data}, library.create_child_context())))
    except Exception as error:  # An expression can raise whatever Python can.
        raise Invalid("yaql", f"yaql failed: {type(error).__name__}: {error}", "expression") from None


@pure(
    "yaql",
    takes=Named({"expression": TEXT}, {"data": ANY}),
    usage="{expression: TEXT, data: VALUE}",
    sees_unknowns=True,
)
def query(arguments: Json, call: Call, context: Context) -> Value:
    """The result of a yaql expression over some data."""
    expression, data = arguments["expression"], arguments.get("data", {})
    if not is_known(expression):
        return None
    known = is_known(data)
    return run_yaql(expression, data if known else None, context.limits, not known)

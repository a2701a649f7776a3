"""The `yaql` function."""

import json

from calor.template.diagnostics import Invalid
from calor.template.expressions import Context, FunctionCall
from calor.template.functions.signature import ANY, TEXT, Named, pure
from calor.template.job_runner import refuse_overrun
from calor.template.jobs import Job
from calor.template.values import Json, Unknown, Value, is_known


@pure(
    "yaql",
    takes=Named({"expression": TEXT}, {"data": ANY}),
    usage="{expression: TEXT, data: VALUE}",
    sees_unknowns=True,
)
def query(arguments: Json, call: FunctionCall, context: Context) -> Value:
    """The result of a yaql expression over some data."""
    expression, data = arguments["expression"], arguments.get("data", {})
    if not is_known(expression):
        return None
    limits, text = context.limits, None
    if is_known(data):
        context.budget.build(data)
        text = json.dumps(data)
    done = context.compute(Job("yaql", expression, text, limits.yaql_items, limits.yaql_bytes))
    if done is None:
        return None if text is None else Unknown("the result of a yaql expression")
    refuse_overrun(done, limits, "The yaql expression")
    if done.problem == "syntax":
        raise Invalid("bad-expression", f"Bad expression {done.message}", "expression")
    if done.problem:
        raise Invalid("yaql", f"yaql failed: {done.message}", "expression")
    return done.value

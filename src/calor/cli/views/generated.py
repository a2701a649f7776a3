"""The report of `calor generate`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from calor.cli.terminal import Line, Styled, counted, some, table
from calor.template.values import Json

_MOST_NAMES = 6


def generated_lines(report: Json) -> Iterator[Line]:
    yield [Styled(f"Wrote {report['file']}, with {counted(len(report['resources']), 'resource')}.", "bold")]
    yield from table(
        [[f"{n:,}", type] for type, n in Counter(each["type"] for each in report["resources"]).items()], "  "
    )
    defaults = {
        name: each["default"]
        for name, each in report["parameters"].items()
        if each["type"] == "string" and "default" in each
    }
    if defaults:
        yield from ([], ["Parameters, for what it uses outside itself"])
        yield from table([[name, Styled(default, "dim")] for name, default in defaults.items()], "  ")
    if hidden := [name for name, each in report["parameters"].items() if each.get("hidden")]:
        yield from ([], ["Hidden parameters. Their values look like secrets, so the file does not have them."])
        yield from (["  ", name] for name in hidden)
    left_out, remarks = defaultdict[tuple[str, str], list[str]](list), defaultdict[str, list[str]](list)
    for each in report["left_out"]:
        left_out[each["type"], each["reason"]] += filter(None, [each["name"] or each["id"]])
    if left_out:
        yield from ([], ["Left out"])
    for (type, reason), names in left_out.items():
        yield ["  ", Styled(type, "yellow"), "  " * bool(names), some(names, _MOST_NAMES), f": {reason}"]
    for each in report["resources"]:
        for remark in each["remarks"]:
            remarks[remark].append(each["name"])
    if remarks:
        yield from ([], ["What the template cannot say"])
    for remark, names in remarks.items():
        yield ["  ", Styled(some(names, _MOST_NAMES), "yellow")]
        yield ["    ", remark]


def imported_lines(stack: Json, plan_command: str) -> Iterator[Line]:
    yield []
    yield [Styled(f"Stack {stack['name']} now has these objects, and nothing in the cloud was changed.", "bold")]
    yield [f"Deleting the stack deletes them. After you edit the template: {plan_command}"]

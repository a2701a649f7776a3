"""What a plan takes from other stacks, and which stacks its changed outputs affect."""

from __future__ import annotations

from collections.abc import Iterator

from calor.cli.terminal import Line, Styled, printable
from calor.cli.views.plan import plan_lines
from calor.cli.views.plan_markdown import plan_markdown
from calor.cli.views.properties import shortened
from calor.template.layers import output_origin
from calor.template.values import Json

_MOST_LINES = 40


def link_lines(plan: Json) -> Iterator[Line]:
    """A known value needs no line here: the plan lists it among its parameters, with its origin."""
    if waiting := [each for each in plan["links"]["taken"] if not each["known"]]:
        yield from ([], ["Parameters that are known later, so this plan shows the worst case"])
        for each in waiting:
            yield [f"  {each['parameter']}  ", Styled(f"from {output_origin(each['stack'], each['output'])}", "dim")]
    if affected := plan["links"]["affected"]:
        yield from ([], ["Outputs that other stacks take"])
        for output in plan["output_values"]:
            if takers := [each for each in affected if each["output"] == output["name"]]:
                verb = "affects" if output["known"] or output["old"] is None else "may affect"
                named = ", ".join(f"{each['stack']} (parameter {each['parameter']})" for each in takers)
                yield [f"  {output['name']}: {_change(output)}"]
                yield ["      ", Styled(f"{verb} {named}", "yellow")]


def _change(output: Json) -> str:
    new = "(removed)" if output["removed"] else shortened(output["new"])
    return new if output["old"] is None else f"{shortened(output['old'])} → {new}"


def linked_plan_lines(plan: Json) -> Iterator[Line]:
    yield from plan_lines(plan)
    yield from link_lines(plan) if "links" in plan else ()


def linked_plan_markdown(plan: Json) -> str:
    lines = ["".join(each if isinstance(each, str) else each.text for each in line) for line in link_lines(plan)][1:]
    if not lines:
        return plan_markdown(plan)
    shown = [*lines[:_MOST_LINES], *[f"... and {len(lines) - _MOST_LINES:,} more lines"] * bool(lines[_MOST_LINES:])]
    return f"{plan_markdown(plan)}\n{as_code(shown)}"


def as_code(lines: list[str]) -> str:
    """An indented block, which no text in it can end."""
    return "".join(f"    {printable(line[:200])}".rstrip() + "\n" for line in lines)

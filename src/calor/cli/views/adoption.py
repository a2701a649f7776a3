"""The report of `calor adopt`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from calor.cli.terminal import Line, Styled, counted, some, table
from calor.template.values import Json

_some = partial(some, most=12)


def report_lines(report: Json) -> Iterator[Line]:
    if report["action"] == "none":
        yield [f"Stack {report['stack']} is adopted already. Heat, at {report['source']}, still has it too."]
        if report["disagreements"]:
            yield [Styled("warning", "yellow"), f": Heat and calor differ in {_some(report['disagreements'])}."]
        return
    yield [Styled(f"Adopting stack {report['stack']} from {report['source']}", "bold")]
    rows: list[Line] = [
        [each["address"], each["type"], Styled(each["physical_id"] or "", "dim")] for each in report["resources"]
    ]
    if rows:
        yield from ([], ["Resources"])
        yield from table(rows, "  ")
    if report["hidden_parameters"]:
        yield from ([], ["Hidden parameters, which Heat does not show"])
        for name, is_given in report["hidden_parameters"].items():
            yield [f"  {name}: ", "given again" if is_given else Styled("must be given again", "red")]
    if report["caveats"]:
        yield from ([], ["What cannot be carried over"])
        for caveat in report["caveats"]:
            yield ["  ", Styled(caveat["code"], "yellow"), ": " * bool(caveat["addresses"]), _some(caveat["addresses"])]
            yield ["    ", caveat["message"]]
    count = sum(not each["nested"] for each in report["resources"])
    yield []
    yield [f"{counted(count, 'resource')} to adopt. No object changes, in the cloud or in Heat."]


def verdict_lines(differing: Sequence[str], count: int) -> Iterator[Line]:
    if differing:
        yield []
        yield [Styled("warning", "yellow"), f": These outputs differ from Heat's: {_some(differing)}."]
        yield ["  That is expected of one that holds an address or a credential of Heat's. Otherwise, check any"]
        yield ["  hidden value that it is made from; `calor down --abandon` undoes the adoption."]
    elif count:
        yield from ([], ["Every output equals Heat's."])


def letting_go_lines(report: Json) -> Iterator[Line]:
    ways = report["letting_go"]
    yield [
        Styled("Once it is adopted, make Heat let go. A plain `openstack stack delete` deletes the objects.", "bold")
    ]
    yield ["  Where the operator has set enable_stack_abandon:"]
    yield from ([f"    {command}"] for command in ways["abandon"])
    yield ["  Elsewhere, before calor changes the stack, and deleting only if the update completes:"]
    yield from ([f"    {command}"] for command in ways["retain"])
    if groups := ways["resized_by_retain"]:
        yield ["    ", Styled("warning", "yellow"), f": That update resets {_some(groups)} to any desired capacity."]
    yield ["  Either way, do not delete any of its nested stacks that Heat goes on listing."]

"""`calor drift`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from calor.cli.backends import open_backend
from calor.cli.exits import Exit
from calor.cli.terminal import Line, Styled, Terminal, counted, table
from calor.cli.views.next_command import next_command
from calor.cli.views.stacks import as_written
from calor.template.values import Json

_STATES = {"changed": ("~", "cyan"), "gone": ("-", "red"), "broken": ("!", "red"), "unknown": ("?", "yellow")}
_DETAIL = " " * 6
_MOST_NAMED = 8


def _property_lines(found: Json) -> Iterator[Line]:
    name, recorded, actual = found["name"], found["recorded"], found["actual"]
    if found["partial"]:
        yield [_DETAIL, f"{name}:"]
        for sign, colour, listed in (("-", "red", recorded), ("+", "green", actual)):
            for entry in listed if isinstance(listed, list) else [listed]:
                yield [_DETAIL, Styled(f"  {sign} {entry if isinstance(entry, str) else as_written(entry)}", colour)]
        return
    remark = [] if found["repairable"] else [Styled("  cannot be put back in place", "yellow")]
    yield [_DETAIL, f"{name}: {as_written(recorded)} → {as_written(actual)}", *remark]


def _named(label: str, addresses: list[str]) -> Iterator[Line]:
    if addresses:
        more = f", and {left:,} more" if (left := len(addresses[_MOST_NAMED:])) else ""
        yield [Styled(f"{label}: {', '.join(addresses[:_MOST_NAMED])}{more}.", "dim")]


def drift_lines(report: Json, repair: str) -> Iterator[Line]:
    found, checked = report["resources"], counted(report["checked"], "resource")
    if found:
        yield [Styled(f"Drift of stack {report['stack']}", "bold"), " (recorded → actual)"]
        yield []
        marks = (Styled(f"{_STATES[each['state']][0]} {each['state']}", _STATES[each["state"]][1]) for each in found)
        rows = [[mark, Styled(each["address"], "bold"), each["type"]] for mark, each in zip(marks, found, strict=True)]
        for row, each in zip(table(rows, "  "), found, strict=True):
            yield row
            if each["reason"]:
                yield [_DETAIL, each["reason"]]
            for differing in each["properties"]:
                yield from _property_lines(differing)
        states = Counter(each["state"] for each in found)
        tally = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
        yield from ([], [f"{checked} compared: {tally}."])
        if states["gone"] or states["broken"] or any(one["repairable"] for each in found for one in each["properties"]):
            yield [f"To repair it: {repair}"]
    else:
        yield [Styled("No drift", "green"), f" in stack {report['stack']}: {checked} compared."]
    yield from _named("Only checked to exist", report["existence_only"])
    yield from _named("Not compared", report["not_compared"])


def run(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        report = backend.report(args.name, "drift")
    terminal.result(report, drift_lines(report, next_command(args, "up", "--existing", "--refresh")))
    states = {each["state"] for each in report["resources"]}
    if args.exit_code and states:
        # An object that could not be read must not count as unchanged.
        terminal.exit_code = Exit.DIFFERS if states - {"unknown"} else Exit.UNAVAILABLE

"""`calor drift`."""

from argparse import Namespace
from collections.abc import Iterator

from calor.cli.backends import open_backend
from calor.cli.exits import Exit
from calor.cli.terminal import Line, Styled, Terminal, counted
from calor.cli.views.drift import can_be_repaired, finding_lines, tally
from calor.cli.views.next_command import next_command
from calor.template.values import Json

_MOST_NAMED = 8


def _named(label: str, addresses: list[str]) -> Iterator[Line]:
    if addresses:
        more = f", and {left:,} more" if (left := len(addresses[_MOST_NAMED:])) else ""
        yield [Styled(f"{label}: {', '.join(addresses[:_MOST_NAMED])}{more}.", "dim")]


def drift_lines(report: Json, repair: str) -> Iterator[Line]:
    found, checked = report["resources"], counted(report["checked"], "resource")
    if found:
        yield [Styled(f"Drift of stack {report['stack']}", "bold"), " (recorded → actual)"]
        yield []
        yield from finding_lines(found)
        yield from ([], [f"{checked} compared: {tally(found)}."])
        if can_be_repaired(found):
            yield [f"To repair it: {repair}"]
    else:
        yield [Styled("No drift", "green"), f" in stack {report['stack']}: {checked} compared."]
    yield from _named("Only checked to exist", report["existence_only"])
    yield from _named("Not compared", report["not_compared"])


def run(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        report = backend.report(args.name, "drift")
    terminal.result(report, drift_lines(report, next_command(args, "up", "--existing", "--refresh")))
    if args.exit_code:
        terminal.exit_code = exit_code_of(report)


def exit_code_of(report: Json) -> Exit:
    """For `--exit-code`. An object that could not be read must not count as unchanged."""
    states = {each["state"] for each in report["resources"]}
    return Exit.DIFFERS if states - {"unknown"} else Exit.UNAVAILABLE if states else Exit.DONE

"""Running one command, and turning whatever goes wrong into a message and an exit code."""

from __future__ import annotations

from argparse import Namespace

from calor.cli.arguments import UsageError
from calor.cli.arguments.project import can_use_project
from calor.cli.exits import CommandError, Exit
from calor.cli.explaining import explained
from calor.cli.signals import on_signal
from calor.cli.terminal import Line, Styled, Terminal, text_lines


def run(args: Namespace) -> int:
    terminal = Terminal(args.format == "json")
    with on_signal(terminal, "Stopped."):
        try:
            _run(args, terminal)
        except Exception as error:
            if (known := explained(error)) is None:
                raise
            return report(known, terminal)
    failure = terminal.out.failure
    if failure and not isinstance(failure, BrokenPipeError):
        terminal.err.line(Styled("error", "red"), f": Cannot write the output: {failure.strerror}")
        return Exit.UNAVAILABLE
    return terminal.exit_code


def _run(args: Namespace, terminal: Terminal) -> None:
    if can_use_project(args):
        from calor.cli.dispatching import dispatch

        dispatch(args, terminal)
    else:
        from calor.cli.commands import COMMANDS

        COMMANDS[args.command](args, terminal)


def report_usage(error: UsageError, as_json: bool) -> int:
    return report(CommandError(Exit.USAGE, "usage", str(error)), Terminal(as_json))


def report(error: CommandError, terminal: Terminal) -> int:
    terminal.result(error.to_json())
    if not terminal.as_json:
        first, *rest = text_lines(error.message)
        label: Line = [] if error.exit is Exit.STOPPED else [Styled("error", "red"), ": "]
        terminal.err.line(*label, first)
        rest += ["", *text_lines(error.summary)] if error.summary else []
        terminal.err.lines([line] for line in rest)
    return error.exit

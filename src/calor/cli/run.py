"""Running one command, and turning whatever goes wrong into a message and an exit code."""

from __future__ import annotations

from argparse import Namespace

from calor.cli.arguments import UsageError
from calor.cli.exits import CommandError, Exit
from calor.cli.signals import on_signal
from calor.cli.terminal import Line, Styled, Terminal, text_lines


def run(args: Namespace) -> int:
    terminal = Terminal(args.format == "json")
    with on_signal(terminal, "Stopped."):
        from calor.cli.commands import COMMANDS

        try:
            COMMANDS[args.command](args, terminal)
        except Exception as error:
            if (known := _explained(error)) is None:
                raise
            return report(known, terminal)
    failure = terminal.out.failure
    if failure and not isinstance(failure, BrokenPipeError):
        terminal.err.line(Styled("error", "red"), f": Cannot write the output: {failure.strerror}")
        return Exit.UNAVAILABLE
    return terminal.exit_code


def report_usage(error: UsageError, as_json: bool) -> int:
    return report(CommandError(Exit.USAGE, "usage", str(error)), Terminal(as_json))


def report(error: CommandError, terminal: Terminal) -> int:
    terminal.result(error.to_json())
    if not terminal.as_json:
        first, *rest = text_lines(error.message)
        label: Line = [] if error.exit is Exit.STOPPED else [Styled("error", "red"), ": "]
        terminal.err.line(*label, first)
        terminal.err.lines([line] for line in rest)
    return error.exit


def _explained(error: Exception) -> CommandError | None:
    """The message and exit code for an expected error; None for a bug in calor, which should show its traceback."""
    if isinstance(error, CommandError):
        return error

    from calor.changes.errors import Conflict, NoSuchStack, Refused
    from calor.cloud.errors import CloudError, Unavailable
    from calor.service.local.locks import Held
    from calor.store.sealing import StoreError
    from calor.store.store import Overtaken

    if isinstance(error, Held):
        return CommandError(Exit.REFUSED, "held", str(error), holder=error.holder)
    if isinstance(error, Overtaken):
        return CommandError(Exit.REFUSED, "conflict", "Another process has taken the stack over.")
    for kind, exit, code in (
        (UsageError, Exit.USAGE, "usage"),
        (NoSuchStack, Exit.REFUSED, "no-such-stack"),
        (Conflict, Exit.REFUSED, "conflict"),
        (Refused, Exit.REFUSED, "refused"),
        (Unavailable, Exit.UNAVAILABLE, "cloud"),
        (CloudError, Exit.UNAVAILABLE, "cloud"),
        (StoreError, Exit.UNAVAILABLE, "state"),
        (OSError, Exit.UNAVAILABLE, "system"),
    ):
        if isinstance(error, kind):
            return CommandError(exit, code, str(error))
    return None

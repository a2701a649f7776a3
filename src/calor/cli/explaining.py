"""The message and the exit code of each error that a command can expect."""

from __future__ import annotations

from calor.cli.arguments import UsageError
from calor.cli.exits import CommandError, Exit

_EXITS = {
    "invalid": Exit.INVALID,
    **dict.fromkeys(("held", "conflict", "no-such-stack", "refused"), Exit.REFUSED),
    **dict.fromkeys(("cloud", "state", "system"), Exit.UNAVAILABLE),
}


def explained(error: Exception) -> CommandError | None:
    """None stands for a bug in calor, which should show its traceback."""
    if isinstance(error, CommandError):
        return error
    if isinstance(error, UsageError):
        return CommandError(Exit.USAGE, "usage", str(error))

    from calor.service import error_codes  # It imports the store, which is slow.

    known = error_codes.explained(error)
    return CommandError(_EXITS[known.code], known.code, known.message, **known.details) if known else None

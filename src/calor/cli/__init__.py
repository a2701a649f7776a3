"""The command line. Only the parser is imported up front, so that `calor --help` is instant."""

import gc
import sys

from calor.cli.arguments import UsageError, asks_for_json, parse

# A command builds many long-lived objects, which each garbage collection would scan in vain. Most commands end before
# they have this many, and a long one holds no more garbage than that.
_OBJECTS_PER_COLLECTION = 500_000


def main(argv: list[str] | None = None) -> int:
    """Run a command. Without `argv`, it is the process's own, and the process is about to exit when this returns."""
    if argv is not None:
        return _run(argv)
    gc.set_threshold(_OBJECTS_PER_COLLECTION, 4, 20)
    try:
        return _run(sys.argv[1:])
    finally:
        # The command has closed what it opened. Python would now collect every class and function, several times over.
        gc.freeze()


def _run(argv: list[str]) -> int:
    try:
        args = parse(argv or ["--help"])
    except SystemExit as done:  # --help and --version
        return int(done.code or 0)
    except UsageError as error:
        from calor.cli.run import report_usage

        return report_usage(error, asks_for_json(argv))
    from calor.cli.run import run

    return run(args)

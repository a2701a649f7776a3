"""The command line. Only the parser is imported up front, so that `calor --help` is instant."""

import gc
import sys

from calor.cli.arguments import UsageError, asks_for_json, parse


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        # Collect garbage rarely: a command builds many long-lived objects, which each collection would scan in vain.
        gc.set_threshold(100_000, 20, 20)
    try:
        args = parse(argv or ["--help"])
    except SystemExit as done:  # --help and --version
        return int(done.code or 0)
    except UsageError as error:
        from calor.cli.run import report_usage

        return report_usage(error, asks_for_json(argv))
    from calor.cli.run import run

    return run(args)

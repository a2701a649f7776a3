"""Runs the parts that were asked for, then draws every result so far."""

import importlib
import os
import signal
import sys
import traceback

from benchmarks.options import parse
from benchmarks.report import Report


def main() -> int:
    options, has_failed = parse(), False
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Exit by an exception, so that servers are stopped.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Cache bytecode, as an installed calor does.
    report = Report(options.out / "results.json")
    # Import each part only when it runs: a child command's peak memory starts from this process's.
    for part in options.parts:
        try:
            importlib.import_module(f"benchmarks.{part}").run(options, report)
        except Exception:
            traceback.print_exc()
            report.missed.append(f"{part}: did not finish")
            has_failed = True
    importlib.import_module("benchmarks.plots").draw(report.sections, options.out)
    print(f"\nResults and plots are in {options.out}", *(f"MISSED {each}" for each in report.missed), sep="\n")
    return 2 if has_failed else int(bool(report.missed))


if __name__ == "__main__":
    sys.exit(main())

"""The grammar of the commands that try templates without a cloud."""

from __future__ import annotations

import argparse

from calor.cli.arguments.changes import add_inputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def add_trial_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    check = command("check", "find a template's mistakes; needs no cloud", of_stack=False, formats=("sarif",))
    add_inputs(check, needs_template=True)
    check.add_argument("--offline", action="store_true", help="do not check names, even if a cloud is configured")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")

"""The grammar of the commands that try templates without a cloud."""

from __future__ import annotations

import argparse

from calor.cli.arguments.changes import add_inputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def add_trial_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    check = command("check", "find a template's mistakes; needs no cloud", of_stack=False, formats=("sarif",))
    said = "a STAGE or STAGE/STACK of the project file; without it and -t, all its stages"
    check.add_argument("name", metavar="STAGE", nargs="?", help=said)
    add_inputs(check)
    check.add_argument("--offline", action="store_true", help="do not check names, even if a cloud is configured")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")

    add = command("seed", "give the sandbox your own images, flavors and networks", of_stack=False).add_argument
    add("file", metavar="FILE", nargs="?", help="a seed file; without one, the login's project is copied")
    add("--out", metavar="FILE", help="only write the project's copy as a seed file")
    add("--force", action="store_true", help="with --out, overwrite a file that differs")
    add("--state-dir", metavar="FOLDER", help="seed the sandbox of the `calor serve --sandbox` that has this folder")

"""Which command lines can mean the stacks of a project file."""

from __future__ import annotations

import argparse

STACK_HELP = "the stack's name, or its STAGE/STACK in the project file"
STAGE_HELP = "the stack's name, or a STAGE or STAGE/STACK of the project file"
# `cli/dispatching.py` sets all but the first: the project's stack, the open backends, and the file of `--plan`.
PROJECT_DEFAULTS = dict.fromkeys(("project_file", "member", "backends", "saved"))

WITH_TEMPLATE = ("plan", "up", "import", "forget")
ON_STAGES = ("plan", "up", "down", "drift", "check", "list")
_ON_STACKS = ("rollback", "import", "forget", "show", "outputs", "events", "history", "why", "template", "graph")
# The flags that mean something in one stack only, by their names in the parsed arguments.
_FOR_ONE_STACK = {
    "environment": "--environment",
    "parameters_from": "--parameters-from",
    "clear_parameter": "--clear-parameter",
    "imports": "--import",
    "forgets": "--forget",
    "replaces": "--replace",
    "only": "--only",
    "unprotect": "--unprotect",
}


def add_project_flag(parser: argparse.ArgumentParser) -> None:
    said = "the project file, in place of the nearest calor.yaml"
    parser.add_argument("--project-file", metavar="FILE", default=argparse.SUPPRESS, help=said)


def can_use_project(args: argparse.Namespace) -> bool:
    if args.command == "check":
        return args.template is None
    if args.command == "state":
        return True
    return args.command in (*ON_STAGES, *_ON_STACKS, "cloud") and args.name is not None


def lacks_template(args: argparse.Namespace) -> bool:
    """Whether only a project file can give the command its template."""
    if args.command not in WITH_TEMPLATE:
        return bool(args.command == "check" and args.template is None)
    return not (args.template or args.existing or args.plan) and args.revision is None


def project_mistake(args: argparse.Namespace) -> str | None:
    # An unset variable in `-t "$FILE"` must not bring in the project file's stacks.
    if args.command != "graph" and getattr(args, "template", None) == "" and not getattr(args, "existing", False):
        return "The template's file name is empty"
    if args.project_file is None:
        return None
    if not args.project_file:
        return "--project-file is empty"
    if getattr(args, "template", None):
        return "The project file names the templates, so --project-file cannot go with -t"
    if not can_use_project(args):
        return "--project-file goes with a command that names a STAGE or a STAGE/STACK"
    return None


def flag_for_one_stack(args: argparse.Namespace) -> str | None:
    """A flag of the command line that cannot apply to several stacks."""
    given = [flag for name, flag in _FOR_ONE_STACK.items() if getattr(args, name, None)]
    given += ["--revision"] * (getattr(args, "revision", None) is not None)
    # Values go to the stacks whose templates declare them, and --existing reads no template.
    if getattr(args, "existing", False) and (args.parameter or args.parameter_file or args.parameter_env):
        given.append("A parameter with --existing")
    return next(iter(given), None)

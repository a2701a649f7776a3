"""Running a command on the plain stack, the project's stack or the stage that its NAME means."""

from __future__ import annotations

import json
from argparse import Namespace
from contextlib import closing

from calor.cli.addressing import Selection, select
from calor.cli.backends import Backends
from calor.cli.commands import COMMANDS, STAGE_COMMANDS
from calor.cli.exits import CommandError, Exit
from calor.cli.plan_files import PlanFile
from calor.cli.terminal import Terminal
from calor.template.diagnostics import TemplateError
from calor.template.values import Json


def dispatch(args: Namespace, terminal: Terminal) -> None:
    args.backends, args.saved = Backends(), PlanFile(args.plan) if getattr(args, "plan", None) else None
    with closing(args.backends):
        try:
            if args.command == "state" and args.task in ("move", "repair"):
                from calor.cli.state_places import placed

                args, selection = placed(args, terminal), None
            elif selection := select(args, terminal):
                _seed(args, selection)
        except TemplateError as error:
            return _report(args, [each.to_json() for each in error.diagnostics], terminal)
        if selection is None:
            COMMANDS[args.command](args, terminal)
        elif selection.is_stage or args.command in ("check", "list"):
            STAGE_COMMANDS[args.command](args, selection.members, terminal)
        else:
            COMMANDS[args.command](selection.members[0].arguments(), terminal)
    return None


def _seed(args: Namespace, selection: Selection) -> None:
    seed = selection.members[0].project.sandbox_seed
    if seed and args.sandbox and args.command in ("check", "plan", "up") and not getattr(args, "offline", False):
        from calor.cli.commands.seed import plant_for_project

        plant_for_project(seed)


def _report(args: Namespace, diagnostics: list[Json], terminal: Terminal) -> None:
    """Report the mistakes of a project file or its seed, in the format that was asked for."""
    from calor.cli.review import review

    if args.format == "sarif":
        from calor.cli.views.sarif import sarif

        terminal.out.write(json.dumps(sarif(diagnostics, diagnostics[0]["file"]), indent=2) + "\n")
        terminal.exit_code = Exit.INVALID
        return
    try:
        review(None, diagnostics, terminal)
    except CommandError as error:
        if args.format == "markdown":
            from calor.cli.views.stage import error_markdown

            terminal.out.write(error_markdown(error.to_json()))
        raise

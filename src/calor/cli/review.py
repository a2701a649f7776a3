"""Reading a command's inputs, and stopping it if they or its plan have errors."""

from __future__ import annotations

import os.path
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.terminal import Terminal
from calor.cli.views.diagnostics import diagnostic_lines, in_order, nearby, tally
from calor.template.diagnostics import Diagnostic
from calor.template.values import Json

if TYPE_CHECKING:
    from calor.model import RuleSet


def review(inputs: Inputs | None, found: Sequence[Json], terminal: Terminal, **details: Json) -> list[Json]:
    """Show every diagnostic, and end the command if any is an error."""
    diagnostics = in_order(inputs.gatherer.with_own_errors(found) if inputs else found)
    if not terminal.as_json:
        terminal.err.lines(diagnostic_lines(diagnostics))
    if any(each["severity"] == "error" for each in diagnostics):
        raise CommandError(Exit.INVALID, "invalid", f"Found {tally(diagnostics)}.", diagnostics=diagnostics, **details)
    return diagnostics


def read_inputs(args: Namespace, terminal: Terminal) -> Inputs:
    inputs = Inputs(args)
    if not inputs.is_whole:
        review(inputs, [], terminal)
    return inputs


def missing_policies(args: Namespace) -> list[Json]:
    """The diagnostics for the policies that a project file names, and that do not exist."""
    missing = (each for each in (args.member.stack.policies if args.member else ()) if not os.path.exists(each.value))
    return [
        Diagnostic("missing-file", f"Cannot read {each.value}: No such file", each.at).to_json() for each in missing
    ]


def read_policies(args: Namespace, terminal: Terminal) -> list[RuleSet]:
    """The project file's rules are compiled apart from those of --policy, so that a flag can only add denials."""
    written = [nearby(each.value) for each in args.member.stack.policies] if args.member else []
    if not (written or args.policy):
        return []
    from calor.rego.checking import as_diagnostic
    from calor.rego.errors import PolicyError
    from calor.service.policy_files import read_rules

    review(None, missing_policies(args), terminal)
    try:
        return [read_rules(paths) for paths in (written, args.policy) if paths]
    except PolicyError as error:
        review(None, [as_diagnostic(error).to_json()], terminal)
        raise

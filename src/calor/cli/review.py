"""Reading a command's inputs, and stopping it if they or its plan have errors."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.terminal import Terminal
from calor.cli.views.diagnostics import diagnostic_lines, in_order, tally
from calor.model import RuleSet
from calor.template.values import Json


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


def read_policies(args: Namespace, terminal: Terminal) -> list[RuleSet]:
    if not args.policy:
        return []
    from calor.rego.checking import as_diagnostic
    from calor.rego.errors import PolicyError
    from calor.service.policy_files import read_rules

    try:
        return [read_rules(args.policy)]
    except PolicyError as error:
        review(None, [as_diagnostic(error).to_json()], terminal)
        raise

"""`calor check`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence

from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.review import read_inputs, review
from calor.cli.terminal import Styled, Terminal
from calor.cli.views.diagnostics import fails, in_order, tally
from calor.cloud.configured import is_configured
from calor.resources.catalog import installed
from calor.service.checking import diagnose_offline
from calor.template.bundle import Program
from calor.template.values import Json


def _report_sarif(args: Namespace, inputs: Inputs, found: Sequence[Json], terminal: Terminal) -> None:
    from calor.cli.views.sarif import sarif

    diagnostics = in_order(inputs.gatherer.with_own_errors(found))
    terminal.out.write(json.dumps(sarif(diagnostics, args.template), indent=2) + "\n")
    terminal.exit_code = Exit.INVALID if fails(diagnostics, args.strict) else Exit.DONE


def run(args: Namespace, terminal: Terminal) -> None:
    inputs = Inputs(args) if args.format == "sarif" else read_inputs(args, terminal)
    if not inputs.is_whole:
        return _report_sarif(args, inputs, [], terminal)
    is_online = not args.offline and bool(args.sandbox or args.server or args.remote or is_configured(args.os_cloud))
    if is_online:
        with open_backend(args) as backend:
            found = backend.check(inputs.bundle())
    else:
        program = Program(inputs.bundle(), inputs.gatherer.limits)
        found = [each.to_json() for each in diagnose_offline(program, installed())]
    if args.format == "sarif":
        return _report_sarif(args, inputs, found, terminal)
    diagnostics = review(inputs, found, terminal)
    if fails(diagnostics, args.strict):
        message = f"Found {tally(diagnostics)}, and --strict allows none."
        raise CommandError(Exit.INVALID, "invalid", message, diagnostics=diagnostics)
    verdict = f"{args.template} is valid" + (f", with {tally(diagnostics)}." if diagnostics else ".")
    caveat = [] if is_online else [Styled(" Names of images, flavors and networks were not checked.", "dim")]
    terminal.result({"names_checked": is_online, "diagnostics": diagnostics}, [[verdict, *caveat]])
    return None

"""`drift` and `list` on a stage."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from calor.changes.errors import NoSuchStack
from calor.cli.commands.drift import drift_lines, exit_code_of
from calor.cli.commands.stage.ledger import Ledger, Step
from calor.cli.exits import Exit
from calor.cli.members import Member
from calor.cli.terminal import Terminal
from calor.cli.views.next_command import next_command
from calor.cli.views.stacks import list_lines


def drift(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    steps = [Step(each, "drift") for each in members]
    ledger, codes = Ledger(members[0].stack.stage, steps, terminal), list[int]()
    for step in steps:
        with ledger.working_on(step):
            try:
                report = step.backend.report(step.args.name, "drift")
            except NoSuchStack:
                step.entry["result"] = "absent"
                codes.append(Exit.DIFFERS)
                continue
        step.entry |= {"result": "compared", "drift": report}
        codes.append(exit_code_of(report))
        if not terminal.as_json:
            terminal.out.lines([*drift_lines(report, next_command(step.args, "up", "--existing", "--refresh")), []])
    ledger.warn_of_unlisted()
    ledger.finish()
    if args.exit_code:
        terminal.exit_code = max(codes)


def list_stacks(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    """All the stacks that are kept where the stage's are, so that one which has left the file is seen too."""
    backends = dict.fromkeys(Step(each).backend for each in members)
    stacks = list({(each["id"], each["cloud"]): each for backend in backends for each in backend.stacks()}.values())
    terminal.result(stacks, list_lines(stacks))

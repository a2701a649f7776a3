"""The commands that plan a change, and those that carry one out."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from calor.changes.errors import Refused
from calor.changes.request import CreateOrUpdate, Deletion, DriftCheck, Waivers
from calor.cli.approving import require_approval
from calor.cli.arguments import UsageError
from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.review import read_inputs, read_policies, review
from calor.cli.signals import on_signal
from calor.cli.terminal import Terminal
from calor.cli.views import stacks
from calor.cli.views.next_command import next_command
from calor.cli.views.plan import plan_lines
from calor.cli.views.plan_markdown import plan_markdown
from calor.cli.views.progress import Quiet, watching
from calor.service.backend import PendingChange
from calor.template.values import Json


def plan(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    request = _with_checks(inputs.request(), "always", args, terminal)
    with open_backend(args) as backend:
        found = backend.plan(args.name, request, save=bool(args.out))
    try:
        found["diagnostics"] = review(inputs, found["diagnostics"], terminal)
    except CommandError as error:
        if args.format == "markdown":  # Reviewers need to see why there is no plan.
            terminal.out.write(plan_markdown({**found, **error.details}))
        raise
    if args.out:
        Path(args.out).write_text(json.dumps(found, indent=2) + "\n", encoding="utf-8")
        del found["sealed"], found["format"]
    if args.format == "markdown":
        terminal.out.write(plan_markdown(found))
    else:
        how = [[], [f"Saved. To carry it out: {next_command(args, 'up', '--plan', args.out)}"]] if args.out else []
        terminal.result(found, [*plan_lines(found), *how])
    if args.exit_code and found["has_changes"]:
        terminal.exit_code = Exit.DIFFERS
    elif args.exit_code and found["drift"]:  # An object that could not be read must not count as unchanged.
        terminal.exit_code = Exit.UNAVAILABLE


def _with_checks(request: CreateOrUpdate, drift: DriftCheck, args: Namespace, terminal: Terminal) -> CreateOrUpdate:
    return replace(request, policies=read_policies(args, terminal), drift="never" if args.skip_drift else drift)


def up(args: Namespace, terminal: Terminal) -> None:
    """Run `up`, and also `rollback`, `import` and `forget`, which are updates too."""
    inputs = read_inputs(args, terminal)
    request = CreateOrUpdate(saved=_read_plan(args.plan)) if args.plan else inputs.request()
    request = _with_checks(request, "if-unchanged", args, terminal)
    with open_backend(args) as backend, backend.change(args.name, request) as change:
        plan = {**change.plan, "diagnostics": review(inputs, change.plan["diagnostics"], terminal)}
        _carry_out(change, plan, args, terminal)


def _read_plan(path: str) -> Json:
    try:
        found = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the plan {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        found = None
    if not (isinstance(found, dict) and "sealed" in found):
        raise Refused(f"{path} is not a saved plan. Make one with `calor plan --out FILE`.")
    return found


def down(args: Namespace, terminal: Terminal) -> None:
    deletion = Deletion(args.abandon, Waivers(args.ignore, args.unprotect), args.force, read_policies(args, terminal))
    with open_backend(args) as backend, backend.change(args.name, deletion) as change:
        review(None, change.plan["diagnostics"], terminal)
        _carry_out(change, change.plan, args, terminal)


def _carry_out(change: PendingChange, plan: Json, args: Namespace, terminal: Terminal) -> None:
    if not terminal.as_json:
        terminal.out.lines([*plan_lines(plan), []])
    asks = require_approval(plan, args, terminal)
    progress = Quiet() if terminal.as_json or not plan["changes"] else watching(plan, terminal.out)
    stack = run_change(change, progress, plan["action"].upper(), args, terminal, at_once=not asks, plan=plan)
    terminal.result({"plan": plan, "stack": stack}, stacks.outcome_lines(stack))


def run_change(
    change: PendingChange,
    progress: Quiet,
    action: str,
    args: Namespace,
    terminal: Terminal,
    *,
    at_once: bool = True,
    **details: Json,
) -> Json:
    """Apply a change and return the stack. If it does not complete, raise a `CommandError` with `details`."""
    stopped, was_stopped = f"Stopped. Run the same `calor {args.command}` again to carry on.", False

    def stop() -> None:
        nonlocal was_stopped
        was_stopped = True
        change.cancel()
        progress.stopping()

    with on_signal(terminal, stopped, first=stop), progress:
        stack = change.apply(progress, at_once)
    if stack["status"] == f"{action}_COMPLETE":
        return stack
    if was_stopped:
        raise CommandError(Exit.STOPPED, "stopped", stopped, **details, stack=stack)
    message = stacks.failure_text(stack, progress.first_failure, args.command, next_command(args, "why"))
    raise CommandError(Exit.FAILED, "failed", message, **details, stack=stack)

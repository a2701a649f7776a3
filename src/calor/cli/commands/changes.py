"""The commands that plan a change, and those that carry one out."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from calor.changes.request import CreateOrUpdate, Deletion, DriftCheck, Waivers
from calor.cli.approving import require_approval
from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.linking import Linker
from calor.cli.plan_files import without_seal, write_plan
from calor.cli.review import read_inputs, read_policies, review
from calor.cli.signals import on_signal
from calor.cli.terminal import Terminal
from calor.cli.views import stacks
from calor.cli.views.links import linked_plan_lines, linked_plan_markdown
from calor.cli.views.next_command import next_command
from calor.cli.views.progress import Quiet, watching
from calor.service.backend import PendingChange
from calor.template.values import Json


def plan(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    request = with_checks(inputs.request(), "always", args, terminal)
    with open_backend(args) as backend:
        linker = Linker(args, inputs, backend, terminal)
        found = linker.noted(backend.plan(args.name, linker.linked(request), save=bool(args.out)))
    try:
        found["diagnostics"] = review(inputs, found["diagnostics"], terminal)
    except CommandError as error:
        if args.format == "markdown":  # Reviewers need to see why there is no plan.
            terminal.out.write(linked_plan_markdown({**found, **error.details}))
        raise
    if args.out:
        write_plan(args.out, found)
    if args.format == "markdown":
        terminal.out.write(linked_plan_markdown(found))
    else:
        how = [[], [f"Saved. To carry it out: {next_command(args, 'up', '--plan', args.out)}"]] if args.out else []
        terminal.result(without_seal(found), [*linked_plan_lines(found), *how])
    if args.exit_code:
        terminal.exit_code = exit_code_of(found)


def exit_code_of(plan: Json) -> Exit:
    """For `--exit-code`. An object that could not be read must not count as unchanged."""
    return Exit.DIFFERS if plan["has_changes"] else Exit.UNAVAILABLE if plan["drift"] else Exit.DONE


def with_checks(request: CreateOrUpdate, drift: DriftCheck, args: Namespace, terminal: Terminal) -> CreateOrUpdate:
    return replace(request, policies=read_policies(args, terminal), drift="never" if args.skip_drift else drift)


def up(args: Namespace, terminal: Terminal) -> None:
    """Run `up`, and also `rollback`, `import` and `forget`, which are updates too."""
    inputs, saved = read_inputs(args, terminal), args.saved and args.saved.of_stack()
    request = with_checks(CreateOrUpdate(saved=saved) if saved else inputs.request(), "if-unchanged", args, terminal)
    with open_backend(args) as backend:
        linker = Linker(args, inputs, backend, terminal, saved)
        with backend.change(args.name, linker.linked(request)) as change:
            plan = {**change.plan, "diagnostics": review(inputs, change.plan["diagnostics"], terminal)}
            _carry_out(change, linker.noted(plan), args, terminal)


def deletion_for(args: Namespace, terminal: Terminal) -> Deletion:
    return Deletion(args.abandon, Waivers(args.ignore, args.unprotect), args.force, read_policies(args, terminal))


def down(args: Namespace, terminal: Terminal) -> None:
    deletion = deletion_for(args, terminal)
    with open_backend(args) as backend, backend.change(args.name, deletion) as change:
        review(None, change.plan["diagnostics"], terminal)
        _carry_out(change, change.plan, args, terminal)


def _carry_out(change: PendingChange, plan: Json, args: Namespace, terminal: Terminal) -> None:
    if not terminal.as_json:
        terminal.out.lines([*linked_plan_lines(plan), []])
    asks = require_approval(plan, args, terminal)
    stack = apply_plan(change, plan, args, terminal, at_once=not asks)
    terminal.result({"plan": plan, "stack": stack}, stacks.outcome_lines(stack))


def apply_plan(change: PendingChange, plan: Json, args: Namespace, terminal: Terminal, at_once: bool) -> Json:
    progress = Quiet() if terminal.as_json or not plan["changes"] else watching(plan, terminal.out)
    return run_change(change, progress, plan["action"].upper(), args, terminal, at_once=at_once, plan=plan)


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
    stopped = f"Stopped. Run the same `calor {args.command}` again to carry on."

    def stop() -> None:
        terminal.was_stopped = True
        change.cancel()
        progress.stopping()

    with on_signal(terminal, stopped, first=stop), progress:
        stack = change.apply(progress, at_once)
    if stack["status"] == f"{action}_COMPLETE":
        return stack
    if terminal.was_stopped:
        raise CommandError(Exit.STOPPED, "stopped", stopped, **details, stack=stack)
    message = stacks.failure_text(stack, progress.first_failure, args.command, next_command(args, "why"))
    raise CommandError(Exit.FAILED, "failed", message, **details, stack=stack)

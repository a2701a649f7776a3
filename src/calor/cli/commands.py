"""The commands. Each asks a backend, and renders the JSON that comes back."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing

from calor.cli import stack_view
from calor.cli.diagnostics_view import diagnostic_lines, in_order, tally
from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.listening import fetch, listener_for
from calor.cli.plan_view import plan_lines
from calor.cli.progress import Quiet, watching
from calor.cli.signals import on_signal
from calor.cli.terminal import Styled, Terminal, text_lines
from calor.cloud.configured import is_configured
from calor.resources.catalog import installed
from calor.service.backend import Backend, PendingChange
from calor.service.checking import check_offline
from calor.template.bundle import Program
from calor.template.diagnostics import one_of
from calor.template.values import Json


def open_backend(args: Namespace) -> closing[Backend]:
    if args.server or args.remote:
        from calor.service.remote import RemoteBackend

        return closing(RemoteBackend(args.os_cloud, args.server))
    from calor.service.local import LocalBackend, state_folder

    return closing(LocalBackend(state_folder(), args.os_cloud, args.sandbox, listener_for(args), fetch))


def review(inputs: Inputs, found: Sequence[Json], terminal: Terminal, **details: Json) -> list[Json]:
    """Show every diagnostic, and end the command if any is an error."""
    diagnostics = in_order(inputs.gatherer.with_own_errors(found))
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


def check(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    is_online = not args.offline and bool(args.sandbox or args.server or args.remote or is_configured(args.os_cloud))
    if is_online:
        with open_backend(args) as backend:
            found = backend.check(inputs.bundle())
    else:
        plan = check_offline(Program(inputs.bundle(), inputs.gatherer.limits), installed())
        found = [each.to_json() for each in plan.diagnostics]
    diagnostics = review(inputs, found, terminal)
    verdict = f"{args.template} is valid" + (f", with {tally(diagnostics)}." if diagnostics else ".")
    caveat = [] if is_online else [Styled(" Names of images, flavors and networks were not checked.", "dim")]
    terminal.result({"names_checked": is_online, "diagnostics": diagnostics}, [[verdict, *caveat]])


def plan(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    with open_backend(args) as backend:
        found = backend.plan(args.name, inputs.request())
    found = {**found, "diagnostics": review(inputs, found["diagnostics"], terminal)}
    terminal.result(found, plan_lines(found))


def up(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    with open_backend(args) as backend, backend.change(args.name, inputs.request()) as change:
        plan = {**change.plan, "diagnostics": review(inputs, change.plan["diagnostics"], terminal)}
        _carry_out(change, plan, args, terminal)


def down(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend, backend.change(args.name, None, args.abandon) as change:
        _carry_out(change, change.plan, args, terminal)


def _approve(plan: Json, args: Namespace, terminal: Terminal) -> None:
    if not terminal.as_json:
        terminal.out.lines([*plan_lines(plan), []])
    if args.yes or plan["harm"] == "harmless":
        return
    harm = "destroy data" if plan["harm"] == "destroys data" else "interrupt service"
    if not terminal.can_ask:
        message = f"This plan can {harm}, and there is no terminal to ask on. Add --yes to go ahead."
        raise CommandError(Exit.REFUSED, "not-approved", message, plan=plan)
    if terminal.as_json or not terminal.out.is_terminal:
        terminal.err.lines([*plan_lines(plan), []])  # Nobody should be asked about a plan that they cannot see.
    if not terminal.agrees(f"This can {harm} in {plan['cloud']}. Go ahead?"):
        raise CommandError(Exit.REFUSED, "not-approved", "Not approved; nothing was changed.", plan=plan)


def _carry_out(change: PendingChange, plan: Json, args: Namespace, terminal: Terminal) -> None:
    _approve(plan, args, terminal)
    progress = Quiet() if terminal.as_json or not plan["changes"] else watching(plan, terminal.out)
    stack = run_change(change, progress, plan["action"].upper(), args, terminal, plan=plan)
    terminal.result({"plan": plan, "stack": stack}, stack_view.outcome_lines(stack))


def run_change(
    change: PendingChange, progress: Quiet, action: str, args: Namespace, terminal: Terminal, **details: Json
) -> Json:
    """The stack once its action is complete. `details` go into the error if it is not."""
    stopped, was_stopped = f"Stopped. Run the same `calor {args.command}` again to carry on.", False

    def stop() -> None:
        nonlocal was_stopped
        was_stopped = True
        change.cancel()
        progress.stopping()

    with on_signal(terminal, stopped, first=stop), progress:
        stack = change.apply(progress, getattr(args, "force", False))
    if stack["status"] == f"{action}_COMPLETE":
        return stack
    if was_stopped:
        raise CommandError(Exit.STOPPED, "stopped", stopped, **details, stack=stack)
    message = stack_view.failure_text(stack, progress.first_failure, args.command)
    raise CommandError(Exit.FAILED, "failed", message, **details, stack=stack)


def adopt(args: Namespace, terminal: Terminal) -> None:
    from calor.cli import adoption

    adoption.adopt(args, terminal)


def list_stacks(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        stacks = backend.stacks()
    terminal.result(stacks, stack_view.list_lines(stacks))


def show(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        stack = backend.show(args.name)
    terminal.result(stack, stack_view.detail_lines(stack))


def outputs(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        found = backend.outputs(args.name)
    if args.key is None:
        terminal.result(found, stack_view.output_lines(found) if found else [[f"Stack {args.name} has no outputs."]])
        return
    if args.key not in found:
        message = f"Stack {args.name} has no output {args.key}; {one_of(args.key, found) or 'it has none'}"
        raise CommandError(Exit.REFUSED, "no-such-output", message)
    output = found[args.key]
    if output["error"]:
        raise CommandError(Exit.FAILED, "output-failed", f"Output {args.key} has no value: {output['error']}")
    text = stack_view.as_text(output["value"])
    if terminal.as_json or terminal.out.is_terminal:
        terminal.result(output, [[line] for line in text_lines(text)])
    else:
        terminal.out.write(text.removesuffix("\n") + "\n")  # A script wants the value itself, a key for instance.


def events(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        found = backend.events(args.name)
    terminal.result(found, stack_view.event_lines(found))


def of_server(args: Namespace, terminal: Terminal) -> None:
    from calor.cli.serving import run_command

    run_command(args, terminal)


COMMANDS: dict[str, Callable[[Namespace, Terminal], None]] = {
    "check": check,
    "plan": plan,
    "up": up,
    "down": down,
    "adopt": adopt,
    "list": list_stacks,
    "show": show,
    "outputs": outputs,
    "events": events,
    "serve": of_server,
    "admin": of_server,
}

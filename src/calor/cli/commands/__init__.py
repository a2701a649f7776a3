"""The commands. Each asks a backend, and renders the JSON that comes back."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib import import_module

from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.listening import fetch, listener_for
from calor.cli.terminal import Styled, Terminal, text_lines
from calor.cli.views import stacks as stack_view
from calor.cli.views.diagnostics import diagnostic_lines, in_order, tally
from calor.cloud.configured import is_configured
from calor.resources.catalog import installed
from calor.service.backend import Backend
from calor.service.checking import check_offline
from calor.template.bundle import Program
from calor.template.diagnostics import one_of
from calor.template.values import Json


def open_backend(args: Namespace) -> closing[Backend]:
    if args.server or args.remote:
        from calor.service.remote import RemoteBackend

        return closing(RemoteBackend(args.os_cloud, args.server))
    from calor.service.home import state_folder
    from calor.service.local.backend import LocalBackend

    return closing(LocalBackend(state_folder(), args.os_cloud, args.sandbox, listener_for(args), fetch))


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


def _report_sarif(args: Namespace, inputs: Inputs, found: Sequence[Json], terminal: Terminal) -> None:
    from calor.cli.views.sarif import sarif

    diagnostics = in_order(inputs.gatherer.with_own_errors(found))
    terminal.out.write(json.dumps(sarif(diagnostics, args.template), indent=2) + "\n")
    terminal.exit_code = Exit.INVALID if any(each["severity"] == "error" for each in diagnostics) else Exit.DONE


def check(args: Namespace, terminal: Terminal) -> None:
    inputs = Inputs(args) if args.format == "sarif" else read_inputs(args, terminal)
    if not inputs.is_whole:
        return _report_sarif(args, inputs, [], terminal)
    is_online = not args.offline and bool(args.sandbox or args.server or args.remote or is_configured(args.os_cloud))
    if is_online:
        with open_backend(args) as backend:
            found = backend.check(inputs.bundle())
    else:
        plan = check_offline(Program(inputs.bundle(), inputs.gatherer.limits), installed())
        found = [each.to_json() for each in plan.diagnostics]
    if args.format == "sarif":
        return _report_sarif(args, inputs, found, terminal)
    diagnostics = review(inputs, found, terminal)
    verdict = f"{args.template} is valid" + (f", with {tally(diagnostics)}." if diagnostics else ".")
    caveat = [] if is_online else [Styled(" Names of images, flavors and networks were not checked.", "dim")]
    terminal.result({"names_checked": is_online, "diagnostics": diagnostics}, [[verdict, *caveat]])
    return None


def cloud(args: Namespace, terminal: Terminal) -> None:
    from calor.service.home import state_folder
    from calor.service.local.backend import LocalBackend

    with closing(LocalBackend(state_folder(), args.os_cloud)) as backend:
        found = backend.same_cloud(args.name, args.force) if args.same else backend.different_cloud(args.name)
    stacks = f"stack{'s' if found['stacks'][1:] else ''} {', '.join(found['stacks'])}"
    verdict = "is the cloud of" if args.same else "is kept apart from the cloud of"
    terminal.result({**found, "same": args.same}, [[f"{found['cloud']} {verdict} {stacks}."]])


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


def _elsewhere(module: str, name: str = "run") -> Callable[[Namespace, Terminal], None]:
    """A command in another module, which the others need not load."""
    return lambda args, terminal: getattr(import_module(f"calor.cli.commands.{module}"), name)(args, terminal)


COMMANDS: dict[str, Callable[[Namespace, Terminal], None]] = {
    "check": check,
    "plan": _elsewhere("changes", "plan"),
    **dict.fromkeys(("up", "rollback", "import", "forget"), _elsewhere("changes", "up")),
    "down": _elsewhere("changes", "down"),
    "adopt": _elsewhere("adopt", "adopt"),
    "cloud": cloud,
    "list": list_stacks,
    "show": show,
    "outputs": outputs,
    "events": events,
    **{name: _elsewhere(name) for name in ("history", "drift", "why", "graph", "schema", "completion")},
    **dict.fromkeys(("serve", "admin"), _elsewhere("server", "run_command")),
}

"""The commands that read stacks: `list`, `show`, `outputs` and `events`."""

from __future__ import annotations

from argparse import Namespace

from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Terminal, text_lines
from calor.cli.views import stacks as stack_view
from calor.template.diagnostics import one_of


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
        terminal.out.write(text.removesuffix("\n") + "\n")  # When piped, print the exact value, such as a private key.


def events(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        found = backend.events(args.name)
    terminal.result(found, stack_view.event_lines(found))

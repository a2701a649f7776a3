"""`calor template`."""

from __future__ import annotations

from argparse import Namespace

import yaml

from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Styled, Terminal, some, text_lines
from calor.cli.views.diagnostics import nearby
from calor.template.values import MASK, Json


def run(args: Namespace, terminal: Terminal) -> None:
    query = {"address": args.address or "", "as_written": str(args.as_written).lower()}
    with open_backend(args) as backend:
        found = backend.report(args.name, "template", **query)
    notes = []
    if args.file is not None:
        name = _file(args.file, found)
        document, text = {"name": name, "text": found["files"][name]}, found["files"][name]
    elif args.of_environment:
        document = found["environment"]
        text = yaml.safe_dump(
            {key: part for key, part in document.items() if part}, sort_keys=False, allow_unicode=True
        )
    else:
        document, text = found, found["text"]
        if found["files"]:
            notes.append(f"--file prints one of its files: {nearby(some(list(found['files']), 10))}")
    if terminal.as_json:
        return terminal.result(document)
    if MASK in text and (found["masked"] or args.of_environment):
        how = "" if args.of_environment else "; --as-written shows those that a template holds"
        notes.append(f"Secrets are masked as {MASK}, so do not deploy this as it is{how}.")
    if not found["complete"] and found["status"].endswith("_COMPLETE"):
        notes.append("Only part of this has been applied. `calor plan --existing` shows the rest.")
    elif not found["complete"]:
        notes.append(f"The stack is {found['status']}, so its objects may not match this yet.")
    if terminal.out.is_terminal:
        terminal.out.lines([line] for line in text_lines(text))
    else:
        terminal.out.write(text)
    return terminal.err.lines([Styled(note, "dim")] for note in notes)


def _file(wanted: str, found: Json) -> str:
    """A file is stored under its whole path or URL. The end of that is enough, if only one file has it."""
    names = list(found["files"])
    ending = f"/{wanted.removeprefix('./')}"
    matches = [wanted] if wanted in names else [each for each in names if each.endswith(ending)]
    if len(matches) == 1:
        return matches[0]
    choices = f"choose from: {some(matches or names, 20)}" if names else "it has none"
    message = f"Stack {found['stack']} has {'several files' if matches else 'no file'} {wanted}; {choices}"
    raise CommandError(Exit.REFUSED, "no-such-file", message)

"""Which state and stacks `calor state move` and `calor state repair` mean, where there is a project file."""

from __future__ import annotations

import os
from argparse import Namespace
from dataclasses import replace

from calor.cli.addressing import nearest_project_file, select
from calor.cli.arguments import UsageError
from calor.cli.backends import TARGET_FLAGS
from calor.cli.terminal import Terminal, some
from calor.cli.views.diagnostics import nearby
from calor.service.project import load_project


def placed(args: Namespace, terminal: Terminal) -> Namespace:
    """The arguments, with the names, the cloud and the state that the file gives."""
    source = getattr(args, "source", None)
    names = args.names if args.task == "move" else [args.name] * (args.name is not None)
    if not names:
        _require_choice(args, source)
        return args
    found = [each for name in names for each in _stacks(args, name, source, terminal)]
    if len({tuple(getattr(each, flag) for flag in TARGET_FLAGS) for each in found}) > 1:
        stacks = some([each.member.stack.address if each.member else each.name for each in found], 20)
        raise UsageError(f"These stacks are not all in one cloud and state: {stacks}. Name those of one at a time.")
    return Namespace(**vars(found[0]) | {"names": [each.name for each in found]})


def _stacks(args: Namespace, name: str, source: str | None, terminal: Terminal) -> list[Namespace]:
    plain = Namespace(**vars(args) | {"name": name})
    # A server's state cannot be searched here for a plain stack of that name.
    if (source or "").startswith("server:") and not ("/" in name or args.project_file):
        return [plain]
    if not (selection := select(Namespace(**vars(plain) | {"state": source or args.state}), terminal)):
        return [plain]
    members = [replace(each, typed=args) for each in selection.members]
    if source is not None:  # --from contradicts nothing, since the file may name the new state already.
        members = [replace(each, stack=replace(each.stack, state=None, server=None, remote=None)) for each in members]
    return [each.arguments() for each in members]


def _require_choice(args: Namespace, source: str | None) -> None:
    """A command on a whole state must not fall back on the local one, if the file names another."""
    if args.project_file:
        raise UsageError("--project-file goes with a command that names a STAGE or a STAGE/STACK")
    is_chosen = args.sandbox or source is not None or args.state is not None or "CALOR_STATE" in os.environ
    if is_chosen or not (path := nearest_project_file()):
        return
    stacks = load_project(path).stacks
    if stages := [
        each.stage for each in stacks if each.server or each.remote or (each.state and each.state.value != "local")
    ]:
        raise UsageError(
            f"{nearby(str(path))} does not use the local state. Name a stage ({some(list(dict.fromkeys(stages)), 20)})"
            f"{' in place of --all' * (args.task == 'move')}, or give --state."
        )

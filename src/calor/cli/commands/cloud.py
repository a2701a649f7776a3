"""`calor cloud`: lets the user say whether the current login reaches the cloud that holds a stack."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing

from calor.cli.backends import open_connection
from calor.cli.terminal import Terminal
from calor.service.local.backend import LocalBackend


def run(args: Namespace, terminal: Terminal) -> None:
    with closing(LocalBackend(open_connection(args))) as backend:
        found = backend.same_cloud(args.name, args.force) if args.same else backend.different_cloud(args.name)
    stacks = f"stack{'s' if found['stacks'][1:] else ''} {', '.join(found['stacks'])}"
    verdict = "is the cloud of" if args.same else "is kept apart from the cloud of"
    terminal.result({**found, "same": args.same}, [[f"{found['cloud']} {verdict} {stacks}."]])

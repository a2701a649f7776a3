"""`calor generate`."""

from __future__ import annotations

import asyncio
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from calor.changes.errors import Conflict, Refused
from calor.changes.request import CreateOrUpdate
from calor.cli.backends import open_backend
from calor.cli.commands.changes import run_change
from calor.cli.exits import CommandError, Exit
from calor.cli.output_files import write_file
from calor.cli.review import review
from calor.cli.terminal import Terminal
from calor.cli.views.generated import generated_lines, imported_lines
from calor.cli.views.next_command import next_command
from calor.cli.views.plan import plan_lines
from calor.cli.views.progress import Quiet
from calor.cloud.client import Cloud
from calor.cloud.configured import configured_cloud
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.service.backend import Backend
from calor.service.generating import Generated, generate
from calor.service.generating.holders import read_holders
from calor.service.home import state_folder
from calor.template.bundle import SourceDocument
from calor.template.values import Json


@contextmanager
def _login(args: Namespace) -> Iterator[tuple[Cloud, asyncio.Runner]]:
    """The project is read with the user's own login, even if a server keeps the stacks."""
    if args.sandbox:
        from calor.service.local.connection import Connection

        with closing(Connection(state_folder(), args.os_cloud, args.sandbox)) as connection:
            yield connection.cloud, connection.runner
        return
    cloud = configured_cloud(args.os_cloud, Runtime())
    with asyncio.Runner() as runner:
        try:
            yield cloud, runner
        finally:
            runner.run(cloud.close())


def run(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        holders = read_holders(backend, installed(), _other_stacks(backend, args.name), args.exclude)
        with _login(args) as (cloud, runner):
            generated = runner.run(generate(cloud, installed(), holders))
        if args.name and not generated.imports:
            raise Refused("The project has no object that a new stack could take. Leave --import out to see why.")
        write_file(Path(args.out), generated.text, args.force)
        report = {"file": args.out, **generated.report}
        if not terminal.as_json:
            terminal.out.lines(generated_lines(report))
        if args.name is None:
            return terminal.result({**report, "stack": None})
        stack = _import(backend, generated, report, args, terminal)
    plan = next_command(args, "plan", "-t", args.out, *(["--existing"] if generated.secrets else []))
    return terminal.result({**report, "stack": stack}, imported_lines(stack, plan))


def _other_stacks(backend: Backend, name: str | None) -> Iterator[str]:
    for stack in backend.stacks():
        if stack["name"] != name:
            yield stack["id"]
        # A creation that did not complete may be an earlier run of this command, which this one then finishes.
        elif not (
            stack["status"] == "CREATE_FAILED" or (stack["status"] == "CREATE_IN_PROGRESS" and stack["interrupted"])
        ):
            raise Conflict(f"Stack {name} exists already. Give --import a new name, or add to it with `calor import`.")


def _import(backend: Backend, generated: Generated, report: Json, args: Namespace, terminal: Terminal) -> Json:
    template = SourceDocument(Path(os.path.abspath(args.out)).as_posix(), generated.text)
    layers = [SourceDocument("--parameter", generated.secrets, "values")] if generated.secrets else []
    with backend.change(args.name, CreateOrUpdate(template, {}, layers, imports=generated.imports)) as change:
        plan = {**change.plan, "diagnostics": review(None, change.plan["diagnostics"], terminal, **report)}
        if plan["changes"]:
            if not terminal.as_json:
                terminal.out.lines([[], *plan_lines(plan), []])
            message = (
                "Importing would change these objects, so nothing was imported. If someone has just changed them, run "
                "this again with --force. Otherwise leave them out with --exclude ID."
            )
            raise CommandError(Exit.REFUSED, "refused", message, **report, plan=plan)
        return run_change(change, Quiet(), plan["action"].upper(), args, terminal, plan=plan)

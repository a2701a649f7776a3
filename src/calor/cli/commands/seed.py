"""`calor seed`."""

from __future__ import annotations

import asyncio
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from calor.changes.errors import Conflict
from calor.cli.arguments import UsageError
from calor.cli.output_files import write_file
from calor.cli.review import review
from calor.cli.terminal import Styled, Terminal, counted
from calor.cloud.choosing import is_configured
from calor.cloud.configured import configured_cloud
from calor.runtime import Runtime
from calor.sandbox import DatabaseError, Sandbox, Seeded
from calor.service.home import state_folder
from calor.service.local.files import Gatherer
from calor.service.seeding.file import SeedFile
from calor.service.seeding.project import Copy, copy_project
from calor.store.sealing import StoreError
from calor.template.diagnostics import TemplateError
from calor.template.environment import Given
from calor.template.limits import Limits
from calor.template.values import Json


def run(args: Namespace, terminal: Terminal) -> None:
    if mistake := _mistake(args):
        raise UsageError(mistake)
    try:
        _seed(args, terminal)
    except TemplateError as error:
        review(None, [each.to_json() for each in error.diagnostics], terminal)


def _mistake(args: Namespace) -> str | None:
    if args.server or args.remote:
        return "`calor seed` works on this machine; to seed a server's sandbox, give its folder with --state-dir"
    if "" in (args.file, args.out, args.state_dir):
        return "The name of a file or folder is empty"
    if args.file and (args.os_cloud or args.out):
        return "seed either loads a file, or copies the project of --os-cloud; --out goes with the second"
    if not (args.file or is_configured(args.os_cloud)):
        return "seed needs a file to load, or a project to copy (--os-cloud CLOUD)"
    if args.out and (args.sandbox or args.state_dir):
        return "--out only writes a file; load that into a sandbox with `calor seed FILE`"
    return "--force goes with --out" if args.force and not args.out else None


def _seed(args: Namespace, terminal: Terminal) -> None:
    copy = None if args.file else asyncio.run(_copy(args.os_cloud))
    seed = SeedFile("the project's copy", copy.text) if copy else SeedFile.read(args.file)
    counts = {name: len(entries) for name, entries in seed.sections.items()}
    result: Json = {"counts": counts, "unread": copy.unread if copy else []}
    if result["unread"] and not terminal.as_json:
        withheld = ", ".join(result["unread"])
        terminal.err.line(Styled("warning", "yellow"), f": This login may not list {withheld}, so they are left out.")
    nouns = [counted(count, name[:-1].replace("_", " ")) for name, count in counts.items() if count]
    contents = ", ".join(nouns) or "nothing"
    if copy and args.out:
        write_file(Path(args.out), copy.text, args.force)
        terminal.result({**result, "file": args.out}, [[f"Wrote {args.out}, with {contents}."]])
        return
    done = _plant(seed, args.state_dir, args.sandbox_profile)
    effect = f"{done.added:,} added and {done.changed:,} changed, counting subnets" if any(done) else "Nothing changed"
    terminal.result({**result, **done._asdict()}, [[f"Seeded the sandbox with {contents}. {effect}."]])


async def _copy(cloud_name: str | None) -> Copy:
    cloud = configured_cloud(cloud_name, Runtime())
    try:
        return await copy_project(cloud)
    finally:
        await cloud.close()


def plant_for_project(path: Given) -> None:
    """Load the seed that a project file names. Raises `TemplateError`."""
    gatherer = Gatherer(Limits())
    if (document := gatherer.document(path.value, path.at)) is None:
        raise TemplateError(gatherer.problems)
    _plant(SeedFile(document.name, str(document.content)))


def _plant(seed: SeedFile, state_dir: str | None = None, profile: str | None = None) -> Seeded:
    folder = Path(state_dir).expanduser() if state_dir else state_folder()
    path = folder / "sandbox.db"
    # A server tells by this file whether a folder is a sandbox's, and would no longer start for its real cloud.
    if state_dir and (folder / "state.db").exists() and not path.exists():
        raise Conflict(f"{folder} holds a real cloud's stacks. Give the folder of a `calor serve --sandbox`.")
    try:
        with closing(Sandbox(path)) as sandbox:
            done = seed.plant(sandbox)
        if profile:  # Set last, so that a seed that is refused changes nothing.
            Sandbox(path, profile=profile).close()
    except (OSError, DatabaseError) as error:
        raise StoreError(f"Cannot open the sandbox in {folder}: {error}") from None
    return done

"""Working out whether a command's NAME means a plain stack, or stacks of a project file.

A command line that works without the file keeps its meaning. So the file never applies with `-t`, and a name without
a `/` means a plain stack wherever the command finds one of that name.
"""

from __future__ import annotations

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from calor.changes.errors import NoSuchStack, Refused
from calor.cli.arguments import UsageError
from calor.cli.arguments.project import ON_STAGES, WITH_TEMPLATE, flag_for_one_stack, lacks_template
from calor.cli.backends import default_cloud, open_backend
from calor.cli.terminal import Styled, Terminal, some
from calor.cli.views.diagnostics import nearby
from calor.cloud.choosing import is_configured
from calor.cloud.errors import Unavailable
from calor.service.decoding import to_text
from calor.service.project_finding import FILE_NAME, find_project_file
from calor.template.diagnostics import TemplateError, one_of
from calor.template.limits import Limits
from calor.template.values import MASK, Json
from calor.template.versions import VERSION_KEYS

if TYPE_CHECKING:
    from calor.cli.members import Member
    from calor.service.project import Project, ProjectStack

_LOGGING_IN = (*WITH_TEMPLATE, "down", "rollback", "drift")


class Selection(NamedTuple):
    members: list[Member]
    is_stage: bool  # True if the name was a stage's, however many stacks that has


def select(args: Namespace, terminal: Terminal) -> Selection | None:
    """None if the command is on a plain stack. Raises `TemplateError` if it needs a project file that is wrong."""
    path = args.project_file or nearest_project_file()
    has_template = bool(getattr(args, "template", None))
    is_certain = not has_template and _needs_project(args)
    if path is None:
        if is_certain:
            raise UsageError(f"{_lack(args)}There is no {FILE_NAME} in this folder or above it.")
        return None
    from calor.service.project import load_project

    if is_certain or ("/" in args.name and not has_template):
        return _selection(load_project(path), args)
    # A saved plan says itself which stack it is for.
    if args.saved:
        return None
    try:
        project = load_project(path)
    except TemplateError:
        if has_template or not _may_name(path, args.name) or _plain_stack(args) is not None:
            return None
        raise
    if not (stacks := _named(project, args.name)):
        return None
    if not has_template and not _means_plain_stack(args, project, stacks):
        return _selection(project, args)
    other = f"{args.name}/" if args.name in project.stages else stacks[0].address
    note = f"{nearby(project.path)} does not apply: this is the stack named {args.name}. The file's is `{other}`."
    if not terminal.as_json:
        terminal.err.line(Styled("note", "cyan"), f": {note}")
    return None


def nearest_project_file() -> Path | None:
    try:
        return find_project_file(Path.cwd())
    except OSError:  # The working folder has been deleted.
        return None


def _task(args: Namespace) -> str | None:
    return args.task if args.command == "state" else None


def _needs_project(args: Namespace) -> bool:
    if args.project_file or lacks_template(args) or args.command == "list" or _task(args) == "repair":
        return True
    return bool(args.saved and args.saved.is_from_project)


def _lack(args: Namespace) -> str:
    if not lacks_template(args):
        return ""
    other = "" if args.command == "check" else " --existing to keep the stack's own,"
    return f"{args.command} needs a template (-t FILE),{other} or a stage of a project file. "


def _may_name(path: Path, name: str) -> bool:
    """Whether a file that cannot be loaded may be a project file that has this stage, or this stack of a stage."""
    try:
        with open(path, "rb") as file:
            text = to_text(file.read(Limits().template_bytes), "replace")
    except OSError:
        return False
    words = set(re.findall(r"[\w.-]+", text))
    return words.isdisjoint(VERSION_KEYS) and any(name == each or name.startswith(f"{each}-") for each in words)


def _named(project: Project, name: str) -> list[ProjectStack]:
    if stage := project.stages.get(name.removesuffix("/")):
        return list(stage.stacks.values())
    return [each for each in project.stacks if name in (each.address, each.name)]


def _selection(project: Project, args: Namespace) -> Selection:
    from calor.cli.members import Member
    from calor.service.project import StageFiles

    stacks = project.stacks if args.name is None else _named(project, args.name)
    if not stacks:
        choices = [each.address for each in project.stacks] + ([] if "/" in args.name else [*project.stages])
        # An unquoted space in a value leaves the rest of it where `check` has its optional NAME.
        shown = MASK if args.command == "check" and args.parameter else args.name
        missing = f"{nearby(project.path)} has no {'stack' if '/' in args.name else 'stage'} {shown}"
        raise UsageError(f"{'' if '/' in args.name else _lack(args)}{missing}; {one_of(args.name, choices)}")
    takes_stage = args.command in ON_STAGES or _task(args) in ("move", "repair")
    is_stage = takes_stage and (args.name is None or args.name.removesuffix("/") in project.stages)
    if stacks[1:] and (needs_one := flag_for_one_stack(args) if is_stage else "This command"):
        raise UsageError(f"{needs_one} is for one stack. Name one of: {some([each.address for each in stacks], 20)}")
    files = {name: StageFiles(stage) for name, stage in project.stages.items()}
    return Selection([Member(project, files[each.stage], each, args, not stacks[1:]) for each in stacks], is_stage)


def _means_plain_stack(args: Namespace, project: Project, stacks: list[ProjectStack]) -> bool:
    from calor.cli.members import Member
    from calor.service.project import StageFiles
    from calor.service.project.targets import is_same_state

    state = os.environ.get("CALOR_STATE", "local") if args.state is None else args.state
    is_local = state.strip() in ("local", "") and not (args.server or args.remote)
    if _task(args) in ("history", "restore"):  # They also work on a deleted or damaged stack, in a shared state.
        return not is_local and (args.sandbox or is_configured(args.os_cloud) or not state.strip().startswith("swift"))
    try:
        placed = Member(project, StageFiles(project.stages[stacks[0].stage]), stacks[0], args, True).arguments()
    except UsageError:
        return _plain_stack(args) is not None
    is_same_keeper = (bool(placed.server), placed.remote) == (bool(args.server), args.remote) and (
        placed.state is None or is_same_state(placed.state, state)
    )
    # If flags or variables name the file's own state, its backend serves this search too.
    found = _plain_stack(placed if is_same_keeper and not is_local else args, args.name)
    if found is None:
        return False
    is_same_cloud = args.sandbox or placed.os_cloud in (None, found.get("cloud")) or not is_local
    return not (is_same_keeper and is_same_cloud and [each.name for each in stacks] == [args.name])


def _plain_stack(args: Namespace, name: str | None = None) -> Json | None:
    """The stack that the command would find without the project file."""
    try:
        with open_backend(args) as backend:
            stack = backend.show(name or args.name)
    except NoSuchStack:
        return None
    except Refused:  # Several clouds have one.
        return {}
    except Unavailable:
        # Any other failure must end the command, or an outage could turn `down` on one stack into one on a stage.
        if args.sandbox or is_configured(args.os_cloud) or default_cloud():
            raise
        return None
    return None if stack["cloud"] == "sandbox" and args.command in _LOGGING_IN and not args.sandbox else stack

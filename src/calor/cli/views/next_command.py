"""Suggesting a command that can be pasted."""

import shlex
from argparse import Namespace


def next_command(args: Namespace, command: str, *rest: str) -> str:
    """A command line for the same stack, cloud and server as `args`."""
    if args.member:
        return _line(args.member.typed, command, args.member.stack.address, rest)
    return _line(args, command, args.name, rest)


def next_stage_command(args: Namespace, stage: str, command: str, *rest: str) -> str:
    return _line(args, command, stage, rest)


def _line(args: Namespace, command: str, name: str, rest: tuple[str, ...]) -> str:
    where = ["--sandbox"] * args.sandbox + ["--remote"] * args.remote
    for flag, value in (
        ("--os-cloud", args.os_cloud),
        ("--server", args.server),
        ("--project-file", args.project_file),
    ):
        where += [flag, value] if value else []
    # PostgreSQL's URL may hold a password.
    state = "URL" if (args.state or "").strip().startswith("postgres") else args.state
    for flag, value in (("--state", state), ("--state-key-from", args.state_key_from)):
        where += [flag, value] if value else []
    return shlex.join(["calor", command, name, *where, *rest])

"""The grammar of `calor state`, and of the flags that choose a state."""

from __future__ import annotations

import argparse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

STATE_DEFAULTS = {"state": None, "state_key_from": None, "wait": 0}


def _seconds(text: str) -> int:
    if not (text.isdecimal() and int(text) < 10**7):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of seconds")
    return int(text)


def _number(text: str) -> int:
    if not (text.isdecimal() and int(text) < 10**8):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from `calor state history`")
    return int(text)


def add_state_flags(parser: argparse.ArgumentParser) -> None:
    add, unset = parser.add_argument, argparse.SUPPRESS
    add("--state", metavar="URL", default=unset, help="swift://, s3://, postgresql:// or `local` (or set CALOR_STATE)")
    said = "file:PATH, barbican:SECRET or env:VARIABLE, in place of CALOR_STATE_KEY"
    add("--state-key-from", metavar="SOURCE", default=unset, help=said)
    add("--wait", metavar="SECONDS", type=_seconds, default=unset, help="wait so long for a stack that is held")


def add_state_commands(
    commands: argparse._SubParsersAction[Any], add_common: Callable[[argparse.ArgumentParser], None]
) -> None:
    state = commands.add_parser(
        "state", help="move stacks between states, or go back to earlier ones", allow_abbrev=False
    )
    tasks = state.add_subparsers(dest="task", metavar="TASK", required=True)

    def task(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        added: argparse.ArgumentParser = tasks.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        add_common(added)
        return added

    move = task("move", "move stacks, with their history, to another state")
    add = move.add_argument
    add("names", metavar="NAME", nargs="*", help="the stacks' names, or a STAGE or STAGE/STACK of the project file")
    add("--all", action="store_true", help="every stack of this login's project and cloud")
    add("--from", dest="source", metavar="STATE", help="as --to; by default, the state that other commands use")
    add("--to-key-from", metavar="SOURCE", help="the other state's key, if it is not the same")
    add("-y", "--yes", action="store_true", help="do not ask about a server's guests, or before --cancel")
    add = move.add_mutually_exclusive_group(required=True).add_argument
    add("--to", metavar="STATE", help="a URL, `local`, or server:PATH for a server's folder or settings")
    add("--cancel", action="store_true", help="give up a move that was interrupted")
    task("history", "list the earlier states of a stack").add_argument("name", metavar="NAME", help="the stack's name")
    add = task("restore", "go back to an earlier state of a stack, changing nothing in the cloud").add_argument
    add("name", metavar="NAME", help="the stack's name")
    add("number", metavar="NUMBER", type=_number, help="from `calor state history`; 0 is the state with no stack")
    add("-y", "--yes", action="store_true", help="do not ask")
    add = task("repair", "build a shared state's index and settings again, from its stacks").add_argument
    add("name", metavar="STAGE", nargs="?", help="repair the state of this STAGE or STAGE/STACK of the project file")


def state_mistake(args: argparse.Namespace) -> str | None:
    flags = {
        "--state": args.state is not None,
        "--state-key-from": args.state_key_from is not None,
        "--wait": args.wait,
    }
    given = next((flag for flag, is_given in flags.items() if is_given), None)
    if given and (args.server or args.remote):
        return f"A server keeps its own state, so {given} goes with neither --server nor --remote"
    if given and args.command in ("serve", "admin"):
        return f"`calor {args.command}` takes no {given}; a server's state is in --state-dir or in cluster.database"
    if given and args.command in ("seed", "doctor"):
        return f"`calor {args.command}` uses no state, so it takes no {given}"
    if "://" in (getattr(args, "state_dir", None) or ""):
        return "--state-dir takes a folder, not a URL"
    if args.command == "state" and (args.server or args.remote):
        return "`calor state` opens states itself. Name a server's as server:PATH, with --from or --to"
    if args.command == "state" and args.task == "move" and bool(args.names) == args.all:
        return "`calor state move` takes either the names of stacks or --all"
    return None

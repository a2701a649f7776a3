"""The grammar of the commands that run and look after a server."""

from __future__ import annotations

import argparse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _days(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days")
    return float(text)


def add_server_commands(
    commands: argparse._SubParsersAction[Any], add_common: Callable[[argparse.ArgumentParser], None]
) -> None:
    def command(group: argparse._SubParsersAction[Any], name: str, summary: str) -> Callable[..., object]:
        description = f"{summary[0].upper()}{summary[1:]}."
        added: argparse.ArgumentParser = group.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        add = added.add_argument
        add("--config", metavar="FILE", help="the settings (or set CALOR_CONFIG; else /etc/calor/calor.toml)")
        add("--state-dir", metavar="FOLDER", help="where the server keeps its state")
        add_common(added)
        return add

    add = command(commands, "serve", "serve the Heat API")
    add("--host", help="the address to listen on (at first, 127.0.0.1)")
    add("--port", type=int, help="the port to listen on (at first, 8004); 0 takes a free one")
    add("--write-clouds", metavar="FILE", help="with --sandbox: write a clouds.yaml there once ready")
    add(
        "--answer-for-guests", action="store_true", default=None, help="with --sandbox: complete what waits for a guest"
    )

    admin = commands.add_parser(
        "admin", help="look after a server: its settings, endpoints, state and keys", allow_abbrev=False
    )
    tasks = admin.add_subparsers(dest="task", metavar="TASK", required=True)
    add = command(tasks, "check", "check a server's settings, and its login to Keystone")
    add("--offline", action="store_true", help="do not log in")
    add = command(tasks, "register", "put a server in Keystone's catalogue")
    add("--replace", action="store_true", help="take over endpoints that point elsewhere, such as at Heat")
    command(tasks, "same-cloud", "say that the keystone settings lead to the state's cloud, at a new address")
    command(tasks, "move", "move a stopped server's state from SQLite into a cluster's PostgreSQL")
    add = command(tasks, "purge", "forget deleted stacks and their events")
    add("--days", type=_days, default=30, help="keep those deleted within this many days (at first, 30)")
    add = command(tasks, "rotate-key", "encrypt the state with a new key, and retire the old ones")
    add("--keep-old", action="store_true", help="leave the old keys in the key file")
    command(tasks, "reseal", "encrypt the state with the first key of the key file")
    add = command(tasks, "backup", "copy the state and its key into a new folder")
    add("folder", metavar="FOLDER", help="the folder to make")

"""Finding a server's settings from the flags and the environment."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from calor.changes.errors import Refused
from calor.cli.exits import CommandError, Exit
from calor.server import config as settings


def read_config(args: Namespace) -> settings.Config:
    path = args.config or os.environ.get("CALOR_CONFIG")
    if not path and not args.sandbox and settings.DEFAULT_FILE.exists():
        path = settings.DEFAULT_FILE
    flags = {key: getattr(args, key, None) for key in ("host", "port", "state_dir", "answer_for_guests")}
    try:
        return settings.load(Path(path) if path else None, os.environ, flags, sandbox=args.sandbox)
    except Refused as error:
        raise CommandError(Exit.USAGE, "bad-settings", str(error)) from None

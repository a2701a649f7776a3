"""The grammar of `calor generate`."""

from __future__ import annotations

import argparse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _not_empty(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def add_generate_command(command: Callable[..., argparse.ArgumentParser]) -> None:
    add = command("generate", "write a template from the objects that a project has", of_stack=False).add_argument
    add("--out", metavar="FILE", type=_not_empty, required=True, help="where to write the template")
    add("--import", dest="name", metavar="NAME", type=_not_empty, help="also make the objects a new stack")
    add("--exclude", metavar="ID", type=_not_empty, action="append", default=[], help="leave this object out")
    add("--force", action="store_true", help="overwrite FILE")

"""The grammar of `calor generate`."""

from __future__ import annotations

import argparse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def add_generate_command(command: Callable[..., argparse.ArgumentParser]) -> None:
    pass

"""Prints the local stacks' names for a shell's completion. It must start fast, so it imports little."""

import os
import re

from calor.service.home import state_folder
from calor.store.names import live_stack_names


def stack_names() -> list[str]:
    if "://" in os.environ.get("CALOR_STATE", "") + os.environ.get("CALOR_HOME", ""):
        return []  # A shared state takes too long to open.
    names = live_stack_names(state_folder())
    # Bash would expand special characters in a name.
    return [name for name in names if re.fullmatch(r"[\w.-]+", name)]


if __name__ == "__main__":
    print(*stack_names(), sep="\n")

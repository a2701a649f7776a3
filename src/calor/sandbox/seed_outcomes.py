"""What comes of seeding a sandbox."""

from collections.abc import Sequence
from typing import NamedTuple

Path = tuple[str | int, ...]


class Mistake(NamedTuple):
    path: Path
    message: str
    hint: str = ""


class SeedError(Exception):
    """The sandbox cannot take a seed, and is as it was."""

    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        super().__init__("; ".join(each.message for each in mistakes))
        self.mistakes = mistakes


class Seeded(NamedTuple):
    """How many objects a seed added, and how many of those already there it changed."""

    added: int
    changed: int

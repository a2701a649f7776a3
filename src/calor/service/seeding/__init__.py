"""Seeding a sandbox from a file. docs/sandbox.md describes the file, and `project` writes one for a real project."""

import os

from calor.sandbox import Sandbox, Seeded
from calor.service.seeding.file import SeedFile


def seed_from_file(sandbox: Sandbox, path: str | os.PathLike[str]) -> Seeded:
    """Raises `TemplateError`, with each mistake's line, and then leaves the sandbox as it was."""
    return SeedFile.read(path).plant(sandbox)

"""What a report is about."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from calor.cloud.client import Cloud
from calor.engine.installation import Installation
from calor.model import Address, Stack
from calor.template.values import Value


@dataclass(frozen=True)
class Subject:
    installation: Installation
    root: Stack
    # Logs in to the stack's project. Most reports do without.
    login: Callable[[], Awaitable[Cloud]]
    query: Mapping[str, str] = field(default_factory=dict)
    # What each step is waiting for, where this process runs the operation.
    waits: Mapping[Address, str] = field(default_factory=dict)
    # Marks a text that readers may not see, where there are readers.
    for_members: Callable[[str], Value] = str

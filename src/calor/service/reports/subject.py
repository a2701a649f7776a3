"""The inputs to a report."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from calor.cloud.client import Cloud
from calor.engine.installation import Installation
from calor.model import Stack
from calor.template.values import Value


@dataclass(frozen=True)
class Subject:
    installation: Installation
    root: Stack
    # Logs in to the stack's project. Most reports never call it.
    login: Callable[[], Awaitable[Cloud]]
    query: Mapping[str, str] = field(default_factory=dict)
    # Wraps a text so that read-only users cannot see it. The default leaves it as it is.
    for_members: Callable[[str], Value] = str

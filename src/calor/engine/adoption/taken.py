"""One object that is being taken over."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from calor.resources.contract import Instance
from calor.template.values import Json


@dataclass(frozen=True)
class Taken:
    obj: Instance  # with Heat's id
    type: Any  # of the class that the recovery is listed under
    made: dict[str, str]
    facts: Json  # what only Heat knew
    # The properties that the object really has, where the template now says otherwise.
    actual: Json = field(default_factory=dict)


# Fills in the notes. It may only read from the cloud, and may run again after a passing error.
Recovery: TypeAlias = Callable[[Taken], Awaitable[None]]

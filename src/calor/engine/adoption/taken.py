"""One object that is being taken over."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from calor.template.values import Json
from calor.types.contract import Instance


@dataclass(frozen=True)
class Taken:
    obj: Instance  # with Heat's id
    type: Any  # of the class that the recovery is listed under
    made: dict[str, str]
    facts: Json  # what only Heat knew
    # The properties that the object really has, where the template now says otherwise.
    actual: Json = field(default_factory=dict)
    stated: Collection[str] | None = None  # of an import: the properties that its template states

    def keeps(self, name: str) -> bool:
        """Whether what the object has for a property is to stay, since an import says nothing about that."""
        return self.stated is not None and name not in self.stated and not self.obj.props.get(name)


# Fills in the notes. It may only read from the cloud, and may run again after a passing error.
Recovery: TypeAlias = Callable[[Taken], Awaitable[None]]

"""Mirrors: copies of a resource's metadata, kept up to date for agents that poll something other than calor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from calor.template.values import Json

if TYPE_CHECKING:
    from calor.cloud.client import Cloud


class Mirrors(Protocol):
    """Implemented by a resource type. `data` is the resource's stored `data`; a mirror is opaque to the engine."""

    def held(self, data: Json) -> Sequence[Any]:
        """The mirrors that must be kept in sync with the metadata, oldest first."""

    async def write(
        self, cloud: Cloud, mirror: Any, is_polled: bool, read: Callable[[], Awaitable[Json | None]]
    ) -> None:
        """Write the result of `read` to a mirror. `read` returns None once the resource is deleted."""

    def unwritten_change(self, data: Json) -> str | None:
        """The id of a change to the metadata that the mirrors do not have yet."""

    def note_unwritten(self, data: Json, change_id: str) -> None: ...

    def note_written(self, data: Json) -> None: ...

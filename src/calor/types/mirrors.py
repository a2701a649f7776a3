"""How the engine keeps copies of a resource's metadata up to date, where its agent polls something other than calor."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from calor.cloud.client import Cloud
from calor.template.values import Json


class Mirrors(Protocol):
    """`data` is the resource's notes. What a mirror is, only the type knows."""

    def held(self, data: Json) -> Sequence[Any]:
        """The mirrors that must follow the metadata, the oldest first."""

    async def write(
        self, cloud: Cloud, mirror: Any, is_polled: bool, read: Callable[[], Awaitable[Json | None]]
    ) -> None:
        """Make a mirror equal to what `read` gives, which is None once the resource has gone."""

    def unwritten_change(self, data: Json) -> str | None:
        """The id of a change to the metadata that the mirrors do not have yet."""

    def note_unwritten(self, data: Json, change_id: str) -> None: ...

    def note_written(self, data: Json) -> None: ...

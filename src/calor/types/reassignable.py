"""Things that the cloud silently takes from their current holder, such as a floating IP bound to another port."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from calor.model import Record

if TYPE_CHECKING:
    from calor.cloud.client import Cloud
    from calor.types.contract import Claim


class Reassignable:
    """One kind of reassignable thing. Claims on it have the key (`kind`, the thing's id)."""

    def __init__(self, kind: str, words: str) -> None:
        self.kind = kind
        self.words = words  # Messages put this before the thing's id, as in "floating IP <id>".

    async def present_use(self, cloud: Cloud, id: str, stated: set[str]) -> str | None:
        """A note for the plan if the thing would be taken from an object whose id is not in `stated`.

        For example: "takes floating IP 203.0.113.5 from port ...".
        """
        return None

    def may_be_same(self, one: Claim, other: Claim) -> bool:
        return one.key == other.key

    async def holder(
        self,
        cloud: Cloud,
        claim: Claim,
        suspects: Sequence[tuple[Record, Claim]],
        is_ready: Callable[[Record], Awaitable[bool]],
    ) -> Record | None:
        """Among the records that claim the thing, find the one that actually holds it in the cloud."""
        for record, _ in suspects:
            if await is_ready(record):
                return record
        return None

"""Things that the cloud takes from their present holder without a word, as it does a floating IP that is bound anew."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from calor.cloud.client import Cloud
from calor.model import Record

if TYPE_CHECKING:
    from calor.types.contract import Claim


class Reassignable:
    """One kind of such thing. Claims on it have the key (`kind`, its id)."""

    def __init__(self, kind: str, words: str) -> None:
        self.kind = kind
        self.words = words  # what a message puts before the id

    async def present_use(self, cloud: Cloud, id: str, stated: set[str]) -> str | None:
        """A note for the plan, if the thing now serves an object whose id is not among those `stated`."""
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
        """Of the records that claim the thing, the one that has it in the cloud too."""
        for record, _ in suspects:
            if await is_ready(record):
                return record
        return None

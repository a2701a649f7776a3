"""Testing a store, before its first use, for whether it can keep a second writer out."""

import asyncio
import contextlib

from calor.store.sealing import StoreError
from calor.store.shared import election
from calor.store.shared.objects import Objects

_ROUNDS, _WRITERS = 4, 6


async def require_exclusion(objects: Objects) -> None:
    prefixes = [f"tests/{objects.runtime.new_id()}/" for _ in range(_ROUNDS)]
    faults = await asyncio.gather(*(_fault(objects, prefix) for prefix in prefixes))
    with contextlib.suppress(StoreError):
        await asyncio.gather(*(objects.delete(prefix + name) for prefix in prefixes for name in ("claim", "door")))
    if fault := next(filter(None, faults), None):
        raise StoreError(f"{objects.label} cannot keep a second writer out, so calor stores no state in it: {fault}.")


async def _fault(objects: Objects, prefix: str) -> str | None:
    claim = f"{prefix}claim"
    await objects.get(claim)  # A cache in front of the store would now remember that the object is missing.
    for _ in range(2):
        written = await objects.put_nonce(claim)
        if not all(each and each.body == written for each in await asyncio.gather(*map(objects.get, [claim] * 2))):
            return "in a test, it did not return what had just been written"
    winners = sum(await asyncio.gather(*(election.win(objects, prefix) for _ in range(_WRITERS))))
    return f"in a test, it let {winners} of {_WRITERS} racing writers win" if winners > 1 else None

"""Choosing at most one of several writers, on a store whose conditional writes cannot be trusted.

Swift tests `If-None-Match` before it reads a request's body, so two writers can both pass, and Ceph's gateway ignores
the header. This is Lamport's fast mutual exclusion algorithm, which needs only that a read sees the writes that ended
before it began. It also asks for a conditional write, so it is safe on a store that provides either of the two.
"""

import asyncio

from calor.store.shared.objects import Objects


def door_of(prefix: str) -> str:
    """The object that exists once an election is over. It is never deleted, since a frozen process may still ask."""
    return f"{prefix}door"


async def win(objects: Objects, prefix: str) -> bool:
    """Take part in an election. At most one process ever wins it, and if several race, perhaps none."""
    claim, door = f"{prefix}claim", door_of(prefix)
    mine = await objects.put_nonce(claim)
    closed, last = await asyncio.gather(objects.get(door), objects.get(claim))
    # Safety needs only the first test. The second leaves the door to the last claimant, so that someone usually wins.
    if closed or (last and last.body != mine) or not await objects.create(door, mine):
        return False
    last = await objects.get(claim)
    return last is not None and last.body == mine

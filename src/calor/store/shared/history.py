"""A stack's earlier states: the one that each command left, under the number of its epoch."""

from __future__ import annotations

import asyncio
import json

from calor.store.shared.envelope import Damaged
from calor.store.shared.index import Place
from calor.store.shared.log import Log
from calor.store.shared.rows import Rows, from_parts
from calor.store.shared.state import SharedState
from calor.template.values import Json


async def states_of(state: SharedState, place: Place) -> list[Json]:
    """The states that are kept, newest first. It works on a damaged stack too."""
    log = state.log(place.prefix)
    tip, listed = await asyncio.gather(log.tip(), log.epochs())
    # A listing may lack the newest epochs.
    epochs = sorted(
        {*(each for each in listed if each > tip.head.pruned), *range(max(listed, default=0) + 1, tip.epoch + 1)}
    )
    states = []
    for epoch, (lease, _) in zip(epochs, await asyncio.gather(*map(log.lease, epochs)), strict=True):
        if (lease and lease.count) or (not (lease and lease.is_released) and await _has_entries(log, epoch)):
            holder = json.loads(lease.holder) if lease else {}
            known = {key: holder.get(key) for key in ("since", "user", "host", "command")}
            states.append({"number": epoch, **known, "status": (lease and lease.outcome) or None})
    return states[::-1]


async def _has_entries(log: Log, epoch: int) -> bool:
    """The object at an epoch's first entry may be only its successor's fence."""
    found = await log.objects.get(name := log.name(epoch, 0))
    try:
        return found is not None and log.envelope.open(name, found.body) is not None
    except Damaged:
        return True


async def rows_at(state: SharedState, place: Place, epoch: int) -> Rows | None:
    """None if no such state is kept. If the state's `end` is damaged, it is built again from the entries."""
    log = state.log(place.prefix)
    lease, _ = await log.lease(epoch)
    stored = await log.read_epoch(epoch, lease, spares_end=True)
    return from_parts(stored.parts, state.label) if stored.parts else None

"""Building the index and the settings again, from the stacks themselves."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable

from calor.store.connection import Row
from calor.store.sealing import StoreError
from calor.store.shared import rows as stack_rows
from calor.store.shared.envelope import Damaged
from calor.store.shared.index import Entry, Index, Place, entry_for
from calor.store.shared.log import Log, Tip
from calor.store.shared.rows import Rows
from calor.store.shared.state import Settings, SharedState
from calor.template.values import Json


async def repair(state: SharedState, cloud_row: Callable[[Row], bytes]) -> Json:
    """`cloud_row` gives the stored form of a cloud that is known only from the row of one of its root stacks."""
    roots: list[Row] = []
    strays: dict[str, Place] = {}
    damaged: list[str] = []

    async def entry_at(prefix: str, old: Entry | None) -> Entry | None:
        tip = await (log := state.log(prefix)).tip()
        is_held = tip.lease is not None and not tip.lease.is_released
        try:
            rows = stack_rows.from_parts((await log.read(tip)).parts, state.label)
            if not rows and old and not old.is_open:
                raise Damaged(state.label, prefix, is_missing=True)
            is_open = (is_held and (old is None or old.is_open)) or stack_rows.is_unfinished(rows)
        except Damaged as error:
            damaged.append(error.name)
            # An open entry makes every search meet the damage, so that no other stack can take this one's objects.
            rows, is_open = await _last_readable(state, log, tip), True
            if not (old or stack_rows.roots(rows)):
                raise StoreError(
                    f"{error} Nothing of that stack can be read. Put {prefix} back, or delete it."
                ) from None
        if not (found := stack_rows.roots(rows)):
            return old if is_held or not rows else None
        entry = entry_for(Place(found[0]["cloud_id"], found[0]["name"]), rows, state.sealer, is_open)
        strays.update({prefix: entry.place} if stack_rows.has_strays(rows) else {})
        roots.extend(found if entry.is_needed or prefix in strays else ())
        return entry

    # The stacks are read while the index is held, so none can add an object that this would miss.
    async def rebuilt(old: Index | None) -> Index:
        old = old or {}
        listed = {"/".join(name.split("/")[:2]) + "/" for name in await state.objects.names("stacks/")}
        prefixes = sorted(listed | old.keys())
        entries = await asyncio.gather(*(entry_at(prefix, old.get(prefix)) for prefix in prefixes))
        return {prefix: each for prefix, each in zip(prefixes, entries, strict=True) if each and each.is_needed}

    async def completed(old: Settings | None) -> Settings:
        clouds = {root["cloud_id"]: cloud_row(root) for root in roots if root["cloud_id"]}
        return Settings(clouds | (old.clouds if old else {}), strays | (old.strays if old else {}))

    index = await state.index_document.update(rebuilt, may_be_damaged=True)
    state.settings = await state.settings_document.update(completed, may_be_damaged=True)
    state.forget_copies()
    return {"stacks": sorted(each.place.name for each in index.values() if each.is_live), "damaged": sorted({*damaged})}


async def _last_readable(state: SharedState, log: Log, tip: Tip) -> Rows:
    for epoch in range(tip.epoch, tip.head.pruned, -1):
        with contextlib.suppress(Damaged):
            if parts := (await log.read_epoch(epoch, (await log.lease(epoch))[0], spares_end=True)).parts:
                return stack_rows.from_parts(parts, state.label)
    return {}

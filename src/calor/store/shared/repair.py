"""Building the index and the settings again, from the stacks themselves."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from calor.store.mapper import Row
from calor.store.shared import rows as stack_rows
from calor.store.shared.envelope import Damaged
from calor.store.shared.index import Entry, Index, Place, entry_for
from calor.store.shared.state import Settings, SharedState
from calor.template.values import Json


async def repair(state: SharedState, cloud_row: Callable[[Row], bytes]) -> Json:
    """`cloud_row` gives the stored form of a cloud that is known only from the row of one of its root stacks."""
    roots: list[Row] = []
    strays: dict[str, Place] = {}
    damaged: list[str] = []

    async def entry_at(prefix: str, old: Entry | None) -> Entry | None:
        log = state.log(prefix)
        try:
            rows = stack_rows.from_parts((await log.read(tip := await log.tip())).parts, state.label)
        except Damaged as error:
            damaged.append(error.name)
            return old
        if not (found := stack_rows.roots(rows)):
            return None if rows else old
        place = Place(found[0]["cloud_id"], found[0]["name"])
        roots.extend(found)
        strays.update({prefix: place} if stack_rows.has_strays(rows) else {})
        return entry_for(place, rows, state.sealer, is_open=bool(tip.left_s) or stack_rows.is_unfinished(rows))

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

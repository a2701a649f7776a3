"""Copying servers' metadata to the Swift objects (*mirrors*) that their agents poll.

A metadata change is committed first and copied afterwards, so a crash can come between the two. The same commit
therefore stores either an unfinished step or an "outdated" mark on the server's record. Resuming the step, or finding
the mark, makes the copy.
"""

import asyncio
from functools import partial

from calor.cloud.errors import CloudError, Unavailable
from calor.engine.metadata import read_metadata
from calor.engine.run import Run
from calor.engine.schedule import finish_all
from calor.model import Record, reasons
from calor.template.values import Json
from calor.types.contract import Failure
from calor.types.mirrors import Mirrors

_PAUSES_S = (1, 4, 16)


def _mirrors_of(run: Run, record: Record) -> Mirrors | None:
    found = run.installation.catalog.get(record.implementation) if record.notes.data else None
    return found.metadata_mirrors if found else None


async def mirror(run: Run, record_id: str) -> None:
    """Write a server's metadata to Swift. It is read from the store, since the server may be in another stack."""
    store = run.store
    await asyncio.shield(run.journal.commit())
    record = await run.runtime.blocking(partial(store.get, store.records, record_id))
    if not (record and (mirrors := _mirrors_of(run, record))):
        return

    def read() -> Json | None:
        now = store.get(store.records, record_id)
        return read_metadata(store, run.state.root.project_id, now) if now and mirrors.held(now.notes.data) else None

    # A server can have several mirrors, of which the older ones redirect its agent to the newest. Write the newest
    # first, so that a redirect never points at nothing.
    for age, each in enumerate(reversed(mirrors.held(record.notes.data))):
        await mirrors.write(run.cloud, each, not age, partial(run.runtime.blocking, read))


def mark_mirrors_outdated(run: Run, record: Record) -> None:
    if (mirrors := _mirrors_of(run, record)) and mirrors.held(record.notes.data):
        mirrors.note_unwritten(record.notes.data, run.runtime.new_id())


async def write_outdated_mirrors(run: Run) -> bool:
    """Return whether any is still outdated."""
    behind = [
        (each, mirrors)
        for each in run.state.records.values()
        if (mirrors := _mirrors_of(run, each)) and mirrors.unwritten_change(each.notes.data)
    ]
    await finish_all(_write_with_retries(run, *each) for each in behind)
    return any(mirrors.unwritten_change(each.notes.data) for each, mirrors in behind)


async def _write_with_retries(run: Run, record: Record, mirrors: Mirrors) -> None:
    """Write an outdated mirror, with retries. If Swift stays down, add an event and leave it to the next refresh."""
    mark = mirrors.unwritten_change(record.notes.data)
    for pause_s in (*_PAUSES_S, None):
        try:
            with run.cloud.guarded(run.journal.prove_ownership):
                await mirror(run, record.id)
            break
        except (CloudError, Unavailable, Failure) as error:
            if pause_s is None or not (isinstance(error, CloudError) and error.outcome_is_unknown):
                cause = run.explain(error, record)
                return run.announce(record, reasons.note(f"Its metadata in Swift is out of date: {cause}"))
            await asyncio.sleep(pause_s)
    if record.id in run.state.records and mark and mirrors.unwritten_change(record.notes.data) == mark:
        mirrors.note_written(record.notes.data)
        run.journal.save(record)
    return None

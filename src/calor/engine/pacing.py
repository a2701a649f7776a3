"""Pausing between the batches of a rolling update. A pause continues after a restart."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence

from calor.engine.run import Run
from calor.model import Record

# Keys in the group's scratch notes: the members of the batch that started last, and when the pause after it ends.
_BATCH, _PAUSE_ENDS = "batch", "pause ends"


async def paced(
    run: Run, group: Record, batches: Sequence[Sequence[str]], pause_s: float
) -> AsyncIterator[Sequence[str]]:
    """Yield each batch once the pause before it is over."""
    notes, begun = group.notes.scratch, set(group.notes.scratch.get(_BATCH, ()))
    if pause_s and begun and _PAUSE_ENDS not in notes:
        # The update was interrupted in the middle of a batch. The new plan may have put that batch's remaining members
        # together with later ones. Split them again, so that the pause between them still happens.
        parts = [[name for name in batches[0] if (name in begun) is was_begun] for was_begun in (True, False)]
        batches = [*filter(None, parts), *batches[1:]]
    for number, batch in enumerate(batches, 1):
        if pause_s and _BATCH in notes and (_PAUSE_ENDS in notes or begun.isdisjoint(batch)):
            notes.setdefault(_PAUSE_ENDS, run.runtime.now() + pause_s)
            run.journal.save(group)
            batch_number = f"batch {number} of {len(batches)}"
            run.control.waiting(run.state.address(group), f"the pause before {batch_number}")
            what = f"the end of a {pause_s:g} s pause before {batch_number}"
            with run.waits.pause(group, what, notes[_PAUSE_ENDS] - pause_s):
                await run.control.pause(max(notes[_PAUSE_ENDS] - run.runtime.now(), 0))
        begun, notes[_BATCH] = set(), list(batch)
        notes.pop(_PAUSE_ENDS, None)
        run.journal.save(group)
        yield batch
    notes.pop(_BATCH, None)

"""Noticing what other nodes have stored for the stacks that this one drives."""

from collections.abc import Collection, Mapping
from functools import partial

from sqlalchemy import select

from calor.engine.control import Control, StopReason
from calor.engine.installation import Installation
from calor.store import tables


class Watcher:
    """It compares states and waits for no notice, so an outage makes it miss nothing. An idle node asks nothing."""

    def __init__(self, installation: Installation, controls: Mapping[str, Control]) -> None:
        self._site, self._controls = installation, controls
        self._seen: set[tuple[str, str]] = set()

    async def look(self) -> None:
        held = {id: (control, control.standing) for id, control in self._controls.items() if control.standing}
        if not held:
            return
        standings, messages = await self._site.runtime.blocking(partial(self._read, held))
        for root_id, (control, standing) in held.items():
            # What was read says nothing of an operation that has been taken up since.
            if control.standing == standing != standings.get(root_id):
                control.stop(StopReason.LEAVE)
        for root_id, _ in messages - self._seen:
            held[root_id][0].mail.set()
        self._seen = messages

    def _read(self, root_ids: Collection[str]) -> tuple[dict[str, tuple[int, str]], set[tuple[str, str]]]:
        stacks, messages, ids = tables.stacks.c, tables.messages.c, list(root_ids)
        with self._site.store.transaction() as connection:
            roots = connection.execute(select(stacks.id, stacks.epoch, stacks.operation_id).where(stacks.id.in_(ids)))
            standings = {id: (epoch, operation_id) for id, epoch, operation_id in roots}
            inbox = connection.execute(select(messages.root_id, messages.id).where(messages.root_id.in_(ids)))
            return standings, {(root_id, id) for root_id, id in inbox}

"""Noticing what other nodes have stored for the stacks that this one drives."""

from collections.abc import Mapping
from functools import partial

from calor.engine.control import Control, StopReason
from calor.engine.installation import Installation
from calor.store.queries import owners_and_inboxes


class Watcher:
    """Polls the database for new messages to this node's stacks, and for stacks that another node has taken over.

    Database notifications are not used, since those sent during an outage would be lost.
    """

    def __init__(self, installation: Installation, controls: Mapping[str, Control]) -> None:
        self._installation, self._controls = installation, controls
        self._seen: set[tuple[str, str]] = set()

    async def look(self) -> None:
        held = {id: (control, control.standing) for id, control in self._controls.items() if control.standing}
        if not held:
            return
        standings, messages = await self._installation.runtime.blocking(
            partial(owners_and_inboxes, self._installation.store, held)
        )
        for root_id, (control, standing) in held.items():
            # `standing` identifies the operation that this node is running. If the database disagrees, the stack was
            # taken over, so stop. But if `standing` changed during the read, the row may just be out of date.
            if control.standing == standing != standings.get(root_id):
                control.stop(StopReason.LEAVE)
        for root_id, _ in messages - self._seen:
            held[root_id][0].mail.set()
        self._seen = messages

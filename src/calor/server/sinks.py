"""Sending events to the webhooks that an environment's `event_sinks` name."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import UTC, datetime

from calor.api.fetching import Fetcher
from calor.changes.errors import Refused
from calor.model import Event
from calor.template.values import Json

log = logging.getLogger(__name__)
MOST_TARGETS = 50  # webhooks of one project with events waiting
MOST_WAITING = 10_000  # events queued for one webhook


def notification(event: Event) -> Json:
    payload: Json = {
        "resource_name": event.name,
        "physical_resource_id": event.physical_id,
        "stack_id": event.stack_id,
        "resource_action": event.action,
        "resource_status": event.status,
        "resource_status_reason": event.reason,
        "resource_type": event.type,
        "resource_properties": {},  # Properties may hold secrets, so events do not store them.
        "version": "0.1",
    }
    time = datetime.fromtimestamp(event.time, UTC).replace(tzinfo=None).isoformat()
    return {"timestamp": time, "version": "0.1", "type": "os.heat.event", "id": event.id, "payload": payload}


class Sinks:
    """Delivers events to each webhook in order, at most once. `count` is called with "sent", "failed" or "dropped"."""

    def __init__(self, fetcher: Fetcher, count: Callable[[str], None], most_waiting: int = MOST_WAITING) -> None:
        self._fetcher, self._count, self._most_waiting = fetcher, count, most_waiting
        self._queues: dict[str, dict[str, deque[Event]]] = defaultdict(dict)
        self._senders: set[asyncio.Task[None]] = set()

    def offer(self, event: Event, sinks: list[Json], project_id: str) -> None:
        for target in dict.fromkeys(sink["target"] for sink in sinks):
            queues = self._queues[project_id]
            if target not in queues and len(queues) < MOST_TARGETS:
                queues[target] = deque()
                sender = asyncio.create_task(self._send(queues, target))
                self._senders.add(sender)
                sender.add_done_callback(self._senders.discard)
            if target in queues and len(queues[target]) < self._most_waiting:
                queues[target].append(event)
            else:
                self._count("dropped")

    async def _send(self, queues: dict[str, deque[Event]], target: str) -> None:
        has_failed = False
        try:
            while queues[target]:
                event = queues[target].popleft()
                try:
                    await self._fetcher.post(target, notification(event))
                    self._count("sent")
                except Refused as error:
                    self._count("failed")
                    if not has_failed:
                        # The target is not logged, since a webhook's URL is often its secret.
                        log.warning("event not delivered", extra={"stack_id": event.root_id, "cause": str(error)})
                    has_failed = True
        finally:
            del queues[target]

    async def close(self, patience_s: float = 2) -> None:
        if self._senders:
            _, late = await asyncio.wait(self._senders, timeout=patience_s)
            for sender in late:
                sender.cancel()
            await asyncio.gather(*late, return_exceptions=True)

"""Showing an operation while it runs."""

from __future__ import annotations

from typing import Self

from calor.cli.signals import say_at_once
from calor.cli.terminal import Stream, padded, width
from calor.cli.views.stacks import is_shown, remark, status
from calor.template.values import Json

STOPPING = "Stopping once the requests in flight are answered. Ctrl-C again quits at once, which is also safe."


class Quiet:
    """A `Progress` that shows nothing, and remembers why the stack failed."""

    first_failure = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def event(self, event: Json) -> None:
        if not event["address"] and event["status"].endswith("_FAILED"):
            self.first_failure = self.first_failure or event["reason"]

    def waiting(self, address: str, why: str) -> None:
        pass

    def stopping(self) -> None:
        """Called from a signal handler."""
        say_at_once(STOPPING + "\n")


class EventLines(Quiet):
    """A line for each event, for logs and pipes."""

    def __init__(self, plan: Json, stream: Stream) -> None:
        self._stream = stream
        self._forgotten = {change["address"] for change in plan["changes"] if change["forgets"]}
        self._columns = min(max(width(change["address"]) for change in plan["changes"]), 48)

    def event(self, event: Json) -> None:
        super().event(event)
        if is_shown(event) and (event["address"] or not event["status"].endswith("_COMPLETE")):
            address, reason = padded(event["address"] or "(stack)", self._columns), remark(event)
            state = (
                event["status"].replace("DELETE", "FORGET") if event["address"] in self._forgotten else event["status"]
            )
            self._stream.line(f"{event['time']}  {address}  ", status(state), reason and f"  {reason}")


def watching(plan: Json, stream: Stream) -> Quiet:
    if not stream.can_redraw:
        return EventLines(plan, stream)
    from calor.cli.views.live import LiveTree

    return LiveTree(plan, stream)

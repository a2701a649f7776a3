"""What the command line needs from whatever keeps its stacks. All that comes back is JSON."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Protocol

from calor.changes.request import CreateOrUpdate, Deletion
from calor.template.bundle import Bundle
from calor.template.values import Json


def was_adopted(event: Json) -> bool:
    """Whether a `views.event_summary` is the end of a root stack's adoption."""
    return not event["address"] and event["status"] == "ADOPT_COMPLETE"


class Progress(Protocol):
    def event(self, event: Json) -> None:
        """Takes a `views.event_summary`."""

    def waiting(self, address: str, why: str) -> None:
        """`why` is a status or a few words, such as "BUILD" or "resizing"."""


class PendingChange(Protocol):
    @property
    def plan(self) -> Json:
        """As `Backend.plan` gives it."""

    def apply(self, progress: Progress, at_once: bool = False) -> Json:
        """Do no more than the plan. Returns when the operation ends, well or not, with `views.stack_details`.

        The plan is made and checked again first, unless it is applied `at_once`, with no wait for a person.
        """

    def cancel(self) -> None:
        """Ask `apply` to stop soon. It is called from a signal handler, so it must not block."""


class Backend(Protocol):
    """Methods block. They raise `Refused` and its kinds, `Unavailable`, `CloudError` or `StoreError`."""

    def check(self, bundle: Bundle) -> list[Json]:
        """The diagnostics, with the cloud's names checked."""

    def plan(self, name: str, request: CreateOrUpdate, save: bool = False) -> Json:
        """`Preview.to_json()` or `saved_plans.save`, with the `cloud`'s label. Errors are among its diagnostics."""

    def change(self, name: str, request: CreateOrUpdate | Deletion) -> AbstractContextManager[PendingChange]:
        """Hold the stack and plan its change."""

    def adopted(self, name: str) -> Json | None:
        """As `show`, if the login's project has a stack of this name or id whose adoption has completed."""

    def stacks(self) -> list[Json]:
        """Each `views.stack_summary`, with `interrupted` and `holder` where they are known."""

    def show(self, name: str) -> Json:
        """`views.stack_details`, with the same two additions."""

    def outputs(self, name: str) -> Json:
        """`views.outputs`, secrets included."""

    def events(self, name: str) -> list[Json]:
        """Each `views.event_summary`, oldest first."""

    def report(self, name: str, kind: str, **query: str) -> Json:
        """One of `REPORTS`."""

    def close(self) -> None: ...

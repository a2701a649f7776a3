"""The interface between the command line and its stacks, in local state or on a server. Results are JSON."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from calor.template.values import Json

if TYPE_CHECKING:
    from calor.changes.request import CreateOrUpdate, Deletion
    from calor.template.bundle import Bundle


def was_adopted(event: Json) -> bool:
    """Whether an event, as `views.event_summary` renders it, completes a root stack's adoption."""
    return not event["address"] and event["status"] == "ADOPT_COMPLETE"


class Progress(Protocol):
    def event(self, event: Json) -> None:
        """Report an event, as `views.event_summary` renders it."""

    def waiting(self, address: str, why: str) -> None:
        """Report that a step is waiting. `why` is a status or a few words, such as "BUILD" or "resizing"."""


class PendingChange(Protocol):
    @property
    def plan(self) -> Json:
        """The plan, in the format of `Backend.plan`."""

    def apply(self, progress: Progress, at_once: bool = False) -> Json:
        """Apply the plan and no more. Return `views.stack_details` when the operation ends, even if it failed.

        Things may change while a user reads the plan, so the request is first planned and checked again. Pass `at_once`
        to skip that if there was no such wait.
        """

    def cancel(self) -> None:
        """Ask `apply` to stop soon. A signal handler calls this, so it must not block."""


class Backend(Protocol):
    """All methods block. They raise `Refused` or a subclass, `Unavailable`, `CloudError` or `StoreError`."""

    def check(self, bundle: Bundle) -> list[Json]:
        """Check templates, including the names of cloud objects in them, and return the diagnostics."""

    def plan(self, name: str, request: CreateOrUpdate | Deletion, save: bool = False) -> Json:
        """Return the plan as JSON, with any errors in its diagnostics, and the cloud's label under `cloud`.

        The format is that of `Preview.to_json`, or with `save`, that of `saved_plans.save`.
        """

    def change(self, name: str, request: CreateOrUpdate | Deletion) -> AbstractContextManager[PendingChange]:
        """Plan a change. With local state, the stack stays locked until the context exits."""

    def adopted(self, name: str) -> Json | None:
        """Like `show`, but return None unless the project has a fully adopted stack with this name or id."""

    def stacks(self) -> list[Json]:
        """Return a `views.stack_summary` for each stack, with `failure`, `interrupted` and `holder` as in `show`."""

    def show(self, name: str) -> Json:
        """Return `views.stack_details`, with the stack's `failure`, and two more keys where they are known.

        `holder` describes the command that has the stack locked. `interrupted` is True if the stack is in progress but
        no command is working on it.
        """

    def outputs(self, name: str) -> Json:
        """Return `views.outputs`, which includes secrets."""

    def events(self, name: str) -> list[Json]:
        """Return a `views.event_summary` for each event, oldest first."""

    def report(self, name: str, kind: str, **query: str) -> Json:
        """Return the report that `kind` names in `REPORTS`."""

    def close(self) -> None: ...

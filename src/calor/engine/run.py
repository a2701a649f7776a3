"""`Run`: the state that the steps of one attempt at an operation share, and how they report status."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.control import Control, Stopped
from calor.engine.failures import failure_details
from calor.engine.installation import Installation
from calor.engine.journal import Journal
from calor.engine.masking import Masker
from calor.engine.observer import Observer
from calor.engine.ownership import Owners
from calor.engine.retries import PatientReads
from calor.engine.waits import STACK_TYPE, Waits
from calor.model import (
    FAILED,
    IN_PROGRESS,
    ActionName,
    Address,
    Event,
    Message,
    Operation,
    Reason,
    Record,
    Snapshot,
    Stack,
    State,
    Status,
    format_address,
    reasons,
)
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.scope import Scope
from calor.plan.users import Users
from calor.runtime import Runtime
from calor.store.sealing import StoreError
from calor.store.store import Overtaken, Store
from calor.template.diagnostics import Invalid, TemplateError
from calor.template.values import Value
from calor.types.contract import Failure, GuestFailure, ResourceType

log = logging.getLogger("calor.engine")
_REASON_LIMIT = 4000


class StepFailed(Exception):
    """A resource failed, and its status says so. This propagates up to fail the stacks that contain it."""

    def __init__(self, action: ActionName, address: Address, cause: Reason) -> None:
        super().__init__(cause.text)
        self.action, self.address, self.cause = action, address, cause

    def resource_reason(self, depth: int) -> Reason:
        """Return the status reason for the resource at `address[depth]`: the failed one, or a parent of it."""
        return reasons.resource_failed(self.action, self.address[depth:], self.cause)

    def stack_reason(self, depth: int) -> Reason:
        return reasons.stack_failed(self.action, self.address[depth:], self.cause)


def stack_event(stack: Stack, runtime: Runtime, reason: Reason) -> Event:
    return Event(
        id=runtime.new_id(),
        root_id=stack.root_id,
        stack_id=stack.id,
        address=format_address(tuple(stack.path)),
        name=stack.name,
        type=STACK_TYPE,
        physical_id=stack.id,
        action=stack.action,
        status=stack.status,
        reason=reason.text,
        kind=reason.kind,
        details=reason.details,
        time=runtime.now(),
        is_of_stack=True,
    )


def record_event(
    record: Record,
    address: Address,
    runtime: Runtime,
    reason: Reason,
    action: ActionName | None = None,
    status: Status | None = None,
) -> Event:
    # The event that starts a nested stack's creation has that stack's name in place of its id. Heat's client uses the
    # name to work out which resource the nested stack's later events belong to.
    opens_stack = record.is_nested and (action or record.action, status or record.status) == ("CREATE", IN_PROGRESS)
    return Event(
        id=runtime.new_id(),
        root_id=record.root_id,
        stack_id=record.stack_id,
        address=format_address(address),
        name=record.name,
        type=record.type,
        physical_id=record.physical_name if opens_stack else record.shown_id,
        action=action or record.action,
        status=status or record.status,
        reason=reason.text,
        kind=reason.kind,
        details=reason.details,
        time=runtime.now(),
    )


def _said(error: Exception) -> Value:
    return error.said if isinstance(error, GuestFailure) else None


@dataclass
class Run:
    installation: Installation
    cloud: Cloud
    operation: Operation
    context: PlanContext
    journal: Journal
    control: Control
    plan: Plan = field(default_factory=Plan)
    last_waits: dict[str, str] = field(default_factory=dict)  # by record id: the `why` of its step's last `Wait`
    snapshots: list[Snapshot] = field(default_factory=list)
    # The ids of the records that the template still uses. All others are deleted in the clean-up.
    settled: set[str] = field(default_factory=set)
    known_gone: set[str] = field(default_factory=set)  # ids of records being replaced because their object is gone
    is_cleaning: bool = False  # True once all steps are done, so any record not in `settled` will be deleted.
    is_restoring_service: bool = False  # True while old objects get back what they lent, after a failure.
    scopes: dict[str, Scope] = field(default_factory=dict)  # keyed by stack id
    held: set[Address] = field(default_factory=set)  # the members that resizing their groups has left as they were
    new_tasks: list[Message] = field(default_factory=list)  # the resizes that this run's signals have asked for
    followed_revision: str | None = None  # Set while a group that `--only` left out is resized by its own revision.
    # A lock per record, held while the type's methods run on its object. Another resource's step may act on the same
    # object, to delete it or to take its fixed address.
    locks: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def __post_init__(self) -> None:
        self.runtime: Runtime = self.installation.runtime
        self.store: Store = self.installation.store
        self.state: State = self.context.state
        self.waits = Waits(self.state, self.operation, self.journal, self.runtime.now)
        self.patiently = PatientReads(self.operation, self.control, self.runtime.now, self.waits)
        self.observer = Observer(self.context, self.cloud, self.installation, self.patiently)
        self.owners = Owners(self.installation, self.state)

    @cached_property
    def users(self) -> Users:
        return Users(self.context)

    @cached_property
    def _masker(self) -> Masker:
        return Masker(self.state, self.installation.catalog)

    def type_of(self, record: Record) -> ResourceType:
        return self.observer.type_of(record)

    def mark(self, record: Record, action: ActionName, status: Status, reason: Reason = reasons.STATE_CHANGED) -> None:
        record.set_status(action, status, reason)
        record.updated_at, record.progress.was_interrupted = self.runtime.now(), False
        self.journal.save(record)
        self.announce(record, reason)

    def announce(
        self, record: Record, reason: Reason, action: ActionName | None = None, status: Status | None = None
    ) -> None:
        self.emit(record_event(record, self.state.address(record), self.runtime, reason, action, status))

    def mark_stack(self, stack: Stack, action: ActionName, status: Status, reason: Reason) -> None:
        stack.set_status(action, status, reason)
        self.journal.save(stack)
        self.emit(stack_event(stack, self.runtime, reason))

    def emit(self, event: Event) -> None:
        if delays := self.waits.take_delays():
            event.details = {**(event.details or {}), "delays": delays}
        self.journal.add_event(event)
        self.control.event(event)

    def failure(self, error: Exception, about: Record | None = None) -> Reason:
        text = self.explain(error, about)
        details = failure_details(error, text, self.observer.cloud_errors)
        if isinstance(error, Failure) and error.without_times:
            details["message"] = self.safe(error.without_times, about, _said(error))
        return reasons.failed(text, details)

    def explain(self, error: Exception, about: Record | None) -> str:
        """Return an error's text for a status reason. Secrets are masked, since cloud errors may echo the request."""
        if isinstance(error, Failure | CloudError | Unavailable | TemplateError | Invalid):
            return self.safe(str(error), about, _said(error))
        text = self._masker.masked("".join(traceback.format_exception(error)), about)
        log.error("A step of stack %s met an internal error:\n%s", self.state.root.id, text)
        return f"Internal error: {text.strip().splitlines()[-1]}"[:_REASON_LIMIT]

    def safe(self, text: str, about: Record | None, said: Value = None) -> str:
        return self._masker.masked(text, about, said)[:_REASON_LIMIT]

    def safe_from_type(self, text: str, about: Record) -> str:
        """Like `safe`, for a text that a type made from this record's values alone."""
        return self._masker.masked_own(text, about)[:_REASON_LIMIT]

    @contextmanager
    def failing(self, record: Record, action: ActionName) -> Iterator[None]:
        """If the block raises, mark the record as failed and raise `StepFailed`.

        Errors that are not this resource's fault pass through, such as a stopped operation or a database error.
        """
        try:
            yield
        except (Stopped, StepFailed, StoreError, Overtaken):
            raise
        except Exception as error:
            failure = StepFailed(action, self.state.address(record), self.failure(error, record))
            self.mark(record, action, FAILED, failure.resource_reason(len(failure.address) - 1))
            raise failure from None

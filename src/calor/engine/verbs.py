"""Running a resource type's verb (`create`, `update` and so on) to completion, with polling and retries."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial

from calor.cloud.errors import CloudError
from calor.engine.contexts import ReadContext
from calor.engine.control import ANY_MESSAGE
from calor.engine.gate import DeletionPending, HeldElsewhere, StepGate, WouldDestroy
from calor.engine.intents import LANDING_S, OutcomeUnknown, make, resolve_intents
from calor.engine.mirroring import mirror
from calor.engine.retries import Retries
from calor.engine.run import Run
from calor.engine.sweeper import sweep
from calor.model import IN_PROGRESS, Message, Record, reasons
from calor.template.values import Json
from calor.types.contract import Instance, Key, Peer, Wait
from calor.types.search import Creation

Verb = Callable[[Instance], Awaitable[Wait | None]]

# The retry at which an event first says what a step waits for. Most errors have passed before it.
_TELLING_RETRY = 3
# Steps that only wait for signals check on their servers at about this rate in all, however many there are.
_CHECKS_PER_S = 50


class ApplyContext(ReadContext):
    def __init__(self, record: Record, run: Run, spared: Collection[Key] = ()) -> None:
        super().__init__(record, run, spared)
        self._run, self.repairs = run, run.context.options.converge

    async def make(self, key: str, creation: Callable[[str], Creation]) -> str:
        return await make(self._run, self._record, key, creation)

    async def mirror(self, record_id: str) -> None:
        self._run.journal.save(self._record)
        await mirror(self._run, record_id)

    def note(self, text: str) -> None:
        self._run.announce(self._record, reasons.note(self._run.safe(text, self._record)))

    def note_wait(self, wait: Wait | str) -> None:
        run, record = self._run, self._record
        wait = Wait(wait) if isinstance(wait, str) else wait
        what = wait.what and run.safe_from_type(wait.what, record)
        run.announce(record, reasons.waiting(run.safe(wait.why, record), what))

    @property
    def deadline(self) -> float | None:
        return None if self._run.operation.is_done else self._run.operation.deadline

    def tell(self, peer: Peer, data: Json) -> None:
        record = self._run.state.records[peer.record_id or ""]
        record.notes.data.update(data)
        self._run.journal.save(record)

    def amend(self, group: Peer, data: Json) -> None:
        run, record = self._run, self._run.state.records[group.record_id or ""]
        record.notes.data = record.notes.data | data
        run.journal.save(record)
        due = Message(id=run.runtime.new_id(), root_id=record.root_id, kind="converge", created_at=run.runtime.now())
        due.record_id = record.id
        run.journal.save(due)
        run.new_tasks.append(due)


def _poll_s(now: float, waited_s: float) -> float:
    """Return the time until the next poll: about a tenth of the wait so far, so a wait overruns by 5% on average.

    The time is rounded so that different steps poll at the same instants, and their reads can share one request.
    """
    return _to_tick(now, min(max(0.25, waited_s / 10), 8))


def _to_tick(now: float, about_s: float) -> float:
    tick = 2.0 ** round(math.log2(about_s))
    return tick / 2 + -(now + tick / 2) % tick


def _pause_s(run: Run, wait: Wait, began: float) -> float:
    now = run.runtime.now()
    seconds = _poll_s(now, now - began) if wait.seconds is None else max(wait.seconds, 0.001)
    if wait.may_stretch and (stretched_s := run.control.sleeping / _CHECKS_PER_S) > max(seconds, 1):
        return max(seconds, min(_to_tick(now, stretched_s), (wait.until or math.inf) - now))
    return seconds


async def perform(
    run: Run, record: Record, type_has_cloud: bool, verb: Verb, spared: Collection[Key] = (), *, deletes: bool = False
) -> None:
    """Call `verb`, such as a type's `update`, until it stops returning `Wait`.

    Pass `type_has_cloud` if the verb may change the cloud. The record is then first committed as being changed, so that
    after a crash the next process knows that a request may be in flight.
    """
    if not type_has_cloud:
        return await _repeat(run, record, verb, spared, deletes)
    record.progress.is_changing = True
    run.journal.save(record)
    try:
        await run.journal.commit()  # Store the record before the cloud is changed.
        return await _repeat(run, record, verb, spared, deletes)
    except asyncio.CancelledError:  # A request may still be in flight.
        record.progress.in_doubt_until = run.runtime.now() + LANDING_S
        raise
    finally:
        record.progress.is_changing = False
        run.journal.save(record)


def note_unanswered_requests(run: Run) -> None:
    """After taking a stack over, note that the previous process's unanswered requests may still take effect."""
    for record in run.state.records.values():
        if record.progress.is_changing:
            record.progress.is_changing, record.progress.in_doubt_until = False, run.runtime.now() + LANDING_S
            run.journal.save(record)


async def _repeat(run: Run, record: Record, verb: Verb, spared: Collection[Key], deletes: bool) -> None:
    with run.waits.of_verb(record):
        await _poll(run, record, verb, spared, deletes)
    run.journal.save(record)  # Its stored wait is over, even if the verb's last run changed nothing.


async def _poll(run: Run, record: Record, verb: Verb, spared: Collection[Key], deletes: bool) -> None:
    instance, gate = ApplyContext(record, run, spared), StepGate(run, record, deletes)
    began = run.runtime.now()
    first_waited = record.progress.wait["since"] if record.progress.wait else began
    retries: Retries | None = None
    noted: Wait | None = None
    while True:
        since, instance.seen, notices = first_waited, {record.id}, run.control.notices
        try:
            if run.runtime.now() < record.progress.quiet_until:
                raise OutcomeUnknown
            if run.state.intents and (deletes or record.action not in ("CREATE", "SNAPSHOT")):
                await resolve_intents(run, record)
            before_change = partial(run.journal.before_change, record)
            with run.cloud.guarded(before_change), run.cloud.gated(gate), run.waits.asking(record):
                wait = await verb(instance)
            if retries:
                retries.worked(run.runtime.now())
        except OutcomeUnknown:
            wait = _own_wait("a request whose reply was lost", 1)
        except WouldDestroy:
            # The gate refused a deletion that would destroy another object too. That object may be a stray from a
            # create request whose reply was lost. If the sweeper deletes any strays, try again.
            root = run.state.root
            if not await sweep(run.installation, run.cloud, root.id, root.cloud_id):
                raise
            wait = Wait("the deletion of a late arrival", 0)
        except HeldElsewhere as held:
            parts = [key for key, id in record.notes.made.items() if id == held.id]
            if not (deletes and parts):
                raise
            # This record created a part, such as a server's port, that another resource now owns or has retained. Drop
            # the part from the record, and go on deleting the rest.
            for key in parts:
                instance.forget(key)
            wait = Wait("its other parts", 0)
        except DeletionPending:
            wait = _own_wait("another stack to delete what it has in this object")
        except CloudError as error:
            if error.may_apply_later:
                record.progress.quiet_until = run.runtime.now() + LANDING_S
            retries = retries or Retries(record.action, has_deadline=not run.operation.is_done)
            if (wait := retries.after(error, run.runtime.now())) is None:
                raise
            wait, since = replace(_own_wait(run.safe(wait.why, record), wait.seconds), until=wait.until), retries.since
            if retries.in_a_row == _TELLING_RETRY:
                instance.note_wait(wait)
        finally:
            (run.journal.save_if_changed if noted else run.journal.save)(record)
        if wait is None:
            return
        if wait.seconds == 0:
            await run.journal.commit()
            continue
        run.last_waits[record.id] = wait.why
        if noted != (noted := replace(wait, seconds=None)):
            run.waits.note(record, _awaited(run, record, wait), since, wait.until)
        run.control.waiting(run.state.address(record), wait.why)
        topics = (instance.seen if wait.only_related else {ANY_MESSAGE}) if wait.for_signal else set()
        # A signal may have come while the verb awaited the cloud, after it had looked.
        has_come = run.control.was_notified(topics, notices)
        await run.control.pause(0 if has_come else _pause_s(run, wait, began), topics)


def _own_wait(what: str, seconds: float | None = None) -> Wait:
    return Wait(what, seconds, what=what)


def _awaited(run: Run, record: Record, wait: Wait) -> str:
    """Return the words that complete "Waiting for ..."."""
    text = run.safe_from_type(wait.what or wait.why, record)
    if wait.what or not run.type_of(record).service:
        return text
    action = record.action.lower() if record.status == IN_PROGRESS else "change"
    return f"the cloud to {action} it ({text})"

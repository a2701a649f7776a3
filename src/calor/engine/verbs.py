"""Running a type's verb to its end: the waiting and retrying that types leave to the engine."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from calor.cloud.errors import CloudError
from calor.engine.instance import RecordInstance
from calor.engine.intents import InDoubt, make, settle_all
from calor.engine.run import Run
from calor.model import Record
from calor.resources.contract import Instance, Key, Wait

Verb = Callable[[Instance], Awaitable[Wait | None]]

_SERVER_ERRORS = 8
# A conflict while creating is seldom passing; one while changing or deleting usually is, as users let go.
_CONFLICTS = {"CREATE": 3}
_OTHER_CONFLICTS = 9


def _poll_s(waited_s: float) -> float:
    """A tenth of the time waited so far, so that polling adds about 5% to any wait."""
    return min(max(0.25, waited_s / 10), 10)


async def perform(run: Run, record: Record, type_has_cloud: bool, verb: Verb, spared: Collection[Key] = ()) -> None:
    instance = RecordInstance(record, run, partial(make, run), spared)
    if type_has_cloud:
        await run.journal.commit()  # What is about to be changed is on record first.
    began, errors, conflicts = run.runtime.now(), 0, 0
    while True:
        try:
            if run.state.intents and record.action != "CREATE":
                await settle_all(run, record)
            wait = await verb(instance)
        except InDoubt:
            wait = Wait("a request whose reply was lost", 1)
        except CloudError as error:
            if error.status == 409 and "quota" not in f"{error.kind} {error.message}".lower():
                tries, limit = (conflicts := conflicts + 1), _CONFLICTS.get(record.action, _OTHER_CONFLICTS)
            else:
                tries, limit = (errors := errors + 1), _SERVER_ERRORS if error.in_doubt or error.status == 429 else 0
            if tries > limit:
                raise
            wait = Wait(f"another try after HTTP {error.status or 'silence'}", min(0.25 * 2**tries, 10))
        finally:
            run.journal.save(record)
        if wait is None:
            return
        if wait.seconds == 0:
            await run.journal.commit()
            continue
        run.control.waiting(run.state.address(record), wait.why)
        seconds = _poll_s(run.runtime.now() - began) if wait.seconds is None else max(wait.seconds, 0.001)
        await run.control.pause(seconds, record.id)

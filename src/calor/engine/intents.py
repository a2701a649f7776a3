"""Creating objects safely when a reply may be lost.

Each create request is first stored as an intent, with a search that finds its result. So a lost reply leads to neither
a duplicate nor an orphan.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from calor.cloud.errors import CloudError, Unavailable
from calor.engine.run import Run
from calor.model import Intent, Record
from calor.types.contract import SELF, Failure
from calor.types.search import Creation, Search

# How long a lost request may still take effect. Until then, a search that finds nothing proves nothing.
LANDING_S = 20
# An intent older than this gets a new `sent_at` before its request is sent. Otherwise a process that takes the stack
# over could conclude that the request can no longer take effect, and stop looking for its result.
FRESH_S = LANDING_S / 2


class OutcomeUnknown(Exception):
    """A request whose reply was lost may still take effect. The engine retries the verb shortly."""


def open_intents(run: Run, record: Record, key: str | None = None) -> list[Intent]:
    return [each for each in run.state.intents_of(record) if key in (None, each.key)]


async def make(run: Run, record: Record, key: str, describe: Callable[[str], Creation]) -> str:
    """Create the object that the record calls `key`, unless an earlier request already did. Return its id."""
    earlier = next(iter(open_intents(run, record, key)), None)
    if earlier:
        await _resolve(run, record, earlier)
    if key in record.notes.made:
        return record.notes.made[key]
    token = f"calor:{run.runtime.new_id()}"
    creation = describe(token)
    if earlier and not _carries_token(earlier):
        # `matched_before` lists the objects that matched the search before the earlier request was sent. Reuse it, so
        # that an object which that request creates late is still recognised as this record's.
        before = earlier.matched_before
    else:
        before = [] if creation.search.is_unique else await creation.search.run(run.cloud)
    root = run.state.root
    intent = Intent(
        id=token,
        root_id=root.id,
        project_id=root.project_id,
        region=root.region,
        record_id=record.id,
        sent_at=run.runtime.now(),
        key=key,
        search=creation.search.to_json(),
        matched_before=before,
        implementation=record.implementation if key == SELF else None,
    )
    run.state.add_intent(intent)
    run.journal.save(intent)
    run.journal.save(record)
    # Commit before sending. If the process dies waiting for the reply, only the intent can find the new object.
    await run.journal.commit()
    try:
        with run.cloud.guarded(partial(_renew_if_old, run, intent)):
            id = await creation.send()
    except (CloudError, Unavailable) as error:
        if isinstance(error, CloudError) and error.outcome_is_unknown:
            # The request may still take effect. The stored intent takes care of that, so clear `may_apply_later`, which
            # would make the caller wait for the same request.
            intent.sent_at, error.may_apply_later = run.runtime.now(), False
            run.journal.save(intent)
            raise
        # The cloud may have refused because the earlier, lost request created the object after all.
        if earlier and not _carries_token(earlier) and await _find_result(run, record, intent):
            return record.notes.made[key]
        _close(run, intent)
        raise
    _record_result(run, record, intent, id)
    return id


async def _renew_if_old(run: Run, intent: Intent) -> None:
    """Renew an intent whose request was delayed, by a queue or a frozen process.

    The commit fails if another process has taken the stack over, and the request is then never sent.
    """
    while run.runtime.now() > intent.sent_at + FRESH_S:
        intent.sent_at = run.runtime.now()
        run.journal.save(intent)
        await run.journal.commit()


async def resolve_intents(run: Run, record: Record) -> None:
    """Find out whether a record's lost create requests took effect. Call this before changing or deleting it."""
    for intent in open_intents(run, record):
        await _resolve(run, record, intent)


def close_intents(run: Run, record: Record) -> None:
    for intent in open_intents(run, record):
        _close(run, intent)


async def _resolve(run: Run, record: Record, intent: Intent) -> None:
    asked_at = run.runtime.now()
    if await _find_result(run, record, intent):
        return
    if asked_at < intent.sent_at + LANDING_S:
        raise OutcomeUnknown
    if _carries_token(intent):
        run.state.remove_intent(intent)
        intent.record_id = None
        run.journal.save(intent)
    else:
        # The object carries no token that marks it as calor's. If it appeared later, the sweeper could not tell it from
        # someone else's, so drop the intent instead of leaving it for the sweeper.
        _close(run, intent)


async def _find_result(run: Run, record: Record, intent: Intent) -> bool:
    found = [id for id in await Search.from_json(intent.search).run(run.cloud) if id not in intent.matched_before]
    if len(found) > 1:
        others = {id for each in run.state.records.values() if each is not record for id in each.notes.made.values()}
        found = [id for id in found if id not in others]
    if len(found) > 1:
        _close(run, intent)
        raise Failure(f"A reply was lost, and several objects could be the one that was made: {', '.join(found)}")
    if found:
        _record_result(run, record, intent, found[0])
    return bool(found)


def _carries_token(intent: Intent) -> bool:
    return intent.id in json.dumps(intent.search)


def _record_result(run: Run, record: Record, intent: Intent, id: str) -> None:
    record.notes.made[intent.key] = id
    if intent.key == SELF:
        record.physical_id = id
    run.journal.save(record)
    _close(run, intent)


def _close(run: Run, intent: Intent) -> None:
    run.state.remove_intent(intent)
    run.journal.remove(intent)

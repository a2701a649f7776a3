"""Never twice, never orphaned: every request that creates is stored first, and settled afterwards."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable
from functools import partial

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.run import Run
from calor.engine.site import Site
from calor.model import Intent, Record
from calor.resources.contract import SELF, Failure
from calor.resources.search import Creation, Search
from calor.template.values import MASK

# How long after a request was last known to be under way "not found" is distrusted.
LANDING_S = 20
# No request is sent on an older intent, which another owner may be about to give up on.
FRESH_S = LANDING_S / 2
# How long after it was under way the sweeper keeps looking for it.
SWEEP_S = 3600
_GOING_S = 30


class InDoubt(Exception):
    """A lost request may still land. The verb runs again shortly."""


def open_intents(run: Run, record: Record, key: str | None = None) -> list[Intent]:
    return [each for each in run.state.intents.values() if each.record_id == record.id and key in (None, each.key)]


async def make(run: Run, record: Record, key: str, describe: Callable[[str], Creation]) -> str:
    earlier = next(iter(open_intents(run, record, key)), None)
    if earlier:
        await _settle(run, record, earlier)
    if key in record.made:
        return record.made[key]
    token = f"calor:{run.runtime.new_id()}"
    creation = describe(token)
    if earlier and not _carries_token(earlier):
        before = earlier.matched_before  # Whichever of the two requests lands is as good as the other.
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
    )
    run.state.intents[token] = intent
    run.journal.save(intent)
    run.journal.save(record)
    # If we die waiting for the reply, this is the only link between the stack and what the cloud made.
    await run.journal.commit()
    try:
        with run.cloud.guarded(partial(_keep_fresh, run, intent)):
            id = await creation.send()
    except (CloudError, Unavailable) as error:
        if isinstance(error, CloudError) and error.in_doubt:
            intent.sent_at, error.may_land = run.runtime.now(), False  # From here on the intent watches for it.
            run.journal.save(intent)
            raise
        # The refusal may be because the earlier request has landed after all.
        if earlier and not _carries_token(earlier) and await _look(run, record, intent):
            return record.made[key]
        _close(run, intent)
        raise
    _adopt(run, record, intent, id)
    return id


async def _keep_fresh(run: Run, intent: Intent) -> None:
    """A request may have queued, or its process been frozen. Renewing fails for an owner that has been replaced."""
    while run.runtime.now() > intent.sent_at + FRESH_S:
        intent.sent_at = run.runtime.now()
        run.journal.save(intent)
        await run.journal.commit()


async def settle_all(run: Run, record: Record) -> None:
    """Find out what became of a record's lost requests, before it is changed or deleted."""
    for intent in open_intents(run, record):
        await _settle(run, record, intent)


def close_all(run: Run, record: Record) -> None:
    for intent in open_intents(run, record):
        _close(run, intent)


async def _settle(run: Run, record: Record, intent: Intent) -> None:
    asked_at = run.runtime.now()
    if await _look(run, record, intent):
        return
    if asked_at < intent.sent_at + LANDING_S:
        raise InDoubt
    if _carries_token(intent):
        del run.state.intents[intent.id]
        intent.record_id = None
        run.journal.save(intent)
    else:
        _close(run, intent)  # Without a token, a late arrival cannot be told from someone else's object.


async def _look(run: Run, record: Record, intent: Intent) -> bool:
    found = [id for id in await Search.from_json(intent.search).run(run.cloud) if id not in intent.matched_before]
    if len(found) > 1:
        others = {id for each in run.state.records.values() if each is not record for id in each.made.values()}
        found = [id for id in found if id not in others]
    if len(found) > 1:
        _close(run, intent)
        raise Failure(f"A reply was lost, and several objects could be the one that was made: {', '.join(found)}")
    if found:
        _adopt(run, record, intent, found[0])
    return bool(found)


def _carries_token(intent: Intent) -> bool:
    return intent.id in json.dumps(intent.search)


def _adopt(run: Run, record: Record, intent: Intent, id: str) -> None:
    record.made[intent.key] = id
    if intent.key == SELF:
        record.physical_id = id
    run.journal.save(record)
    _close(run, intent)


def _close(run: Run, intent: Intent) -> None:
    del run.state.intents[intent.id]
    run.journal.remove(intent)


async def sweep(site: Site, cloud: Cloud, root_id: str | None = None) -> list[str]:
    """Delete what the abandoned requests of a project, or of one stack, made after all, and give its ids."""
    session, runtime, swept = await cloud.session(), site.runtime, []
    for intent in await runtime.blocking(lambda: site.store.abandoned_intents(session.project_id, session.region)):
        if root_id not in (None, intent.root_id):
            continue
        search, asked_at = Search.from_json(intent.search), runtime.now()
        with contextlib.suppress(CloudError, Unavailable):  # The intent stays, for the next sweep.
            found = await search.run(cloud)
            for id in found:
                await search.remove(cloud, id)
            # Until it has gone, it may hold a volume or an address that its successor needs.
            while found and runtime.now() < asked_at + _GOING_S and await search.run(cloud):
                await asyncio.sleep(1)
            swept += [MASK if id in search.match.values() else id for id in found]  # A name may be a hidden value.
            if found or asked_at > intent.sent_at + SWEEP_S:
                await runtime.blocking(partial(site.store.drop, site.store.intents, intent.id))
    return swept

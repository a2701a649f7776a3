"""The sweeper: deletes objects that a lost create request produced after the engine stopped waiting for it."""

from __future__ import annotations

import asyncio
import contextlib
from functools import partial

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine import gate
from calor.engine.contexts import ReadContext
from calor.engine.dependents import AffectedObjects
from calor.engine.installation import Installation
from calor.engine.ownership import Owners
from calor.model import Intent, Record, Stack, State
from calor.template.values import MASK
from calor.types.contract import Failure
from calor.types.dependents import Standing
from calor.types.search import Search

# How long after a request the sweeper keeps searching for its result.
SWEEP_S = 3600
_GOING_S = 30


async def sweep(installation: Installation, cloud: Cloud, root_id: str | None = None, cloud_id: str = "") -> list[str]:
    """Delete the objects that appeared after the engine gave up on their create requests, and return their ids.

    This covers the login's project, or only the stack `root_id`. `cloud_id` is the stored id of `cloud`. It keeps out
    the requests sent to other clouds, since a clone of a cloud has the same project id.
    """
    session, runtime, swept = await cloud.session(), installation.runtime, []
    for intent in await runtime.blocking(lambda: installation.store.abandoned_intents(session.project_id, cloud_id)):
        if root_id not in (None, intent.root_id):
            continue
        search, asked_at = Search.from_json(intent.search), runtime.now()
        with contextlib.suppress(CloudError, Unavailable, Failure):  # Keep the intent for the next sweep.
            found = await search.run(cloud)
            strays = [id for id in found if await _Orphan(installation, cloud, intent, cloud_id).is_unused(id)]
            for id in strays:
                with cloud.gated(gate.only({id.rpartition("/")[2], *search.undo_ids})):
                    await search.remove(cloud, id)
            # Wait until the object is gone, since it may hold a volume or an address that its replacement needs.
            while strays and runtime.now() < asked_at + _GOING_S and set(strays) & set(await search.run(cloud)):
                await asyncio.sleep(1)
            # For some objects, such as key pairs, the id is the name, which may be a secret. Mask those.
            swept += [MASK if id in search.match.values() else id for id in strays]
            if found or asked_at > intent.sent_at + SWEEP_S:
                await runtime.blocking(partial(installation.store.drop, installation.store.intents, intent.id))
    return swept


class _Orphan:
    """Checks an object that a lost request created. Someone may have started using it since."""

    def __init__(self, installation: Installation, cloud: Cloud, intent: Intent, cloud_id: str) -> None:
        self.installation, self.cloud, self._intent = installation, cloud, intent
        # `Owners` looks for an owner only in stacks other than the one that it is given. Give it a dummy stack, so that
        # it also looks in the stack that sent the request.
        nobody = Stack(id="", root_id="", name="", project_id=intent.project_id, region=intent.region, created_at=0)
        nobody.cloud_id = cloud_id
        self.state = State(nobody)

    async def is_unused(self, id: str) -> bool:
        found, owners = (
            self.installation.catalog.get(self._intent.implementation or ""),
            Owners(self.installation, self.state),
        )
        if found and found.referenced_by == "name":
            if await owners.holder_of_name(found, id, self):
                return False
        elif await owners.holder_of([id]):
            return False
        if found is None:
            return True
        record = Record.placeholder(found.name, id)
        affected_objects = await AffectedObjects(self.state, owners, lambda *_: False).among(
            await found.takes_along(ReadContext(record, self))
        )
        barred = [
            each.dependent for each in affected_objects if each.holder or each.dependent.standing is Standing.OBJECT
        ]
        if any(each.spare is None for each in barred):
            return False
        for each in barred:
            assert each.spare
            await each.spare()
        return True

"""Searching a cloud for stacks' objects, as evidence of whether the stacks were created in that cloud."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.contexts import ReadContext
from calor.engine.installation import Installation
from calor.engine.ownership import is_object
from calor.model import Record, Stack, State
from calor.types.contract import Failure, Health, ResourceType

# For each stack, look for this many of its newest objects, and this many of its oldest.
_SAMPLE = 10


class Probe(Struct, frozen=True):
    """The result of a search. A cloud with none of the objects is a different one; otherwise it may be a clone."""

    found: int
    missing: int
    unreadable: int
    in_doubt: int  # create requests whose outcome was never stored
    # Whether the newest recorded object was found. That is the best evidence that this is the original cloud, since a
    # clone of a cloud lacks everything created after the cloning.
    has_newest: bool

    @property
    def is_empty(self) -> bool:
        return not (self.found or self.missing or self.unreadable or self.in_doubt)

    @property
    def rules_out(self) -> bool:
        return bool(self.missing) and not (self.found or self.unreadable or self.in_doubt)

    def __str__(self) -> str:
        if not (total := self.found + self.missing + self.unreadable):
            return "There are no recorded objects to look for."
        unread = f", and {self.unreadable} could not be read" if self.unreadable else ""
        return f"This login finds {self.found} of {total} recorded object{'' if total == 1 else 's'}{unread}."


class _ProbeContext(Struct, frozen=True):
    cloud: Cloud
    state: State
    installation: Installation


async def probe(
    installation: Installation, cloud: Cloud, roots: Iterable[Stack], *, regional_only: bool = False
) -> Probe:
    """Look for a sample of the stacks' objects. `regional_only` skips Keystone's, which all regions share."""
    sample, in_doubt = list[tuple[Record, State]](), 0
    for root in roots:
        state = await installation.runtime.blocking(partial(installation.store.load, root.id))
        records = [each for each in state.records.values() if _is_evidence(each, installation, regional_only)]
        sample += [(each, state) for each in records[:_SAMPLE] + records[_SAMPLE:][-_SAMPLE:]]
        in_doubt += len(state.intents)
    sample.sort(key=lambda each: each[0].created_at, reverse=True)
    answers = await asyncio.gather(
        *(_exists(each, _ProbeContext(cloud, state, installation)) for each, state in sample)
    )
    # If an object's last step did not complete, its absence proves nothing.
    conclusive = [
        exists
        for exists, (record, _) in zip(answers, sample, strict=True)
        if exists is not False or (record.state.endswith("_COMPLETE") and record.action != "DELETE")
    ]
    has_newest = next((exists for exists in conclusive if exists is not None), False)
    return Probe(conclusive.count(True), conclusive.count(False), conclusive.count(None), in_doubt, has_newest)


def _is_evidence(record: Record, installation: Installation, regional_only: bool) -> bool:
    found = installation.catalog.get(record.implementation)
    if not (found and found.service and record.physical_id and is_object(record)):
        return False
    # Finding an object that is identified by name, such as a key pair, proves nothing: any cloud may have that name.
    has_unique_id = found.referenced_by != "name"
    is_observed = type(found).observe is not ResourceType.observe
    return has_unique_id and is_observed and not (regional_only and found.service == "identity")


async def _exists(record: Record, context: _ProbeContext) -> bool | None:
    try:
        return (
            await context.installation.catalog[record.implementation].observe(ReadContext(record, context))
            is not Health.GONE
        )
    except (CloudError, Unavailable, Failure):
        return None

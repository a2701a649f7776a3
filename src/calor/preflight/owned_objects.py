"""Collecting a stack's own objects and links, so that they are not reported as dependents outside the stack."""

from __future__ import annotations

import asyncio
import contextlib
from functools import partial

from calor.cloud.reading import UNREADABLE
from calor.engine.observer import Observer
from calor.model import Record
from calor.model.state import StoredSearch
from calor.plan.changes import Plan
from calor.plan.claims import HeldClaims
from calor.plan.context import PlanContext
from calor.preflight.quota.peak import handed_over
from calor.template.values import leaves
from calor.types.contract import ResourceType
from calor.types.search import Search
from calor.types.users import OwnedObjects


def recorded_objects(plan: Plan, context: PlanContext) -> OwnedObjects:
    own = OwnedObjects(context.catalog)
    for record in context.state.records.values():
        if record.origin.is_external or record.is_nested:
            continue
        if plan.will_remove(record) and plan.retains(record):
            own.released[record.physical_id or ""] = record
        else:
            _add(own, record, context.catalog.get(record.implementation), plan)
    if takers := [each for each in plan.changes.values() if each.notes and each.desired and not each.is_nested]:
        holdings = HeldClaims(context)
        for holder, claim in (pair for change in takers for pair in handed_over(change, plan, holdings)):
            own.handed_over[holder.id].add(claim.key[0])
            own.passed_on.add((holder.id, claim.key[-1]))
    return own


def _add(own: OwnedObjects, record: Record, type: ResourceType | None, plan: Plan) -> None:
    ids = {each for each in (record.physical_id, *record.notes.made.values()) if each}
    own.ids |= ids
    if plan.may_remove(record) and not plan.retains(record):
        own.going |= ids
    if type:
        own.services.add(type.service)
        if type.dependents:
            for add_ties in type.dependents.ties:
                add_ties(own, record)


async def add_unrecorded(own: OwnedObjects, observer: Observer) -> None:
    """Add the stack's snapshots, and any objects created by requests whose replies were lost."""
    root, intents = observer.state.root, list(observer.state.intents.values())
    if installation := observer.installation:
        store, blocking = installation.store, installation.runtime.blocking
        snapshots = await blocking(partial(store.where, store.snapshots, root_id=root.id))
        own.ids.update(id for each in snapshots for id in leaves(each.resources) if isinstance(id, str))
        abandoned = await blocking(partial(store.abandoned_intents, root.project_id, root.cloud_id))
        intents += [each for each in abandoned if each.root_id == root.id]

    async def search(given: StoredSearch, before: list[str]) -> None:
        with contextlib.suppress(*UNREADABLE):
            found = set(await Search.from_json(given).run(observer.cloud)).difference(before)
            own.ids |= found
            own.going |= found

    await asyncio.gather(*(search(each.search, each.matched_before) for each in intents))

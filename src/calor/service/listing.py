"""Listing a project's stacks. A change wakes all the project's open pages at once, so they share one read."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from weakref import WeakValueDictionary

from calor.engine.installation import Installation
from calor.service import views
from calor.service.batching import Batcher
from calor.service.failures import failures_in
from calor.store.queries import Page, StackFilter, list_stacks
from calor.store.store import Store
from calor.template.values import Json

_GATHER_S = 0.02


def _summaries(store: Store, project_ids: Collection[str]) -> dict[str, list[Json]]:
    (project_id,) = project_ids
    roots, failures = list_stacks(store, StackFilter(project_id), Page()), failures_in(store, project_id)
    return {project_id: [views.stack_summary(stack) | {"failure": failures.get(stack.id)} for stack in roots]}


class Listings:
    def __init__(self) -> None:
        # One for each project, so that a long list delays no other project's.
        self._batchers: WeakValueDictionary[str, Batcher[str, list[Json]]] = WeakValueDictionary()

    async def of(self, installation: Installation, project_id: str) -> list[Json]:
        new = Batcher(installation.runtime, partial(_summaries, installation.store), _GATHER_S)
        return await self._batchers.setdefault(project_id, new).get(project_id) or []

"""The lock on a stack in a shared state: a lease, which ends by itself if its holder dies."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from calor.changes.pipeline import Pipeline
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.sweeper import sweep
from calor.service.local.locks import Held, holder_note
from calor.service.local.state_choice import StateChoice
from calor.store.sealing import StoreError
from calor.store.shared.holding import Leased
from calor.store.shared.index import Place
from calor.store.shared.store import SharedStore
from calor.store.store import Overtaken
from calor.template.values import Json


class StackLease:
    def __init__(self, store: SharedStore, place: Place, choice: StateChoice, may_be_damaged: bool = False) -> None:
        self._store, self._place, self._choice, self._may_be_damaged = store, place, choice, may_be_damaged

    @contextmanager
    def holding(self, verb: str) -> Iterator[None]:
        name, choice = self._place.name, self._choice

        def take(wait_s: float) -> None:
            try:
                note = holder_note(verb, name)
                held.enter_context(self._store.holding(self._place, note, wait_s, self._may_be_damaged))
            except Leased as error:
                raise Held(name, error.holder) from None

        with ExitStack() as held:
            try:
                take(0)
            except Held as error:
                if not choice.wait_s:
                    raise
                choice.on_wait(error.as_waiting(choice.wait_s))
                take(choice.wait_s)
            yield

    def holder(self) -> Json | None:
        return self._store.holder_of(self._place)


def sweep_free_stacks(store: SharedStore, pipeline: Pipeline, runner: asyncio.Runner, but: str) -> None:
    """Run the sweeper on each stack of this cloud that it has work in, unless another command holds that stack."""
    for place in store.state.settings.strays.values():
        if place.cloud_id == pipeline.cloud_id and place.name != but:
            lease = StackLease(store, place, StateChoice())
            with suppress(Held, Overtaken, StoreError, CloudError, Unavailable), lease.holding("sweep"):
                runner.run(sweep(pipeline.installation, pipeline.cloud, cloud_id=place.cloud_id))

"""A record as a type's verbs see it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import cached_property
from typing import Protocol

from calor.cloud.client import Cloud
from calor.model import Record, State
from calor.resources.contract import Key
from calor.resources.search import Creation
from calor.runtime import Runtime
from calor.store.store import Store
from calor.template.values import Json, reveal

Maker = Callable[[Record, str, Callable[[str], Creation]], Awaitable[str]]


class Surroundings(Protocol):
    @property
    def cloud(self) -> Cloud: ...
    @property
    def runtime(self) -> Runtime: ...
    @property
    def state(self) -> State: ...
    @property
    def store(self) -> Store | None: ...


class RecordInstance:
    def __init__(
        self, record: Record, around: Surroundings, maker: Maker | None = None, spared: Collection[Key] = ()
    ) -> None:
        """Without a `maker` it is only for looking."""
        self._record, self._around, self._maker = record, around, maker
        self.cloud, self.runtime, self.spared = around.cloud, around.runtime, spared
        self.name, self.logical_name = record.physical_name, record.name
        self.data, self.scratch = record.data, record.scratch
        self.changed: Collection[str] = record.touched
        self.deletion_policy = record.deletion_policy

    @property
    def id(self) -> str | None:
        return self._record.physical_id

    @id.setter
    def id(self, value: str | None) -> None:
        self._record.physical_id = value

    @cached_property
    def props(self) -> Json:
        record = self._record
        plain: Json = reveal(record.properties if record.pending is None else record.pending)
        return plain

    @cached_property
    def old(self) -> Json:
        plain: Json = reveal(self._record.properties)
        return plain

    @property
    def metadata(self) -> Json:
        plain: Json = reveal(self._record.metadata)
        return plain

    @property
    def elapsed_s(self) -> float:
        return self.runtime.now() - self._record.started_at

    @property
    def made(self) -> Mapping[str, str]:
        return self._record.made

    async def make(self, key: str, creation: Callable[[str], Creation]) -> str:
        assert self._maker, "Only a verb that acts may make something"
        return await self._maker(self._record, key, creation)

    def forget(self, key: str) -> None:
        self._record.made.pop(key, None)

    async def software_config(self, id: str) -> Json | None:
        if len(id) != 36:
            return None
        state, store = self._around.state, self._around.store
        found = next((each for each in state.records.values() if each.physical_id == id), None)
        if found is None and store:
            found = await self.runtime.blocking(lambda: store.record_of(state.root.project_id, id))
        if found is None and store:
            alone = await self.runtime.blocking(lambda: store.get(store.software, id))
            return (
                alone.document
                if alone and (alone.kind, alone.project_id) == ("config", state.root.project_id)
                else None
            )
        return found.data.get("config") if found else None

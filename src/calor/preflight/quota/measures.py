"""Reading what a quota estimate needs from the cloud, such as a flavor's size.

As in planning, a pass notes what it lacks, that is fetched, and the pass runs again.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from collections.abc import Collection as Names
from typing import Any, TypeVar

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import Unavailable
from calor.cloud.reading import UNREADABLE, read_many, reason_of
from calor.engine.observer import Observer
from calor.plan.fixed_point import fixed_point
from calor.template.values import Value
from calor.types.usage import Limit, Limits, Probe

T = TypeVar("T")


class CloudMeasures:
    def __init__(self, cloud: Cloud, project_id: str, user_id: str, services: Mapping[str, Limits]) -> None:
        self.cloud, self.project_id, self.user_id, self.services = cloud, project_id, user_id, services
        self.failures: dict[str, str] = {}  # maps a service to the error from reading its objects
        # Maps (service, project) to the error from reading its limits.
        self.unread_limits: dict[tuple[str, str], str] = {}
        self.hidden: set[str] = set()  # names and ids that come from hidden values, and must be masked
        self._objects: dict[Collection, dict[str, Document | None]] = defaultdict(dict)
        self._limits: dict[tuple[str, str], dict[str, Limit]] = {}
        self._answers: dict[Probe[Any], Any] = {}
        # What the current pass has asked for and has not been read yet.
        self._missing: dict[Collection, set[str]] = defaultdict(set)
        self._missing_limits: dict[str, None] = {}
        self._missing_answers: dict[Probe[Any], None] = {}

    def object(self, api: Collection, id: Value) -> Document | None:
        if not isinstance(id, str) or not id:
            return None
        known = self._objects[api]
        if id not in known:
            self._missing[api].add(id)
        return known.get(id)

    def answer(self, probe: Probe[T]) -> T | None:
        if probe not in self._answers:
            self._missing_answers[probe] = None
        return self._answers.get(probe)

    def own_limits(self, service: str) -> Mapping[str, Limit]:
        if (service, "") not in self._limits:
            self._missing_limits[service] = None
        return self._limits.get((service, ""), {})

    def label(self, service: str) -> str:
        return self.services[service].label if service in self.services else service

    def shown(self, service: str, name: str) -> str:
        return self.services[service].shown(name, self.hidden) if service in self.services else name

    async def limits(self, service: str, project: str, wanted: Names[str] = ()) -> dict[str, Limit]:
        key = service, project
        if key not in self._limits:
            try:
                if service not in self.services:
                    raise Unavailable("no type says where to read it")
                self._limits[key] = await self.services[service].read(self.cloud, project or self.project_id, wanted)
            except UNREADABLE as error:
                self._limits[key], self.unread_limits[key] = {}, reason_of(error)
        return self._limits[key]

    async def settle(self, observer: Observer, work: Callable[[], T]) -> T:
        """Run `work` in a worker thread, fetch what it lacked, and repeat until it lacks nothing."""

        async def attempt() -> tuple[T, list[Awaitable[object]]]:
            result = await observer.in_thread(work)
            reads: list[Awaitable[object]] = [
                *(self._read(api, ids) for api, ids in self._missing.items()),
                *map(self._probe, self._missing_answers),
                *(self.limits(service, "") for service in self._missing_limits),
            ]
            self._missing.clear()
            self._missing_answers.clear()
            self._missing_limits.clear()
            return result, reads

        return await fixed_point(attempt, lambda reads: asyncio.gather(*reads))

    async def _read(self, api: Collection, ids: set[str]) -> None:
        self._objects[api].update(dict.fromkeys(ids))
        try:
            self._objects[api].update(await read_many(self.cloud, api, ids))
        except UNREADABLE as error:
            self.failures[api.service] = reason_of(error)

    async def _probe(self, probe: Probe[Any]) -> None:
        try:
            self._answers[probe] = await probe.read(self.cloud)
        except UNREADABLE as error:
            self._answers[probe], self.failures[probe.service] = probe.fallback, reason_of(error)

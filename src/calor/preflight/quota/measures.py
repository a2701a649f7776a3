"""What counting a plan's needs must learn from the cloud. As in planning, it notes its questions and runs again."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable
from collections.abc import Collection as Names
from typing import TypeVar

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document, neutron
from calor.cloud.errors import CloudError, UnknownUrl
from calor.preflight.quota.limits import STORAGE, Limit, read_limits
from calor.preflight.reading import UNREADABLE, read_many, reason_of
from calor.resources.neutron.security_group import OPEN_EGRESS
from calor.template.values import Value

T = TypeVar("T")
_FIRST_RULES = neutron("default_security_group_rules")


class Measures:
    def __init__(self, cloud: Cloud, project_id: str, user_id: str) -> None:
        self.cloud, self.project_id, self.user_id = cloud, project_id, user_id
        # Why a service's objects, or a project's limits in it, could not be read.
        self.failures: dict[str, str] = {}
        self.unread_limits: dict[tuple[str, str], str] = {}
        self.hidden: set[str] = set()  # names and ids that stand for a hidden value
        self._objects: dict[Collection, dict[str, Document | None]] = defaultdict(dict)
        self._missing: dict[Collection, set[str]] = defaultdict(set)
        self._limits: dict[tuple[str, str], dict[str, Limit]] = {}
        self._first_rules: list[Document] | None = None
        self._wants_first_rules = self._wants_volume_limits = False

    def object(self, api: Collection, id: Value) -> Document | None:
        if not isinstance(id, str) or not id:
            return None
        known = self._objects[api]
        if id not in known:
            self._missing[api].add(id)
        return known.get(id)

    def first_rules(self) -> list[Document]:
        """Those that a new security group is born with."""
        self._wants_first_rules = self._first_rules is None
        return self._first_rules or []

    def limits_volume_types(self) -> bool:
        self._wants_volume_limits = (STORAGE, "") not in self._limits
        return any(name.startswith(("volumes_", "gigabytes_")) for name in self._limits.get((STORAGE, ""), ()))

    async def limits(self, service: str, project: str, wanted: Names[str] = ()) -> dict[str, Limit]:
        key = service, project
        if key not in self._limits:
            try:
                self._limits[key] = await read_limits(self.cloud, service, project or self.project_id, wanted)
            except UNREADABLE as error:
                self._limits[key], self.unread_limits[key] = {}, reason_of(error)
        return self._limits[key]

    async def settle(self, work: Callable[[], T]) -> T:
        while True:
            result = await self.cloud.runtime.planning(self.project_id, work)
            reads = [
                *(self._read(api, ids) for api, ids in self._missing.items()),
                *([self._read_first_rules()] if self._wants_first_rules else ()),
                *([self.limits(STORAGE, "")] if self._wants_volume_limits else ()),
            ]
            if not reads:
                return result
            self._missing.clear()
            self._wants_first_rules = self._wants_volume_limits = False
            await asyncio.gather(*reads)

    async def _read(self, api: Collection, ids: set[str]) -> None:
        self._objects[api].update(dict.fromkeys(ids))
        try:
            self._objects[api].update(await read_many(self.cloud, api, ids))
        except UNREADABLE as error:
            self.failures[api.service] = reason_of(error)

    async def _read_first_rules(self) -> None:
        self._first_rules = OPEN_EGRESS  # These were fixed before Neutron had the call.
        try:
            listed = await _FIRST_RULES.list(self.cloud)
            self._first_rules = [each for each in listed if each["used_in_non_default_sg"]]
        except UNREADABLE as error:
            if not (isinstance(error, UnknownUrl) or (isinstance(error, CloudError) and error.status == 403)):
                self.failures[_FIRST_RULES.service] = reason_of(error)

"""Recognising a request that is sent again because its reply was lost.

The client gives the request an id, and the operation's id is derived from that. The database holds only one operation
with an id, so a request is accepted at most once, whichever nodes its copies reach.
"""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec import Struct

from calor.changes.errors import Conflict, Refused
from calor.engine.installation import Installation
from calor.model import Operation
from calor.template.values import Json

T = TypeVar("T")


class RequestKey(Struct, frozen=True):
    operation_id: str
    digest: str  # of the whole request

    @classmethod
    def of(cls, project_id: str, stack_name: str, request_id: str, request: Json) -> RequestKey:
        """This blocks, since a request can be large."""
        try:
            id = uuid.uuid5(uuid.UUID(request_id), json.dumps([project_id, stack_name]))
        except ValueError:
            raise Refused('The field "request_id" must be a UUID') from None
        return cls(str(id), hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest())

    def put_on(self, operation: Operation) -> None:
        operation.id, operation.request_digest = self.operation_id, self.digest


async def once(installation: Installation, key: RequestKey | None, accept: Callable[[], Awaitable[T]]) -> T | Operation:
    """Return the operation that an earlier copy of the request stored, or else call `accept`, which stores it."""
    if key is None:
        return await accept()
    if earlier := await _earlier(installation, key):
        return earlier
    try:
        return await accept()
    except Exception:
        # Another copy may have been accepted meanwhile, and that can make this one fail in any way.
        if earlier := await _earlier(installation, key):
            return earlier
        raise


async def _earlier(installation: Installation, key: RequestKey) -> Operation | None:
    store = installation.store
    found = await installation.runtime.blocking(partial(store.get, store.operations, key.operation_id))
    if found and found.request_digest != key.digest:
        raise Conflict('A different request with this "request_id" has been accepted. Give each request its own.')
    return found

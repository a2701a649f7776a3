"""What shared state needs from a store: named objects. Listings may be out of date, so they are only hints."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from typing import Protocol, TypeVar

from msgspec import Struct

from calor.runtime import Runtime
from calor.store.sealing import StoreError

T = TypeVar("T")
REQUESTS_AT_ONCE = 12
_FOR_RENEWALS = 2
_PATIENCE_S = 15
_SILENCE_S = (20, 120)  # for a first try, and for a later one, which a large object may need


class Transient(Exception):
    """A request failed in a way that may pass. If it was a write, it may have taken effect, or may do so later."""


class Found(Struct, frozen=True):
    body: bytes
    age_s: float  # by the store's own clock, so that the runners' clocks need not agree


class ObjectStore(Protocol):
    """Each method sends one request, and raises `Transient` or `StoreError`."""

    async def prepare(self) -> None:
        """Make the container or the table, if it is missing."""

    async def get(self, name: str) -> Found | None: ...
    async def put(self, name: str, body: bytes) -> None: ...

    async def create(self, name: str, body: bytes) -> bool:
        """Ask the store to write only if the name is free, and return False if it refuses. It may fail to refuse."""

    async def delete(self, name: str) -> None: ...
    async def names(self, prefix: str) -> list[str]: ...
    async def close(self) -> None: ...


def age_in(headers: Mapping[str, str]) -> float:
    """An object's age, from the headers of an HTTP reply."""
    try:
        now, written = (parsedate_to_datetime(headers[name]) for name in ("date", "last-modified"))
        return (now - written).total_seconds()
    except (KeyError, ValueError):
        raise StoreError("The store's replies lack a Date or Last-Modified header, which leases need") from None


class Objects:
    """An `ObjectStore` whose failed requests are repeated. `label` names it in messages."""

    def __init__(
        self, store: ObjectStore, label: str, runtime: Runtime, at_once: int = REQUESTS_AT_ONCE - _FOR_RENEWALS
    ) -> None:
        self._store, self.label, self.runtime = store, label, runtime
        self._slots = asyncio.Semaphore(at_once)

    @cached_property
    def for_renewals(self) -> Objects:
        """The same store with a queue of its own, so that reading many stacks does not cost a lease."""
        return Objects(self._store, self.label, self.runtime, _FOR_RENEWALS)

    async def _patiently(self, request: Callable[[], Awaitable[T]]) -> T:
        deadline = None
        for attempt in itertools.count():
            try:
                async with self._slots:
                    began = self.runtime.now()
                    async with asyncio.timeout(_SILENCE_S[bool(attempt)]):
                        return await request()
            except (Transient, TimeoutError) as error:
                deadline = deadline or began + _PATIENCE_S
                if attempt and self.runtime.now() > deadline:
                    raise StoreError(
                        f"The state in {self.label} cannot be reached: {str(error) or 'no reply'}"
                    ) from None
            except StoreError as error:
                raise StoreError(f"The state in {self.label} cannot be used: {error}") from None
            await asyncio.sleep(min(0.1 * 2**attempt, 2) * (0.5 + self.runtime.chance.random()))
        raise AssertionError

    async def prepare(self) -> None:
        await self._patiently(self._store.prepare)

    async def get(self, name: str) -> Found | None:
        return await self._patiently(partial(self._store.get, name))

    async def put(self, name: str, body: bytes) -> None:
        await self._patiently(partial(self._store.put, name, body))

    async def put_nonce(self, name: str) -> bytes:
        """Write a value that no other request has written, not even an earlier try of this one, and return it."""

        async def request() -> bytes:
            await self._store.put(name, nonce := self.runtime.new_id().encode())
            return nonce

        return await self._patiently(request)

    async def create(self, name: str, body: bytes) -> bool:
        tries = itertools.count()

        async def request() -> bool:
            is_first = not next(tries)
            if (is_made := await self._store.create(name, body)) or is_first:
                return is_made
            # An earlier try, whose reply was lost, may be what took the name.
            if (found := await self._store.get(name)) is None:
                raise Transient(f"it says that {name} exists, but does not return it")
            return found.body == body

        return await self._patiently(request)

    async def delete(self, name: str) -> None:
        await self._patiently(partial(self._store.delete, name))

    async def names(self, prefix: str) -> list[str]:
        return await self._patiently(partial(self._store.names, prefix))

    async def close(self) -> None:
        await self._store.close()

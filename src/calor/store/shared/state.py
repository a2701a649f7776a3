"""Opening a shared state, setting up a new one, and reading stacks from it without holding them."""

from __future__ import annotations

import asyncio
import hmac
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Set
from contextlib import contextmanager

import msgspec

from calor.store.sealing import Sealer
from calor.store.shared import probe
from calor.store.shared.documents import Document
from calor.store.shared.envelope import Damaged, Envelope
from calor.store.shared.holding import holder_at
from calor.store.shared.index import Entry, Index, Place, terms_in
from calor.store.shared.keys import HEADER, Header
from calor.store.shared.log import Log
from calor.store.shared.objects import Objects
from calor.store.shared.rows import Rows, from_parts
from calor.template.values import Json

# How long what was read of other stacks is used before it is read again.
_FRESH_S = 5


class Settings(msgspec.Struct, frozen=True):
    """What every command reads."""

    clouds: dict[str, bytes] = {}  # the table of known clouds
    strays: dict[str, Place] = {}  # the stacks that the sweeper has work in


class Copy(msgspec.Struct, frozen=True):
    """A stack's rows, as they were at `read_at`."""

    place: Place
    rows: Rows
    holder: Json | None
    read_at: float
    terms: Set[bytes] = frozenset()


class SharedState:
    def __init__(self, objects: Objects, key: bytes, lease_s: float) -> None:
        self.objects, self.key, self.lease_s, self.label = objects, key, lease_s, objects.label
        self.envelope, self._now = Envelope(key, objects.label), objects.runtime.now
        self.sealer = Sealer([hmac.digest(key, b"rows", "sha256")])
        self.settings_document = Document(self.log("settings/"), Settings, lease_s)
        self.index_document = Document(self.log("index/"), Index, lease_s)
        self.settings = Settings()
        self._index: Index = {}
        self._index_read_at = -math.inf
        self._copies: dict[Place, Copy] = {}
        self._reading, self._reading_index = asyncio.Lock(), asyncio.Lock()

    def log(self, prefix: str) -> Log:
        return Log(self.objects, self.envelope, prefix)

    @classmethod
    async def open(cls, objects: Objects, passphrase: str, may_create: bool, lease_s: float) -> SharedState | None:
        """Return None if the store has no state, and none may be created. Call `read_settings` next."""
        if found := await objects.get(HEADER):
            return cls(objects, Header.from_bytes(found.body, objects.label).unlock(passphrase, objects.label), lease_s)
        return (
            await cls._set_up(objects, passphrase, lease_s) if may_create or await objects.names("settings/") else None
        )

    @classmethod
    async def _set_up(cls, objects: Objects, passphrase: str, lease_s: float) -> SharedState:
        """Several commands may do this at once, or be killed while they do. So the header is agreed on in a log."""
        await objects.prepare()
        # The header encrypts its own secret, so its log has a key that everyone knows.
        agreed = Document(Log(objects, Envelope(bytes(32), objects.label), "header/"), Header, lease_s)
        is_used = any(await asyncio.gather(objects.names("settings/"), objects.names("stacks/")))
        if (header := await agreed.read_confirmed()) is None:
            if is_used:
                raise Damaged(objects.label, HEADER, is_missing=True)
            await probe.require_exclusion(objects)
            header = await agreed.confirm(lambda: Header.new(passphrase))
        state = cls(objects, header.unlock(passphrase, objects.label), lease_s)
        if not await objects.names("stacks/"):
            await asyncio.gather(state.settings_document.confirm(Settings), state.index_document.confirm(dict))
        await objects.put(HEADER, msgspec.json.encode(header))
        return state

    async def read_settings(self) -> Settings:
        self.settings = self.settings_document.required(await self.settings_document.read_confirmed())
        return self.settings

    async def change_settings(self, change: Callable[[Settings], Settings]) -> Settings:
        async def changed(old: Settings | None) -> Settings:
            return change(self.settings_document.required(old))

        self.settings = await self.settings_document.update(changed)
        return self.settings

    async def index(self) -> Index:
        async with self._reading_index:
            if self._now() > self._index_read_at + _FRESH_S:
                self._index = self.index_document.required(await self.index_document.read())
                self._index_read_at = self._now()
        return self._index

    async def change_index(self, change: Callable[[Index], Awaitable[Index]]) -> None:
        async with self._reading_index:
            self._index = await self.index_document.update(lambda old: change(self.index_document.required(old)))
            self._index_read_at = self._now()

    def forget_copies(self) -> None:
        self._copies, self._index_read_at = {}, -math.inf

    async def read_afresh(self) -> None:
        """Like `forget_copies`, and also for the reads that are under way, which may have begun too early."""
        async with self._reading, self._reading_index:
            self.forget_copies()

    async def copies(self, places: Iterable[Place]) -> list[Copy]:
        async with self._reading:
            known, oldest = self._copies, self._now() - _FRESH_S
            wanted = {each: known.get(each) for each in places}
            due = [place for place, copy in wanted.items() if copy is None or copy.read_at < oldest]
            read = await asyncio.gather(*map(self._read, due))
            # Date them from now, or the first of very many would be due again before the last was read.
            known.update({each.place: msgspec.structs.replace(each, read_at=self._now()) for each in read})
            return [known[each] for each in wanted]

    async def _read(self, place: Place) -> Copy:
        log = self.log(place.prefix)
        with advising(place):
            stored = await log.read(tip := await log.tip())
        rows = from_parts(stored.parts, self.label)
        return Copy(place, rows, holder_at(tip), 0, terms_in(rows))

    async def search(self, is_wanted: Callable[[Entry], bool]) -> list[Copy]:
        found = await self.copies(each.place for each in (await self.index()).values() if is_wanted(each))
        await asyncio.gather(*(self.require_absent(each.place) for each in found if not each.rows))
        return found

    async def require_absent(self, place: Place) -> None:
        """Call this on finding a log empty. If the index has the stack, then its objects have been lost."""
        entry, log = (await self.index()).get(place.prefix), self.log(place.prefix)
        # Read the log again, since the stack may have been created just now.
        if entry and not entry.is_open and not (await log.read(await log.tip())).parts:
            with advising(place):
                raise Damaged(self.label, place.prefix, is_missing=True)


@contextmanager
def advising(place: Place) -> Iterator[None]:
    """Add the way out to an error about a stack's damaged objects."""
    try:
        yield
    except Damaged as error:
        epoch, _, part = error.name.removeprefix(place.prefix).partition("/")
        restore = f"calor state restore {place.name}"
        if part == "end":
            advice = f"`{restore} {int(epoch)}` builds it again from its entries."
        elif part:
            advice = f"Put it back from a backup, or choose an earlier state from `calor state history {place.name}`."
        else:
            advice = f"Put it back from a backup, or give the stack up with `{restore} 0`."
        error.args = (f"{error} {advice}",)
        raise

"""Lists and maps that a service keeps beside an object and changes by calls of their own, such as a user's roles."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from collections.abc import Collection as Names
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import quote

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.template.values import Json
from calor.types.contract import Claim, Instance, ResourceType, Wait
from calor.types.differences import discreet, entries, is_due
from calor.types.fields import as_strings
from calor.types.notes import data_as
from calor.types.rest import ONCE_NOTED, RestType
from calor.types.schema import SHOW

# The notes have the keys of the entries that calor has added, by the property that states them.
_own_keys = data_as(dict[str, list[str]])


@dataclass(frozen=True)
class Links:
    """The entries of one property. Only those that the resource has put there are ever taken away.

    Entries are a map. A list's items are its keys, and have no values.
    """

    property: str
    # Other properties that decide the entries.
    follows: ClassVar[Sequence[str]] = ()

    def wanted(self, obj: Instance, props: Json) -> Json:
        given = props.get(self.property) or {}
        return as_strings(given) if isinstance(given, dict) else dict.fromkeys(given)

    async def present(self, obj: Instance) -> Json:
        raise NotImplementedError

    async def add(self, obj: Instance, entries: Json) -> None:
        raise NotImplementedError

    async def remove(self, obj: Instance, key: str) -> None:
        """May raise NotFound."""
        raise NotImplementedError

    def own(self, obj: Instance) -> list[str]:
        """Without a note, as after an adoption, they are the ones that its properties have."""
        return _own_keys(obj).setdefault(self.property, list(self.wanted(obj, obj.old)))

    def is_changed(self, obj: Instance) -> bool:
        return any(is_due(obj, name) for name in (self.property, *self.follows))

    async def drift(self, obj: Instance) -> Json:
        """Only of its own entries: there is no telling who added the others."""

        def spelt(values: Json, keys: Iterable[str]) -> list[str]:
            return [key if values[key] is None else f"{key}={values[key]}" for key in keys if key in values]

        wanted = self.wanted(obj, obj.props)
        try:
            present = await self.present(obj) if wanted else {}
        except NotFound:  # What they join is gone.
            present = {}
        keys = [key for key, value in wanted.items() if key not in present or present[key] != value]
        return entries(self.property, spelt(present, keys), spelt(wanted, keys))

    async def complete(self, obj: Instance, spare_existing: bool = False) -> Wait | None:
        """Add what is missing. With `spare_existing`, an entry that is already there stays somebody else's."""
        own, wanted = self.own(obj), self.wanted(obj, obj.props)
        present = await self.present(obj) if wanted else {}
        if new := [key for key in wanted if key not in own and not (spare_existing and key in present)]:
            own += new
            return ONCE_NOTED
        if missing := {key: value for key, value in wanted.items() if key not in present or present[key] != value}:
            await self.add(obj, missing)
        return None

    async def drop(self, obj: Instance, keys: Iterable[str]) -> None:
        own = self.own(obj)
        for key in [key for key in keys if key in own]:
            with contextlib.suppress(NotFound, UnknownUrl):  # A cloud that lacks the extension has no such entry.
                await self.remove(obj, key)
            own.remove(key)

    async def prune(self, obj: Instance) -> None:
        wanted = self.wanted(obj, obj.props)
        await self.drop(obj, [key for key in self.own(obj) if key not in wanted])


@dataclass(frozen=True)
class ByAction(Links):
    """A list that Nova or Cinder changes through an object's actions, each with one `field`."""

    api: Collection
    adding: str
    removing: str
    field: str
    listed: Callable[[Instance], Awaitable[Iterable[str]]]

    async def present(self, obj: Instance) -> Json:
        return dict.fromkeys(await self.listed(obj))

    async def add(self, obj: Instance, entries: Json) -> None:
        for key in entries:
            await call_on(obj, self.api, "POST", "action", {self.adding: {self.field: key}})

    async def remove(self, obj: Instance, key: str) -> None:
        # Asked to remove what is not there, the services do not always answer "not found".
        if key in await self.listed(obj):
            await call_on(obj, self.api, "POST", "action", {self.removing: {self.field: key}})


@dataclass(frozen=True)
class ExtraSpecs(Links):
    """The extra specs of a flavor or a volume type."""

    api: Collection
    path: str

    async def present(self, obj: Instance) -> Json:
        return dict((await call_on(obj, self.api, "GET", self.path))["extra_specs"])

    async def add(self, obj: Instance, entries: Json) -> None:
        await call_on(obj, self.api, "POST", self.path, {"extra_specs": entries})

    async def remove(self, obj: Instance, key: str) -> None:
        await call_on(obj, self.api, "DELETE", f"{self.path}/{quote(key, safe='')}")


async def call_on(obj: Instance, api: Collection, method: str, path: str, body: Json | None = None) -> Json:
    """A request to something beneath the object's URL."""
    return await obj.cloud.call(api.service, method, f"{api.url(obj.id or '')}/{path}", body, version=api.version) or {}


class LinkedType(RestType):
    """An object with links, which go when it goes."""

    links: ClassVar[Sequence[Links]] = ()

    async def link(self, obj: Instance, links: Iterable[Links]) -> Wait | None:
        for each in links:
            if wait := await each.complete(obj):
                return wait
            await each.prune(obj)
        return None

    async def create(self, obj: Instance) -> Wait | None:
        return await super().create(obj) or await self.link(obj, self.links)

    async def update(self, obj: Instance) -> Wait | None:
        return await super().update(obj) or await self.link(obj, (each for each in self.links if each.is_changed(obj)))

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return [*changed, *(each.property for each in self.links if any(name in changed for name in each.follows))]

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        for each in self.links:
            if obj.asks_about(each.property):
                drifted |= await each.drift(obj)
        return drifted


class LinksOnlyType(ResourceType):
    """Links between objects that it does not own. A link that was there before it is still there after it.

    The key of each of its claims ends with the link's key.
    """

    links: ClassVar[Links]
    attributes = {"show": SHOW}

    async def create(self, obj: Instance) -> Wait | None:
        if obj.id is None:
            obj.id, _own_keys(obj)[self.links.property] = obj.name, []
        return await self.update(obj)

    async def update(self, obj: Instance) -> Wait | None:
        wait = await self.links.complete(obj, spare_existing=True)
        if not wait:
            await self.links.prune(obj)
        return wait

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return [self.links.property]

    async def drift(self, obj: Instance) -> Json:
        return discreet(obj, await self.links.drift(obj))

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id:
            await self.links.drop(obj, [claim.key[-1]])
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            await self.links.drop(obj, self.links.own(obj))
        return None

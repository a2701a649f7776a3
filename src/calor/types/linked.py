"""Links: lists and maps that belong to an object but have their own API calls, such as a user's roles."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from collections.abc import Collection as Names
from typing import ClassVar
from urllib.parse import quote

from calor.classes import dataclass
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.template.values import Json
from calor.types.contract import Claim, Instance, ResourceType, Wait
from calor.types.differences import entries, hide_secrets, needs_update
from calor.types.fields import as_strings
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST, RestType
from calor.types.schema import SHOW

# For each property, `obj.data` stores the keys of the entries that calor added.
_own_keys = data_as(dict[str, list[str]])


@dataclass(frozen=True)
class Links:
    """Manages the entries of one property. It only ever removes entries that this resource added.

    Entries are handled as a map. For a list property, the items are the keys and the values are None.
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
        """Remove one entry. May raise NotFound."""
        raise NotImplementedError

    def own(self, obj: Instance) -> list[str]:
        """The keys that this resource added. If none are stored, as after adoption, assume those in `obj.old`."""
        return _own_keys(obj).setdefault(self.property, list(self.wanted(obj, obj.old)))

    def _ignores(self, obj: Instance, key: str) -> bool:
        return obj.ignores(key) if key in self.follows else obj.ignores(self.property, key)

    def _managed(self, obj: Instance) -> Json:
        return {key: value for key, value in self.wanted(obj, obj.props).items() if not self._ignores(obj, key)}

    def is_changed(self, obj: Instance) -> bool:
        return any(needs_update(obj, name) for name in (self.property, *self.follows))

    async def drift(self, obj: Instance) -> Json:
        """Report drift in the template's entries only. Other entries may belong to anyone."""

        def formatted(values: Json, keys: Iterable[str]) -> list[str]:
            return [key if values[key] is None else f"{key}={values[key]}" for key in keys if key in values]

        wanted = self._managed(obj)
        try:
            present = await self.present(obj) if wanted else {}
        except NotFound:  # The linked object was deleted.
            present = {}
        keys = [key for key, value in wanted.items() if key not in present or present[key] != value]
        return entries(self.property, formatted(present, keys), formatted(wanted, keys))

    async def complete(self, obj: Instance, spare_existing: bool = False) -> Wait | None:
        """Add the missing entries. With `spare_existing`, do not take ownership of entries that already exist."""
        own, wanted = self.own(obj), self._managed(obj)
        present = await self.present(obj) if wanted else {}
        if new := [key for key in wanted if key not in own and not (spare_existing and key in present)]:
            own += new
            return COMMIT_FIRST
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
        await self.drop(obj, [key for key in self.own(obj) if key not in wanted and not self._ignores(obj, key)])


@dataclass(frozen=True)
class ByAction(Links):
    """A list that Nova or Cinder changes through `POST .../action` requests, whose body has the entry in `field`."""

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
        # Check first: the services do not always answer 404 when asked to remove a missing entry.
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
    """Send a request to a path under the object's URL."""
    return await obj.cloud.call(api.service, method, f"{api.url(obj.id or '')}/{path}", body, version=api.version) or {}


class LinkedType(RestType):
    """A REST type with `Links` properties. The service removes the links when the object is deleted."""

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
    """A resource that only links existing objects, as a role assignment links a user and a role.

    Deleting it removes only the links that it added.

    If only one resource at a time can have a link, a subclass returns a `Claim` for it from `claims`. End `Claim.key`
    with the link's key in `links`, so that `release` can remove the link when another resource needs it.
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
        return hide_secrets(obj, await self.links.drift(obj))

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if obj.id:
            await self.links.drop(obj, [claim.key[-1]])
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            await self.links.drop(obj, self.links.own(obj))
        return None

"""A type's `dependents`: what the cloud deletes along with its objects, and what else uses them."""

from __future__ import annotations

import asyncio
import enum
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound, UnknownUrl
from calor.model import Record
from calor.types.reassignable import Reassignable
from calor.types.users import Consequence, Finder, Lookout, OwnedObjects, Records, Use

if TYPE_CHECKING:
    from calor.types.contract import Instance


class Standing(enum.Enum):
    """What a dependent is if no stack holds or retains it. One that a stack does is never destroyed along the way."""

    PART = "part"  # It came with the object, so it goes with it unmentioned.
    ADDITION = "addition"  # Someone added it to the object, and it is of no use without that. A plan warns of it.
    OBJECT = "object"  # It is something of its own, and goes only if a person has agreed to that.


@dataclass(frozen=True, slots=True)
class Dependent:
    kind: str  # for people, such as "subnet"
    id: str
    name: str | None = None
    standing: Standing = Standing.OBJECT
    # The ids under which a stack may hold it, if not only its own.
    known_as: tuple[str, ...] = ()
    # Makes it outlive the object, where the cloud allows that.
    spare: Callable[[], Awaitable[None]] | None = None
    # It goes along only if the resource that holds it has this key and value in its notes.
    if_noted: tuple[str, str] | None = None


async def referring(
    cloud: Cloud, api: Collection, field: str, id: str, kind: str, standing: Standing = Standing.OBJECT
) -> list[Dependent]:
    """The objects of a collection whose field holds an id. Reads for many objects share a request."""
    try:
        found = await api.having(cloud, field, id, is_filter=api.service == "network")
    except CloudError as error:
        # The cloud lacks that extension, or keeps it for administrators, so no stack of this user has such parts.
        if isinstance(error, NotFound | UnknownUrl) or (error.status == 403 and standing is Standing.PART):
            return []
        raise
    return [Dependent(kind, each[api.id_key], each.get("name"), standing) for each in found]


class Dependents:
    """Has none. The subclasses each declare one sort, and `|` joins them.

    The preflight checks ask all of it, and the gate asks `taken_along` again just before a deletion.
    """

    readers: tuple[Callable[[Instance], Awaitable[Sequence[Dependent]]], ...] = ()
    finders: tuple[Finder, ...] = ()
    ties: tuple[Callable[[OwnedObjects, Record], None], ...] = ()
    takings: tuple[Reassigns, ...] = ()

    def __or__(self, other: Dependents) -> Dependents:
        both = Dependents()
        both.readers, both.finders = self.readers + other.readers, self.finders + other.finders
        both.ties, both.takings = self.ties + other.ties, self.takings + other.takings
        return both

    async def taken_along(self, obj: Instance) -> Sequence[Dependent]:
        if len(self.readers) < 2:  # A task for each object would slow the deletion of a large stack.
            return await self.readers[0](obj) if self.readers else ()
        return [each for found in await asyncio.gather(*(read(obj) for read in self.readers)) for each in found]


NO_DEPENDENTS = Dependents()


class TakesAlong(Dependents):
    """The cloud deletes what `read` gives together with the object. It only reads, and `obj.props` may be empty."""

    def __init__(self, read: Callable[[Instance], Awaitable[Sequence[Dependent]]]) -> None:
        self.readers = (read,)


class UsedBy(Dependents):
    """`find` gives the outside users that block a deletion, or lose the object. Types that share it share its run."""

    def __init__(self, find: Finder) -> None:
        self.finders = (find,)


class ReferredBy(Dependents):
    """The objects of a collection whose `field` holds the object's id. `effect` is what deleting it means for them."""

    def __init__(
        self, api: Collection, field: str, effect: Consequence, kind: str = "", standing: Standing = Standing.OBJECT
    ) -> None:
        self._api, self._field, self._effect, self._standing = api, field, effect, standing
        self._kind = kind or (api.singular or "object").replace("_", " ")
        if effect is Consequence.DESTROYED:
            self.readers = (self._read,)
        else:
            self.finders = (self._find,)

    async def _read(self, obj: Instance) -> list[Dependent]:
        return await referring(obj.cloud, self._api, self._field, str(obj.id), self._kind, self._standing)

    async def _find(self, look: Lookout, records: Records) -> AsyncIterator[Use]:
        for record, user in await look.referring(self._api, self._field, records):
            if (id := user[self._api.id_key]) not in look.own.ids:
                yield Use(record, self._effect, self._kind, id, user.get("name"))


class Ties(Dependents):
    """`add` notes what a resource joins, such as a server and a volume, so that neither counts as an outside user."""

    def __init__(self, add: Callable[[OwnedObjects, Record], None]) -> None:
        self.ties = (add,)


class Reassigns(Dependents):
    """The type's claims on `what` would take the thing from another stack's resource that holds it.

    With `own_object_with`, the thing is the resource's own object, which it holds once it states that property.
    """

    def __init__(self, what: Reassignable, own_object_with: str | None = None, in_every_update: bool = False) -> None:
        self.what, self.own_object_with = what, own_object_with
        self.in_every_update = in_every_update  # whether it claims the thing anew, whichever property has changed
        self.takings = (self,)

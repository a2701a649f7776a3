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
    """How to treat a dependent that no stack owns or retains. One that a stack does is never deleted implicitly."""

    PART = "part"  # Created with the object, and deleted with it silently.
    ADDITION = "addition"  # Added to the object later and useless without it. Plans warn of its deletion.
    OBJECT = "object"  # An independent object, deleted only with the user's consent.


@dataclass(frozen=True, slots=True)
class Dependent:
    kind: str  # for messages, such as "subnet"
    id: str
    name: str | None = None
    standing: Standing = Standing.OBJECT
    # The ids under which a stack may have recorded the dependent, if its own id is not the only one.
    known_as: tuple[str, ...] = ()
    # A function that makes the dependent survive the deletion, if the cloud allows that.
    spare: Callable[[], Awaitable[None]] | None = None
    # If set, the dependent is deleted only when its owning resource has this key and value in its `data`.
    if_noted: tuple[str, str] | None = None


async def referring(
    cloud: Cloud, api: Collection, field: str, id: str, kind: str, standing: Standing = Standing.OBJECT
) -> list[Dependent]:
    """List the objects of a collection whose `field` equals `id`. Concurrent calls share one request."""
    try:
        found = await api.having(cloud, field, id, is_filter=api.service == "network")
    except CloudError as error:
        # The extension is missing or is for administrators only, so this user's stacks have no such objects.
        if isinstance(error, NotFound | UnknownUrl) or (error.status == 403 and standing is Standing.PART):
            return []
        raise
    return [Dependent(kind, each[api.id_key], each.get("name"), standing) for each in found]


class Dependents:
    """Declares a type's dependents. The base class has none; each subclass adds one sort, and `|` combines them.

    The preflight checks use every sort. The gate calls `taken_along` again just before a deletion.
    """

    readers: tuple[Callable[[Instance], Awaitable[Sequence[Dependent]]], ...] = ()
    finders: tuple[Finder, ...] = ()
    ties: tuple[Callable[[OwnedObjects, Record], None], ...] = ()
    reassignments: tuple[Reassigns, ...] = ()

    def __or__(self, other: Dependents) -> Dependents:
        both = Dependents()
        both.readers, both.finders = self.readers + other.readers, self.finders + other.finders
        both.ties, both.reassignments = self.ties + other.ties, self.reassignments + other.reassignments
        return both

    async def taken_along(self, obj: Instance) -> Sequence[Dependent]:
        if len(self.readers) < 2:  # A task for each object would slow the deletion of a large stack.
            return await self.readers[0](obj) if self.readers else ()
        return [each for found in await asyncio.gather(*(read(obj) for read in self.readers)) for each in found]


NO_DEPENDENTS = Dependents()


class TakesAlong(Dependents):
    """`read` lists what the cloud deletes with the object. It must change nothing, and `obj.props` may be empty."""

    def __init__(self, read: Callable[[Instance], Awaitable[Sequence[Dependent]]]) -> None:
        self.readers = (read,)


class UsedBy(Dependents):
    """`find` lists objects outside the stack that block a deletion or suffer from it. A shared finder runs once."""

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
    """`add` records objects that the resource links, such as a server and a volume, so neither is a dependent."""

    def __init__(self, add: Callable[[OwnedObjects, Record], None]) -> None:
        self.ties = (add,)


class Reassigns(Dependents):
    """Declares that claiming `what` would take it away from a resource of another stack.

    With `own_object_with`, the claimed thing is the resource's own object, claimed whenever that property is set.
    """

    def __init__(self, what: Reassignable, own_object_with: str | None = None, in_every_update: bool = False) -> None:
        self.what, self.own_object_with = what, own_object_with
        self.in_every_update = in_every_update  # True if every update reasserts the claim, whichever property changed
        self.reassignments = (self,)

"""A type's `dependents`: what the cloud deletes along with its objects, and what else uses them."""

from __future__ import annotations

import enum
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from calor.classes import dataclass
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound, UnknownUrl
from calor.model import Record
from calor.types.reassignable import Reassignable
from calor.types.users import Consequence, Finder, Lookout, OwnedObjects, Records, Use

if TYPE_CHECKING:
    from calor.cloud.client import Cloud
    from calor.types.contract import Instance


class Standing(enum.Enum):
    """How to treat a dependent that the cloud would delete along with an object, such as a network's subnet.

    This applies only if no stack owns or has retained the dependent. Otherwise it is never deleted implicitly.
    """

    PART = "part"  # Created with the object, and deleted with it silently.
    ADDITION = "addition"  # Added to the object later and useless without it. Plans warn of its deletion.
    OBJECT = "object"  # An independent object, deleted only with the user's consent.


@dataclass(frozen=True, slots=True)
class Dependent:
    kind: str  # for messages, such as "subnet"
    id: str
    name: str | None = None
    standing: Standing = Standing.OBJECT
    # Other ids that may stand for the dependent in a stack's records, such as a rule's security group's id.
    known_as: tuple[str, ...] = ()
    # A function that makes the dependent survive the deletion, if the cloud allows that.
    spare: Callable[[], Awaitable[None]] | None = None
    # A (key, value) pair. If set, the dependent counts as deleted with the object only if the resource that owns the
    # dependent has this entry in its `data`.
    if_noted: tuple[str, str] | None = None


async def referring(
    cloud: Cloud, api: Collection, field: str, id: str, kind: str, standing: Standing = Standing.OBJECT
) -> list[Dependent]:
    """List the objects of a collection whose `field` equals `id`. Concurrent calls share one request."""
    try:
        found = await api.having(cloud, field, id, is_filter=api.service == "network")
    except CloudError as error:
        # If the cloud lacks this API, or only administrators may use it, the user's stacks cannot have such objects.
        if isinstance(error, NotFound | UnknownUrl) or (error.status == 403 and standing is Standing.PART):
            return []
        raise
    return [Dependent(kind, each[api.id_key], each.get("name"), standing) for each in found]


class Dependents:
    """Declares how a type's objects relate to others. Each subclass declares one relation, and `|` combines them.

    The preflight checks use them all. Just before a deletion, `engine/gate.py` calls `taken_along` again.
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
        import asyncio  # Imported late, since checking a template needs no event loop.

        return [each for found in await asyncio.gather(*(read(obj) for read in self.readers)) for each in found]


NO_DEPENDENTS = Dependents()


class TakesAlong(Dependents):
    """`read` lists what the cloud deletes with the object. It must change nothing, and `obj.props` may be empty."""

    def __init__(self, read: Callable[[Instance], Awaitable[Sequence[Dependent]]]) -> None:
        self.readers = (read,)


class UsedBy(Dependents):
    """`find` lists objects outside the stack that would block a deletion or be harmed by it.

    If several types give the same `find` function, it runs only once.
    """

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
    """For a resource that links two objects, as an attachment links a server and a volume.

    `add` records the link, so that neither object is reported as an outside user of the other.
    """

    def __init__(self, add: Callable[[OwnedObjects, Record], None]) -> None:
        self.ties = (add,)


class Reassigns(Dependents):
    """For a type that can take something, such as a floating IP, away from a resource of another stack.

    Set `own_object_with` if the thing taken is the resource's own object. It names the property that does the taking,
    such as a floating IP's `port_id`.
    """

    def __init__(self, what: Reassignable, own_object_with: str | None = None, in_every_update: bool = False) -> None:
        self.what, self.own_object_with = what, own_object_with
        # True if every update takes the thing again, even an update of an unrelated property.
        self.in_every_update = in_every_update
        self.reassignments = (self,)

"""The objects that the cloud deletes along with another one, as a network's subnets."""

from __future__ import annotations

import enum
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, NotFound, UnknownUrl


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
        found = await api.having(cloud, field, id)
    except CloudError as error:
        # The cloud lacks that extension, or keeps it for administrators, so no stack of this user has such parts.
        if isinstance(error, NotFound | UnknownUrl) or (error.status == 403 and standing is Standing.PART):
            return []
        raise
    return [Dependent(kind, each[api.id_key], each.get("name"), standing) for each in found]

"""Reading many objects with few requests."""

import asyncio
from collections.abc import Collection as Ids

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError, Unavailable

# What a read can raise, including for a reply of an unexpected shape.
UNREADABLE = (CloudError, Unavailable, KeyError, TypeError, ValueError, AttributeError)
_LIST_FROM = 6


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, CloudError | Unavailable) else "its reply has an unexpected shape"


async def read_many(cloud: Cloud, api: Collection, ids: Ids[str]) -> dict[str, Document]:
    """The objects that exist among `ids`, keyed by id."""
    listed = await api.list(cloud) if len(ids) >= _LIST_FROM else []
    found = {each[api.id_key]: each for each in listed if each[api.id_key] in ids}
    # A list leaves out what is private, or another project's.
    rest = sorted(set(ids) - found.keys())
    singly = await asyncio.gather(*(api.get(cloud, id) for id in rest))
    return found | {id: each for id, each in zip(rest, singly, strict=True) if each}

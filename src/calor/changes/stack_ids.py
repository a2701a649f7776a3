"""Reserving the ids of a stack that is taken over from Heat, and of its nested stacks. These functions block."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from calor.changes.errors import Conflict, Refused
from calor.model import Stack
from calor.store import reserved_ids
from calor.store.store import Store
from calor.template.values import Json


def _nested_ids(given: Json) -> Iterator[str]:
    for entry in given["resources"].values():
        if "resources" in entry:
            yield entry["resource_id"]
            yield from _nested_ids(entry)


def _claims(data: Json) -> list[str]:
    """Return the ids to reserve: a stand-in for the root stack's id, and then the id of each nested stack.

    The root's credentials are stored before the root's own row. Until that row exists, the stand-in, which is derived
    from the root's id, keeps another request from using that id.
    """
    ids = [str(uuid.uuid5(uuid.NAMESPACE_OID, data["stack_id"])), *_nested_ids(data)]
    if len({data["stack_id"], *ids}) <= len(ids):
        raise Refused("Invalid adopt data: two stacks have the same id")
    return ids


@contextmanager
def _as_conflict() -> Iterator[None]:
    try:
        yield
    except reserved_ids.IdInOtherCloud:
        raise Conflict("A stack of another cloud has this stack's id. Give this cloud its own CALOR_HOME.") from None
    except reserved_ids.IdTaken:
        message = "An id of this stack, or of one that is nested in it, is in use by another stack here."
        raise Conflict(message) from None


def require_free(store: Store, root: Stack, data: Json, is_new: bool) -> None:
    with _as_conflict():
        reserved_ids.require_free(store, root, _claims(data), is_new)


def claim(store: Store, root: Stack, data: Json, is_new: bool) -> None:
    with _as_conflict():
        reserved_ids.reserve(store, root, _claims(data), is_new)

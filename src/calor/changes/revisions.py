"""Making the revision that a request asks for. Everything here blocks."""

from __future__ import annotations

from sqlalchemy import func, select

from calor.changes.errors import Refused
from calor.changes.request import PREVIOUS, CreateOrUpdate
from calor.engine.installation import Installation
from calor.model import COMPLETE, Revision, Stack
from calor.plan.annotations import PROTECT
from calor.store import tables
from calor.store.store import Store
from calor.template.bundle import Bundle

_TICK = 0.001
_REACHING = ("CREATE", "UPDATE", "ADOPT", "ROLLBACK", "RESTORE")


def revision_for(installation: Installation, request: CreateOrUpdate, root: Stack, user_name: str) -> Revision:
    store, number, base_id = installation.store, None, root.revision_id
    if request.revision is not None:
        number, base_id = _earlier(store, root, request.revision)
    base = store.get(store.revisions, base_id) if (request.existing or number) and base_id else None
    before = Bundle.from_json(base.bundle) if base else None
    template = request.template or (before and before.template)
    if not template:
        raise Refused("No template specified")
    bundle = Bundle(template, dict(request.files or {}), tuple(request.layers))
    if before:
        bundle = before.amended(bundle, request.cleared)
    tags = list(request.tags if request.tags is not None else base.tags if base else ())
    if request.tags is None:  # Neither a forgotten flag nor a rollback changes whether the stack is protected.
        tags = [tag for tag in tags if tag != PROTECT or tag in root.tags]
        tags += [PROTECT] if PROTECT in root.tags and PROTECT not in tags else []
    return Revision(
        id=installation.runtime.new_id(),
        root_id=root.id,
        created_at=next_moment(installation, root.id),
        user_name=user_name,
        bundle=bundle.to_json(),
        tags=tags,
        # As in Heat, these two outlast any update that does not name them.
        timeout_mins=request.timeout_mins or root.timeout_mins,
        rollback=root.rollback if request.rollback is None else request.rollback,
        returns_to=number,
    )


def next_moment(installation: Installation, root_id: str) -> float:
    """Revisions are numbered in order of time, so a clock that stands still or steps back must not reorder them."""
    with installation.store.transaction() as connection:
        last = connection.scalar(select(func.max(tables.revisions.c.created_at)).filter_by(root_id=root_id))
    return max(installation.runtime.now(), float(last or 0) + _TICK)


def revision_ids(store: Store, root: Stack) -> list[str]:
    """In the order of their numbers, which begin at 1."""
    c = tables.revisions.c
    with store.transaction() as connection:
        return list(connection.scalars(select(c.id).filter_by(root_id=root.id).order_by(c.created_at, c.id)))


def _earlier(store: Store, root: Stack, number: int) -> tuple[int, str]:
    """A revision's number and id. The previous one is the last that was reached, other than the present one."""
    ids = revision_ids(store, root)
    if number == PREVIOUS:
        reached = _reached(store, root)
        earlier = ids[: ids.index(root.revision_id or "")]
        number = max((index for index, id in enumerate(earlier, 1) if id in reached), default=0)
        if not number:
            raise Refused(f"Stack {root.name} has no earlier revision that was completed; see `calor history`.")
    if number > len(ids):
        raise Refused(f"Stack {root.name} has no revision {number}; its newest is {len(ids)}.")
    return number, ids[number - 1]


def _reached(store: Store, root: Stack) -> set[str | None]:
    """An operation's first event has its id, so the root's next ending is that operation's."""
    events, operations = tables.events.c, tables.operations.c
    own = select(events.id, events.action, events.status).filter_by(stack_id=root.id, is_of_stack=True)
    reached, aim = {root.good_revision_id}, None
    with store.transaction() as connection:
        aims = dict(connection.execute(select(operations.id, operations.revision_id).filter_by(root_id=root.id)).all())
        for id, action, status in connection.execute(own.order_by(events.sequence)):
            aim = aims.get(id, aim)
            if status == COMPLETE and action in _REACHING:
                reached.add(aim)
    return reached

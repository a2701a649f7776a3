"""Building the revision for a create or update request. These functions block on the database."""

from __future__ import annotations

from dataclasses import replace

from calor.changes.editing import Composition, edited
from calor.changes.errors import Refused
from calor.changes.request import PREVIOUS, CreateOrUpdate
from calor.changes.rules import is_partial
from calor.engine.installation import Installation
from calor.model import Revision, Stack
from calor.plan.annotations import PROTECT
from calor.store.revisions import newest_revision_time, reached_revisions, revision_ids
from calor.store.store import Store
from calor.template.bundle import Bundle
from calor.template.diagnostics import Diagnostic
from calor.template.hidden import NONE_HIDDEN

_TICK = 0.001


def starting_point(store: Store, request: CreateOrUpdate, root: Stack) -> tuple[Revision | None, int | None]:
    """Return the revision that a request builds on, if any, and its number if the request returns to it."""
    number, base_id = (None, root.revision_id) if request.revision is None else _earlier(store, root, request.revision)
    return store.get(store.revisions, base_id) if (request.existing or number) and base_id else None, number


def compose(installation: Installation, request: CreateOrUpdate, base: Revision | None) -> Composition:
    before = Bundle.from_json(base.bundle) if base else None
    if request.edit:
        ever_hidden = installation.store.hidden_values(base.root_id) if base else NONE_HIDDEN
        composition = edited(before, request.edit, ever_hidden, installation.limits)
    elif template := request.template or (before and before.template):
        bundle = Bundle(template, dict(request.files or {}), tuple(request.layers))
        composition = Composition(before.amended(bundle, request.cleared, installation.limits) if before else bundle)
    else:
        raise Refused("No template specified")
    if before and request.revision is not None:  # Return the nested stacks that were updated by themselves too.
        return replace(composition, bundle=replace(composition.bundle, overrides=before.overrides))
    return composition


def revision_for(
    installation: Installation, request: CreateOrUpdate, root: Stack, user_name: str
) -> tuple[Revision, Composition]:
    base, number = starting_point(installation.store, request, root)
    composition = compose(installation, request, base)
    tags = list(request.tags if request.tags is not None else base.tags if base else ())
    if request.tags is None:  # Without explicit tags, keep the stack's current protection, even in a rollback.
        tags = [tag for tag in tags if tag != PROTECT or tag in root.tags]
        tags += [PROTECT] if PROTECT in root.tags and PROTECT not in tags else []
    revision = Revision(
        id=installation.runtime.new_id(),
        root_id=root.id,
        created_at=next_revision_time(installation, root.id),
        user_name=user_name,
        bundle=composition.bundle.to_json(),
        tags=tags,
        # As in Heat, these two settings persist unless an update gives new values.
        timeout_mins=root.timeout_mins if request.timeout_mins is None else request.timeout_mins or None,
        rollback=root.rollback if request.rollback is None else request.rollback,
        returns_to=number,
    )
    return revision, composition


def next_revision_time(installation: Installation, root_id: str) -> float:
    """Return a time later than the newest revision's, even if the clock stepped back. Revisions sort by time."""
    last = newest_revision_time(installation.store, root_id)
    return max(installation.runtime.now(), float(last or 0) + _TICK)


def review_return(store: Store, root: Stack, number: int) -> list[Diagnostic]:
    if not is_partial(store, revision_ids(store, root)[number - 1]):
        return []
    message = f"Revision {number} was applied only in part. This plan applies all of it"
    return [Diagnostic("partial-revision", message, severity="warning")]


def _earlier(store: Store, root: Stack, number: int) -> tuple[int, str]:
    """Return a revision's number and id. `PREVIOUS` selects the last completed one before the current one."""
    ids = revision_ids(store, root)
    if number == PREVIOUS:
        reached = reached_revisions(store, root)
        earlier = ids[: ids.index(root.revision_id or "")]
        # Returning to a revision that was applied only in part would apply the rest of it.
        completed = (index for index in range(len(earlier), 0, -1) if earlier[index - 1] in reached)
        number = next((index for index in completed if not is_partial(store, earlier[index - 1])), 0)
        if not number:
            raise Refused(f"Stack {root.name} has no earlier revision that was completed; see its history.")
    if number > len(ids):
        raise Refused(f"Stack {root.name} has no revision {number}; its newest is {len(ids)}.")
    return number, ids[number - 1]

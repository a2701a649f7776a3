"""A stack's revisions: who asked for each and when, how it ended, and what it changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from calor.changes.errors import Refused
from calor.engine.installation import Installation
from calor.engine.secrets import secret_keys
from calor.model import Stack, timestamp
from calor.service.reports.applied_changes import changes_of
from calor.service.reports.revisions import Masking, Reader, RevisionInputs, differences
from calor.service.reports.subject import Subject
from calor.store.attempts import Attempt, attempt, openings
from calor.store.queries import family
from calor.store.revisions import revision_ids
from calor.store.store import Store
from calor.template.values import Json, secret_texts

_USUAL, _MOST = 20, 100


async def report(subject: Subject) -> Json:
    limit, before = whole_number(subject.query, "limit", _MOST) or _USUAL, whole_number(subject.query, "before", 10**9)
    work = partial(_history, subject.installation, subject.root, limit, before)
    return await subject.installation.runtime.planning(subject.root.project_id, work)


def whole_number(query: Mapping[str, str], name: str, most: int) -> int | None:
    if not (text := query.get(name)):
        return None
    if not (text.isascii() and text.isdecimal() and len(text) <= 10 and 1 <= int(text) <= most):
        raise Refused(f"`{name}` must be a whole number from 1 to {most}")
    return int(text)


def read_revisions(
    installation: Installation, root: Stack, ids: Sequence[str]
) -> tuple[dict[str, RevisionInputs], Masking]:
    """Read some revisions, and the current one too, since any value that it hides is masked in older ones."""
    store, reader = installation.store, Reader(installation.limits, secret_keys(installation.catalog))
    revisions = (store.get(store.revisions, id) for id in dict.fromkeys([*ids, root.revision_id]))
    asked = {revision.id: reader.read(revision) for revision in revisions if revision}
    stacks = family(store, root, installation.limits.nesting_depth, whole=True).values()
    stored = secret_texts([stack.parameters for stack in stacks])
    return asked, Masking(asked.values(), stored, store.hidden_values(root.id))


def _history(installation: Installation, root: Stack, limit: int, before: int | None) -> Json:
    store, ids = installation.store, revision_ids(installation.store, root)
    stop = len(ids) if before is None else min(before - 1, len(ids))
    start = max(stop - limit, 0)
    compared = ids[max(start - 1, 0) : stop]  # The one before this page is needed to show what changed.
    asked, masking = read_revisions(installation, root, compared)
    attempts, listed = _first_attempts(store, root, compared), []
    for index in range(start, stop):
        new, old = asked[ids[index]], asked[ids[index - 1]] if index else None
        revision, found = new.revision, attempts[ids[index]]
        follows_failure = bool(old and not attempts[old.revision.id].is_complete)
        listed.append(
            {
                "number": index + 1,
                "id": revision.id,
                "user": revision.user_name,
                "time": timestamp(revision.created_at),
                "operation": found.opening.id,
                "action": found.opening.action,
                "status": found.state,
                "reason": found.reason.text,
                "rollback": _rollback_after(store, found),
                "returns_to": revision.returns_to,
                "only": revision.only,
                "partial": revision.is_partial,
                "current": revision.id == root.revision_id,
                **differences(old, new, masking),
                "resources": changes_of(store, found, follows_failure),
            }
        )
    return {"stack": root.name, "total": len(ids), "revisions": listed}


def _first_attempts(store: Store, root: Stack, ids: Sequence[str]) -> dict[str | None, Attempt]:
    """Return the first operation of each revision. Later rollbacks and restores may use the revision again."""
    oldest = {each.revision_id: each for each in openings(store, root.id, revision_ids=ids)}
    return {id: attempt(store, opening) for id, opening in oldest.items()}


def _rollback_after(store: Store, found: Attempt) -> str | None:
    if found.is_complete:
        return None
    later = openings(store, found.opening.root_id, after=found.last, limit=1, newest_first=False)
    return next((attempt(store, each).state for each in later if each.action == "ROLLBACK"), None)

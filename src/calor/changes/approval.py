"""Holding a plan that is made afresh to the values that a person saw in an earlier one."""

import hashlib
import json
from collections.abc import Collection, Iterator

from calor.changes.errors import Conflict
from calor.model import spelled
from calor.plan.changes import Plan
from calor.preflight.overwrites import MADE_BY_HAND


def _details(plan: Plan, with_values: bool) -> Iterator[tuple[str, str]]:
    """A digest of each, and its words. They are taken from what is shown, so they say nothing of a secret."""
    for change in (each for each in plan if each.desired and each.record):
        address = spelled(change.address)
        found = [(note, f"`{address}` {note}") for note in change.notes if MADE_BY_HAND in note]
        for each in change.to_json()["properties"] if with_values else ():
            values = json.dumps([each["name"], each["old"], each["new"]], sort_keys=True, default=repr)
            found.append((values, f"`{address}` has another change of {each['name']}"))
        yield from ((hashlib.sha256(f"{address}\n{text}".encode()).hexdigest()[:24], words) for text, words in found)


def seen_in(plan: Plan) -> list[str]:
    return [digest for digest, _ in _details(plan, with_values=True)]


def require_seen(plan: Plan, seen: Collection[str], retries: bool = False) -> None:
    """A plan that `retries` starts from other values than were seen."""
    known = set(seen)
    if unseen := [words for digest, words in _details(plan, with_values=not retries) if digest not in known]:
        raise Conflict(f"Things have changed since this plan was made: {'; '.join(unseen[:10])}. Plan again.")

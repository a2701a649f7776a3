"""Checking that a new plan does no more than the earlier plan that a user approved."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator

from calor.changes.errors import OutdatedPlan
from calor.classes import dataclass
from calor.model import Bound, format_address
from calor.plan.bound import bound_of, excess_over_bound, finished_since
from calor.plan.changes import Plan
from calor.plan.findings import OutsideUser


@dataclass(frozen=True)
class Seen:
    """Stands in for an approval if a request has no plan. The request is refused if the stack has changed since."""

    after: str  # the id of the stack's last operation


@dataclass(frozen=True)
class Approval:
    after: str | None  # the id of the stack's last operation; None for a new stack
    bound: Bound
    seen: list[str]  # digests of the property changes and overwritten drift that the plan showed
    users: list[str]  # the affected objects outside the stack that the plan showed

    @classmethod
    def of(cls, plan: Plan, after: str | None) -> Approval:
        return cls(after, bound_of(plan), seen_in(plan), users_in(plan.findings.get("outside_users", ())))

    def require_covers(self, plan: Plan, name: str, after: str | None) -> None:
        """Raise `OutdatedPlan` if `plan` does anything that the approved plan did not show. This blocks."""
        if after != self.after:
            raise OutdatedPlan(f"Stack {name} was changed by someone else after the plan was made. Plan again.")
        if excess := excess_over_bound(plan, self.bound) or finished_since(plan, self.bound):
            more = ", ".join(excess[:10])
            raise OutdatedPlan(f"Stack {name} now needs more than the plan showed: {more}. Plan again.")
        require_seen(plan, self.seen, self.users)


def _details(plan: Plan, with_values: bool) -> Iterator[tuple[str, str]]:
    """Yield a digest and a description of each property change, overwritten manual change and existing object.

    The digests are computed after secrets are masked, so they reveal none.
    """
    for change in (each for each in plan if each.desired and (each.record or each.overwrites)):
        address = format_address(change.address)
        found = [(note, f"`{address}` {note}") for note in change.overwrites]
        if with_values and change.record:
            for each in change.to_json()["properties"]:
                values = json.dumps([each["name"], each["old"], each["new"]], sort_keys=True, default=repr)
                found.append((values, f"`{address}` has another change of {each['name']}"))
        yield from ((hashlib.sha256(f"{address}\n{text}".encode()).hexdigest()[:24], words) for text, words in found)
    for existing in plan.findings.get("existing_objects", ()):
        digest = hashlib.sha256(f"{existing['kind']}\n{existing['id']}".encode()).hexdigest()[:24]
        yield digest, f'the {existing["kind"]} "{existing["name"]}" exists already'


def seen_in(plan: Plan) -> list[str]:
    return [digest for digest, _ in _details(plan, with_values=True)]


def users_in(outside_users: Iterable[OutsideUser]) -> list[str]:
    return [f"{each['address']} {each['id']} {each['effect']}" for each in outside_users]


def require_seen(plan: Plan, seen: Collection[str], users: Collection[str], retries: bool = False) -> None:
    """Raise `OutdatedPlan` if the plan has a change, or harms an outside object, that the user was not shown.

    `retries` means that an earlier attempt applied part of the plan. Property values are then not compared, since that
    attempt has changed some of them.
    """
    known, known_users = set(seen), set(users)
    unseen = [words for digest, words in _details(plan, with_values=not retries) if digest not in known]
    harmed = [each for each in plan.findings.get("outside_users", ()) if each["effect"] not in ("blocks", "may block")]
    unseen += [
        f"{each['kind']} {each['id']} would be {each['effect']} by what happens to `{each['address']}`"
        for each, key in zip(harmed, users_in(harmed), strict=True)
        if key not in known_users
    ]
    if unseen:
        raise OutdatedPlan(f"Things have changed since this plan was made: {'; '.join(unseen[:10])}. Plan again.")

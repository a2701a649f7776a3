"""The failure behind a stack's status, which a rollback would otherwise hide. These functions block."""

from __future__ import annotations

from typing import Literal, TypedDict

from calor.model import Stack, Status, reasons
from calor.store.outcomes import Setback, setbacks
from calor.store.store import Store

FailureKind = Literal["failed", "timed-out", "cancelled"]
_KINDS: dict[reasons.ReasonKind, FailureKind] = {"timed-out": "timed-out", "aborted": "cancelled"}


class Failure(TypedDict):
    """The operation that failed or was stopped. `address` is empty if no resource is to blame."""

    action: str
    kind: FailureKind
    message: str
    address: str
    rollback: Status | None


def failure_of(store: Store, root: Stack) -> Failure | None:
    found = setbacks(store, id=root.id).get(root.id)
    return _failure(found) if found else None


def failures_in(store: Store, project_id: str) -> dict[str, Failure]:
    """The failures of a project's root stacks, by their ids."""
    return {id: _failure(each) for id, each in setbacks(store, project_id=project_id).items()}


def _failure(setback: Setback) -> Failure:
    reason = setback.reason or reasons.stack_cancelled(setback.action)
    return {
        "action": setback.action,
        "kind": _KINDS.get(reason.kind, "failed"),
        "message": reason.failure["message"],
        "address": "/".join(filter(None, (setback.address, *reason.failure.get("within", ())))),
        "rollback": setback.rollback,
    }

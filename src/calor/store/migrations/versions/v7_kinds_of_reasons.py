"""Add a machine-readable kind to each status reason, and to each parameter's origin.

Earlier releases stored only English text, so this migration parses the sentences that they wrote. No other part of
calor parses its own messages.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "7"
down_revision = "6"

Json = dict[str, Any]
_ROWS_AT_ONCE = 1000

_STACK_TRANSITION = re.compile(r"Stack [A-Z]+ (started|completed successfully)")
_STACK_CANCELLED = re.compile(r"Stack [A-Z]+ cancelled(\n.*)?", re.DOTALL)
_STACK_TIMED_OUT = re.compile(r"\w+ timed out")
_TIMED_OUT = re.compile(r"[A-Z]+ aborted \(timed out(?: while waiting for (.*))?\)", re.DOTALL)
_ABORTED = re.compile(r"[A-Z]+ aborted")
_HOOK = re.compile(r"(\w+ paused until )?Hook (\S+) is cleared")
_FROM_CLOUD = re.compile(r" \(HTTP (?P<status>\d{3})(?:, (?P<request>[^\s()]+))?\)")
_PLACED = re.compile(
    r" \((?P<file>[^()\n]+?)(?::(?P<line>\d{1,9}):(?P<column>\d{1,9}))?, in (?P<path>[^\n]+?)\)(?=; |$)", re.M
)
# calor's own messages were never longer than this. A user's reason for marking a resource unhealthy can be, and
# matching `_PLACED` against it would take quadratic time.
_LONGEST_MESSAGE = 4000
_EXITED = re.compile(r"Deployment exited with non-zero status code: (-?\d{1,9})\b")
_ORIGINS = {"the default in ": "default", "parameter_defaults in ": "parameter_defaults"}

_SHARED = ("action", "status", "reason")
_events = sa.table(
    "events",
    *map(sa.column, ("sequence", "name", "is_of_stack", "kind", *_SHARED)),
    sa.column("details", sa.JSON(none_as_null=True)),
)
_records = sa.table("records", *map(sa.column, ("id", "name", *_SHARED)), sa.column("body", sa.LargeBinary))
_stacks = sa.table(
    "stacks", *map(sa.column, ("id", "parent_id", "reason_kind", *_SHARED)), sa.column("body", sa.LargeBinary)
)


def upgrade() -> None:
    op.add_column("events", sa.Column("kind", sa.Text(), nullable=False, server_default="transition"))
    op.add_column("events", sa.Column("details", sa.JSON(none_as_null=True)))
    op.add_column("stacks", sa.Column("reason_kind", sa.Text(), nullable=False, server_default="transition"))
    connection, sealer = op.get_bind(), context.config.attributes["sealer"]
    # A failure reads `resources.NAME: cause`. To split that correctly, find the names that themselves contain ": ".
    with_colon = sa.select(_records.c.name).where(_records.c.name.contains(": ")).distinct()
    reader = _Reader(connection.scalars(with_colon).all())

    # Skip the routine status changes, which are nearly all events: the new column's default is right for them.
    text, action = _events.c.reason, sa.cast(_events.c.action, sa.Text)
    usual = ["state changed", "Stack " + action + " started", "Stack " + action + " completed successfully"]
    for rows in _pages(_events, "sequence", sa.or_(text.not_in(usual), _events.c.status == "FAILED")):
        found = ((row.sequence, *reader.read(row, row.is_of_stack)) for row in rows)
        _update(_events, "sequence", [{"key": key, "kind": kind, "details": details} for key, kind, details in found])

    for rows in _pages(_records, "id", _records.c.reason.not_in(["", "state changed"])):
        changes = []
        for row in rows:
            kind, details = reader.read(row, False)
            body = {**sealer.open(row.body), "reason_kind": kind, "reason_details": details}
            changes.append({"key": row.id, "body": sealer.seal(body)})
        _update(_records, "id", changes)

    for rows in _pages(_stacks, "id", sa.true()):
        changes = []
        for row in rows:
            body = sealer.open(row.body)
            for parameter in body.get("parameters", {}).values():
                parameter["origin_kind"] = _origin_kind(parameter["origin"])
            changes.append({"key": row.id, "reason_kind": reader.read(row, True)[0], "body": sealer.seal(body)})
        _update(_stacks, "id", changes)


def _pages(table: sa.TableClause, key: str, condition: sa.ColumnElement[bool]) -> Iterator[Sequence[sa.Row[Any]]]:
    query = sa.select(table).where(condition).order_by(table.c[key]).limit(_ROWS_AT_ONCE)
    rows = op.get_bind().execute(query).all()
    while rows:
        yield rows
        rows = op.get_bind().execute(query.where(table.c[key] > getattr(rows[-1], key))).all()


def _update(table: sa.TableClause, key: str, changes: list[Json]) -> None:
    op.get_bind().execute(sa.update(table).where(table.c[key] == sa.bindparam("key")), changes)


def _origin_kind(origin: str | None) -> str | None:
    if not origin:
        return None
    if origin == "the parent stack":
        return "parent"
    return next((kind for start, kind in _ORIGINS.items() if origin.startswith(start)), "given")


class _Reader:
    def __init__(self, names_with_colon: Sequence[str]) -> None:
        name = "|".join([*map(re.escape, sorted(names_with_colon, key=len, reverse=True)), ".+?"])
        self._step = re.compile(rf"resources\.({name})(?:(: )|\.(?=resources\.))")

    def read(self, row: sa.Row[Any], is_of_stack: bool) -> tuple[str, Json | None]:
        text = row.reason
        if row.status == "FAILED" and (found := self._of_failed_stack(text) if is_of_stack else _stopped(text)):
            return found
        if is_of_stack:
            return "transition" if not text or _STACK_TRANSITION.fullmatch(text) else "note", None
        # Test for a hook before a failure: a hook's event repeats the resource's last status, which may be FAILED.
        if hook := _HOOK.fullmatch(text):
            return "hook-reached" if hook[1] else "hook-cleared", {"hook": hook[2]}
        if row.status == "FAILED":
            names, cause = self._split(text)
            blame = {"action": row.action, "within": names[1:]} if names else {}
            return "failed", {"failure": _failure(cause) | blame}
        return _progress(text)

    def _of_failed_stack(self, text: str) -> tuple[str, Json | None]:
        if _STACK_TIMED_OUT.match(text):
            return "timed-out", None
        if _STACK_CANCELLED.fullmatch(text):
            return "aborted", None
        if blamed := re.match(r"Resource (\w+) failed: ", text):
            names, cause = self._split(text[blamed.end() :])
            if names:
                return "failed", {"failure": _failure(cause) | {"action": blamed[1], "within": names}}
        return "failed", {"failure": _failure(text)}

    def _split(self, text: str) -> tuple[list[str], str]:
        """`resources.a.resources.b: cause` as its names and its cause."""
        names, at = [], 0
        while step := self._step.match(text, at):
            names.append(step[1])
            at = step.end()
            if step[2]:
                return names, text[at:]
        return [], text


def _stopped(text: str) -> tuple[str, Json | None] | None:
    if late := _TIMED_OUT.fullmatch(text):
        return "timed-out", {"waits_for": late[1]} if late[1] else None
    return ("aborted", None) if _ABORTED.fullmatch(text) else None


def _progress(text: str) -> tuple[str, Json | None]:
    if text.startswith("Waiting for "):
        return "waiting", {"waits_for": text.removeprefix("Waiting for ")}
    if text.startswith("Moved from "):
        return "moved", {"moved_from": text.removeprefix("Moved from ").strip("`")}
    if text.startswith("Imported "):
        return "imported", None
    return "forgotten" if text.startswith("Forgotten: ") else "note", None


def _failure(text: str) -> Json:
    message = _FROM_CLOUD.sub("", text, count=1)
    failure: Json = {"message": message}
    if cloud := _FROM_CLOUD.search(text):
        failure["http_status"] = int(cloud["status"])
        if cloud["request"]:
            failure["request_id"] = cloud["request"]
    if exited := _EXITED.search(text):
        failure["exit_code"] = int(exited[1])
    if placed := _PLACED.search(message, 0, _LONGEST_MESSAGE):
        position = [int(placed["line"]), int(placed["column"])] if placed["line"] else None
        failure["place"] = {"file": placed["file"], "path": placed["path"], "position": position}
        failure["message_without_place"] = message[: placed.start()] + message[placed.end() :]
    return failure

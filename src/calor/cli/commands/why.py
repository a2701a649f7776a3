"""`calor why`: the first cause of a stack's failure, or what it waits for."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from calor.cli.backends import open_backend
from calor.cli.terminal import Line, Styled, Terminal, table, text_lines
from calor.cli.views.diagnostics import nearby
from calor.cli.views.stacks import status
from calor.template.values import Json

_STDERR_LINES = 20
_QUOTED_COLUMNS = 140


def run(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        found = backend.report(args.name, "why")
        # A stack stays IN_PROGRESS if the command that was changing it died. `show` detects that from the stack's lock.
        is_busy = found["status"].endswith("_IN_PROGRESS")
        found["interrupted"] = is_busy and backend.show(args.name)["interrupted"]
    terminal.result(found, _lines(found))


def _lines(found: Json) -> Iterator[Line]:
    heading: Line = [f"Stack {found['stack']}: ", status(found["status"])]
    if not found["causes"]:
        yield [*heading, ". Nothing has failed, and nothing is waiting."]
        return
    yield heading
    if found["interrupted"]:
        yield ["Its command died, so nothing is running. The same command carries on."]
    yield from ([Styled(line, "yellow")] for line in found["service"])
    if found["service"] and found["status"].endswith("_FAILED"):
        yield [f"To go back to an earlier revision: `calor rollback {found['stack']}`"]
    told = set()
    for index, cause in enumerate(found["causes"]):
        label = "Waiting" if cause["waiting"] else "In the rollback" if cause["during"] == "ROLLBACK" else None
        label = label or ("Also failed" if index else "First cause")
        subject = f"{cause['address']} ({cause['type']})" if cause["address"] else "the stack itself"
        title: Line = [Styled(f"{label}: {subject}", "bold"), " ", status(cause["status"])]
        # Print identical details only once, since many members of a group often fail for the same reason.
        if (key := tuple(cause[part] for part in ("message", "file", "path", "stderr"))) in told:
            yield [*title, ", in the same way"]
        else:
            yield from ([], title, *_details(cause))
            told.add(key)
    if found["more"]:
        yield from ([], [f"And {found['more']:,} more; see `calor show {found['stack']}`."])


def _details(cause: Json) -> Iterator[Line]:
    yield from (["  ", line] for line in text_lines(nearby(cause["message"])))
    if cause["file"] or cause["path"]:
        yield ["  ", ", in ".join(filter(None, (_position(cause, cause["column"]), cause["path"])))]
    if text := cause["text"]:
        cut = text if len(text) <= _QUOTED_COLUMNS else text[:_QUOTED_COLUMNS] + "..."
        yield [Styled(f"  {cause['line']} | ", "dim"), cut.expandtabs(4)]
    rows = [("inside", f"{each['address']}{_holder_place(each)}") for each in reversed(cause["via"])]
    answer = ", ".join(filter(None, (cause["http_status"] and f"HTTP {cause['http_status']}", cause["request_id"])))
    rows += [("request", answer)] if answer else []
    rows += [("since", f"{cause['since']} ({_duration(cause['elapsed_s'])})")] if cause["waiting"] else []
    rows += [("gives up", cause["until"])] if cause.get("until") else []
    rows += [("exit code", str(cause["exit_code"]))] if cause["exit_code"] is not None else []
    lines = text_lines(cause["stderr"]) if cause["stderr"] else []
    if len(lines) > _STDERR_LINES:
        lines = ["... (--format json has more)", *lines[-_STDERR_LINES:]]
    rows += [("" if index else "stderr", line) for index, line in enumerate(lines)]
    yield from table([[Styled(word, "dim"), text] for word, text in rows], "  ")


def _position(place: Json, column: int | None = None) -> str:
    return ":".join(str(part) for part in (nearby(place["file"] or ""), place["line"], column) if part)


def _holder_place(holder: Json) -> str:
    if not holder["file"]:
        return ""
    return f", at {_position(holder)}" + ("" if holder["line"] else f", in {holder['path']}")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min"
        if minutes >= 60
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )

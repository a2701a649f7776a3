"""`calor history`: a stack's revisions, oldest first."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from calor.cli.backends import open_backend
from calor.cli.terminal import Line, Styled, Terminal, counted, some, table
from calor.cli.views.diagnostics import nearby
from calor.cli.views.stacks import status
from calor.template.values import MASK, Json, Value

_NAMES_SHOWN = 8
_COLUMNS = 60
_DONE = {"create": "created", "update": "updated", "replace": "replaced", "delete": "deleted", "move": "moved"}
_DONE |= {"import": "imported", "adopt": "adopted", "forget": "forgotten"}


def run(args: Namespace, terminal: Terminal) -> None:
    with open_backend(args) as backend:
        page = {name: str(value) for name in ("limit", "before") if (value := getattr(args, name)) is not None}
        history = backend.report(args.name, "history", **page)
    terminal.result(history, _lines(history))


def _lines(history: Json) -> Iterator[Line]:
    revisions = history["revisions"]
    if not revisions:
        yield [f"Stack {history['stack']} has no such revisions; it has {history['total']:,}."]
    elif earlier := revisions[0]["number"] - 1:
        yield from (
            [Styled(f"Not shown: {counted(earlier, 'earlier revision')}; add --before {earlier + 1}.", "dim")],
            [],
        )
    for index, revision in enumerate(revisions):
        yield from [[]] if index else []
        yield _heading(revision)
        yield from table([[Styled(word, "dim"), text] for word, text in _changes(revision)], "    ")


def _heading(revision: Json) -> Line:
    remarks = [
        revision["returns_to"] and f"back to {revision['returns_to']}",
        revision.get("only") and f"only {', '.join(revision['only'])}",
        revision["rollback"] and f"then {revision['rollback']}",
        revision["current"] and "current",
    ]
    number, said = Styled(f"{revision['number']:<3}", "bold"), ", ".join(filter(None, remarks))
    who = f" {revision['time']}  {revision['user'] or 'unknown'}  "
    return [number, who, status(revision["status"]), f"  ({said})" if said else ""]


def _changes(revision: Json) -> Iterator[tuple[str, str]]:
    if revision["status"].endswith("_FAILED"):
        yield "reason", nearby(" ".join(revision["reason"].split()))
    for each in revision["parameters"]:
        yield "default" if each["nested"] else "parameter", f"{each['name']}: {_change(each)}"
    if revision["files"]:
        yield "files", some([nearby(name) for name in revision["files"]], _NAMES_SHOWN)
    tags = [f"{sign}{tag}" for sign, key in (("+", "added"), ("-", "removed")) for tag in revision["tags"][key]]
    if tags:
        yield "tags", " ".join(tags)
    for each in revision["settings"]:
        yield "setting", f"{each['name']}: {_change(each)}"
    done: dict[str, list[str]] = defaultdict(list)
    for each in revision["resources"]:
        origin, copy = f"{each['from']} → " if "from" in each else "", " (old copy)" * each.get("old_copy", False)
        done[_DONE.get(each["action"], each["action"])].append(origin + each["address"] + copy)
    yield from ((word, some(addresses, _NAMES_SHOWN)) for word, addresses in done.items())


def _change(item: Json) -> str:
    old, new = item["old"], item["new"]
    return _value(new) if old is None else f"{_value(old)} → {'(gone)' if new is None else _value(new)}"


def _value(value: Value) -> str:
    text = MASK if value == MASK else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _COLUMNS else text[: _COLUMNS - 3] + "..."

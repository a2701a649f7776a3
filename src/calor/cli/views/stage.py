"""What became of each stack of a stage."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from calor.cli.terminal import Line, Styled, some, table, text_lines
from calor.cli.views.diagnostics import diagnostic_lines
from calor.cli.views.links import as_code, linked_plan_markdown
from calor.cli.views.plan import summary_lines
from calor.cli.views.stacks import status
from calor.template.values import Json

_RESULTS = {
    "not-begun": Styled("not begun", "yellow"),
    "planned": Styled("planned", "dim"),
    "compared": Styled("compared", "dim"),
    "done": Styled("done", "green"),
    "done-before": Styled("done earlier", "green"),
    "absent": Styled("does not exist", "dim"),
    "not-approved": Styled("not approved", "red"),
    "failed": Styled("failed", "red"),
    "stopped": Styled("stopped", "yellow"),
}
_MOST_CHARACTERS = 64_000  # GitHub refuses a comment of more than 65,536.
_MOST_ROWS = 100


def plain(line: Line) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in line)


def _remark(entry: Json) -> Styled:
    if entry.get("stack"):
        return status(entry["stack"]["status"])
    if entry["result"] == "planned":
        return Styled(" ".join(map(plain, summary_lines(entry["plan"]))), "")
    return Styled("", "")


def result_lines(stage: str, entries: Sequence[Json]) -> Iterator[Line]:
    yield [Styled(f"Stage {stage}", "bold")]
    yield from table([[each["address"], _RESULTS[each["result"]], _remark(each)] for each in entries], "  ")


def unlisted_text(names: Sequence[str]) -> str:
    return f"The project file does not have {some([f'`{each}`' for each in names], 20)}, which will stay in the cloud."


def stage_markdown(stage: str, entries: Sequence[Json], error: Json | None = None, unlisted: Sequence[str] = ()) -> str:
    """One comment for the whole stage. `error` is the document of the error that ended the planning."""
    rows = [f"| `{each['address']}` | {_remark(each).text or _RESULTS[each['result']].text} |" for each in entries]
    more = [f"| and {len(rows) - _MOST_ROWS:,} more | |"] * bool(rows[_MOST_ROWS:])
    parts = [f"## Plan for stage `{stage}`\n"]
    parts += ["\n".join(["| Stack | Plan |", "| --- | --- |", *rows[:_MOST_ROWS], *more, ""])] * bool(rows)
    parts += [f"**Warning:** {unlisted_text(unlisted)}\n"] if unlisted else []
    parts += [error_markdown(error)] if error else []
    plans = [linked_plan_markdown(each["plan"]) for each in entries if each["result"] == "planned"]
    room = _MOST_CHARACTERS - sum(len(each) + 1 for each in parts)
    # The short plans stay whole, and the others share what is left.
    for left, index in enumerate(sorted(range(len(plans)), key=lambda index: len(plans[index]))):
        plans[index] = _shortened(plans[index], room // (len(plans) - left) - 1)
        room -= len(plans[index]) + 1
    return "\n".join([*parts, *filter(None, plans)])


def error_markdown(error: Json) -> str:
    lines = [*map(plain, diagnostic_lines(error.get("diagnostics", ()))), *text_lines(error["error"]["message"])]
    return f"**There is no whole plan:**\n\n{as_code(lines if len(lines) <= 60 else [*lines[:58], '...', lines[-1]])}"


def _shortened(markdown: str, most: int) -> str:
    if len(markdown) <= most:
        return markdown
    note, kept, size, fence = "\nThe rest is left out; `calor plan` shows it all.\n", list[str](), 0, ""
    for line in markdown.splitlines():
        ticks = found[0] if (found := re.match("`{3,}", line)) else ""
        after = ("" if line == fence else fence) if fence else ticks
        if (size := size + len(line) + 1) + len(after) + 1 + len(note) > most:
            break
        kept.append(line)
        fence = after
    return "\n".join([*kept, *[fence] * bool(fence), note]) if kept else ""

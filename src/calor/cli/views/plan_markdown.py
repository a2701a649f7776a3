"""A plan for a pull request, in GitHub's Markdown. Users' text appears only as code, so it cannot add markup."""

from __future__ import annotations

import re
from collections.abc import Iterable

from calor.cli.terminal import Line, printable
from calor.cli.views.diagnostics import diagnostic_lines
from calor.cli.views.plan import body_lines, summary_lines
from calor.template.values import Json

# GitHub refuses a comment of more than 65,536 characters.
_MOST_BODY, _MOST_DIAGNOSTICS, _MOST_LOSSES = 45_000, 8_000, 20


def plan_markdown(plan: Json) -> str:
    parts = [f"### Plan to {plan['action']} stack {_code(plan['stack'])} in {_code(plan['cloud'])}"]
    problems = [_fenced(_texts(diagnostic_lines(plan["diagnostics"])), "text", _MOST_DIAGNOSTICS)]
    # What has an error is planned by guesswork, so no change or harm of such a plan is shown.
    if any(each["severity"] == "error" for each in plan["diagnostics"]):
        return "\n\n".join([*parts, *problems]) + "\n"
    parts.append(f"**{' '.join(_texts(summary_lines(plan)))}**")
    if losing := [change for change in plan["changes"] if change["loses"]]:
        listed = [f"> - {_code(change['address'])}: {change['loses']}" for change in losing[:_MOST_LOSSES]]
        more = [f"> - and {len(losing) - _MOST_LOSSES:,} more"] * (len(losing) > _MOST_LOSSES)
        parts.append("\n".join(["> [!CAUTION]", "> This can destroy data:", *listed, *more]))
    if plan["diagnostics"]:
        parts += problems
    body = _texts(body_lines(plan))
    if (
        sum(len(line) + 2 for line in body) > _MOST_BODY
    ):  # Changes and rules matter more than new resources' properties.
        body = _texts(body_lines(plan, is_brief=True))
    if body:
        parts.append(_fenced(list(map(_signed, body)), "diff", _MOST_BODY))
    return "\n\n".join(parts) + "\n"


def _signed(line: str) -> str:
    """GitHub colours a line of a diff block by the sign in its first column."""
    return re.sub(r"^( +)([-+] )(?=rule: )", r"\2\1", re.sub(r"^  ([-+!~>] )", r"\1  ", line))


def _texts(lines: Iterable[Line]) -> list[str]:
    return [printable("".join(part if isinstance(part, str) else part.text for part in line)) for line in lines]


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = printable(text[:300])
    ticks, pad = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _fenced(lines: list[str], language: str, most: int) -> str:
    text = "\n".join(lines).strip("\n")
    if len(text) > most:
        kept = text[:most].rpartition("\n")[0]
        text = f"{kept}\n... and {text.count(chr(10)) - kept.count(chr(10)):,} more lines; `calor plan` shows them all"
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"

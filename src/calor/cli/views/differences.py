"""A value's change: on one line if it is short, and otherwise as a diff."""

from __future__ import annotations

import json
from collections.abc import Iterator

from calor.cli.terminal import Line, Styled, counted
from calor.cli.views.properties import INLINE_COLUMNS, formatted, is_unknown, shortened
from calor.template.values import MASK, Value, leaves

_DIFF_LINES = 24
_DIFF_COLUMNS = 110


def difference_lines(indent: str, name: str, old: Value, new: Value, remark: Styled) -> Iterator[Line]:
    after: Line = ["  ", remark] if remark.text else []
    if old == new != MASK and MASK in leaves(new):
        yield [indent, f"{name}: differs only in a masked value", *after]
        return
    is_comparable = old != new and not any(each in (None, MASK) or is_unknown(each) for each in (old, new))
    is_long = len(formatted(old) + formatted(new)) > INLINE_COLUMNS
    diff = _diff(_as_lines(old), _as_lines(new)) if is_comparable and is_long else []
    if not diff:
        yield [indent, f"{name}: {shortened(old)} → {shortened(new)}", *after]
        return
    yield [indent, f"{name}:", *after]
    for line in diff[:_DIFF_LINES]:
        yield [indent, "  ", Styled(line, {"+": "green", "-": "red"}.get(line[0], "dim"))]
    if left := len(diff[_DIFF_LINES:]):
        yield [indent, Styled(f"  ... {counted(left, 'more line')}; --format json has all of it", "dim")]


def _as_lines(value: Value) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    # Long lines are cut into pieces, so that a change near the end of one is seen.
    return [
        line[at : at + _DIFF_COLUMNS] for line in text.split("\n") for at in range(0, len(line) or 1, _DIFF_COLUMNS)
    ]


def _diff(old: list[str], new: list[str]) -> list[str]:
    import difflib

    lines = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]

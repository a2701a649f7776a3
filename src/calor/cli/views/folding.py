"""Merging numbered resources that are alike into one row, such as `web/{0..49}/server`."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from calor.cli.views.properties import ranges
from calor.template.values import Json

_FOLD_FROM = 4
_NUMBER = r"(0|[1-9][0-9]{0,8})"
# A group member's index, or else the last number in a name.
_NUMBERED = re.compile(rf"(.*/){_NUMBER}(/.*|)"), re.compile(rf"(.*[^0-9]){_NUMBER}([^0-9]*)")


class Row(NamedTuple):
    label: str
    members: dict[int, Json]  # keyed by number

    @property
    def first(self) -> Json:
        return next(iter(self.members.values()))


def folded(items: Sequence[Json], field: str, may_differ: Sequence[str] = ()) -> list[Row]:
    """`field` has an item's address. `may_differ` has the other keys that need not be equal within a row."""
    alike: dict[tuple[str, str, str], list[tuple[int, Json]]] = {}
    for item in items:
        found = next(filter(None, (pattern.fullmatch(item[field]) for pattern in _NUMBERED)), None)
        before, number, after = found.groups() if found else (item[field], "-1", "")
        rest = {key: value for key, value in item.items() if key != field and key not in may_differ}
        alike.setdefault((before, after, _of_any_member(rest, before, int(number))), []).append((int(number), item))
    rows: dict[int, Row] = {}
    for (before, after, _), members in alike.items():
        numbers = sorted({number for number, _ in members})
        if len(numbers) == len(members) >= _FOLD_FROM:
            general = dict(members)
            if after.startswith("/") or before.endswith("/"):
                general = {number: json.loads(_of_any_member(item, before, number)) for number, item in members}
            rows[id(members[0][1])] = Row(f"{before}{{{ranges(numbers)}}}{after}", general)
        else:
            rows.update({id(item): Row(item[field], {number: item}) for number, item in members})
    return [rows[id(item)] for item in items if id(item) in rows]


def _of_any_member(item: Json, before: str, number: int) -> str:
    # An item may mention another resource of the same group member, such as `web/3/port`. Replace the number with `*`,
    # or no two members would compare equal.
    return json.dumps(item).replace(f"`{before}{number}/", f"`{before}*/")

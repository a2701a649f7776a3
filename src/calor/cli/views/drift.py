"""Objects that differ from their records."""

from collections import Counter
from collections.abc import Iterator, Sequence

from calor.cli.terminal import Line, Styled, table
from calor.cli.views.properties import as_written
from calor.template.values import Json

_STATES = {"changed": ("~", "cyan"), "gone": ("-", "red"), "broken": ("!", "red"), "unknown": ("?", "yellow")}
_DETAIL = " " * 6


def _property_lines(found: Json) -> Iterator[Line]:
    name, recorded, actual = found["name"], found["recorded"], found["actual"]
    if found["partial"]:
        yield [_DETAIL, f"{name}:"]
        for sign, colour, listed in (("-", "red", recorded), ("+", "green", actual)):
            for entry in listed if isinstance(listed, list) else [listed]:
                yield [_DETAIL, Styled(f"  {sign} {entry if isinstance(entry, str) else as_written(entry)}", colour)]
        return
    remark = [] if found["repairable"] else [Styled("  cannot be put back in place", "yellow")]
    yield [_DETAIL, f"{name}: {as_written(recorded)} → {as_written(actual)}", *remark]


def _rule_lines(found: Json, rules: Json) -> Iterator[Line]:
    yield [_DETAIL, f"{found['name']}:"]
    # Neither is green: an added rule lets in what the template does not.
    for way, sign, colour in (("removed", "-", "yellow"), ("added", "+", "red")):
        for rule in rules[way]:
            yield [_DETAIL, Styled(f"  {sign} {rule['text']}", colour)]


def finding_lines(found: Sequence[Json]) -> Iterator[Line]:
    marks = (Styled(f"{_STATES[each['state']][0]} {each['state']}", _STATES[each["state"]][1]) for each in found)
    rows = [[mark, Styled(each["address"], "bold"), each["type"]] for mark, each in zip(marks, found, strict=True)]
    for row, each in zip(table(rows, "  "), found, strict=True):
        yield row
        if each["reason"]:
            yield [_DETAIL, each["reason"]]
        for differing in each["properties"]:
            is_rules = differing.get("as_rules")
            yield from _rule_lines(differing, each["security_rules"]) if is_rules else _property_lines(differing)


def tally(found: Sequence[Json]) -> str:
    states = Counter(each["state"] for each in found)
    return ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])


def can_be_repaired(found: Sequence[Json]) -> bool:
    is_absent = any(each["state"] in ("gone", "broken") and not each.get("external") for each in found)
    return is_absent or any(one["repairable"] for each in found for one in each["properties"])

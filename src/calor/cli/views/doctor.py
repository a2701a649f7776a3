"""The report of `calor doctor`."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from calor.cli.terminal import Line, Styled, table
from calor.template.values import Json

_STATES = {
    "ok": Styled("ok", "green"),
    "missing": Styled("not in the catalogue", "dim"),
    "too-old": Styled("too old", "red"),
    "forbidden": Styled("refuses this login", "red"),
    "unreachable": Styled("does not work", "red"),
}
_ANSWERS = {True: Styled("yes", "green"), False: Styled("no", "yellow"), None: Styled("unknown", "yellow")}
# For each ability: its key in the report, its label, and what a user loses without it.
_ABILITIES = (
    ("trusts", "Trusts", "A calor server can work on your stacks, and scale them, only until your token expires."),
    ("temporary_urls", "Temporary URLs", "Swift signals, POLL_TEMP_URL and TEMP_URL_SIGNAL do not work."),
)


def report_lines(report: Json) -> Iterator[Line]:
    login = report["login"]
    yield [f"Logged in as {login['user']}, to project {login['project_id']} in {login['region'] or 'no region'}."]
    yield ["Roles: ", "unknown" if login["roles"] is None else ", ".join(login["roles"])]
    yield from _heading("Services")
    yield from table(
        [
            [each["name"], each["version"] or "", _STATES[each["state"]], Styled(each["address"] or "", "dim")]
            for each in report["services"]
        ],
        "  ",
    )
    if report["extensions"]:
        yield from _heading("Neutron's extensions")
        yield from _wrapped(report["extensions"], "  ")
    yield []
    for key, label, loss in _ABILITIES:
        works, reason = report[key]["works"], report[key]["reason"]
        yield [Styled(f"{label}: ", "bold"), _ANSWERS[works], f"; {reason}" if reason else ""]
        if works is False:
            yield ["  ", loss]
    yield from _by_reason("Unavailable types", ((each["reason"], each["type"]) for each in report["unavailable_types"]))
    properties = ((each["reason"], f"{each['type']}.{each['property']}") for each in report["unavailable_properties"])
    yield from _by_reason("Unavailable properties", properties)
    yield []
    for each in report["problems"]:
        yield [Styled("problem", "red"), f": {each}"]
    if report["usable"]:
        yield ["calor can use this cloud."]


def _heading(text: str) -> list[Line]:
    return [[], [Styled(text, "bold")]]


def _wrapped(names: Iterable[str], indent: str) -> list[Line]:
    lines = textwrap.wrap(", ".join(names), 100 - len(indent), break_on_hyphens=False, break_long_words=False)
    return [[indent, line] for line in lines]


def _by_reason(title: str, pairs: Iterable[tuple[str, str]]) -> Iterator[Line]:
    groups = defaultdict(list)
    for reason, name in pairs:
        groups[reason].append(name)
    if groups:
        yield from _heading(title)
    for reason, names in groups.items():
        yield [f"  {reason}:"]
        yield from _wrapped(names, "    ")

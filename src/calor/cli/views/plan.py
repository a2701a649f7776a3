"""A plan, for a person to approve."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from calor.cli.terminal import Line, Styled, padded, table, width
from calor.cli.views.diagnostics import nearby
from calor.cli.views.differences import difference_lines, shortened
from calor.cli.views.quota import quota_lines, remembered_lines, unchecked_lines
from calor.template.values import Json

_ACTIONS = {
    "create": ("+", "green"),
    "update": ("~", "cyan"),
    "replace": ("!", "yellow"),
    "delete": ("-", "red"),
    "forget": ("<", "cyan"),
}
_HARMS = {"harmless": "dim", "overriding": "yellow", "interrupting": "yellow", "destroys data": "red"}
_MOST_BATCHES = 24
_FOLD_FROM = 4
_DETAIL = " " * 6
_NUMBER = r"(0|[1-9][0-9]{0,8})"
# A group member's index, or else the last number in a name.
_NUMBERED = re.compile(rf"(.*/){_NUMBER}(/.*|)"), re.compile(rf"(.*[^0-9]){_NUMBER}([^0-9]*)")


def plan_lines(plan: Json) -> Iterator[Line]:
    yield [Styled(f"Plan to {plan['action']} stack {plan['stack']} in {plan['cloud']}", "bold")]
    yield from body_lines(plan)
    yield []
    yield from summary_lines(plan)


def body_lines(plan: Json) -> Iterator[Line]:
    if plan["parameters"]:
        yield from ([], ["Parameters"])
        for address, parameter in _folded(plan["parameters"], "stack"):
            yield from _parameter_lines(address, parameter)
    if others := list(_other_lines(plan)):
        yield from ([], ["Stack"], *others)
    if kept := list(_kept_lines(plan)):
        yield from ([], ["Objects that are kept"], *kept)
    if rows := _folded(_with_inner_harm(plan["changes"]), "address"):
        yield from ([], ["Resources"])
        verbs, addresses, types = zip(*((_verb(each), address, each["type"]) for address, each in rows), strict=True)
        widths = [min(max(map(width, column)), 48) for column in (verbs, addresses, types)]
        for address, change in rows:
            sign, colour = _ACTIONS[shown_action(change)]
            yield [
                Styled(f"  {sign} {padded(_verb(change), widths[0])}  ", colour),
                Styled(f"{padded(address, widths[1])}  ", "bold"),
                f"{padded(change['type'], widths[2])}  ",
                Styled(change["harm"], _HARMS[change["harm"]]),
            ]
            yield from _detail_lines(change)
    yield from remembered_lines(plan)
    yield from quota_lines(plan)
    yield from unchecked_lines(plan)


def _other_lines(plan: Json) -> Iterator[Line]:
    for each in plan["settings"]:
        yield from difference_lines("  ", each["name"], each["old"], each["new"], Styled("", ""))
    if plan["outputs"]:
        yield ["  outputs that are added, removed or rewritten: ", ", ".join(plan["outputs"])]
    for key, label, colour in (("added", "becomes protected", "green"), ("lifted", "loses its protection", "yellow")):
        marked = [{"address": address} for address in plan["protection"][key]]
        for address, _ in _folded(marked, "address"):
            yield ["  ", Styled(f"{address or 'the stack'} {label}", colour)]


def _kept_lines(plan: Json) -> Iterator[Line]:
    moves = [("move", f"{each['from']} → {each['to']}", each["type"], "") for each in plan["moves"]]
    imports = [("import", each["address"], each["type"], each["physical_id"]) for each in plan["imports"]]
    rows = [[Styled(f"> {verb}", "cyan"), Styled(what, "bold"), *rest] for verb, what, *rest in (*moves, *imports)]
    return table(rows, "  ")


def _with_inner_harm(changes: Sequence[Json]) -> list[Json]:
    """Give each nested stack the worst harm inside it, so that deleting a group does not read as harmless."""
    labels, inside = list(_HARMS), Counter[str]()
    for change in changes:
        holder = change["address"]
        while holder := holder.rpartition("/")[0]:
            inside[holder] = max(inside[holder], labels.index(change["harm"]))
    return [{**each, "harm": labels[max(labels.index(each["harm"]), inside[each["address"]])]} for each in changes]


def shown_action(change: Json) -> str:
    return "forget" if change["forgets"] else str(change["action"])


def _verb(change: Json) -> str:
    return ("" if change["certain"] else "may ") + shown_action(change)


def _folded(items: Sequence[Json], field: str) -> list[tuple[str, Json]]:
    """Merge numbered resources that have identical changes into one row, such as `web/{0..49}/server`."""
    alike: dict[tuple[str, str, str], list[tuple[int, Json]]] = {}
    for item in items:
        found = next(filter(None, (pattern.fullmatch(item[field]) for pattern in _NUMBERED)), None)
        before, number, after = found.groups() if found else (item[field], "-1", "")
        rest = {key: value for key, value in item.items() if key not in (field, "physical_id", "after")}
        # A change may mention another resource of the same group member, such as `web/3/port`. Replace the number with
        # `*`, or no two members' changes would compare equal.
        described = json.dumps(rest).replace(f"`{before}{number}/", f"`{before}*/")
        alike.setdefault((before, after, described), []).append((int(number), item))
    rows: dict[int, tuple[str, Json]] = {}
    for (before, after, described), members in alike.items():
        numbers = sorted({number for number, _ in members})
        if len(numbers) == len(members) >= _FOLD_FROM:
            rows[id(members[0][1])] = f"{before}{{{_ranges(numbers)}}}{after}", json.loads(described)
        else:
            rows.update({id(item): (item[field], item) for _, item in members})
    return [rows[id(item)] for item in items if id(item) in rows]


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in itertools.groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _parameter_lines(stack: str, parameter: Json) -> Iterator[Line]:
    name, origin, old_origin = parameter["name"], parameter["origin"], parameter["old_origin"]
    label = f"{name} of {stack}" if stack else name
    if origin is None:
        yield ["  ", label, ": no longer a parameter"]
    elif old_origin is None:
        yield ["  ", label, f": {shortened(parameter['new'])}  ", Styled(nearby(f"from {origin}"), "dim")]
    else:
        # Highlight a value that now comes from somewhere else, such as the default instead of --parameter. The user may
        # have forgotten to repeat the flag.
        moved = Styled(nearby(f"from {origin}; it was from {old_origin}"), "yellow")
        remark = Styled(nearby(f"from {origin}"), "dim") if origin == old_origin else moved
        yield from difference_lines("  ", label, parameter["old"], parameter["new"], remark)


def _detail_lines(change: Json) -> Iterator[Line]:
    if change["reason"]:
        yield [_DETAIL, change["reason"]]
    for cause in change["properties"]:
        forces = cause["replaces"] and ("forces replacement" if cause["certain"] else "may force replacement")
        remark = Styled("; ".join(filter(None, (forces, cause["how"]))), "yellow" if forces else "dim")
        yield from difference_lines(_DETAIL, cause["name"], cause["old"], cause["new"], remark)
    if change["loses"]:
        yield [_DETAIL, Styled(f"{'loses' if change['certain'] else 'may lose'} {change['loses']}", "red")]
    if change["metadata"]:
        yield [_DETAIL, "its metadata changes" if change["certain"] else "its metadata may change"]
    if change["deferred"]:
        yield [_DETAIL, f"what it holds is planned later, once we have {change['deferred']}"]
    batches = change["batches"]
    for number, batch in enumerate(batches[:_MOST_BATCHES], 1):
        yield [_DETAIL, Styled(f"batch {number} of {len(batches)}", "cyan"), f": {', '.join(batch)}"]
    if left := len(batches[_MOST_BATCHES:]):
        yield [_DETAIL, Styled(f"... and {left} more; --format json has them all", "dim")]
    for note in change["notes"]:
        yield [_DETAIL, Styled("note", "cyan"), f": {note}"]


def summary_lines(plan: Json) -> Iterator[Line]:
    changes, kept = plan["changes"], plan["counts"]["keep"]
    edits = [f"{len(plan[key]):,} to {key[:-1]}" for key in ("moves", "imports") if plan[key]]
    if not changes:
        is_same = plan["action"] == "update" and not plan["has_changes"]
        yield [
            f"{', '.join(edits)}. No object changes." if edits else "No changes." if is_same else "No resource changes."
        ]
        return
    # If the changes inside a nested stack are listed, count those, and do not count the nested stack as well.
    holders = {change["address"].rpartition("/")[0] for change in changes}
    leaves = [change for change in changes if not (change["nested"] and change["address"] in holders)]
    actions = Counter((shown_action(change), change["certain"]) for change in leaves)
    parts = [
        f"{actions[action, certain]:,} {'to' if certain else 'perhaps to'} {action}"
        for action in _ACTIONS
        for certain in (True, False)
        if actions[action, certain]
    ]
    line: list[str | Styled] = [", ".join(edits + parts + [f"{kept:,} unchanged"] * bool(kept)) + ". "]
    harms = Counter(change["harm"] for change in leaves)
    if plan["harm"] == "harmless":
        line.append(Styled("All harmless.", "green"))
    else:
        found = [f"{harms[harm]:,} {harm}" for harm in ("destroys data", "interrupting", "overriding") if harms[harm]]
        line.append(Styled(f"Harm: {', '.join(found) or plan['harm']}.", _HARMS[plan["harm"]]))
    yield line

"""A plan, for a person to approve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from calor.changes.wording import running_operation
from calor.cli.terminal import Line, Styled, counted, padded, table, width
from calor.cli.views.diagnostics import nearby
from calor.cli.views.differences import difference_lines
from calor.cli.views.drift import can_be_repaired, finding_lines, tally
from calor.cli.views.folding import Row, folded
from calor.cli.views.properties import property_lines, rule_lines, shortened, without_rules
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
_DETAIL = " " * 6
_MOST_DRIFTED = _MOST_LEFT = 50
# New resources share a row even if their properties differ, as those that use their index do.
_MAY_DIFFER = ("physical_id", "after", "new_properties", "security_rules")


def plan_lines(plan: Json) -> Iterator[Line]:
    yield [Styled(f"Plan to {plan['action']} stack {plan['stack']} in {plan['cloud']}", "bold")]
    yield from body_lines(plan)
    yield []
    yield from summary_lines(plan)


def body_lines(plan: Json, is_brief: bool = False) -> Iterator[Line]:
    """`is_brief` leaves out the properties of new resources, other than their firewall rules."""
    if running := plan.get("interrupts"):
        yield from (
            [],
            [Styled(f"This takes over from {running_operation(running)}, which is still running.", "yellow")],
        )
    if plan["parameters"]:
        yield from ([], ["Parameters"])
        for row in folded(plan["parameters"], "stack"):
            yield from _parameter_lines(row.label, row.first)
    if others := list(_other_lines(plan)):
        yield from ([], ["Stack"], *others)
    if kept := list(_kept_lines(plan)):
        yield from ([], ["Objects that are kept"], *kept)
    if rows := folded(
        _with_samples_rules(_with_inner_harm(plan["changes"]), plan["resources"]), "address", _MAY_DIFFER
    ):
        yield from ([], ["Resources"])
        verbs, addresses, types = zip(*((_verb(row.first), row.label, row.first["type"]) for row in rows), strict=True)
        widths = [min(max(map(width, column)), 48) for column in (verbs, addresses, types)]
        for row in rows:
            address, change = row.label, row.first
            sign, colour = _ACTIONS[shown_action(change)]
            yield [
                Styled(f"  {sign} {padded(_verb(change), widths[0])}  ", colour),
                Styled(f"{padded(address, widths[1])}  ", "bold"),
                f"{padded(change['type'], widths[2])}  ",
                Styled(change["harm"], _HARMS[change["harm"]]),
            ]
            yield from _detail_lines(row, is_brief, shows_rules=plan["action"] != "delete")
    yield from _irreversible_lines(plan.get("irreversible", ()))
    yield from _left_lines(plan)
    yield from _drift_lines(plan["drift"] or ())
    yield from remembered_lines(plan)
    yield from quota_lines(plan)
    yield from unchecked_lines(plan)


def _with_samples_rules(changes: list[Json], resources: Sequence[Json]) -> list[Json]:
    """Give each nested stack that is planned later the firewall rules that it is expected to hold."""
    samples = [each for each in resources if each["sample"] and each["security_rules"]]
    for change in (each for each in changes if each["deferred"]):
        inside = (each for each in samples if each["address"].startswith(f"{change['address']}/"))
        change["expected_rules"] = list(dict.fromkeys(one["text"] for each in inside for one in each["security_rules"]))
    return changes


def _irreversible_lines(kept: Sequence[Json]) -> Iterator[Line]:
    if kept:
        yield from ([], ["Changes that a rollback cannot undo"])
    for row in folded(kept, "address"):
        stays = f"  {row.first['property']} stays {shortened(row.first['value'])}  "
        yield ["  ", Styled(row.label, "bold"), stays, Styled("until the template gives another value", "dim")]


def _left(plan: Json) -> list[Json]:
    return _without_holders(plan.get("left_out", ()))


def _without_holders(changes: Sequence[Json]) -> list[Json]:
    """If the changes inside a nested stack are listed, they stand for it."""
    holders = {change["address"].rpartition("/")[0] for change in changes}
    return [change for change in changes if not (change["nested"] and change["address"] in holders)]


def _left_lines(plan: Json) -> Iterator[Line]:
    rows = folded(_left(plan), "address")
    if rows:
        yield from ([], ["Left for a later update"])
    cells: list[Line] = [
        [_verb(row.first), Styled(row.label, "bold"), row.first["type"], Styled(row.first["reason"] or "", "dim")]
        for row in rows[:_MOST_LEFT]
    ]
    yield from table(cells, "  ")
    if more := len(rows[_MOST_LEFT:]):
        yield [Styled(f"  ... and {more:,} more; --format json has them all", "dim")]


def _drift_lines(found: Sequence[Json]) -> Iterator[Line]:
    if not found:
        return
    yield from ([], ["Drift, which this plan leaves as it is (recorded → actual)"])
    yield from finding_lines(sorted(found, key=lambda each: each["state"] != "gone")[:_MOST_DRIFTED])
    if left := len(found[_MOST_DRIFTED:]):
        yield [Styled(f"  ... and {left:,} more; `calor drift` shows them all", "dim")]
    if can_be_repaired(found):
        yield ["  To repair it, add --refresh."]


def _other_lines(plan: Json) -> Iterator[Line]:
    for each in plan["settings"]:
        yield from difference_lines("  ", each["name"], each["old"], each["new"], Styled("", ""))
    if plan["outputs"]:
        yield ["  outputs that are added, removed or rewritten: ", ", ".join(plan["outputs"])]
    for key, label, colour in (("added", "becomes protected", "green"), ("lifted", "loses its protection", "yellow")):
        marked = [{"address": address} for address in plan["protection"][key]]
        for address, _ in folded(marked, "address"):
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


def _detail_lines(row: Row, is_brief: bool, shows_rules: bool) -> Iterator[Line]:
    change = row.first
    if change["reason"]:
        yield [_DETAIL, change["reason"]]
    yield from _cause_lines(change)
    if change["action"] == "create" and not is_brief:
        members = row.members.items()
        given = {n: without_rules(each["new_properties"], each["security_rules"]["added"]) for n, each in members}
        yield from property_lines(_DETAIL, given)
    if shows_rules:
        for key, sign, colour in (("removed", "- ", "red"), ("added", "+ ", "green")):
            rules = {number: each["security_rules"][key] for number, each in row.members.items()}
            yield from rule_lines(_DETAIL, sign, colour, rules)
    if change["disposable"]:
        yield [_DETAIL, Styled("is marked as holding nothing worth keeping", "dim")]
    if change["loses"]:
        yield [_DETAIL, Styled(f"{'loses' if change['certain'] else 'may lose'} {change['loses']}", "red")]
    if change["metadata"]:
        yield [_DETAIL, "its metadata changes" if change["certain"] else "its metadata may change"]
    if change["deferred"]:
        yield [_DETAIL, f"what it holds is planned later, once we have {change['deferred']}"]
        for text in change["expected_rules"]:
            yield [_DETAIL, Styled(f"may add rule: {text}", "green")]
    batches = change["batches"]
    for number, batch in enumerate(batches[:_MOST_BATCHES], 1):
        yield [_DETAIL, Styled(f"batch {number} of {len(batches)}", "cyan"), f": {', '.join(batch)}"]
    if left := len(batches[_MOST_BATCHES:]):
        yield [_DETAIL, Styled(f"... and {left} more; --format json has them all", "dim")]
    for note in change["notes"]:
        yield [_DETAIL, Styled("note", "cyan"), f": {note}"]


def _cause_lines(change: Json) -> Iterator[Line]:
    # The rules' own lines say what changes in the list that holds them.
    lists = {name for rules in change["security_rules"].values() for rule in rules for name in rule["path"][:1]}
    for cause in change["properties"]:
        forces = cause["replaces"] and ("forces replacement" if cause["certain"] else "may force replacement")
        remark = Styled("; ".join(filter(None, (forces, cause["how"]))), "yellow" if forces else "dim")
        if cause["name"] not in lists:
            yield from difference_lines(_DETAIL, cause["name"], cause["old"], cause["new"], remark)
        elif remark.text:
            yield [_DETAIL, f"{cause['name']}:  ", remark]


def summary_lines(plan: Json) -> Iterator[Line]:
    yield from _change_summary(plan)
    if running := plan.get("interrupts"):
        yield [Styled(f"It interrupts a running {running['action']}.", "yellow")]
    if left := len(_left(plan)):
        yield [Styled(f"--only leaves {counted(left, 'change')} for a later update.", "yellow")]
    if plan["drift"]:
        yield [Styled(f"Drift: {tally(plan['drift'])}.", "yellow")]
    if plan.get("existing_objects"):
        yield [Styled(f"Already in the project: {counted(len(plan['existing_objects']), 'object')}.", "yellow")]
    if plan.get("policies"):
        yield [f"It passes the rules in {counted(len(plan['policies']), 'policy file')}."]


def _nothing_to_do(plan: Json) -> str:
    """The summary of a plan that changes no resource. Only one that has seen the objects says "No changes"."""
    if plan["action"] != "update":
        return "No resource changes."
    if plan["drift"] is None:
        return "This plan changes no resource. The cloud was not read."
    if plan["drift"]:
        return "This plan changes no resource."
    return "No resource changes." if plan["has_changes"] else "No changes."


def _change_summary(plan: Json) -> Iterator[Line]:
    changes, kept = plan["changes"], plan["counts"]["keep"]
    edits = [f"{len(plan[key]):,} to {key[:-1]}" for key in ("moves", "imports") if plan[key]]
    if not changes:
        yield [f"{', '.join(edits)}. No object changes." if edits else _nothing_to_do(plan)]
        return
    leaves = [change for change in changes if not change.get("holds_resources", change["nested"])]
    actions = Counter((shown_action(change), change["certain"]) for change in leaves)
    parts = [
        f"{actions[action, certain]:,} {'to' if certain else 'perhaps to'} {action}"
        for action in _ACTIONS
        for certain in (True, False)
        if actions[action, certain]
    ]
    line: list[str | Styled] = [", ".join(edits + parts + [f"{kept:,} unchanged"] * bool(kept)) + ". "]
    line = line if edits or parts or kept else []
    harms = Counter(change["harm"] for change in leaves)
    if plan["harm"] == "harmless":
        line.append(Styled("All harmless.", "green"))
    else:
        found = [f"{harms[harm]:,} {harm}" for harm in ("destroys data", "interrupting", "overriding") if harms[harm]]
        line.append(Styled(f"Harm: {', '.join(found) or plan['harm']}.", _HARMS[plan["harm"]]))
    yield line

"""Stacks, their outputs and their events."""

import json
from collections.abc import Iterator, Sequence

from calor.cli.terminal import Line, Styled, table, text_lines
from calor.cli.views.diagnostics import nearby
from calor.cli.views.folding import folded
from calor.cli.views.properties import property_lines, rule_lines, without_rules
from calor.template.values import MASK, Json, Value


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def status(text: str) -> Styled:
    is_good = text.endswith("_COMPLETE") and not text.startswith("ROLLBACK")
    return Styled(text, "red" if text.endswith("_FAILED") else "green" if is_good else "yellow")


def remark(item: Json) -> str:
    """A status reason on one line, unless it only repeats the status."""
    return "" if item["reason_kind"] == "transition" else " ".join(item["reason"].split())


def _stack_status(stack: Json) -> Styled:
    return Styled(f"{stack['status']} (interrupted)", "red") if stack.get("interrupted") else status(stack["status"])


def _failure(stack: Json) -> str:
    """The stack's failure on one line, if its status does not say that it failed, as after a rollback."""
    failure = stack.get("failure")
    if not failure or (stack["status"].endswith("_FAILED") and not failure["rollback"]):
        return ""
    where = f" at {failure['address']}" if failure["address"] else ""
    # Any other message says by itself what happened.
    what = f"{failure['action']} failed{where}: " if failure["kind"] == "failed" else ""
    return what + " ".join(failure["message"].split())


def _heading(*names: str) -> Line:
    return [Styled(name, "bold") for name in names]


def list_lines(stacks: Sequence[Json]) -> Iterator[Line]:
    if not stacks:
        yield ["There are no stacks."]
        return
    rows = [
        [each["name"], each["cloud"], _stack_status(each), each["updated"] or each["created"], ",".join(each["tags"])]
        for each in stacks
    ]
    yield from table([_heading("NAME", "CLOUD", "STATUS", "CHANGED", "TAGS"), *rows])
    if failures := [(each["name"], text) for each in stacks if (text := _failure(each))]:
        yield []
        for name, text in failures:
            yield [f"{name}: ", Styled(text, "red")]


def detail_lines(stack: Json) -> Iterator[Line]:
    again = {"DELETE": "down", "ADOPT": "adopt"}.get(stack["status"].partition("_")[0], "up")
    holder = stack.get("holder")
    facts = {
        "Name": stack["name"],
        "Id": stack["id"],
        "Cloud": stack["cloud"],
        "Status": _stack_status(stack),
        "Reason": f"its command died; `calor {again}` carries on" if stack.get("interrupted") else remark(stack),
        "Failure": _failure(stack),
        "Held by": holder and "`{command}`, run by {user} on {host} (pid {pid}) since {since}".format_map(holder),
        "Description": " ".join((stack["description"] or "").split()),
        "Created": stack["created"],
        "Updated": stack["updated"],
        "Tags": ",".join(stack["tags"]),
        "Timeout": stack["timeout_mins"] and f"{stack['timeout_mins']} min",
        "Rollback": "enabled" if stack["rollback"] else "disabled",
    }
    yield from table([[Styled(name, "bold"), value] for name, value in facts.items() if value])
    if stack["parameters"]:
        yield from ([], _heading("Parameters"))
        for name, each in stack["parameters"].items():
            yield ["  ", f"{name}: {as_text(each['value'])}  ", Styled(nearby(f"from {each['origin']}"), "dim")]
    if stack["resources"]:
        yield from ([], _heading("Resources"))
        yield from table([_resource_row(each) for each in stack["resources"]], "  ")
    if properties := list(_property_section(stack["resources"])):
        yield from ([], _heading("Properties"), *properties)
    yield from _output_section(stack)


def _property_section(resources: Sequence[Json]) -> Iterator[Line]:
    items = []
    for each in (each for each in resources if each["current"]):
        stated = {name: value for name, value in each["properties"].items() if name not in each["defaulted"]}
        shown = {"properties": without_rules(stated, each["security_rules"]), "rules": each["security_rules"]}
        items += [{"address": each["address"], "type": each["type"], **shown}] * any(shown.values())
    for label, members in folded(items, "address", ("properties", "rules")):
        yield ["  ", label]
        yield from property_lines("    ", {number: each["properties"] for number, each in members.items()})
        yield from rule_lines("    ", "", "", {number: each["rules"] for number, each in members.items()})


def _resource_row(resource: Json) -> Line:
    address = resource["address"] + ("" if resource["current"] else " (old copy)")
    id = Styled(resource["physical_id"] or "", "dim")
    return [address, resource["type"], status(resource["status"]), id, remark(resource)]


def output_lines(outputs: Json, indent: str = "") -> Iterator[Line]:
    for name, output in outputs.items():
        lines = text_lines(as_text(output["value"]))
        if output["error"]:
            yield [indent, f"{name}: ", Styled(f"no value: {output['error']}", "red")]
        elif len(lines) == 1:
            yield [indent, f"{name}: ", lines[0]]
        else:
            yield [indent, f"{name}:"]
            yield from ([indent, "  ", line] for line in lines)


def _output_section(stack: Json) -> Iterator[Line]:
    if stack["outputs"]:
        yield from ([], _heading("Outputs"))
        yield from output_lines(stack["outputs"], "  ")
        if any(MASK in as_text(output["value"]) for output in stack["outputs"].values()):
            yield [Styled(f"  `calor outputs {stack['name']}` shows the secret ones.", "dim")]


def outcome_lines(stack: Json) -> Iterator[Line]:
    yield [f"Stack {stack['name']}: ", status(stack["status"])]
    # the objects that a forced deletion left behind
    yield from ([f"  {line}"] for line in stack["reason"].splitlines()[1:])
    yield from _output_section(stack)


def failure_text(stack: Json, first_failure: str, command: str, why: str) -> str:
    lines = [f"Stack {stack['name']}: {stack['status']}"]
    if stack["status"].startswith("ROLLBACK"):
        # The stack's status reason now describes the rollback, so show the failure that caused the rollback.
        lines.append(first_failure)
    if stack["status"] == "ROLLBACK_COMPLETE":
        lines.append("The changes were undone.")
    else:
        lines += [stack["reason"], f"Fix the cause and run `calor {command}` again; what is done stays done."]
    lines.append(f"`{why}` leads to the first cause and its line in the template.")
    return "\n".join(filter(None, lines))


def is_shown(event: Json) -> bool:
    """Whether to show an event.

    A nested stack's status events are left out, since its resource in the parent stack reports the same changes.
    """
    return not (event["of_stack"] and event["address"])


def event_row(event: Json) -> Line:
    return [Styled(event["time"], "dim"), event["address"] or "(stack)", status(event["status"]), remark(event)]


def event_lines(events: Sequence[Json]) -> Iterator[Line]:
    return table([event_row(event) for event in events if is_shown(event)])

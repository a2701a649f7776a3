"""A stack's earlier states."""

from collections.abc import Iterator, Sequence

from calor.cli.terminal import Line, Styled, table
from calor.cli.views.stacks import status
from calor.template.values import Json


def history_lines(states: Sequence[Json]) -> Iterator[Line]:
    rows: list[Line] = [[Styled(name, "bold") for name in ("STATE", "WHEN", "BY", "COMMAND", "LEFT")]]
    for each in states:
        who = f"{each['user']} on {each['host']}" if each["user"] else ""
        outcome = status(each["status"]) if each["status"] else "(the command has not ended)"
        rows.append([str(each["number"]), each["since"] or "", who, each["command"] or "", outcome])
    return table(rows)


def restore_lines(effect: Json) -> Iterator[Line]:
    yield [f"In state {effect['number']}, stack {effect['stack']} ", *_standing(effect), ". The cloud does not change."]
    if effect["moved_to"]:
        yield [
            Styled(
                f"It was moved to {effect['moved_to']}. If it is still there, both states will own its objects.", "red"
            )
        ]
    if effect["was_damaged"]:
        yield ["The current state is damaged, so calor cannot say what differs."]
    for key, heading in (
        ("forgotten", "calor will forget these, and leave them in the cloud:"),
        ("regained", "It will have these again, which may no longer exist:"),
    ):
        if effect[key]:
            yield [heading]
            yield from table([[each["name"], each["type"], each["id"]] for each in effect[key]], "  ")


def _standing(effect: Json) -> Line:
    return ["is ", status(effect["status"])] if effect["status"] else ["does not exist"]

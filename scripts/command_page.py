"""Rewrites docs/reference/commands.md: every command and flag, from the argument parser."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from calor.cli.arguments import build_parser

PAGE = Path(__file__).parent.parent / "docs/reference/commands.md"
_INTRODUCTION = """<!-- Written by scripts/reference. -->
# Commands and flags

`calor COMMAND --help` prints the same. [Commands](../commands.md) explains clouds, plans, JSON and state.
"""

Parser = argparse.ArgumentParser


def _commands(parser: Parser, prefix: str = "calor") -> Iterator[tuple[str, Parser]]:
    """The commands that can be run: `calor admin check`, but not `calor admin`."""
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield prefix, parser
    for group in groups:
        for name, command in group.choices.items():
            yield from _commands(command, f"{prefix} {name}")


def _spelling(action: argparse.Action) -> str:
    value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    if not action.option_strings:
        return {"?": f"[{value}]", "+": f"{value}...", "*": f"[{value}...]"}.get(action.nargs, value)
    flags = ", ".join(action.option_strings)
    return flags if action.nargs == 0 else f"{flags} {value}"


def _row(parser: Parser, action: argparse.Action) -> str:
    # A bar cannot be escaped inside a table's code span in a way that every viewer reads alike.
    spelling = ", ".join(f"`{part}`" for part in _spelling(action).split("|"))
    facts = [action.help or "one of these"]
    if action.required and action.option_strings:
        facts.append("required")
    if isinstance(action, argparse._AppendAction) and "repeat" not in facts[0]:
        facts.append("repeatable")
    for group in parser._mutually_exclusive_groups:
        if action in group._group_actions:
            facts += [f"not with `{other.option_strings[-1]}`" for other in group._group_actions if other is not action]
    return f"| {spelling} | {'; '.join(facts)} |"


def _section(name: str, command: Parser, common: set[str]) -> Iterator[str]:
    actions = sorted(command._actions, key=lambda action: bool(action.option_strings))
    needed = [_spelling(each).split(", ")[-1] for each in actions if each.required or not each.option_strings]
    yield from (f"## {name}", "", command.description or "", "", "```text", " ".join([name, *needed, "[FLAGS]"]), "```")
    if rows := [row for action in actions if (row := _row(command, action)) not in common]:
        yield from ("", "| Argument | Meaning |", "| --- | --- |", *rows)
    yield ""


def page() -> str:
    parser = build_parser()
    commands = dict(_commands(parser))
    flags = [_row(parser, action) for action in parser._actions if action.option_strings]
    lines = [_INTRODUCTION, "| Command | What it does |", "| --- | --- |"]
    lines += [f"| [`{name}`](#{name.replace(' ', '-')}) | {each.description} |" for name, each in commands.items()]
    lines += ["", "## Common flags", "", "All but `--version` may come before or after the command.", ""]
    lines += ["| Flag | Meaning |", "| --- | --- |", *flags, ""]
    for name, command in commands.items():
        lines += _section(name, command, set(flags))
    lines += ["## Exit codes", "", "| Code | Meaning |", "| --- | --- |"]
    lines += [f"| {code} | {meaning} |" for code, meaning in re.findall(r"(?m)^ +(\d+) +(.*)", parser.epilog or "")]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

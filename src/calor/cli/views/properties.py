"""A resource's properties and firewall rules, kept short enough to read."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence

from calor.cli.terminal import Line, Styled, counted, text_lines
from calor.template.values import MASK, UNKNOWN_MARK, Json, Value

INLINE_COLUMNS = 90
_MOST_LINES, _MOST_VARIANTS = 8, 4


def as_written(value: Value) -> str:
    """Format a value for a comparison, with quotes around strings."""
    return "(not set)" if value is None else MASK if value == MASK else json.dumps(value, ensure_ascii=False)


def is_unknown(value: Value) -> bool:
    return isinstance(value, str) and value.startswith(UNKNOWN_MARK)


def formatted(value: Value) -> str:
    return str(value) if is_unknown(value) else as_written(value)


def _cut(text: str) -> str:
    return text if len(text) <= INLINE_COLUMNS else f"{text[: INLINE_COLUMNS - 25]}... ({len(text):,} characters)"


def shortened(value: Value) -> str:
    return formatted(value) if is_unknown(value) else _cut(formatted(value))


def ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in itertools.groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def value_lines(indent: str, name: str, value: Value) -> Iterator[Line]:
    """One line if the value is short. Otherwise its first lines, items or keys, each on a line."""
    is_short = len(formatted(value)) <= INLINE_COLUMNS
    if isinstance(value, str) and len(lines := text_lines(value)) > 1:
        lines = [f"| {_cut(line)}".rstrip() for line in lines]
    elif isinstance(value, dict) and not is_short:
        lines = [f"{_cut(str(key))}: {shortened(item)}" for key, item in value.items()]
    elif isinstance(value, list) and not is_short:
        lines = [f"- {shortened(item)}" for item in value]
    else:
        yield [indent, f"{name}: {shortened(value)}"]
        return
    yield [indent, f"{name}:"]
    yield from ([indent, "  ", line] for line in lines[:_MOST_LINES])
    if left := len(lines[_MOST_LINES:]):
        yield [indent, Styled(f"  ... {counted(left, 'more line')}; --format json has all of it", "dim")]


def without_rules(properties: Json, rules: Sequence[Json]) -> Json:
    """The properties that the rules' own lines do not show."""
    covered = {name for rule in rules for name in (rule["path"][:1] or rule)}
    return {name: value for name, value in properties.items() if name not in covered}


def property_lines(indent: str, members: Mapping[int, Json]) -> Iterator[Line]:
    """The properties of resources that share a row, keyed by their numbers. What differs says who has it."""
    for name in dict.fromkeys(name for each in members.values() for name in each):
        variants: dict[str, list[int]] = {}
        for number, each in sorted(members.items()):
            variants.setdefault(json.dumps(each.get(name)), []).append(number)
        for text, numbers in itertools.islice(variants.items(), _MOST_VARIANTS):
            if len(variants) == 1:
                yield from value_lines(indent, name, json.loads(text))
            else:
                yield [indent, f"{name}: {shortened(json.loads(text))}", Styled(f"  in {{{ranges(numbers)}}}", "dim")]
        if left := len(variants) - _MOST_VARIANTS if len(variants) > _MOST_VARIANTS else 0:
            yield [indent, Styled(f"{name}: ... and {counted(left, 'other value')}", "dim")]


def rule_lines(indent: str, sign: str, colour: str, members: Mapping[int, Sequence[Json]]) -> Iterator[Line]:
    """Every rule of resources that share a row. None is left out, however many there are."""
    havers: dict[tuple[str, int], list[int]] = {}
    for number, rules in sorted(members.items()):
        seen: dict[str, int] = {}
        for rule in rules:  # Hidden rules read alike, so count each text's repeats.
            seen[rule["text"]] = seen.get(rule["text"], 0) + 1
            havers.setdefault((rule["text"], seen[rule["text"]]), []).append(number)
    for (text, _), numbers in havers.items():
        some: Line = [Styled(f"  in {{{ranges(numbers)}}}", "dim")] if len(numbers) < len(members) else []
        yield [indent, Styled(f"{sign}rule: {text}", colour), *some]

"""Where the lines of a document went when it was masked, as a secret of several lines is shown on one."""

from collections.abc import Iterator

import yaml

from calor.template.diagnostics import Source


def line_shifts(written: str, shown: str) -> list[list[int]]:
    """Pairs of a written line and its number as shown, in order. The lines up to the next pair follow it."""
    if written.count("\n") == shown.count("\n"):
        return []
    trees = [Source("", text.removeprefix("\ufeff")).tree for text in (written, shown)]
    firsts = dict(sorted(_lines(trees[0], trees[1], set()), reverse=True))
    found, shift = [], 0
    for was, now in sorted(firsts.items()):
        if shift != (shift := now - was):
            found.append([was, now])
    return found


def _lines(old: yaml.Node | None, new: yaml.Node | None, seen: set[int]) -> Iterator[tuple[int, int]]:
    """The lines on which each key and each item begins in two trees."""
    if id(old) in seen:  # An alias may repeat a node any number of times.
        return
    seen.add(id(old))
    pairs = []
    if isinstance(old, yaml.MappingNode) and isinstance(new, yaml.MappingNode):
        entries = {str(key.value): (key, value) for key, value in new.value}
        pairs = [(each, entries[name]) for each in old.value if (name := str(each[0].value)) in entries]
    elif isinstance(old, yaml.SequenceNode) and isinstance(new, yaml.SequenceNode):
        pairs = [((was, was), (now, now)) for was, now in zip(old.value, new.value, strict=False)]
    for (old_start, old_value), (new_start, new_value) in pairs:
        yield old_start.start_mark.line + 1, new_start.start_mark.line + 1
        yield from _lines(old_value, new_value, seen)

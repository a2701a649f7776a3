"""Texts for people. A program is likely to print them, so nothing in them may control a terminal."""

import os
from typing import Any


def printable(text: str) -> str:
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def place(item: dict[str, Any]) -> str:
    """Such as `shop.yaml:14:7`, for a diagnostic or a cause."""
    return ":".join(str(part) for part in (_short(item["file"] or ""), item["line"], item["column"]) if part)


def located(heading: str, item: dict[str, Any]) -> str:
    """The heading, followed by the place and the line that a diagnostic or a cause points at."""
    where = ", ".join(filter(None, (place(item), item["path"] and f"in {item['path']}")))
    quoted = item["text"] and f"{item['line']} | {_around(item['text'], item['column'] or 1)}"
    hint = item.get("hint") and f"hint: {item['hint']}"
    return printable("\n  ".join(filter(None, (heading, where, quoted, hint))))


def _short(file: str) -> str:
    try:
        return min(os.path.relpath(file), file, key=len) if os.path.isabs(file) else file
    except (OSError, ValueError):
        return file


def _around(line: str, column: int, most: int = 140) -> str:
    """A JSON template may be all one line."""
    start = max(0, column - most // 2) if len(line) > most else 0
    return "..." * (start > 0) + line[start : start + most] + "..." * (start + most < len(line))

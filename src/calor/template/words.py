"""Telling what an author wrote from what a hidden value put into a text, word by word."""

import hashlib
import re
from collections.abc import Collection

from calor.template.values import MASK, Value

_WORD = re.compile(r"\w+(?:[.-]\w+)*")


def words_in(value: Value) -> set[str]:
    """Those of keys too."""
    found, pending = set[str](), [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend((*item, *item.values()))
        elif isinstance(item, list):
            pending.extend(item)
        elif item is not None:
            found.update(_WORD.findall(str(item)))
    return found


def without(words: Collection[str], text: str) -> str:
    return _WORD.sub(lambda match: MASK if match[0] in words else match[0], text) if words else text


def derived_name(hidden: str, length: int = 16) -> str:
    """Stands for a hidden value in a name. It is the same in every stack, so that adoption finds it."""
    return "hidden-" + hashlib.sha256(hidden.encode(errors="replace")).hexdigest()[:length]

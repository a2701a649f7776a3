"""Masking hidden values in messages, and in texts that were made from them."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from urllib.parse import quote, quote_plus

from calor.template.values import MASK, Value

DERIVED = "hidden-"  # the prefix of a name or digest that replaces a hidden value
SHORT = 3  # A secret of up to this many characters is masked only as a whole word.
_WORD = re.compile(r"\w+(?:[.-]\w+)*")


def words_in(value: Value) -> set[str]:
    """The words in a value's texts and keys."""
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


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted({each for each in secrets if len(each) <= len(text)}, key=len, reverse=True):
        if len(secret) > SHORT:
            for spelling in spellings(secret):
                text = text.replace(spelling, MASK)
        elif secret.strip():
            text = re.sub(rf"(?<![\w.-]){re.escape(secret)}(?![\w-])", MASK, text)
    return text


def spellings(secret: str) -> list[str]:
    """A cloud's message may repeat a value with Python, JSON or URL escaping."""
    in_urls = quote(secret, "/", errors="replace"), quote(secret, "", errors="replace")
    return [secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *in_urls, quote_plus(secret, errors="replace")]


def unkeyed_name(hidden: str) -> str:
    """The name that release 0.3.0 derived from a hidden value. Resources that have such a name keep it."""
    return DERIVED + hashlib.sha256(hidden.encode(errors="replace")).hexdigest()[:16]

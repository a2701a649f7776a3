"""The access rules of an application credential, which each service must enforce on its own API."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

# In a rule's path, `*` and `{name}` stand for one or more characters of a segment, and `**` for any text.
_PART = re.compile(r"(?:\*\*)+|\*|\{[^}]*\}|.", re.DOTALL)


@dataclass(frozen=True)
class AccessRule:
    service: str
    method: str
    path: str

    def allows(self, service: str, method: str, path: str) -> bool:
        return (service, method) == (self.service, self.method) and _matches(self.path, path)


def _matches(pattern: str, path: str) -> bool:
    """This takes linear time. A regular expression would not, and any user can write a rule.

    Bit N of `reached` says that the path so far matches the pattern's first N parts.
    """
    literals, in_segment, anything = defaultdict[str, int](int), 0, 0
    parts = _PART.findall(pattern)
    for number, part in enumerate(parts, 1):
        if part.startswith("**"):
            anything |= 1 << number
        elif part == "*" or len(part) > 1:
            in_segment |= 1 << number
        else:
            literals[part] |= 1 << number
    reached = 1 | (2 & anything)
    for character in path:
        wild = anything if character == "/" else anything | in_segment
        reached = (reached << 1) & (literals[character] | wild) | (reached & wild)
        reached |= (reached << 1) & anything
        if not reached:
            return False
    return bool(reached >> len(parts) & 1)

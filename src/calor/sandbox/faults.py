"""Failures on demand, or at random from a seed."""

import random
import re
from collections import Counter

FAULT_KINDS = ("conflict", "throttle", "error", "error_after", "timeout", "lost_reply", "late", "expire_tokens")
_BREAKABLE = ("servers", "volumes", "snapshots", "loadbalancers", "detachments")


class NoReply(Exception):
    """No answer came. The caller cannot tell whether the request took effect, or still will."""


class Faults:
    """Faults belong to one `Sandbox` object: they are not stored."""

    def __init__(self, seed: int | None) -> None:
        self.rates: dict[str, float] = {}
        self.injected: Counter[str] = Counter()
        self._random = random.Random(None if seed is None else f"faults/{seed}")
        self._rules: list[tuple[str, re.Pattern[str], str]] = []
        self._to_break: Counter[str] = Counter()

    def once(self, method: str, path_regex: str, kind: str) -> None:
        """Inject a fault into the next request with this method ("*" for any) whose path contains `path_regex`."""
        self._rules.append((method.upper(), re.compile(path_regex), _known(kind, FAULT_KINDS)))

    def break_next(self, kind: str) -> None:
        """Make the next object of a kind ("servers", "volumes" or "snapshots") that is created end in its error state.

        With "loadbalancers", the next change to a load balancer or to one of its parts, such as a pool, fails. Both the
        part and its load balancer then end in error. With "detachments", a guest ignores the next request to give up a
        volume or a port.
        """
        self._to_break[_known(kind, _BREAKABLE)] += 1

    def clear(self) -> None:
        self.rates = {}
        self._rules.clear()
        self._to_break.clear()

    def breaks(self, kind: str) -> bool:
        """Whether the object now being created is to fail."""
        if not self._to_break[kind]:
            return False
        self._to_break[kind] -= 1
        return True

    def draw(self, method: str, path: str) -> str | None:
        """The fault to inject into this request, if any."""
        kind = self._planned(method, path) or self._by_chance(method, path)
        if kind:
            self.injected[kind] += 1
        return kind

    def _planned(self, method: str, path: str) -> str | None:
        for index, (wanted, pattern, kind) in enumerate(self._rules):
            if wanted in (method, "*") and pattern.search(path):
                del self._rules[index]
                return kind
        return None

    def _by_chance(self, method: str, path: str) -> str | None:
        for kind, probability in sorted(self.rates.items()):
            # No real cloud answers a read or a login with a conflict.
            if _known(kind, FAULT_KINDS) == "conflict" and (method in ("GET", "HEAD") or path.startswith("/identity")):
                continue
            if self._random.random() < probability:
                return kind
        return None


def _known(kind: str, choices: tuple[str, ...]) -> str:
    if kind not in choices:
        raise ValueError(f"{kind!r} is not one of {', '.join(choices)}")
    return kind

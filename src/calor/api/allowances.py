"""Token buckets for any number of callers, in bounded memory."""

import time
from collections import OrderedDict
from collections.abc import Hashable

MOST_CALLERS = 50_000


class Allowances:
    """Each caller may send a burst of requests, and that allowance refills at a steady rate."""

    def __init__(self, per_s: float, burst: int) -> None:
        self.per_s, self._burst = per_s, burst
        # When each caller's allowance will be full again, least recent caller first. One that is absent has a full one.
        self._refilled_at: OrderedDict[Hashable, float] = OrderedDict()

    def __len__(self) -> int:
        return len(self._refilled_at)

    def take(self, caller: Hashable) -> float:
        """Charge one request and return 0, or return the seconds until the caller may send one."""
        now, table = time.monotonic(), self._refilled_at
        owed_s = max(0.0, table.pop(caller, now) - now)
        # Forgetting a caller refills its allowance, so a crowded table refuses nobody.
        while table and (len(table) >= MOST_CALLERS or next(iter(table.values())) <= now):
            table.popitem(last=False)
        wait_s = max(0.0, owed_s - (self._burst - 1) / self.per_s)
        table[caller] = now + owed_s + (0 if wait_s else 1 / self.per_s)
        return wait_s

    def refund(self, caller: Hashable) -> None:
        if caller in self._refilled_at:
            self._refilled_at[caller] -= 1 / self.per_s

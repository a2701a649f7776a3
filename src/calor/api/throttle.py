"""Limiting the rate of each project's requests."""

import math
import time
from dataclasses import dataclass, field

from calor.api.errors import Fault
from calor.template.limits import Limits


@dataclass
class Throttle:
    limits: Limits
    # Each project may send a burst of requests, and that allowance refills at a steady rate. This maps a project's id
    # to the time at which its allowance will be full again.
    _refilled_at: dict[str, float] = field(default_factory=dict)

    def admit(self, project_id: str) -> None:
        now, rate = time.monotonic(), self.limits.requests_per_s
        refilled_at = max(now, self._refilled_at.get(project_id, now))
        wait_s = refilled_at - now - (self.limits.request_burst - 1) / rate
        if wait_s > 0:
            message = f"This project makes more than {rate:g} requests a second; the limit is `requests_per_s`"
            raise Fault(429, message, "RequestLimitExceeded", retry_after_s=math.ceil(wait_s))
        self._refilled_at[project_id] = refilled_at + 1 / rate

    def refund(self, project_id: str) -> None:
        """Undo the charge for a request that was admitted."""
        self._refilled_at[project_id] -= 1 / self.limits.requests_per_s

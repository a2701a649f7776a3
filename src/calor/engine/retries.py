"""Deciding whether a cloud's error will pass, and how long to wait for that."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import field
from typing import TypeVar

from calor.classes import dataclass
from calor.cloud.errors import CloudError, Misrouted
from calor.engine.control import Control, Stopped
from calor.engine.waits import Waits
from calor.model import Operation
from calor.types.contract import Wait

T = TypeVar("T")
# How long a service may be unreachable. A restart, a fail-over or a rolling upgrade usually takes less.
OUTAGE_S = 600
_AN_OUTAGE = "the cloud to answer again"
# An error counts towards the same outage unless the service has worked for this long since the previous one.
_RECOVERED_S = 60
# Retries after HTTP 500. That is more often a bug than an outage, and then happens every time.
_SERVER_ERRORS = 8
# Retries after an HTTP 409 of no known kind. On create it is rarely temporary; on update or delete it usually is.
_CONFLICTS = {"CREATE": 3}
_OTHER_CONFLICTS = 9
# Nova's conflicts differ only in their text. These say that a task, such as a live migration, is under way.
_BUSY_SERVER = re.compile(r"\bin (task_state (?!None\b)\w+|vm_state building)|^Instance \S+ is not ready")
_LOCKED_SERVER = re.compile(r"^Instance \S+ is locked")
# Neutron's conflicts that last until someone changes the template, or another object.
_LASTING = {
    *("IpAddressAlreadyAllocated", "IpAddressInUse", "MacAddressInUse", "VlanIdInUse", "TunnelIdInUse"),
    *("FlatNetworkInUse", "OverlappingAllocationPools", "GatewayConflictWithAllocationPools"),
    *("AddressPairAndPortSecurityRequired", "AddressScopePrefixConflict"),
}


def is_outage(error: CloudError) -> bool:
    return error.status in (0, 429, 502, 503, 504) or isinstance(error, Misrouted)


@dataclass
class Retries:
    """The errors of one step. Every wait also ends when its operation times out."""

    action: str = ""
    # False for work between operations, which has no time-out to end a wait.
    has_deadline: bool = False
    in_a_row: int = 0  # how often the latest error's kind has been met
    since: float = 0  # when that kind was first met
    _tries: Counter[str] = field(default_factory=Counter)
    _since: dict[str, float] = field(default_factory=dict)
    _last_error_at: float = -math.inf

    def worked(self, now: float) -> None:
        """Note a try without an error, so that occasional errors during a long wait do not add up."""
        if self._tries and now > self._last_error_at + _RECOVERED_S:
            self._tries.clear()
            self._since.clear()

    def after(self, error: CloudError, now: float) -> Wait | None:
        """How to wait before the next try, or None if the step should fail."""
        most_tries, most_s = math.inf, math.inf
        if is_outage(error):
            what, most_s = _AN_OUTAGE, OUTAGE_S
        elif error.outcome_is_unknown:
            what, most_tries = "the cloud to recover from an error", _SERVER_ERRORS
        elif error.status != 409 or self._lasts(error):
            return None
        elif _BUSY_SERVER.search(error.message):
            what, most_s = "the server to finish its task", math.inf if self.has_deadline else OUTAGE_S
        else:
            what, most_tries = "a conflict to pass", _CONFLICTS.get(self.action, _OTHER_CONFLICTS)
        self._tries[what] += 1
        self._last_error_at, self.in_a_row = now, self._tries[what]
        self.since = self._since.setdefault(what, now)
        if self._tries[what] > most_tries or now > self.since + most_s:
            return None
        seconds, until = min(0.25 * 2 ** min(self._tries[what], 6), 10), self.since + most_s
        return Wait(f"{what}: {error.message}", seconds, until=until if math.isfinite(until) else None)

    def _lasts(self, error: CloudError) -> bool:
        if "quota" in f"{error.kind} {error.message}".lower() or _LOCKED_SERVER.search(error.message):
            return True
        # After a lost reply, the conflict may be with what that request did, which the next try finds.
        return error.kind in _LASTING and not self._tries


@dataclass
class PatientReads:
    """Repeats an operation's reads outside its steps' verbs, such as of a name or an output, during an outage."""

    operation: Operation
    control: Control
    now: Callable[[], float]
    waits: Waits
    _retries: Retries = field(default_factory=Retries)

    async def __call__(self, read: Callable[[], Awaitable[T]]) -> T:
        with self.waits.reading():
            return await self._repeat(read)

    async def _repeat(self, read: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                result = await read()
            except CloudError as error:
                may_wait = is_outage(error) and not self.operation.is_done and self.now() < self.operation.deadline
                if not (may_wait and (wait := self._retries.after(error, self.now()))):
                    raise
                self.control.waiting((), _AN_OUTAGE)
                try:
                    await self.control.pause(wait.seconds or 0)
                except Stopped:
                    raise error from None
            else:
                self._retries.worked(self.now())
                return result

"""Limiting the rate of requests: for each project, each guest's credential, and each anonymous client's address.

Many clients may share an address, behind NAT or a proxy. So an address pays only for requests that prove no identity,
and one that has used up its allowance can still send those that do.
"""

from __future__ import annotations

import asyncio
import math
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv6Address
from typing import Literal, TypeVar
from weakref import WeakValueDictionary

from starlette.types import Scope

from calor.api.allowances import MOST_CALLERS, Allowances
from calor.api.errors import Fault
from calor.template.limits import Limits

T = TypeVar("T")
# An address has one allowance for each of these, so that a broken guest does not keep its neighbours from a login page.
Anonymous = Literal["public", "guest", "keystone"]
# A credential that a whole group of servers may hold has this many times the allowance of one server's.
SHARED_FACTOR = 100
_MOST_QUEUED, _MOST_QUEUED_IN_ALL = 200, 2000
_LONGEST_PAUSE_S = 0.1


def _address(scope: Scope) -> str:
    """The client's address. One IPv6 host may use any address of its /64 network, so those count as one."""
    host: str = (scope.get("client") or [""])[0]
    if ":" in host:
        with suppress(ValueError):  # A proxy may forward any text.
            parsed = IPv6Address(host)
            return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
    return host[:50]


def _refusal(who: str, allowances: Allowances, limit: str, wait_s: float) -> Fault:
    message = f"{who} makes more than {allowances.per_s:g} requests a second; the limit is `{limit}`"
    return Fault(429, message, "RequestLimitExceeded", retry_after_s=math.ceil(wait_s))


def _note(recent: OrderedDict[int, None], key: int) -> None:
    recent[key] = None
    recent.move_to_end(key)
    if len(recent) > MOST_CALLERS:
        recent.popitem(last=False)


class Throttle:
    def __init__(self, limits: Limits) -> None:
        self._projects = Allowances(limits.requests_per_s, limits.request_burst)
        per_s, burst = limits.guest_requests_per_s, limits.guest_request_burst
        self._guests = Allowances(per_s, burst)
        self._groups = Allowances(per_s * SHARED_FACTOR, burst * SHARED_FACTOR)
        self._addresses = Allowances(limits.anonymous_requests_per_s, limits.anonymous_request_burst)
        # The hashes of tokens, by Keystone's last answer. They decide only whether to ask it, never who is let in.
        self._accepted: OrderedDict[int, None] = OrderedDict()
        self._rejected: OrderedDict[int, None] = OrderedDict()
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._queued = Counter[str]()

    def admit(self, project_id: str) -> None:
        if wait_s := self._projects.take(project_id):
            raise _refusal("This project", self._projects, "requests_per_s", wait_s)

    def refund(self, project_id: str) -> None:
        """Undo the charge for a request that was admitted."""
        self._projects.refund(project_id)

    def admit_guest(self, credential_id: str, is_shared: bool) -> None:
        """Call this only once the credential is verified, or a forger could use up its allowance."""
        allowances = self._groups if is_shared else self._guests
        if wait_s := allowances.take(credential_id):
            raise _refusal("This credential", allowances, "guest_requests_per_s", wait_s)

    def admit_anonymous(self, scope: Scope, kind: Anonymous = "public") -> None:
        if wait_s := self._addresses.take((kind, _address(scope))):
            raise self._anonymous_refusal(wait_s)

    def _anonymous_refusal(self, wait_s: float) -> Fault:
        return _refusal("Without a valid login, this address", self._addresses, "anonymous_requests_per_s", wait_s)

    async def check_token(self, scope: Scope, token: str, ask: Callable[[str], Awaitable[T | None]]) -> T | None:
        """Return what `ask` says of a Keystone token: None if it is not valid."""
        key = hash(token)
        if key in self._accepted:
            found = await ask(token)
        elif key in self._rejected:
            self.admit_anonymous(scope, "keystone")
            if (found := await ask(token)) is not None:
                self._rejected.pop(key, None)
        else:

            async def ask_and_note() -> T | None:
                if (answer := await ask(token)) is None:
                    _note(self._rejected, key)
                return answer

            found = await self.check(scope, ask_and_note)
        if found is None:
            self._accepted.pop(key, None)
        else:
            _note(self._accepted, key)
        return found

    async def check(self, scope: Scope, ask: Callable[[], Awaitable[T]], is_valid: Callable[[T], bool] = bool) -> T:
        """Have Keystone check a credential, with `ask`. The client's address pays unless it is valid.

        Only Keystone can tell a neighbour's new credential from a forged one. So an address that has no allowance left
        is not refused outright: its credentials are checked one at a time, with a pause after each that fails.
        """
        address = _address(scope)
        # Charge first, or any number of requests could reach Keystone before the first had failed.
        if not (wait_s := self._addresses.take(("keystone", address))):
            if is_valid(found := await ask()):
                self._addresses.refund(("keystone", address))
            return found
        if self._queued[address] < _MOST_QUEUED and self._queued.total() < _MOST_QUEUED_IN_ALL:
            self._queued[address] += 1
            try:
                async with self._queues.setdefault(address, asyncio.Lock()):
                    if is_valid(found := await ask()):
                        return found
                    await asyncio.sleep(min(1 / self._addresses.per_s, _LONGEST_PAUSE_S))
            finally:
                self._queued[address] -= 1
                if not self._queued[address]:
                    del self._queued[address]
        raise self._anonymous_refusal(wait_s)

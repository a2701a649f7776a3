"""Charging a guest's request: to its credential once that is verified, and otherwise to the client's address."""

from __future__ import annotations

from dataclasses import dataclass

from starlette.requests import Request

from calor.api.errors import Fault, fault_for
from calor.api.throttle import Throttle
from calor.service.guests import Denied, Guest, Guests, InboxFull

_IS_CHARGED = "calor.is_charged"
_SIGNAL_AGAIN_S = 5


def guest_fault(error: Exception) -> Fault | None:
    """The API error for an exception; None for an unexpected one."""
    if isinstance(error, InboxFull):
        return Fault(429, str(error), "RequestLimitExceeded", retry_after_s=_SIGNAL_AGAIN_S)
    return Fault(403, str(error), "Forbidden") if isinstance(error, Denied) else fault_for(error)


@dataclass(frozen=True)
class Admission:
    guests: Guests
    throttle: Throttle

    def admit(self, request: Request, guest: Guest) -> Guest:
        """Charge a guest whose credential is verified, or raise a 429."""
        self.exempt(request)
        self.throttle.admit_guest(guest.record.id, self.guests.is_shared(guest))
        return guest

    def admit_public(self, request: Request) -> None:
        """Charge the address of a request that needs no login, or raise a 429."""
        self.exempt(request)
        self.throttle.admit_anonymous(request.scope)

    def exempt(self, request: Request) -> None:
        """Note that the request is charged elsewhere, so that its address does not pay if it fails."""
        request.scope[_IS_CHARGED] = True

    def refusal(self, request: Request, status: int) -> Fault | None:
        """Charge the address of a request that has failed. Returns the 429 to send instead, if it is over its limit."""
        if status < 500 and _IS_CHARGED not in request.scope:
            self.exempt(request)
            try:
                self.throttle.admit_anonymous(request.scope, "guest")
            except Fault as refusal:
                return refusal
        return None

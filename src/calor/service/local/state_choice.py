"""Which state a command uses: the one in the user's folder, or one that a team shares."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import field

from calor.classes import dataclass
from calor.store.shared.address import FORMS, StateUrl

LOCAL = "local"
DEFAULT_KEY = "env:CALOR_STATE_KEY"
_KEY_KINDS = ("env", "file", "barbican")
_LEASES_S = range(2, 3601)


class BadChoice(ValueError):
    """The message quotes no value, since a passphrase or a password may have been put in the wrong place."""


@dataclass(frozen=True)
class StateChoice:
    url: StateUrl | None = None  # None for the user's folder
    key_from: str = DEFAULT_KEY
    lease_s: float = 30
    wait_s: float = 0  # how long to wait for a stack that another command holds
    on_wait: Callable[[str], None] = field(default=lambda message: None, compare=False)

    @classmethod
    def of(cls, url: str | None = None, key_from: str | None = None, wait_s: float = 0) -> StateChoice:
        """What is not given comes from the environment. Raises `BadChoice`."""
        given, named = (
            (os.environ.get("CALOR_STATE", LOCAL), "CALOR_STATE") if url is None else (url, "The state's URL")
        )
        # In a pipeline, an empty variable is usually a missing secret. Local state would build everything again.
        if not given.strip():
            raise BadChoice(f"{named} is empty. Give `{LOCAL}`, {FORMS}.")
        if given.strip() == LOCAL:
            return cls(wait_s=wait_s)
        try:
            parsed = StateUrl.parse(given)
        except ValueError as error:
            raise BadChoice(f"{named} cannot be used. {error}.") from None
        key_from = (os.environ.get("CALOR_STATE_KEY_FROM") or DEFAULT_KEY) if key_from is None else key_from
        kind, _, source = key_from.partition(":")
        if kind not in _KEY_KINDS or not source:
            raise BadChoice("The state's key comes from env:VARIABLE, file:PATH or barbican:SECRET.")
        lease = os.environ.get("CALOR_STATE_LEASE", "").strip() or str(cls.lease_s)
        if not (lease.isdecimal() and int(lease) in _LEASES_S):
            raise BadChoice(f"CALOR_STATE_LEASE is a whole number of seconds from {_LEASES_S[0]} to {_LEASES_S[-1]}.")
        return cls(parsed, key_from, int(lease), wait_s)

    @property
    def label(self) -> str:
        return self.url.label if self.url else "the local state"

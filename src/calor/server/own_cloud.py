"""Checking that the server's settings still lead to the cloud that holds its stacks.

A successful login does not prove that: a clone of the cloud accepts the same account and trusts.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
from dataclasses import dataclass, replace
from functools import partial

from calor.changes.errors import Conflict, Refused
from calor.cloud.addresses import Addresses, address_of
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import KeystoneRequest, Session, SeveralRegions
from calor.model import KnownCloud
from calor.runtime import Runtime
from calor.store.clouds import editing, places_in_use
from calor.store.queries import all_delegations
from calor.store.store import Store

log = logging.getLogger("calor.server")
_ID = "server"
_FIRST_LOGIN_S = 10
# Only Keystone's address identifies a server's cloud, so that an operator can move the other services freely.
_IDENTIFYING = ("identity",)


class WrongCloud(CloudError):
    """The server logged in to a different cloud from the one that holds its stacks.

    The status is 503, so that callers treat it as an outage and do not discard a trust as invalid. The clouds'
    addresses are only in `explanation`, which is for the operator.
    """

    def __init__(self, explanation: str) -> None:
        super().__init__(503, "The server's settings lead to another cloud than the one that holds its stacks")
        self.explanation = explanation


def require_own_stacks(store: Store) -> None:
    """Refuse to serve a state that holds stacks made by the command line.

    Such stacks may be in any cloud, but a server assumes that all its stacks are in its own.
    """
    if any(cloud_id for cloud_id, _ in places_in_use(store)):
        raise Conflict(
            "This state holds stacks that the command line made. Give the server its own --state-dir, or hand them "
            "over with `calor admin same-cloud` if they are in the server's cloud."
        )


@dataclass(frozen=True)
class OwnCloud:
    store: Store
    runtime: Runtime
    # True in a cluster. A single server with no stacks may switch to another cloud. A cluster's node may not, since
    # another node may be about to create a stack.
    is_shared: bool

    async def guard(self, account: KeystoneRequest) -> KeystoneRequest:
        """Return a copy of the account that checks, at each login, that it has reached the right cloud.

        One login is tried now, so that wrong settings stop the server from starting. A Keystone outage does not.
        """
        guarded = replace(self._in_own_region(account), verify=self._verify)
        with contextlib.suppress(CloudError, Unavailable, TimeoutError):
            try:
                session = await asyncio.wait_for(guarded.open(), _FIRST_LOGIN_S)
                # Stay in this region, should the cloud gain another while the server runs.
                return replace(guarded, region=session.region)
            except SeveralRegions as error:
                raise Refused(str(error)) from None
            except WrongCloud as error:
                raise Conflict(error.explanation) from None
        return guarded

    def _in_own_region(self, account: KeystoneRequest) -> KeystoneRequest:
        """If the settings name no region, use the one that the stacks are in."""
        regions = {region for _, region in places_in_use(self.store)} - {""}
        return replace(account, region=regions.pop()) if not account.region and len(regions) == 1 else account

    async def _verify(self, session: Session, addresses: Addresses) -> None:
        await self.runtime.blocking(partial(self._compare, session.region, addresses))

    def _compare(self, region: str, addresses: Addresses) -> None:
        known = self.store.get(self.store.clouds, _ID)
        moves = _moves(known, region, addresses) if known else self._moves_since_last_request(region, addresses)
        if moves and (self.is_shared or places_in_use(self.store)):
            log.error("the settings lead to another cloud", extra={"differences": moves})
            raise WrongCloud(
                "\n".join(
                    [
                        "The keystone settings do not lead to the cloud that this state belongs to:",
                        *(f"  {each}" for each in moves),
                        "If that cloud has moved, run `calor admin same-cloud`. Another cloud needs its own state.",
                    ]
                )
            )
        old = known.addresses if known and not moves else None
        current = KnownCloud(id=_ID, region=region, addresses=old.joined(addresses) if old else addresses)
        if current != known:
            self.store.put(self.store.clouds, current)

    def _moves_since_last_request(self, region: str, addresses: Addresses) -> list[str]:
        """How this login's region and addresses differ from those that the stacks last used.

        This is for a state that has not recorded its cloud. It compares with the endpoints of the newest stored user
        login.
        """
        regions = {each for _, each in places_in_use(self.store)} - {"", region}
        moves = [f"region: {each} in the state, {region} now" for each in sorted(regions)]
        delegations = all_delegations(self.store)
        sessions = [each.details["session"] for each in delegations if "session" in each.details]
        endpoints = max(sessions, key=lambda each: each["expires_at"])["endpoints"] if sessions else {}
        for service in ("identity", "compute", "network"):
            listed = addresses.listed.get(service)
            if listed and service in endpoints and (old := address_of(endpoints[service])) not in listed:
                moves.append(f"{service}: {old} in the state, {listed[0]} now")
        return moves

    async def declare_same(self, account: KeystoneRequest) -> str:
        """Record the operator's word that the settings lead to the state's cloud. Returns its Keystone's address."""
        seen: list[Addresses] = []

        async def note(_: Session, addresses: Addresses) -> None:
            seen.append(addresses)

        session = await replace(account, verify=note).open()
        cloud_ids = {cloud_id for cloud_id, _ in places_in_use(self.store)}
        if len(cloud_ids) > 1:
            raise Conflict("This state holds the command line's stacks of several clouds or projects.")
        with editing(self.store) as editor:
            for cloud_id in filter(None, cloud_ids):
                editor.move_stacks(cloud_id, "")
            old = editor.clouds[_ID].addresses if _ID in editor.clouds else None
            addresses = seen[0].replacing(old) if old else seen[0]
            editor.clouds[_ID] = KnownCloud(id=_ID, region=session.region, addresses=addresses)
        return seen[0].auth[0]


def _moves(known: KnownCloud, region: str, addresses: Addresses) -> list[str]:
    assert known.addresses
    moves = [f"region: {known.region} in the state, {region} now"] if known.region != region else []
    if not addresses.lead_to(known.addresses, _IDENTIFYING):
        differences = addresses.differences(known.addresses)
        moves += [f"{service}: {old} in the state, {new} now" for service, old, new in differences]
    return moves

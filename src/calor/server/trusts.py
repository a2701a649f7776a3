"""Acting for a user after their request: with their token while it lasts, then through a Keystone trust."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Protocol

from calor.api.identity import Identity, TokenLogin
from calor.cloud.client import Cloud
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, LoginRefused, Unavailable
from calor.cloud.login import Login, Session
from calor.engine.installation import Installation
from calor.model import Stack, timestamp
from calor.model.state import DelegationDetails
from calor.server.meters import before_storing
from calor.store.purging import stray_delegations
from calor.store.queries import all_delegations
from calor.store.store import Store

log = logging.getLogger(__name__)
TRUSTS = Collection("identity", "/OS-TRUST/trusts", "trust", "trusts")
# An extra field on each trust. Keystone stores it, so the trust can be found if the reply to its creation is lost.
_MARK = "calor_stack_id"
_NEAR_END_S = 300
_RETRY_AFTER_S = (1, 5, 30, 120)
_VERDICT_S = 5  # how long a request waits to learn whether Keystone makes its trust
_MOST_PROVEN = 10_000


class Trusts:
    """Keeps each root stack's delegation: the stored means of acting for its user. A delegation's details hold:

    session   the newest token of a member of the stack's project
    roles     that token's roles, by name
    role_ids  the same roles, by id
    source    what kept that token from making a trust, if anything
    trust     the id of the trust for that user and those roles
    retired   trusts that are yet to be deleted
    outsider  the token of an administrator from another project, used if nothing else works
    problem   why the last attempt to make a trust failed
    """

    def __init__(self, installation: Installation, identity: Identity) -> None:
        self._store, self._runtime, self._identity = installation.store, installation.runtime, identity
        self._settling: dict[str, asyncio.Task[None]] = {}
        self._retries: dict[str, asyncio.TimerHandle] = {}
        # The logins for which Keystone made the last trust that this process asked for; see `_kind_of_login`.
        self._proven: set[tuple[object, ...]] = set()

    async def grant(self, root: Stack, cloud: Cloud) -> str | None:
        before_storing()
        login = await self._token_login(cloud)
        session, roles = login.session, sorted(login.roles)
        is_outsider, is_first = session.project_id != root.project_id, False

        def note_login(details: DelegationDetails) -> None:
            nonlocal is_first
            if is_outsider:
                details["outsider"] = asdict(session)
                return
            # The stored trust may be from another user, or for other roles. Drop it in that case, or this request's
            # work would run with rights that its sender does not have.
            if details.get("trust") and _grantor(details) != (session.user_id, roles):
                _retire(details, details.pop("trust"))
            is_first = not details
            details.pop("outsider", None)
            details.pop("problem", None)
            details.update({"session": asdict(session), "roles": roles, "source": login.source})
            details.update({"role_ids": sorted(login.role_ids), "by_credential": login.by_credential})

        details = await self._edit(root.id, note_login)
        if is_outsider:
            return None
        if _is_unsettled(details):
            settling = self._settle_soon(root.id, is_first)
            if session.expires_at < self._runtime.now() + _NEAR_END_S:
                await asyncio.shield(settling)
            # Wait for the answer, so that the user hears of a refusal, unless such a login is known to get its trusts.
            elif _wants_trust(details) and _kind_of_login(details) not in self._proven:
                await asyncio.wait([settling], timeout=_VERDICT_S)
            details = await self._details(root.id) if settling.done() else details
        cause = f"Keystone does not let this login ({login.source}) make a trust" if login.source else ""
        cause = cause or details.get("problem", "")
        if not cause or details.get("trust") or root.id in self._retries:
            return None
        return (
            f"{cause}. Work on this stack, scaling by signal included, can go on only until its token expires at "
            f"{timestamp(session.expires_at)}. Each later update brings a new token."
        )

    async def cloud_for(self, root: Stack) -> Cloud:
        return self._cloud(DelegatedLogin(self, root.id))

    async def revoke(self, root: Stack) -> None:
        await self._revoke(root.id)

    async def tidy(self) -> None:
        """Delete the trusts of stacks that are gone, which a crash or a Keystone outage left behind."""
        for id in await self._runtime.blocking(partial(stray_delegations, self._store)):
            details = await self._details(id)
            # A new stack's delegation (its stored login) is written just before the stack itself. So if there is no
            # stack, wait ten minutes before revoking: the stack may be about to appear.
            is_stored = await self._runtime.blocking(partial(self._store.get, self._store.stacks, id))
            if is_stored or details.get("since", 0) < self._runtime.now() - 600:
                await self._revoke(id)

    async def resume(self) -> None:
        """Create the trusts that were still pending when the server last stopped."""
        for id in await self._runtime.blocking(partial(_unsettled, self._store)):
            await asyncio.shield(self._settle_soon(id))

    async def close(self) -> None:
        if self._settling:
            await asyncio.wait(self._settling.values(), timeout=5)
        for task in self._settling.values():
            task.cancel()
        for retry in self._retries.values():
            retry.cancel()

    async def open_session(self, root_id: str, spent: set[str]) -> Session:
        """A Keystone session with which to work on a stack for its user.

        `spent` holds the tokens that the caller has already used. One of those is returned only as a last resort.
        """
        details, now = await self._details(root_id), self._runtime.now()
        own, outsider = (
            Session(**each) if each else None for each in (details.get("session"), details.get("outsider"))
        )
        if own and own.token not in spent and own.expires_at > now + _NEAR_END_S:
            return own
        if _is_unsettled(details):
            await asyncio.shield(self._settle_soon(root_id))
            details = await self._details(root_id)
        cause = details.get("problem") or f"a login by {details.get('source') or 'this user'} cannot make a trust"
        if trust := details.get("trust"):
            # A login through a trust has the service account's password too. If Keystone refuses that, the trust is not
            # at fault, and every further try brings the account closer to being locked.
            service = await self._identity.service.session()
            try:
                return await self._through(trust).open()
            except LoginRefused as error:
                await self._identity.service.session(rejected=service)
                cause = f"Keystone no longer honours its trust ({error})"
                await self._edit(root_id, partial(_note_dishonoured, trust, cause))
        if outsider and outsider.expires_at > now:
            return outsider
        # As a last resort, reuse the user's token if it is about to expire. It may be in `spent` only because the
        # client asks for a new token ahead of expiry, and not because the cloud rejected it.
        if own and now < own.expires_at < now + _NEAR_END_S:
            return own
        raise Unavailable(f"The stack's token has expired or was revoked, and {cause}. Send the request again.")

    async def _token_login(self, cloud: Cloud) -> TokenLogin:
        if isinstance(cloud.login, TokenLogin):
            return cloud.login
        if caller := await self._identity.caller((await cloud.session()).token):
            return await self._token_login(caller.cloud)
        raise Unavailable("The token is not valid")

    def _cloud(self, login: Login) -> Cloud:
        return Cloud(login, self._identity.account.transport, self._runtime)

    def _keystone_as(self, session: Session) -> Cloud:
        # The catalogue's identity endpoint may be one that the server cannot reach.
        endpoints = {"identity": self._identity.account.auth_url}
        return self._cloud(TokenLogin(replace(session, endpoints=endpoints), ()))

    def _through(self, trust_id: str) -> Login:
        account = self._identity.account
        return replace(account, auth={**account.auth, "scope": {"OS-TRUST:trust": {"id": trust_id}}})

    async def _details(self, root_id: str) -> DelegationDetails:
        found = await self._runtime.blocking(partial(self._store.get, self._store.delegations, root_id))
        return found.details if found else {}

    async def _edit(self, root_id: str, change: Callable[[DelegationDetails], None]) -> DelegationDetails:
        def amended(before: DelegationDetails) -> DelegationDetails:
            change(details := before.copy())
            return details and {"since": self._runtime.now(), **details}

        return await self._runtime.blocking(partial(self._store.amend_delegation, root_id, amended))

    def _settle_soon(self, root_id: str, is_first: bool = False, failures: int = 0) -> asyncio.Task[None]:
        if retry := self._retries.pop(root_id, None):
            retry.cancel()
        earlier = self._settling.get(root_id)
        task = self._settling[root_id] = asyncio.create_task(self._settle(root_id, earlier, is_first, failures))
        task.add_done_callback(lambda _: self._settling.get(root_id) is task and self._settling.pop(root_id))
        return task

    async def _settle(self, root_id: str, earlier: asyncio.Task[None] | None, is_first: bool, failures: int) -> None:
        if earlier:
            await asyncio.wait([earlier])
        details = await self._details(root_id)
        try:
            if _wants_trust(details) and details["session"]["expires_at"] > self._runtime.now():
                trust = (not is_first and await self._lost_trust(root_id, details)) or await self._make(
                    root_id, details
                )
                await self._edit(root_id, partial(_note_made, trust, _grantor(details)))
                if len(self._proven) >= _MOST_PROVEN:
                    self._proven.clear()
                self._proven.add(_kind_of_login(details))
            for trust in details.get("retired", ()):
                await self._delete(trust, details)
                await self._edit(root_id, partial(_note_deleted, trust))
        except (CloudError, Unavailable) as error:
            log.warning("trust not settled", extra={"stack_id": root_id, "cause": str(error)})
            if _wants_trust(details):
                self._proven.discard(_kind_of_login(details))
            await self._edit(root_id, partial(_note_problem, f"Keystone did not make a trust ({error})"))
            if isinstance(error, CloudError) and error.outcome_is_unknown and failures < len(_RETRY_AFTER_S):
                again = partial(self._settle_soon, root_id, failures=failures + 1)
                self._retries[root_id] = asyncio.get_running_loop().call_later(_RETRY_AFTER_S[failures], again)

    async def _make(self, root_id: str, details: DelegationDetails) -> str:
        session, service = Session(**details["session"]), await self._identity.service.session()
        # Keystone refuses a role's name if any domain has a role of its own with that name.
        by_id = [{"id": id} for id in details.get("role_ids", ())]
        trust = {
            "trustor_user_id": session.user_id,
            "trustee_user_id": service.user_id,
            "project_id": session.project_id,
            "impersonation": True,
            "roles": by_id or [{"name": role} for role in details["roles"]],
            _MARK: root_id,
        }
        return str((await TRUSTS.create(self._keystone_as(session), trust))["id"])

    async def _lost_trust(self, root_id: str, details: DelegationDetails) -> str | None:
        session = Session(**details["session"])
        listed = await TRUSTS.list(self._keystone_as(session), {"trustor_user_id": session.user_id})
        marked = (each["id"] for each in listed if each.get(_MARK) == root_id)
        return next((id for id in marked if id not in details.get("retired", ())), None)

    async def _delete(self, trust_id: str, details: DelegationDetails) -> None:
        """Delete a trust, trying several logins in turn.

        Keystone allows this only for the user who granted the trust or an administrator, and clouds differ on which of
        these logins count as one.
        """
        logins: list[Login] = [self._through(trust_id), self._identity.account]
        if "session" in details and not details["source"] and details["session"]["expires_at"] > self._runtime.now():
            logins.insert(0, TokenLogin(Session(**details["session"]), ()))
        for login in logins:
            try:
                await TRUSTS.delete(self._keystone_as(await login.open()), trust_id)
                return
            except (CloudError, Unavailable) as error:
                if isinstance(error, CloudError) and error.status not in (400, 401, 403):
                    raise
        log.warning("Keystone would not delete a trust", extra={"trust_id": trust_id})

    async def _revoke(self, root_id: str) -> None:
        if retry := self._retries.pop(root_id, None):
            retry.cancel()
        while (settling := self._settling.get(root_id)) and not settling.done():
            await asyncio.wait([settling])
        details = await self._details(root_id)
        try:
            trust = details.get("trust")
            if _wants_trust(details):
                with contextlib.suppress(CloudError):
                    trust = await self._lost_trust(root_id, details)
            for each in filter(None, (trust, *details.get("retired", ()))):
                await self._delete(each, details)
        except CloudError as error:  # `tidy` tries again.
            log.warning("trust not deleted yet", extra={"stack_id": root_id, "cause": str(error)})
        else:
            await self._runtime.blocking(partial(self._store.drop, self._store.delegations, root_id))


def _retire(details: DelegationDetails, trust: str) -> None:
    details["retired"] = [*details.get("retired", ()), trust]


def _note_made(trust: str, grantor: tuple[str, list[str]], details: DelegationDetails) -> None:
    if _wants_trust(details) and _grantor(details) == grantor:
        details.update({"trust": trust, "problem": ""})
    # The new trust is no longer wanted, as when the stack's user changed while it was being made. Mark it for deletion,
    # unless another node has already stored this same trust as the one in use.
    elif details.get("trust") != trust:
        _retire(details, trust)


def _note_dishonoured(trust: str, cause: str, details: DelegationDetails) -> None:
    """Record that Keystone no longer honours a trust, so that the next request makes another."""
    if details.get("trust") == trust:
        _retire(details, details.pop("trust"))
        details["problem"] = cause


def _note_deleted(trust: str, details: DelegationDetails) -> None:
    details["retired"] = [other for other in details.get("retired", ()) if other != trust]


def _note_problem(problem: str, details: DelegationDetails) -> None:
    if _wants_trust(details) and not details.get("problem"):
        details["problem"] = problem


def _grantor(details: DelegationDetails) -> tuple[str, list[str]]:
    return details["session"]["user_id"], details["roles"]


def _kind_of_login(details: DelegationDetails) -> tuple[object, ...]:
    """What decides whether Keystone makes a trust."""
    session = details["session"]
    return session["user_id"], session["project_id"], details.get("by_credential"), *details["roles"]


def _wants_trust(details: DelegationDetails) -> bool:
    return "session" in details and not details["source"] and not details.get("trust")


def _is_unsettled(details: DelegationDetails) -> bool:
    return _wants_trust(details) or bool(details.get("retired"))


def _unsettled(store: Store) -> list[str]:
    return [each.id for each in all_delegations(store) if _is_unsettled(each.details)]


class Sessions(Protocol):
    async def open_session(self, root_id: str, spent: set[str]) -> Session: ...


@dataclass
class DelegatedLogin:
    trusts: Sessions
    root_id: str
    given: set[str] = field(default_factory=set, repr=False)

    async def open(self) -> Session:
        # The client calls this again only if its last token was rejected or is about to expire, so avoid the tokens
        # that it was already given.
        session = await self.trusts.open_session(self.root_id, self.given)
        self.given.add(session.token)
        return session

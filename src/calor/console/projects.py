"""Choosing, entering and listing a session's projects."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace

from calor.api.errors import Fault
from calor.api.identity import Caller
from calor.cloud.errors import CloudError, Unavailable
from calor.console.keystone import Keystone
from calor.console.logins import Login
from calor.console.sessions import Entry, Session, SessionEnded
from calor.template.values import Json

_PATIENCE_S = 3  # how long to wait for Keystone when an earlier answer would do
_MOST_REMEMBERED = 2000
_KEPT_OUT = "Keystone does not let you into that project."


def _is_named(project: Json, wanted: str) -> bool:
    return bool(wanted == project["id"] or wanted.casefold() == project["name"].casefold())


def project_of(caller: Caller) -> Json:
    return {"id": caller.project_id, "name": caller.project_name}


class Projects:
    def __init__(self, keystone: Keystone) -> None:
        self._keystone, self._identity = keystone, keystone.identity
        self._last_listed: OrderedDict[str, list[Json]] = OrderedDict()  # by session

    async def first(self, login: Login, wanted: str, or_any: bool) -> Entry:
        """Enter the project that a login names, by name or id; or else its token's own, or the user's first."""
        session = login.session
        if entry := login.only_entry:
            own = project_of(await self.caller(entry))
            if wanted and not or_any and not _is_named(own, wanted):
                raise Fault(403, f"This login is only for the project {own['name']}, and not for {wanted}.")
            return entry
        # Project names are unique only within a domain, so prefer the user's own domain.
        projects = sorted(
            await self._list(session),
            key=lambda each: (each["id"] != login.project_id, each["domain_id"] != login.domain_id),
        )
        named = [each for each in projects if _is_named(each, wanted)]
        if wanted and not named and not or_any:
            raise Fault(403, f"You have no role in the project {wanted}.")
        if not projects:
            raise Fault(403, "You have no role in any project.")
        return await self.enter(session, (named or projects)[0]["id"])

    async def any_other(self, session: Session, wanted: str) -> Entry:
        """Enter the wanted project or else the user's first. A session that can enter none is over."""
        if not (session.token and await self._list(session)):
            raise SessionEnded
        return await self.first(Login(session), wanted, or_any=True)

    async def enter(self, session: Session, project_id: str) -> Entry:
        if not session.token:
            raise Fault(403, "This login is for one project only. Log in again to enter another.")
        if not (token := await self._keystone.token_for(session.token, project_id)):
            raise Fault(403, _KEPT_OUT)
        return Entry(session.id, project_id, token)

    async def enter_again(self, session: Session, entry: Entry) -> Entry:
        # The page may be asking because another node has found the token revoked, while this one has it cached.
        with suppress(CloudError, Unavailable, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                await self._identity.caller(entry.token, afresh=True)
        if (renewed := await self.renewed(session, entry)) is None:
            raise Fault(403, _KEPT_OUT)
        return renewed

    async def renewed(self, session: Session, entry: Entry) -> Entry | None:
        """The entry, with a new token if its own was revoked. None if the user has lost their roles in the project."""
        if await self._identity.caller(entry.token):
            return entry
        if not session.token:
            raise SessionEnded
        token = await self._keystone.token_for(session.token, entry.project_id)
        return replace(entry, token=token) if token else None

    async def caller(self, entry: Entry) -> Caller:
        if (caller := await self._identity.caller(entry.token)) is None:
            raise SessionEnded
        return caller

    async def listed(self, session: Session, caller: Caller) -> list[Json]:
        """The projects that a session may enter. While Keystone is away, they are the last ones that it listed."""
        projects = []
        if session.token:
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    projects = await self._list(session)
            except (CloudError, Unavailable, TimeoutError):
                projects = self._last_listed.get(session.id, [])
        return [{"id": each["id"], "name": each["name"]} for each in projects] or [project_of(caller)]

    async def _list(self, session: Session) -> list[Json]:
        found = await self._keystone.projects(session.token)
        projects = [{key: each.get(key) for key in ("id", "name", "domain_id")} for each in found]
        self._last_listed[session.id] = projects
        self._last_listed.move_to_end(session.id)
        if len(self._last_listed) > _MOST_REMEMBERED:
            self._last_listed.popitem(last=False)
        return projects

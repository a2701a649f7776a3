"""The command line's backend for a calor server. The server keeps the state and does the work."""

from __future__ import annotations

import asyncio
import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from urllib.parse import quote

from msgspec import Struct

from calor import __version__
from calor.changes.errors import AlreadyApplied, Conflict, NoSuchStack, Refused
from calor.changes.request import CreateOrUpdate, Deletion
from calor.cloud.client import Cloud, decoded
from calor.cloud.configured import configured_cloud, label_of
from calor.cloud.errors import CloudError, Misrouted, NotFound, Unavailable
from calor.cloud.login import Login, Session
from calor.runtime import Runtime
from calor.service import versions
from calor.service.backend import Progress, was_adopted
from calor.template.bundle import Bundle
from calor.template.values import Json

_POLL_S = (0.05, 0.5)  # the first pause, and the longest
_RESEND_AFTER_S = (0.2, 1, 2, 4, 8)
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", versions.HEADER: __version__}


class _WithServer(Struct, frozen=True):
    """Wraps a login, and replaces its endpoints with the server's."""

    login: Login
    url: str | None

    async def open(self) -> Session:
        session = await self.login.open()
        url = self.url or session.endpoints.get("orchestration")
        if not url:
            raise Unavailable("The catalogue has no orchestration service; name a calor server with --server URL.")
        root = re.sub(r"/v1(/[^/]+)?$", "", url.rstrip("/"))
        return replace(session, endpoints={"calor": f"{root}/calor/v1/{session.project_id}"})


class RemoteBackend:
    """A `Backend` that calls a server: the one at `url`, or else the catalogue's orchestration service."""

    def __init__(self, cloud_name: str | None, url: str | None) -> None:
        own = configured_cloud(cloud_name, Runtime())
        self._cloud, self._runner = Cloud(_WithServer(own.login, url), own.transport, own.runtime), asyncio.Runner()
        self.label = label_of(own)

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._cloud.close())

    def ask(self, path: str, body: Json | None = None, query: Mapping[str, str] | None = None) -> Json:
        """Send a POST if there is a body, and otherwise a GET."""
        method, payload = ("POST", json.dumps(body).encode()) if body else ("GET", b"")
        try:
            reply = self._runner.run(
                self._cloud.exchange("calor", method, path, payload, query=query, headers=_HEADERS)
            )
        except CloudError as error:
            if isinstance(error, NotFound):
                raise NoSuchStack(error.message) from None
            if error.status == 409:
                raise (AlreadyApplied if error.kind == "AlreadyApplied" else Conflict)(error.message) from None
            if error.status in (400, 403):
                raise Refused(error.message) from None
            if isinstance(error, Misrouted):
                raise self._not_calor("a gateway has lost it") from None
            if error.status in (300, 404, 405):
                raise self._not_calor(f"is older than this command line, calor {__version__}") from None
            raise
        found = decoded(reply)
        if not isinstance(found, dict) or "versions" in found:  # Heat lists its API's versions for any unknown path.
            raise self._not_calor("a gateway has lost it")
        # The server normally refuses an incompatible client, but an old server has no such check, so check here too.
        if problem := versions.mismatch(__version__, reply.headers.get(versions.HEADER.lower(), "")):
            raise Refused(problem)
        return found

    def start(self, name: str, path: str, body: Json) -> Json:
        """Send a request that changes a stack, again if its reply is lost. The server accepts it only once."""
        body, pauses, was_lost = body | {"request_id": str(uuid.uuid4())}, list(_RESEND_AFTER_S), False
        while True:
            try:
                return self.ask(path, body)
            except CloudError as error:
                # The server gives each of its replies a request id, so one without came from a gateway.
                was_lost = was_lost or not error.request_id
                if not (error.outcome_is_unknown and was_lost):
                    raise
                if not pauses:
                    advice = f"The server may have accepted the request; see `calor show {name}`."
                    raise Unavailable(f"{error}\n{advice}") from None
            time.sleep(pauses.pop(0))

    def _not_calor(self, alternative: str) -> Unavailable:
        url = self._runner.run(self._cloud.session()).endpoints["calor"].rpartition("/calor/v1/")[0]
        return Unavailable(f"The service at {url} is not a calor server, or {alternative}.")

    def check(self, bundle: Bundle) -> list[Json]:
        return list(self.ask("/check", {**bundle.to_json()})["diagnostics"])

    def plan(self, name: str, request: CreateOrUpdate | Deletion, save: bool = False) -> Json:
        return _RemoteChange(self, name, request, save).plan

    @contextmanager
    def change(self, name: str, request: CreateOrUpdate | Deletion) -> Iterator[_RemoteChange]:
        yield _RemoteChange(self, name, request)

    def adopted(self, name: str) -> Json | None:
        try:
            return self.show(name) if any(map(was_adopted, self.events(name))) else None
        except NoSuchStack:
            return None

    def stacks(self) -> list[Json]:
        return [self._placed(stack) for stack in self.ask("/stacks")["stacks"]]

    def show(self, name: str) -> Json:
        return self._placed(self.ask(_path(name))["stack"])

    def outputs(self, name: str) -> Json:
        return dict(self.ask(f"{_path(name)}/outputs")["outputs"])

    def events(self, name: str) -> list[Json]:
        return list(self.ask(f"{_path(name)}/events")["events"])

    def report(self, name: str, kind: str, **query: str) -> Json:
        return self.ask(f"{_path(name)}/{kind}", query=query)

    def _placed(self, stack: Json) -> Json:
        # A server resumes its own work, so nothing stays interrupted.
        return {**stack, "cloud": self.label, "interrupted": False, "holder": None}


def _path(name: str) -> str:
    if not re.fullmatch(r"\w[^/]*", name):
        raise NoSuchStack(f"There is no stack {name}; see `calor list`.")
    return f"/stacks/{quote(name, safe='')}"


class _RemoteChange:
    """A `PendingChange` that the server plans and applies."""

    def __init__(
        self, backend: RemoteBackend, name: str, request: CreateOrUpdate | Deletion, save: bool = False
    ) -> None:
        self._backend, self._name, self._is_cancelled = backend, name, False
        given = asdict(request)
        abandon, force, waivers = given.pop("abandon", False), given.pop("force", False), given.pop("waivers")
        policies = [{"cloud": backend.label, **each} for each in given.pop("policies")]
        self._body = {"name": name, "request": given or None, "abandon": abandon, "force": force, **waivers}
        self._body["policies"] = policies
        planned = backend.ask("/plans", self._body | {"save": save})
        # An older server ignores the fields that it does not know, and so would pass over policies or targets.
        has_targets = given.get("replaces") or given.get("only")
        if (policies and "resources" not in planned["plan"]) or (has_targets and "only" not in planned["plan"]):
            raise Refused(f"The server is older than this command line, calor {__version__}. Upgrade the server.")
        # If a stack's adoption is unfinished, deleting it only forgets its objects. Ask for that explicitly, or else an
        # adoption that finishes before the user approves would turn this request into a real deletion.
        self._body["abandon"] = planned["abandons"]
        self.plan, self._approval = {**planned["plan"], "cloud": backend.label}, planned["approval"]

    def apply(self, progress: Progress, at_once: bool = False) -> Json:
        begun = self._backend.start(self._name, "/changes", {**self._body, "approval": self._approval})
        path = f"{_path(self._name)}/{begun['stack_id']}"
        marker, began = begun["marker"], time.monotonic()
        while True:
            news = self._backend.ask(f"{path}/progress", query={"marker": marker, "operation": begun["operation_id"]})
            if news["overtaken"]:
                raise Conflict(f"A newer request has taken stack {self._name} over.")
            for event in news["events"]:
                progress.event(event)
            # Report every wait again at each poll. A step's event clears its wait from the display, and an earlier
            # event may arrive after the wait does.
            for address, why in news["waiting"].items():
                progress.waiting(address, why)
            if news["stack"]:
                return {**news["stack"], "cloud": self._backend.label}
            marker = news["marker"]
            if self._is_cancelled:
                self._is_cancelled = False
                self._stop(begun["operation_id"])
            time.sleep(min(_POLL_S[0] + 0.05 * (time.monotonic() - began), _POLL_S[1]))

    def _stop(self, operation_id: str) -> None:
        try:
            self._backend.start(self._name, f"{_path(self._name)}/actions", {"action": "stop", "after": operation_id})
        except Refused:
            message = f"It cannot be stopped now, and goes on in the server. See `calor show {self._name}`."
            raise Refused(message) from None

    def cancel(self) -> None:
        self._is_cancelled = True

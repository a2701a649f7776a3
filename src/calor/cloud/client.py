"""Authenticated JSON requests to a cloud's services."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from calor.cloud import not_found
from calor.cloud.batches import Batches
from calor.cloud.destructive import DestructiveCall, classify
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import Login, Session
from calor.cloud.remote import OtherCloud, SecretLogin
from calor.cloud.transport import Received, RestrictedTransport, Transport
from calor.runtime import Runtime

CALLS_PER_SERVICE = 12
_ATTEMPTS = 6  # The most tries of one request. If they all fail, `engine/verbs.py` may retry the whole step.
_LOGIN_ATTEMPTS = 3
_RENEW_EARLY_S = 30
# Catalogues may list these services with or without their version.
_VERSION_PATHS = {
    "network": "v2.0",
    "image": "v2",
    "identity": "v3",
    "compute": "v2.1",
    "block-storage": "v3",
    "load-balancer": "v2",
    "dns": "v2",
    "key-manager": "v1",
    "alarming": "v2",
}
_MICROVERSION_NAMES = {"compute": "compute", "block-storage": "volume"}
_guard: ContextVar[tuple["Cloud", Callable[[], Awaitable[None]]] | None] = ContextVar("guard", default=None)


Gate = Callable[[DestructiveCall], Awaitable[None]]
_gate: ContextVar[tuple["Cloud", Gate] | None] = ContextVar("gate", default=None)
# Objects as they were read, keyed by collection and id.
Documents = dict[Hashable, dict[str, Any]]
_reusable: ContextVar[Documents | None] = ContextVar("reusable", default=None)


class _Assigned:
    """Sets a context variable within a `with` block.

    This is a class because `contextlib.contextmanager` is far slower, and the engine uses it twice for each resource.
    """

    def __init__(self, variable: ContextVar[Any], value: object) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._token)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


class Cloud:
    # If set, concurrent reads may be answered by listing a whole collection, where the service cannot filter by id.
    prefers_lists = False

    def __init__(self, login: Login, transport: Transport, runtime: Runtime) -> None:
        self.login, self.transport, self.runtime = login, transport, runtime
        self.batches = Batches()
        self._session: Session | None = None
        self._logging_in = asyncio.Lock()
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(CALLS_PER_SERVICE))
        self._newest: dict[str, str] = {}
        self._others: dict[OtherCloud, Cloud] = {}
        # The client that this one was opened from, if it is for a remote stack's cloud; otherwise itself. The checks
        # that `guarded` and `gated` set on that client also apply to this one's requests.
        self._home = self

    async def session(self, rejected: Session | None = None) -> Session:
        async with self._logging_in:
            current = self._session
            if current is None or current is rejected or current.expires_at < self.runtime.now() + _RENEW_EARLY_S:
                current = self._session = await self._log_in()
            return current

    async def _log_in(self) -> Session:
        for attempt in range(1, _LOGIN_ATTEMPTS):
            try:
                return await self.login.open()
            except CloudError:
                await asyncio.sleep(0.2 * 2**attempt)
        return await self.login.open()

    def guarded(self, check: Callable[[], Awaitable[None]]) -> AbstractContextManager[None]:
        """Inside this block, the task awaits `check` just before it sends each request that changes something."""
        return _Assigned(_guard, (self, check))

    def gated(self, gate: Gate) -> AbstractContextManager[None]:
        """Inside this block, the task and its children send a destructive request only once `gate` has passed it."""
        return _Assigned(_gate, (self, gate))

    @contextmanager
    def reusing(self, documents: Documents) -> Iterator[None]:
        """In this block, the first read of an object in `documents` sends no request. Any write clears `documents`."""
        entered = _reusable.set(documents)
        try:
            yield
        finally:
            documents.clear()
            _reusable.reset(entered)

    async def document(
        self, key: Hashable, read: Callable[[], Awaitable[dict[str, Any] | None]]
    ) -> dict[str, Any] | None:
        return (_reusable.get() or {}).pop(key, None) or await read()

    async def call(
        self,
        service: str,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        version: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Send a JSON request, and return the decoded reply."""
        sent = {"Accept": "application/json", "Content-Type": "application/json", **(headers or {})}
        if version:
            sent["OpenStack-API-Version"] = f"{_MICROVERSION_NAMES[service]} {version}"
        payload = b"" if body is None else json.dumps(body).encode()
        return decoded(await self.exchange(service, method, path, payload, query=query, headers=sent))

    async def exchange(
        self,
        service: str,
        method: str,
        path: str,
        payload: bytes = b"",
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Received:
        """Send a request. It is retried only where that is safe: a read, or a request that got a 401 or a 429."""
        if other := OtherCloud.named_by(service):
            remote = self._others.get(other) or self._others.setdefault(other, self._log_in_to(other))
            return await remote.exchange("orchestration", method, path, payload, query=query, headers=headers)
        headers, is_read = {"User-Agent": "calor", **(headers or {})}, method in ("GET", "HEAD")
        target = path + (f"?{urlencode(query, doseq=True)}" if query else "")
        rejected, attempt, shares = None, 0, self.runtime.shares
        if not is_read and (reusable := _reusable.get()):
            reusable.clear()
        gate = _gate.get()
        destructive = classify(service, method, path, payload) if gate and not is_read else None
        while True:
            if destructive and gate and gate[0] is self._home:
                # Ask the gate before taking one of the limited request slots below, since it makes requests too.
                await gate[1](destructive)
            attempt += 1
            delay_s = 0.2 * 2**attempt
            try:
                session = await self.session(rejected)
                endpoint, sent = self._endpoint(session, service), {**headers, "X-Auth-Token": session.token}
                # Three limits on concurrent requests apply: this client's, the project's, and the whole server's.
                # Taking the narrowest first keeps a busy stack or project from filling a shared queue.
                async with self._slots[service], shares.turn("cloud", session.project_id), shares.of_service(service):
                    if not is_read and (guard := _guard.get()) and guard[0] is self._home:
                        await guard[1]()
                    self.runtime.count_call(service, method)
                    reply = await self.transport.send(method, endpoint + target, sent, payload)
                if not not_found.is_failure(service, reply):
                    return reply
                if (asked := reply.headers.get("retry-after", "")).isdecimal():
                    delay_s = min(int(asked), 60)
                get = partial(self.transport.send, "GET", headers=sent, body=b"")
                raise await not_found.error_for(service, endpoint, path, reply, get)
            except CloudError as error:
                error.may_apply_later = not is_read and error.status in (0, 504)
                harmless = error.status in (401, 429) or (is_read and error.outcome_is_unknown)
                if attempt == _ATTEMPTS or not harmless:
                    raise
                if error.status == 401:
                    rejected, delay_s = self._session, 0
            await asyncio.sleep(delay_s)

    def _log_in_to(self, other: OtherCloud) -> "Cloud":
        async def read_secret() -> bytes:
            path = f"/secrets/{quote(other.secret.rpartition('/')[2], safe='')}/payload"
            try:
                return (await self.exchange("key-manager", "GET", path, headers={"Accept": "*/*"})).body
            except CloudError as error:
                if error.outcome_is_unknown:
                    raise
                # Do not let a missing secret raise `NotFound`. The caller would take that as the remote cloud's answer,
                # and conclude that the remote stack was deleted.
                raise Unavailable(f"The credential's secret could not be read: {error}") from None

        transport = RestrictedTransport(self.runtime.may_reach, other.ca_cert, other.insecure)
        cloud = Cloud(SecretLogin(read_secret, transport, other.region), transport, self.runtime)
        cloud._home = self
        return cloud

    @staticmethod
    def _endpoint(session: Session, service: str) -> str:
        if service not in session.endpoints:
            raise Unavailable(f"The cloud has no {service} service")
        url = session.endpoints[service].rstrip("/")
        if service in _VERSION_PATHS and not re.search(r"/v\d+(\.\d+)?(/|$)", url):
            url += "/" + _VERSION_PATHS[service]
        return url

    async def supports(self, service: str, version: str) -> bool:
        """Whether Nova or Cinder is new enough for a microversion."""
        if service not in self._newest:
            session = await self.session()
            root = re.sub(r"(/v\d+(\.\d+)?)/.*", r"\1", self._endpoint(session, service))
            reply = await self.transport.send("GET", f"{root}/", {"X-Auth-Token": session.token}, b"")
            if reply.status >= 400:
                raise CloudError.from_reply(reply.status, reply.body, "")
            document = decoded(reply)
            described = document.get("versions") or [document["version"]]
            self._newest[service] = max((each.get("version") or "0.0" for each in described), key=_numbers)
        return _numbers(self._newest[service]) >= _numbers(version)

    async def close(self) -> None:
        await self.transport.close()


def decoded(reply: Received) -> Any:
    if not reply.body.strip() or "json" not in reply.headers.get("content-type", "json"):
        return None
    try:
        return json.loads(reply.body)
    except ValueError:
        raise CloudError(502, "The reply is not JSON") from None

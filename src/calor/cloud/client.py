"""Authenticated JSON requests to a cloud's services."""

import asyncio
import json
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
from calor.cloud.endpoints import OPEN_LISTS, discovery_url, endpoint_of
from calor.cloud.errors import CloudError, Misrouted, Unavailable
from calor.cloud.features import Feature, Microversion, Offer, read_offer
from calor.cloud.login import Login, Session
from calor.cloud.remote import OtherCloud, SecretLogin
from calor.cloud.tokens import Tokens
from calor.cloud.transport import Received, RestrictedTransport, Transport
from calor.runtime import Runtime

CALLS_PER_SERVICE = 12
_ATTEMPTS = 6  # The most tries of one request. If they all fail, `engine/verbs.py` may retry the whole step.
# A read with no answer is not repeated after this long. Each try may hang for two minutes, which holds up a plan, or
# the stopping of an operation.
_UNANSWERED_S = 150
# How long a server reuses what a service offers, for all users, before it asks again and so notices an upgrade.
_OFFER_LASTS_S = 600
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


class Cloud:
    # If set, concurrent reads may be answered by listing a whole collection, where the service cannot filter by id.
    prefers_lists = False

    def __init__(self, login: Login, transport: Transport, runtime: Runtime) -> None:
        self.login, self.transport, self.runtime = login, transport, runtime
        self.batches = Batches()
        self._tokens = Tokens(login, runtime.now)
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(CALLS_PER_SERVICE))
        self._offers: dict[str, Offer] = {}
        self._discovering: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._others: dict[OtherCloud, Cloud] = {}
        # The client that this one was opened from, if it is for a remote stack's cloud; otherwise itself. The checks
        # that `guarded` and `gated` set on that client also apply to this one's requests.
        self._home = self

    async def session(self, rejected: Session | None = None) -> Session:
        return await self._tokens.session(rejected)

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
        search = f"?{urlencode(query, doseq=True)}" if query else ""
        return await self._send(service, method, path, payload, search, headers or {})

    async def _send(
        self,
        service: str,
        method: str,
        path: str,
        payload: bytes,
        search: str,
        headers: Mapping[str, str],
        document_url: str | None = None,
    ) -> Received:
        """`document_url` is that of a discovery document, and takes the place of the service's endpoint."""
        headers, is_read = {"User-Agent": "calor", **headers}, method in ("GET", "HEAD")
        attempt, shares, began = 0, self.runtime.shares, self.runtime.now()
        session: Session | None = None
        rejected: Session | None = None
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
                endpoint = document_url or endpoint_of(session, service)
                sent = {**headers, "X-Auth-Token": session.token}
                # Three limits on concurrent requests apply: this client's, the project's, and the whole server's.
                # Taking the narrowest first keeps a busy stack or project from filling a shared queue.
                async with self._slots[service], shares.turn("cloud", session.project_id), shares.of_service(service):
                    if not is_read and (guard := _guard.get()) and guard[0] is self._home:
                        await guard[1]()
                    self.runtime.count_call(service, method)
                    reply = await self.transport.send(method, endpoint + path + search, sent, payload)
                if not not_found.is_failure(service, reply):
                    return reply
                if (asked := reply.headers.get("retry-after", "")).isdecimal():
                    delay_s = min(int(asked), 60)
                get = partial(self.transport.send, "GET", headers=sent, body=b"")
                raise await not_found.error_for(service, endpoint, path, reply, get)
            except CloudError as error:
                error.may_apply_later = not is_read and error.status in (0, 504)
                has_hung = error.status in (0, 504) and self.runtime.now() > began + _UNANSWERED_S
                harmless = error.status in (401, 429) or (is_read and error.outcome_is_unknown and not has_hung)
                if attempt == _ATTEMPTS or not harmless or (document_url and _may_be_hidden(error)):
                    raise
                if error.status == 401:
                    # Name the token that this request used. Another request may have renewed it already.
                    rejected, delay_s = session, 0
            await asyncio.sleep(delay_s)

    async def probe(self, service: str, url: str) -> Received:
        """Send a HEAD without a token, as a guest would. Any status is returned."""
        async with self._slots[service]:
            self.runtime.count_call(service, "HEAD")
            return await self.transport.send("HEAD", url, {"User-Agent": "calor"}, b"")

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

    async def offer(self, service: str) -> Offer:
        """A service's newest API version, or Neutron's extensions. A client asks each service at most once."""
        async with self._discovering[service]:
            if service not in self._offers:
                self._offers[service] = await self._discover(service)
        return self._offers[service]

    async def _discover(self, service: str) -> Offer:
        url, shared = discovery_url(service, endpoint_of(await self.session(), service)), self.runtime.offers
        if (known := shared.get(url)) and self.runtime.now() < known[0] and isinstance(known[1], Offer):
            return known[1]
        for is_first in (True, False):
            try:
                document = decoded(await self._send(service, "GET", "", b"", "", {"Accept": "application/json"}, url))
            except CloudError as error:
                if not _may_be_hidden(error):
                    _raise_if_passing(error)
                    break
                if is_first:
                    await self._require_answer(service)
            else:
                offer = read_offer(service, document)
                shared[url] = self.runtime.now() + _OFFER_LASTS_S, offer
                return offer
        return Offer()

    async def _require_answer(self, service: str) -> None:
        """Make an ordinary request, which renews a rejected token, and raises if the whole service is away."""
        try:
            if service in OPEN_LISTS:
                await self.call(service, "GET", OPEN_LISTS[service], query={"limit": 1})
        except CloudError as error:
            _raise_if_passing(error)

    async def has(self, feature: Feature) -> bool:
        return feature.is_in(await self.offer(feature.service))

    async def supports(self, service: str, version: str) -> bool:
        """Whether a service is new enough for a microversion."""
        return await self.has(Microversion(service, version))

    async def close(self) -> None:
        await self.transport.close()


def _may_be_hidden(error: CloudError) -> bool:
    """Some gateways forward only the paths of objects, and a credential's access rules may allow only those."""
    return isinstance(error, Misrouted) or error.status == 401


def _raise_if_passing(error: CloudError) -> None:
    if error.outcome_is_unknown or error.status == 429:
        raise error


def decoded(reply: Received) -> Any:
    if not reply.body.strip() or "json" not in reply.headers.get("content-type", "json"):
        return None
    try:
        return json.loads(reply.body)
    except ValueError:
        raise CloudError(502, "The reply is not JSON") from None

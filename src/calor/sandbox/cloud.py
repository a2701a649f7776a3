"""The sandbox's entry point, which answers one HTTP request at a time."""

import json
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from calor.sandbox import access_rules, gateway, identity
from calor.sandbox.accounts import PROJECT_IDS
from calor.sandbox.faults import Faults, NoReply
from calor.sandbox.losses import Arrival, Cause, Loss
from calor.sandbox.profiles import DEFAULT, Profile, profile_named
from calor.sandbox.seed_outcomes import Seeded
from calor.sandbox.services import SERVICES, every_service, service
from calor.sandbox.store import Json, Store
from calor.sandbox.web import Answer, ApiError, SandboxCall
from calor.sandbox.world import Notification, World, step

LOG_LENGTH = 100_000
LATE_BY_S = (2.0, 5.0)


# Where a service's type in the catalogue is not the start of its URLs.
_TYPES = {"volume": "block-storage"}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


class RequestLog(deque[tuple[str, str, int]]):
    """The latest requests as (method, path, status), with status 0 for no reply.

    The counters also include older requests that have been dropped from the log.
    """

    reads = 0
    writes = 0
    logins = 0  # Not counted as writes, so that `writes == 0` means that nothing was changed.

    def record(self, method: str, path: str, status: int) -> None:
        self.append((method, path, status))
        if method in ("GET", "HEAD"):
            self.reads += 1
        elif (method, path) == ("POST", "/identity/v3/auth/tokens"):
            self.logins += 1
        else:
            self.writes += 1

    def clear(self) -> None:
        super().clear()
        self.reads = self.writes = self.logins = 0


class Sandbox:
    """An imitation cloud, in memory or in the file at `path`. Its time passes only as `now` says.

    A file keeps the last `profile` that was given by name.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        now: Callable[[], float] = time.time,
        seed: int | None = None,
        base_url: str = "http://sandbox.invalid",
        pace: float = 1.0,
        profile: str | Profile | None = None,
    ) -> None:
        chosen = profile_named(profile) if isinstance(profile, str) else profile
        self.base_url = base_url.rstrip("/")
        self.faults = Faults(seed)
        self.requests = RequestLog(maxlen=LOG_LENGTH)
        self._now = now
        self._prefix = urlsplit(self.base_url).path
        self._lock = threading.RLock()
        self._store = store = Store(path)
        self._world = World(store, self.faults, self.base_url, pace)
        with store.transaction():
            openings = store.get("counters", "openings") or {"id": "openings", "count": 0}
            if not openings["count"]:
                from calor.sandbox.seeds import plant

                self._world.time = now()
                plant(self._world)
            store.put("counters", {**openings, "count": openings["count"] + 1})
            if isinstance(profile, str):
                self._world.configure("profile", profile)
            # The first objects are made without the profile, so that their ids are the same under all.
            self._world.profile = chosen or profile_named(self._world.setting("profile", DEFAULT))
        # The seed includes how often the file was opened, or a reopened file would repeat its ids.
        stream = f"{seed}/{openings['count']}"
        self._world.random = random.SystemRandom() if seed is None else random.Random(stream)
        # Request ids and faults' details use a second generator, so an extra poll changes no object's id.
        self._incidental = random.Random(None if seed is None else f"incidental/{stream}")
        if chosen and chosen.network_backend != "none":
            from calor.sandbox import network

            with self._present():
                network.add_service_ports(self._world)

    @property
    def profile(self) -> Profile:
        return self._world.profile

    def handle(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        """Answer one HTTP request, or raise `NoReply` if a fault says so."""
        parts, method = urlsplit(url), method.upper()
        path = parts.path.removeprefix(self._prefix)
        request = _Request(method, path, parts.query, {k.lower(): v for k, v in headers.items()}, body.decode("latin1"))
        with self._lock:
            if has_gateway := self.profile.has_gateway:
                if own := gateway.own_answer(self.base_url, path, parts.query, body, self._incidental):
                    return _reply(method, own, {})
                request.path = path = path.removeprefix(gateway.NEW_PLACE)
                request.headers = gateway.passed_headers(request.headers)
            request_id = "req-{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}".format(
                *map(self._incidental.getrandbits, (32, 16, 12, 12, 48))
            )
            with self._present():
                global_id = request.headers.get("x-openstack-request-id", "")
                self._world.cause = Cause(request_id, self._world.time, method, path, "", global_id)
                answer = self._suffer(fault := self.faults.draw(method, path), request)
            self.requests.record(method, path, answer.status if answer else 0)
        if has_gateway and (answer is None or fault in ("error", "error_after")):
            return _reply(method, gateway.page(504 if answer is None else max(answer.status, 502)), {})
        if answer is None:
            raise NoReply(f"no reply to {method} {path}")
        return _reply(method, answer, {"x-openstack-request-id": request_id})

    def advertise(self, service_type: str, name: str, url: str) -> None:
        """Add a service to the catalogue that this object hands out. `url` may hold `%(project_id)s`."""
        self._world.advertised[service_type] = (name, url)

    def take_notifications(self) -> list[Notification]:
        """What alarms have asked to be sent since the last call. Whether to send it is up to the caller."""
        with self._lock:
            taken = list(self._world.notifications)
            self._world.notifications.clear()
            return taken

    def inventory(self) -> dict[str, list[Json]]:
        """Every project's objects by kind, as the API shows them to an administrator."""
        with self._lock, self._present():
            call = SandboxCall.by_service(self._world, PROJECT_IDS["admin"])
            return {kind: found for each in every_service() for kind, found in each.inventory(call).items()}

    def losses(self, after: int = 0) -> list[Loss]:
        """What was destroyed or interrupted, oldest first. `after` is the `number` of the last entry already seen."""
        with self._lock, self._present():
            return self._world.losses(after)

    def watch_arrivals(self, watcher: Callable[[Arrival], None]) -> None:
        """Call `watcher` for each new record that this instance stores, even if its request then fails."""
        world = self._world
        self._store.on_insert = lambda kind, record: watcher(Arrival(world.time, kind, dict(record), world.cause))

    def seed(self, sections: Json) -> Seeded:
        """Add all the objects of a seed file whose form has been checked, or raise `SeedError` and add none."""
        from calor.sandbox import seeding

        with self._lock, self._present():
            return seeding.apply(self._world, sections)

    def set_hosts(self, count: int) -> None:
        """Set how many compute hosts take new servers. A new sandbox has one. With none, no server can start."""
        if count < 0:
            raise ValueError("The number of hosts cannot be negative")
        with self._lock, self._present():
            self._world.configure("hosts", count)

    def set_offloading(self, at_once: bool) -> None:
        """Whether a shelved server leaves its host at once, as by Nova's default, or waits for an administrator."""
        with self._lock, self._present():
            self._world.configure("offloads_at_once", at_once)

    def fail_server(self, id_: str, message: str = "The hypervisor lost the guest.") -> None:
        """Put a server in ERROR, as a failure on its host does. It keeps its ports and volumes."""
        from calor.sandbox import compute

        with self._lock, self._present():
            if (server := self._store.get("servers", id_)) is None:
                raise LookupError(f"There is no server {id_}")
            compute.fail(self._world, server, message)

    def migrate_server(self, id_: str, seconds: float = 120) -> None:
        """Start a live migration, as an operator does."""
        from calor.sandbox import compute

        with self._lock, self._present():
            if (server := self._store.get("servers", id_)) is None or not compute.migrations.can_migrate(server):
                raise LookupError(f"There is no running, idle server {id_}")
            compute.migrations.migrate(self._world, server, seconds)

    def set_quota(self, project_name: str, kind: str, limit: int) -> None:
        """Set one of a project's quotas, or make it unlimited with -1.

        `kind` is a kind of object, such as "servers", or another quota of Nova or Cinder, such as "ram".
        """
        from calor.sandbox import compute, network, volume

        kind = "servers" if kind == "instances" else kind
        with self._lock, self._present():
            if kind not in (kinds := (*compute.QUOTAS, *network.QUOTAS, *volume.quota_kinds(self._world))):
                raise ValueError(f"{kind!r} is not one of {', '.join(kinds)}")
            self._world.set_quota(PROJECT_IDS[project_name], kind, limit)

    def close(self) -> None:
        with self._lock:
            self._store.close()

    @contextmanager
    def _present(self) -> Iterator[None]:
        with self._store.transaction():
            self._world.advance(self._now())
            yield

    def _suffer(self, fault: str | None, request: "_Request") -> Answer | None:
        match fault:
            case "conflict":
                return request.refusal(ApiError(409, "The resource is busy; try again.", "Conflict"))
            case "throttle":
                return request.refusal(ApiError(429, "Too many requests."))._replace(headers={"retry-after": "1"})
            case "error":
                return request.refusal(ApiError(self._incidental.choice((500, 503)), "Injected failure."))
            case "timeout":
                return None
            case "late":
                self._world.later(land_late, vars(request), after_s=self._incidental.uniform(*LATE_BY_S))
                return None
            case "expire_tokens":
                identity.expire_tokens(self._world)
        answer = request.serve(self._world)
        if fault == "error_after":
            return request.refusal(ApiError(500, "Injected failure."))
        return None if fault == "lost_reply" else answer


def _reply(method: str, answer: Answer, usual_headers: dict[str, str]) -> Reply:
    headers = {**usual_headers, **answer.headers}
    if answer.body is None or method == "HEAD":
        return Reply(answer.status, headers, b"")
    if isinstance(answer.body, bytes):
        return Reply(answer.status, headers, answer.body)
    return Reply(answer.status, {"content-type": "application/json", **headers}, json.dumps(answer.body).encode())


@dataclass
class _Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    # Latin-1 text rather than bytes, because the "late" fault stores a request as JSON in order to run it later.
    body: str

    def serve(self, world: World) -> Answer:
        name, *segments = [unquote(segment) for segment in self.path.split("/") if segment] or [""]
        try:
            if name not in SERVICES or _TYPES.get(name, name) in world.profile.missing_services:
                raise ApiError(404, "The resource could not be found.")
            token = identity.valid_token(world, self.headers.get("x-auth-token"))
            # The object store has its own rules for a request without a token.
            is_open = len(segments) <= 1 or name == "object-store" or (self.method, name, *segments) == identity.LOGIN
            if not is_open and (token is None or (name != "identity" and not token["project_id"])):
                raise identity.unauthorized()
            if token and not is_open and not access_rules.allow(token, _TYPES.get(name, name), self.method, self.path):
                raise identity.unauthorized()
            query = parse_qs(self.query, keep_blank_values=True)
            call = SandboxCall(world, token or identity.NOBODY, self.method, self.path, query, self.headers)
            world.cause = world.cause and world.cause._replace(user_id=call.user_id)
            if name == "object-store":
                call.raw = self.body.encode("latin1")
            else:
                self._read_body(call, takes_text=name == "alarming")
            with world.store.transaction():
                return service(name).serve(call, segments)
        except ApiError as error:
            return self.refusal(error)
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            # Real services also answer 500 to a body that is misshapen in a way that they do not check.
            return self.refusal(ApiError(500, f"Unexpected API Error: {error!r}"))

    def refusal(self, error: ApiError) -> Answer:
        # A 401 has Keystone's error format in every service, since real ones check tokens with Keystone's middleware.
        name = "identity" if error.status == 401 else self.path.strip("/").partition("/")[0]
        return Answer(error.status, service(name if name in SERVICES else "identity").error_body(error))

    def _read_body(self, call: SandboxCall, takes_text: bool) -> None:
        try:
            body = json.loads(self.body.encode("latin1") or b"{}")
        except ValueError:
            body = None
        if isinstance(body, dict):
            call.body = body
        elif isinstance(body, str) and takes_text:
            call.bare_text = body
        else:
            raise ApiError(400, "Malformed request body.", "MalformedRequestBody")


@step
def land_late(world: World, request: Json) -> None:
    _Request(**request).serve(world)

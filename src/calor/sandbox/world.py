"""What all the services share: records, the time, randomness, quotas, losses, and work that finishes later."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from calor.sandbox import losses
from calor.sandbox.faults import Faults
from calor.sandbox.losses import Cause, Harm, Loss
from calor.sandbox.profiles import Profile
from calor.sandbox.services import every_service
from calor.sandbox.store import Json, Store

Step = TypeVar("Step", bound=Callable[..., None])
Setting = TypeVar("Setting", int, bool, str)
_STEPS: dict[str, Callable[..., None]] = {}

ZONE = "nova"
HOST = "sandbox"
UNLIMITED = -1
DAY_S = 86400


class Notification(NamedTuple):
    """A POST that an alarm asks for. The sandbox itself sends nothing."""

    url: str
    headers: dict[str, str]
    body: bytes


def step(function: Step) -> Step:
    """Mark a function for `World.later`. Timers store its name, so that another process can run it."""
    assert function.__name__ not in _STEPS
    _STEPS[function.__name__] = function
    return function


def timestamp(seconds: float, suffix: str = "Z") -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + suffix


def parse_time(text: str) -> float:
    from datetime import UTC, datetime

    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class World:
    def __init__(self, store: Store, faults: Faults, base_url: str, pace: float) -> None:
        self.store = store
        self.faults = faults
        self.base_url = base_url
        self.pace = pace
        self.profile = Profile()
        self.time = 0.0
        self.random = random.Random(0)
        self.advertised: dict[str, tuple[str, str]] = {}
        self.notifications: deque[Notification] = deque(maxlen=100)
        # What caused the current work: the request, and the object whose deletion led to it, if any. Timers save both,
        # so that an object which is destroyed later is logged with the right cause.
        self.cause: Cause | None = None
        self._going_with: str | None = None
        store.on_delete = lambda kind, record: self._log(losses.deletion(kind, record))
        store.on_change = {kind: partial(self._log_change, kind) for kind in losses.CHANGES}

    def _log_change(self, kind: str, old: Json, new: Json) -> None:
        self._log(losses.CHANGES[kind](old, new))

    def _log(self, harms: Iterable[Harm]) -> None:
        for harm in harms:
            self.store.add_to_log((self.time, *harm, self._going_with, self.cause))

    def losses(self, after: int) -> list[Loss]:
        return [
            Loss._make((number, *fields, cause and Cause(*cause)))
            for number, (*fields, cause) in self.store.read_log(after)
        ]

    @contextmanager
    def along_with(self, id_: str | None) -> Iterator[None]:
        """Log the losses in this block, and in work that it starts, as caused by the object `id_`."""
        outer, self._going_with = self._going_with, id_
        try:
            yield
        finally:
            self._going_with = outer

    def hex_id(self) -> str:
        return self.uuid().replace("-", "")

    def uuid(self) -> str:
        digits = f"{self.random.getrandbits(128):032x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"

    def stamp(self, suffix: str = "Z") -> str:
        return timestamp(self.time, suffix)

    def later(self, function: Callable[..., None], *arguments: Any, after_s: float | None = None) -> None:
        """Call `function(world, *arguments)` once the time has come; by default, after a moment's work."""
        delay = self.random.uniform(0.2, 0.6) * self.pace * self.profile.slowness if after_s is None else after_s
        self.store.add_timer(self.time + delay, function.__name__, arguments, (self.cause, self._going_with))

    def advance(self, now: float) -> None:
        # Run each due timer with the clock set to its due time, rather than to `now`. A timer that starts another then
        # gives the same result however rarely requests arrive.
        while timer := self.store.pop_timer(now):
            self.time, name, arguments, (cause, going_with) = timer
            self.cause = cause and Cause(*cause)
            if name not in _STEPS:  # Another process set the timer, for a service that this one has not loaded.
                every_service()
            with self.along_with(going_with):
                _STEPS[name](self, *arguments)
        self.time, self.cause = now, None

    def setting(self, name: str, default: Setting) -> Setting:
        record = self.store.get("settings", name)
        value: Setting = record["value"] if record else default
        return value

    def configure(self, name: str, value: int | bool | str) -> None:
        self.store.put("settings", {"id": name, "value": value})

    def zones(self, service: str) -> list[str]:
        """The availability zones of "compute", "volume" or "network"."""
        record = self.store.get("zones", service)
        return list(record["names"]) if record else [] if service == "network" else [ZONE]

    def quota(self, project_id: str, kind: str) -> int:
        record = self.store.get("quotas", f"{project_id}/{kind}")
        return int(record["limit"]) if record else UNLIMITED

    def set_quota(self, project_id: str, kind: str, limit: int) -> None:
        self.store.put("quotas", {"id": f"{project_id}/{kind}", "limit": limit})


@step
def forget(world: World, kind: str, id_: str) -> None:
    world.store.delete(kind, id_)

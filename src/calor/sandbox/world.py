"""What all the services share: records, the time, randomness, quotas and work that finishes later."""

import random
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from calor.sandbox.faults import Faults
from calor.sandbox.store import Store

Step = TypeVar("Step", bound=Callable[..., None])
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
        self.time = 0.0
        self.random = random.Random(0)
        self.advertised: dict[str, tuple[str, str]] = {}
        self.notifications: deque[Notification] = deque(maxlen=100)

    def hex_id(self) -> str:
        return self.uuid().replace("-", "")

    def uuid(self) -> str:
        digits = f"{self.random.getrandbits(128):032x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"

    def stamp(self, suffix: str = "Z") -> str:
        return timestamp(self.time, suffix)

    def later(self, function: Callable[..., None], *arguments: Any, after_s: float | None = None) -> None:
        """Call `function(world, *arguments)` once the time has come; by default, after a moment's work."""
        delay = self.random.uniform(0.2, 0.6) * self.pace if after_s is None else after_s
        self.store.add_timer(self.time + delay, function.__name__, arguments)

    def advance(self, now: float) -> None:
        # Each step runs at its own time, so a chain of steps ends the same however rarely anyone looks.
        while timer := self.store.pop_timer(now):
            self.time, name, arguments = timer
            _STEPS[name](self, *arguments)
        self.time = now

    def quota(self, project_id: str, kind: str) -> int:
        record = self.store.get("quotas", f"{project_id}/{kind}")
        return int(record["limit"]) if record else UNLIMITED

    def set_quota(self, project_id: str, kind: str, limit: int) -> None:
        self.store.put("quotas", {"id": f"{project_id}/{kind}", "limit": limit})


@step
def forget(world: World, kind: str, id_: str) -> None:
    world.store.delete(kind, id_)

"""Storing what an operation waits for, so that every node can show it, also after a restart.

A running step's wait is stored on its record. Any other, such as at a hook, is stored on the root stack.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from calor.engine.control import Stopped
from calor.engine.journal import Journal
from calor.model import IN_PROGRESS, Address, Operation, Record, Stack, State, format_address
from calor.model.operations import hook_key
from calor.model.waits import Delay, DelayKind, StoredWait

STACK_TYPE = "OS::Heat::Stack"
_AN_ANSWER = "the cloud to answer"
_SLOW_S = 5  # A request counts as a wait once it has taken this long.
_NOTICEABLE_S = 0.1  # Shorter delays are not stored.


class Waits:
    def __init__(self, state: State, operation: Operation, journal: Journal, now: Callable[[], float]) -> None:
        self._state, self._operation, self._journal, self._now = state, operation, journal, now
        self.deadlines: dict[str, float] = {}  # by stack id, for the nested stacks that have a timeout of their own
        self._delays: list[Delay] = []
        self._reads, self._reading = 0, ExitStack()

    def take_over(self) -> None:
        """Drop the previous process's waits that ended with it, and note that nothing ran until now."""
        own = self._operation.id
        waits = self._state.root.waits.items()
        self._store({key: each for key, each in waits if "hook" in each and each["operation_id"] == own})
        for record in self._state.records.values():
            if (wait := record.progress.wait) and wait["operation_id"] not in (own, ""):
                record.progress.wait = {**wait, "operation_id": own if self._operation.options.cancelled else ""}
                self._journal.save(record)
        if not self._operation.is_done and (now := self._now()) > self._operation.created_at + _NOTICEABLE_S:
            self._delays.append({"kind": "stopped", "since": None, "until": now})

    def end_all(self) -> None:
        self._store({})

    def take_delays(self) -> list[Delay]:
        delays, self._delays = self._delays, []
        return delays

    @contextmanager
    def of_verb(self, record: Record) -> Iterator[None]:
        """Wrap the repeated calls of a verb. If they are stopped, the wait stays for whoever resumes the step."""
        is_over = True
        try:
            with ExitStack() as around:
                if record.status != IN_PROGRESS or record.is_nested:
                    around.enter_context(self.delay("other-object"))
                yield
        except (Stopped, asyncio.CancelledError):
            is_over = False
            raise
        finally:
            self._drop(record.id)
            if is_over:
                record.progress.wait = None

    def note(self, record: Record, what: str, since: float, until: float | None = None) -> None:
        """Store what a verb waits for. `until` is its own timeout."""
        address = self._state.address(record)
        wait = self._wait(address, record.type, record.action, what, since, self._end(record.stack_id, until))
        if record.status == IN_PROGRESS:
            record.progress.wait = wait
            self._journal.save(record)
        else:
            self._put(record.id, {**wait, "delay": "other-object"})

    @contextmanager
    def asking(self, record: Record) -> Iterator[None]:
        """Wrap one call of a verb, so that a request that hangs is shown as a wait."""
        began = self._now()

        def note() -> None:
            if not (record.progress.wait and record.progress.wait["operation_id"]):
                self.note(record, _AN_ANSWER, began)

        with _after(_SLOW_S, note):
            yield

    def reach_hook(self, stack: Stack, name: str, type: str, hook: str) -> None:
        if (key := hook_key(stack.id, name, hook)) not in self._state.root.waits:
            what = f"its {hook} hook to be cleared"
            wait = self._wait((*stack.path, name), type, "HOOK", what, self._now(), self._end(stack.id))
            self._put(key, {**wait, "hook": hook})

    def leave_hook(self, stack: Stack, name: str, hook: str) -> None:
        self._drop(hook_key(stack.id, name, hook))

    @contextmanager
    def pause(self, group: Record, what: str, since: float) -> Iterator[None]:
        address = self._state.address(group)
        wait = self._wait(address, group.type, group.action, what, since, self._end(group.physical_id))
        self._put(group.id, {**wait, "delay": "pause"})
        try:
            yield
        finally:
            self._drop(group.id)
            self._delays.append({"kind": "pause", "since": since, "until": self._now(), "address": wait["address"]})

    @contextmanager
    def delay(self, kind: DelayKind) -> Iterator[None]:
        """Wrap work that is outside any step, so that a timeline can account for its time."""
        since = self._now()
        try:
            yield
        finally:
            self._drop(kind)
            if (until := self._now()) >= since + _NOTICEABLE_S and not self._operation.is_done:
                self._delays.append({"kind": kind, "since": since, "until": until})

    def of_stack(self, kind: DelayKind, what: str, since: float) -> None:
        """Within `delay(kind)`: store what the stack itself waits for."""
        wait = self._wait((), STACK_TYPE, self._operation.action, what, since, self._end(None))
        self._put(kind, {**wait, "delay": kind})

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Wrap a read from the cloud outside any verb. Reads that overlap count as one."""
        if not self._reads:
            since = self._now()
            self._reading.enter_context(self.delay("cloud"))
            self._reading.enter_context(_after(_SLOW_S, lambda: self.of_stack("cloud", _AN_ANSWER, since)))
        self._reads += 1
        try:
            yield
        finally:
            self._reads -= 1
            if not self._reads:
                self._reading.close()

    def _end(self, stack_id: str | None, own: float | None = None) -> float | None:
        ends = [own, None if self._operation.is_done else self._operation.deadline]
        while stack := self._state.stacks.get(stack_id or ""):
            ends.append(self.deadlines.get(stack.id))
            stack_id = stack.parent_id
        return min((each for each in ends if each is not None), default=None)

    def _wait(
        self, address: Address, type: str, action: str, what: str, since: float, until: float | None
    ) -> StoredWait:
        return {
            "operation_id": self._operation.id,
            "address": format_address(address),
            "type": type,
            "action": action,
            "what": what,
            "since": since,
            "until": until,
        }

    def _put(self, key: str, wait: StoredWait) -> None:
        root = self._state.root
        if root.waits.get(key) != wait:
            root.waits[key] = wait
            self._journal.save(root)

    def _drop(self, key: str) -> None:
        if self._state.root.waits.pop(key, None):
            self._journal.save(self._state.root)

    def _store(self, waits: dict[str, StoredWait]) -> None:
        if (root := self._state.root).waits != waits:
            root.waits = waits
            self._journal.save(root)


@contextmanager
def _after(seconds: float, call: Callable[[], None]) -> Iterator[None]:
    timer = asyncio.get_running_loop().call_later(seconds, call)
    try:
        yield
    finally:
        timer.cancel()

"""A sandbox and calor on one virtual clock. calor runs as a server, or as one process for each command."""

import asyncio
import contextvars
import copy
import logging
import random
import traceback
from dataclasses import dataclass
from types import SimpleNamespace

from calor.api.app import create_app
from calor.api.identity import Identity
from calor.cloud.client import Cloud
from calor.cloud.login import KeystoneRequest, password_auth
from calor.cloud.transport import DirectTransport
from calor.engine.installation import GuestUrls, Installation
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.sandbox import ACCOUNTS, NoReply, Sandbox
from calor.service.orchestrator import Orchestrator
from calor.template.limits import Limits
from tests.simulation.harness import Crashable, empty
from tests.simulation.offers import offers_under
from tests.simulation.project.transcript import Event, Transcript
from tests.virtual_time import VirtualLoop

BASE_URL = "http://calor.invalid"
_PROCESS = contextvars.ContextVar("process", default=None)
_REQUEST = contextvars.ContextVar("request", default=None)


class System(logging.Handler):
    def __init__(self, store, folder, seed, account, profile=None):
        super().__init__(logging.ERROR)
        empty(store)
        self.store, self.folder, self.account, self.transcript = store, folder, ACCOUNTS[account], Transcript()
        self.loop, self._time = VirtualLoop(), 0.0
        self.loop.set_task_factory(_owned_task)
        self.loop.set_exception_handler(
            lambda _, context: self.note_error(context["message"], context.get("exception"))
        )
        self.ids, self.delays = random.Random(f"ids {seed}"), random.Random(f"delays {seed}")
        self.sandbox = Sandbox(now=self.now, seed=seed, profile=profile)
        self.offers = offers_under(self.sandbox.profile)
        self.sandbox.watch_arrivals(self.transcript.arrivals.append)
        self.lag = self.delays.choice([0, 0.02, 0.08])  # how often the cloud or the store is slow
        self.processes, self._stored_at, self._last_event, self._names = [], {}, 0, {}
        logging.getLogger("calor").addHandler(self)

    def now(self):
        """The virtual time. No two readings are equal, so that everything in a transcript has an order."""
        self._time = max(self._time + 1e-6, self.loop.now())
        return self._time

    async def random_delay(self, most_s):
        await asyncio.sleep(self.delays.uniform(0, most_s) if self.delays.random() < self.lag else 0)

    def remark(self, text):
        self.transcript.remarks.append((self.now(), text))

    def emit(self, record):
        self.note_error(record.getMessage(), record.exc_info and record.exc_info[1])

    def note_error(self, message, error):
        self.transcript.errors.append("".join([message, "\n", *(traceback.format_exception(error) if error else ())]))

    def note_stored(self, event):
        """Note when an operation's first event was stored. Its own timestamp is earlier, before anyone could see it."""
        self._stored_at[event.id] = self.now()
        if (request := _REQUEST.get()) and request.event_id is None:
            request.event_id = event.id

    def catch_up(self):
        """Add the new events and losses to the transcript, and return the names of the stacks with new events.

        These are the events that the API lists, but they are read from the store, since the API rounds their times.
        """
        query, changed = "SELECT * FROM events WHERE sequence > :last ORDER BY sequence", {}
        with self.store.transaction() as connection:
            for row in (SimpleNamespace(**each) for each in connection.rows(query, {"last": self._last_event})):
                name, time = self._names.setdefault(row.root_id, row.name), self._stored_at.get(row.id, row.time)
                self._last_event, changed[name] = row.sequence, None
                fields = (row.address, row.type, row.physical_id, row.action, row.status, row.reason, row.is_of_stack)
                self.transcript.events.append(Event(time, row.id, name, row.stack_id, *fields))
        self.transcript.losses += self.sandbox.losses(len(self.transcript.losses))
        return list(changed)

    def close(self):
        for process in list(self.processes):
            process.die()
        while tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(tasks))
        logging.getLogger("calor").removeHandler(self)
        self.loop.close()
        self.sandbox.close()


def _owned_task(loop, coroutine, context=None):
    task = asyncio.Task(coroutine, loop=loop, context=context)
    if process := (_PROCESS.get() if context is None else context.get(_PROCESS)):
        process.tasks[task] = None
        task.add_done_callback(process.tasks.pop)
        if process.is_dead:
            task.cancel()
    return task


@dataclass(frozen=True)
class _Runtime(Runtime):
    """Other tasks run while blocking work is under way, as they do beside a real thread."""

    process: "Process" = None

    async def blocking(self, work):
        await self.process.system.random_delay(0.05)
        self.process.may_die()
        try:
            return work()
        finally:
            self.process.may_die()


@dataclass(frozen=True)
class _Wire:
    """Labels each request to the cloud with the stack for which it is sent."""

    process: "Process"
    sender: str

    async def send(self, method, url, headers, body):
        system = self.process.system
        await system.random_delay(0.1)
        self.process.may_die()
        transport = DirectTransport(system.sandbox.handle, NoReply)
        try:
            return await transport.send(method, url, {**headers, "X-OpenStack-Request-Id": self.sender}, body)
        finally:
            self.process.may_die()

    async def close(self):
        pass


class Process(Crashable):
    """A simulated process. When it dies, all of its tasks end, and those of other processes go on."""

    def __init__(self, system):
        super().__init__()
        self.system, self.tasks = system, {}
        self.runtime = _Runtime(system.now, system.ids, threads=False, offers=dict(system.offers), process=self)
        self.store = copy.copy(system.store)
        self.store.submit = self._submit
        system.processes.append(self)

    def _submit(self, root, operation, event, *rest):
        self.system.store.submit(root, operation, event, *rest)
        self.system.note_stored(event)

    def may_die(self):
        try:
            super().may_die()
        except asyncio.CancelledError:
            self.die("crashes")
            raise

    def die(self, how=None):
        self.is_dead = True
        if self in self.system.processes:
            self.system.processes.remove(self)
            if how:
                self.system.remark(f"{self} {how}")
            for task in list(self.tasks):
                task.cancel()

    def _login(self, sender, account):
        auth = password_auth(account.username, account.password, account.project_name)
        return KeystoneRequest(_Wire(self, sender), f"{self.system.sandbox.base_url}/identity/v3", auth)

    def cloud(self, sender):
        login = self._login(sender, self.system.account)
        return Cloud(login, login.transport, self.runtime)

    async def run(self, coroutine, request=None):
        """Run a coroutine in this process, for a user's request. Returns None if the process dies first."""
        context = contextvars.copy_context()
        context.run(_PROCESS.set, self)
        context.run(_REQUEST.set, request)
        task = asyncio.get_running_loop().create_task(coroutine, context=context)
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()


class ServerProcess(Process):
    def __init__(self, system):
        super().__init__(system)
        # The throttle uses the real clock, so turn it off.
        limits = Limits(request_burst=10**9)
        installation = Installation(
            self.store, installed(), self.runtime, limits, GuestUrls(BASE_URL), is_unattended=True
        )
        self._clouds, self.orchestrator = {}, Orchestrator(installation, self)
        identity = Identity(self._login("the API", ACCOUNTS["service"]), self.runtime)
        self.app = create_app(self.orchestrator, identity, fetcher=None)

    def __str__(self):
        return "the server"

    async def grant(self, root, cloud):
        return None

    async def cloud_for(self, root):
        return self._clouds.get(root.name) or self._clouds.setdefault(root.name, self.cloud(root.name))

    async def revoke(self, root):
        pass

"""`connect`, and the client that it returns."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack

from calor.changes.allowing import LEVELS
from calor.changes.request import CreateOrUpdate, Deletion
from calor.library import arguments
from calor.library.backends import Target, local_target, remote_target
from calor.library.calls import Call, public
from calor.library.changing import carry_out
from calor.library.errors import Error, Invalid, UsageError
from calor.library.inputs import Document, Inputs
from calor.library.options import Ignorable, Options, Paths, request_for, rule_sets, waivers
from calor.library.outputs import Outputs
from calor.library.results import Check, Event, Harm, Result, Stack
from calor.library.saved_plan import SavedPlan
from calor.resources.catalog import installed
from calor.service.checking import diagnose_offline
from calor.template.bundle import Program

__tracebackhide__ = True  # pytest prints the arguments of each frame, and these may hold secrets.

T = TypeVar("T")
Progress = Callable[[Event], object]
_LOADING_TYPES = threading.Lock()


def connect(
    cloud: str | None = None,
    *,
    sandbox: bool = False,
    state: str | None = None,
    state_key_from: str | None = None,
    home: arguments.Path | None = None,
    wait_s: float = 0,
    server: str | None = None,
    remote: bool = False,
) -> Client:
    """Choose a cloud and a state, as the command line's flags and variables do. This makes no request.

    `cloud` is an entry of clouds.yaml, and `state` is a shared state's URL or "local". `home` takes the place of
    CALOR_HOME. `wait_s` is how long to wait for a stack that someone else holds. With a `server`'s URL, or with
    `remote` for the one in the catalogue, a calor server keeps the state and does the work.
    """
    for name, given in {"cloud": cloud, "state": state, "state_key_from": state_key_from, "server": server}.items():
        if given is not None:
            arguments.text(name, given)
    if type(wait_s) not in (int, float) or not wait_s >= 0:
        raise UsageError("wait_s must be a number of seconds")
    if arguments.flag("sandbox", sandbox) and cloud:
        raise UsageError("sandbox and cloud name different clouds; give one of them")
    if not (arguments.flag("remote", remote) or server):
        try:
            return Client(local_target(cloud, sandbox, home, state, state_key_from, wait_s))
        except Error as error:
            raise public(error) from None
    if server and not server.startswith(("http://", "https://")):
        raise UsageError("server must be a URL that begins with http:// or https://")
    if sandbox:
        raise UsageError("The sandbox is local; reach a server's sandbox through the clouds.yaml that it wrote")
    if state or state_key_from or wait_s or home is not None:
        raise UsageError("A server keeps its own state, so it goes with none of state, state_key_from, home and wait_s")
    return Client(remote_target(cloud, server))


class Client:
    """Checks, plans and applies templates. Get one from `connect`.

    Every method blocks, and any thread may call it. Expected errors are subclasses of `calor.Error`.
    """

    def __init__(self, target: Target) -> None:
        self._target, self._guard = target, threading.Lock()
        self._calls: set[Call[Any]] | None = set()  # None once closed

    def __repr__(self) -> str:
        return f"<calor.{type(self).__name__} for {self._target.label}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the operations that other threads are running, and wait for them. They raise `Stopped`."""
        with self._guard:
            calls, self._calls = self._calls or set(), None
        for call in calls:
            call.stop()
        for call in calls:
            call.wait()

    def check(
        self,
        template: Document,
        *,
        environments: Document | Sequence[Document] | None = None,
        parameters: Mapping[str, Any] | None = None,
        strict: bool = False,
        offline: bool = False,
    ) -> Check:
        """Raise `Invalid` with every mistake. With `strict`, a warning is one too.

        Names of images, flavors and networks are looked up if the client has a cloud, unless `offline` is set.
        """
        arguments.flag("strict", strict)
        is_online = not arguments.flag("offline", offline) and self._target.has_cloud

        def work(call: Call[Check]) -> Check:
            inputs = Inputs(template, environments, parameters)
            bundle = inputs.bundle()
            if is_online:
                with self._target.open() as backend:
                    found = backend.check(bundle)
            else:
                found = [each.to_json() for each in diagnose_offline(Program(bundle, inputs.limits), installed())]
            if (warnings := inputs.reviewed(found)) and strict:
                raise Invalid.of(warnings)
            return Check.of({"names_checked": is_online, "diagnostics": warnings})

        return self._run(work)

    def plan(self, name: str, template: Document | None = None, **options: Unpack[Options]) -> SavedPlan:
        """Find what `up` would do and what has drifted, and change nothing. `apply` carries the plan out."""
        arguments.text("name", name)

        def work(call: Call[SavedPlan]) -> SavedPlan:
            request, inputs = request_for(template, options, "always")
            with self._target.open() as backend:
                found = backend.plan(name, request, save=True)
            return SavedPlan.from_document({**found, "diagnostics": inputs.reviewed(found["diagnostics"])})

        return self._run(work)

    def up(
        self,
        name: str,
        template: Document | None = None,
        *,
        allow: Harm = "harmless",
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Create the stack, or update it to match the template.

        Raises `NotApproved` if that can do more harm than `allow`. `progress` gets each event, in this thread.
        """
        return self._change(name, lambda: request_for(template, options, "if-unchanged"), allow, progress)

    def apply(
        self, plan: SavedPlan, *, allow: Harm = "harmless", progress: Progress | None = None, policies: Paths = ()
    ) -> Result:
        """Do what the plan shows, or less. Raises `Conflict` if things have changed since it was made.

        The plan keeps the policies that it was made with, and `policies` adds to them.
        """
        if not isinstance(plan, SavedPlan):
            raise UsageError("Only a plan from `Client.plan` or `SavedPlan.load` can be applied")

        def prepare() -> tuple[CreateOrUpdate, Inputs]:
            request = CreateOrUpdate(saved=plan.document, policies=rule_sets(policies), drift="if-unchanged")
            return request, Inputs(None, None, None)

        return self._change(plan.stack, prepare, allow, progress)

    def down(
        self,
        name: str,
        *,
        allow: Harm = "harmless",
        progress: Progress | None = None,
        abandon: bool = False,
        force: bool = False,
        policies: Paths = (),
        ignore: Ignorable | Sequence[Ignorable] = (),
        unprotect: Sequence[str] = (),
    ) -> Result:
        """Delete the stack and its objects. Most deletions need `allow`.

        `abandon` only forgets the stack. `force` ends it even if some objects cannot be deleted.
        """

        def prepare() -> tuple[Deletion, Inputs]:
            abandons, forces = arguments.flag("abandon", abandon), arguments.flag("force", force)
            return Deletion(abandons, waivers(ignore, unprotect), forces, rule_sets(policies)), Inputs(None, None, None)

        return self._change(name, prepare, allow, progress)

    def outputs(self, name: str) -> Outputs:
        """The stack's outputs, secret ones too."""
        arguments.text("name", name)

        def work(call: Call[Outputs]) -> Outputs:
            with self._target.open() as backend:
                return Outputs(backend.outputs(name))

        return self._run(work)

    def show(self, name: str) -> Stack:
        """The stack's status and resources, with secrets masked."""
        arguments.text("name", name)

        def work(call: Call[Stack]) -> Stack:
            with self._target.open() as backend:
                return Stack.of(backend.show(name))

        return self._run(work)

    def _change(
        self,
        name: str,
        prepare: Callable[[], tuple[CreateOrUpdate | Deletion, Inputs]],
        allow: Harm,
        progress: Progress | None,
    ) -> Result:
        arguments.text("name", name)
        arguments.choice("allow", allow, LEVELS)
        if progress is not None and (not callable(progress) or inspect.iscoroutinefunction(progress)):
            raise UsageError("progress must be a plain function, since nothing would await a coroutine")

        def work(call: Call[Result]) -> Result:
            request, inputs = prepare()
            with self._target.open() as backend:
                return carry_out(call, backend, name, request, inputs, allow, self._target.wait_s)

        return self._run(work, progress, locks=True)

    def _run(self, work: Callable[[Call[T]], T], progress: Progress | None = None, locks: bool = False) -> T:
        def with_types(call: Call[T]) -> T:
            with _LOADING_TYPES:  # Threads that import the same modules at once can see them half loaded.
                installed()
            return work(call)

        call = Call(with_types, progress, locks)
        with self._guard:
            if self._calls is None:
                raise UsageError("The client is closed")
            self._calls.add(call)
        try:
            return call.run()
        finally:
            with self._guard:
                if self._calls:
                    self._calls.discard(call)

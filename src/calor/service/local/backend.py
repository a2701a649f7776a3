"""calor without a server: the state is in a folder of the user's, and the command itself does the work."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol

from calor.changes import saved_plans
from calor.changes.approval import Approval
from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.changes.pipeline import Pipeline
from calor.changes.policy import LOCAL
from calor.changes.preview import Preview
from calor.changes.request import ChangeRequest, CreateOrUpdate, Deletion
from calor.changes.running import carry_out
from calor.cloud.client import Cloud
from calor.cloud.configured import ConfiguredLogin, chosen_label, quick_digest
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.control import Control, StopReason
from calor.engine.installation import GuestUrls, Installation
from calor.model import IN_PROGRESS, Address, Event, KnownCloud, Stack, format_address
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.service import views
from calor.service.backend import Progress, was_adopted
from calor.service.checking import check_online
from calor.service.guests import Guests, LocalInboxes
from calor.service.local.clouds import SANDBOX, CurrentCloud, how_to_join, label_for, remember, remembered
from calor.service.local.locks import Held, StackLock
from calor.store.clouds import known_clouds
from calor.store.sealing import StoreError
from calor.store.store import Overtaken, Store
from calor.template.bundle import Bundle, Program
from calor.template.diagnostics import Diagnostic, did_you_mean
from calor.template.limits import Limits
from calor.template.values import Json

_NEEDS_LOGIN = (
    "calor logs in once to learn which cloud these settings lead to. "
    "To see the stacks of every cloud, give no --os-cloud, OS_CLOUD or OS_AUTH_URL."
)


class Listener(Protocol):
    """Where guests reach a command."""

    url: str

    def serving(self, guests: Guests) -> AbstractAsyncContextManager[None]: ...
    def close(self) -> None: ...


class LocalBackend:
    """A `Backend`. It opens the state, and logs in, only once a command needs it to."""

    def __init__(
        self,
        folder: Path,
        cloud_name: str | None = None,
        sandbox: bool = False,
        listener: Listener | None = None,
        fetch: Callable[[str], Awaitable[str]] | None = None,
    ) -> None:
        self._folder, self._cloud_name, self._is_sandbox = folder, cloud_name, sandbox
        self._chosen = SANDBOX if sandbox else label_for(chosen_label(cloud_name))
        self._current: CurrentCloud | None = None
        self._runtime, self._runner, self._opened = Runtime(), asyncio.Runner(), ExitStack()
        self._listener, self._fetch = listener, fetch
        if listener:
            self._opened.callback(listener.close)

    def close(self) -> None:
        with self._runner:
            self._opened.close()

    @cached_property
    def _store(self) -> Store:
        store = Store.in_folder(self._folder)
        self._opened.callback(store.close)
        return store

    @cached_property
    def _login(self) -> ConfiguredLogin:
        return ConfiguredLogin(self._cloud_name, self._runtime)

    @cached_property
    def _cloud(self) -> Cloud:
        cloud = self._sandbox() if self._is_sandbox else self._login.cloud()
        self._opened.callback(lambda: self._runner.run(cloud.close()))
        return cloud

    def _sandbox(self) -> Cloud:
        from calor.sandbox import DatabaseError, Sandbox
        from calor.service.sandboxed import sandbox_cloud

        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            sandbox = Sandbox(self._folder / "sandbox.db")
        except (OSError, DatabaseError) as error:
            raise StoreError(f"Cannot open the state in {self._folder}: {error}") from None
        self._opened.callback(sandbox.close)
        return sandbox_cloud(sandbox, self._runtime)

    @cached_property
    def _site(self) -> Installation:
        urls = GuestUrls(self._listener.url, outlasts_operations=False) if self._listener else None
        # Whoever listens on the sandbox means to play the guests' part.
        is_unattended = self._is_sandbox and urls is None
        return Installation(
            self._store, installed(), self._runtime, guest_urls=urls, is_unattended=is_unattended, fetch=self._fetch
        )

    async def _identified(self) -> CurrentCloud:
        """Logs in to a real cloud."""
        if self._current is None:
            cloud = self._cloud
            await cloud.session()  # A login that fails must not leave a state folder behind.
            self._current = await CurrentCloud.identify(self._site, cloud, self._login)
        return self._current

    @cached_property
    def _pipeline(self) -> Pipeline:
        if self._is_sandbox:
            return Pipeline(self._site, self._cloud, SANDBOX)
        current = self._runner.run(self._identified())
        return Pipeline(self._site, self._cloud, current.label, cloud_id=current.id)

    def check(self, bundle: Bundle) -> list[Json]:
        plan = self._runner.run(check_online(Program(bundle, Limits()), installed(), self._cloud))
        return [diagnostic.to_json() for diagnostic in plan.diagnostics]

    def plan(self, name: str, request: CreateOrUpdate, save: bool = False) -> Json:
        preview = self._preview(ChangeRequest(name, request), is_locked=False)
        shown = saved_plans.save(preview, self._store.sealer) if save else preview.to_json()
        return {**shown, "cloud": self._pipeline.label}

    @contextmanager
    def change(self, name: str, request: CreateOrUpdate | Deletion) -> Iterator[_LocalChange]:
        session = self._runner.run(self._pipeline.cloud.session())
        lock = StackLock(self._folder / "locks", self._pipeline.cloud_id, session.project_id, name)
        with lock.holding("down" if isinstance(request, Deletion) else "adopt" if request.heat_id else "up"):
            asked = ChangeRequest(name, request)
            yield _LocalChange(
                self._pipeline, self._runner, asked, self._preview(asked, is_locked=True), self._listener
            )

    def adopted(self, name: str) -> Json | None:
        if not self._matching(name):
            return None
        cloud_id = self._pipeline.cloud_id
        for stack in (each for each in self._matching(name) if each.cloud_id == cloud_id):
            if any(was_adopted(views.event_summary(each)) for each in self._store.events_of(stack.id)):
                return {**views.stack_details(self._store.load(stack.id)), **self._activity(stack)}
        return None

    def same_cloud(self, name: str, force: bool) -> Json:
        """The user says that the login leads to a stack's cloud. Gives the stacks that this concerns."""
        current, stack = self._in_question(name)
        beside = current.stacks_beside(stack)
        if stack.cloud_id != current.id:
            with ExitStack() as held:
                for each in {each.name: each for each in beside}.values():
                    held.enter_context(self._lock_of(each).holding("cloud"))
                self._runner.run(current.declare_same(stack, force))
        return {"cloud": current.label, "stacks": [each.name for each in beside]}

    def different_cloud(self, name: str) -> Json:
        current, stack = self._in_question(name)
        if stack.cloud_id == current.id:
            raise Refused(f"Stack {stack.name} is in the cloud that this login leads to, so they cannot be set apart.")
        current.declare_different(stack)
        return {"cloud": current.label, "stacks": [each.name for each in current.stacks_beside(stack)]}

    def _in_question(self, name: str) -> tuple[CurrentCloud, Stack]:
        if not self._matching(name):
            raise self._missing(name, None)
        current = self._runner.run(self._identified())
        found = [
            each for each in self._matching(name) if each.project_id == current.project_id and each.cloud != SANDBOX
        ]
        if not found:
            raise Refused(f"Stack {name} is in the sandbox or in another project than this login's.")
        found = [each for each in found if each.cloud_id != current.id] or found
        if len({each.cloud_id for each in found}) > 1:
            raise _several(name, found, "Give the id.")
        return current, found[0]

    def _preview(self, request: ChangeRequest, is_locked: bool) -> Preview:
        """The pipeline's, with the checks and messages that only a state which spans clouds needs."""
        name, change, pipeline, run = request.name, request.change, self._pipeline, self._runner.run
        stack = run(pipeline.find(name))
        if stack is None and (not isinstance(change, CreateOrUpdate) or change.existing):
            raise self._missing(name, pipeline.label)
        if stack and stack.state == "DELETE_IN_PROGRESS" and isinstance(change, CreateOrUpdate):
            if not is_locked and (holder := self._lock_of(stack).holder()) is not None:
                raise Held(name, holder)
            raise Conflict(f"The deletion of stack {name} was interrupted. Run `calor down {name}` again to finish it.")
        if self._current and isinstance(change, CreateOrUpdate) and (stack is None or change.imports):
            run(self._current.require_settled(name, self._flags))
        preview = run(pipeline.preview(request, LOCAL))
        if stack is None and (others := self._roots(name=name)):
            places = self._places(others, pipeline.label)
            message = f"There is a stack {name} in {places}; this is a new one, in {pipeline.label}"
            preview.plan.diagnostics.append(Diagnostic("other-cloud", message, severity="warning"))
        return preview

    def stacks(self) -> list[Json]:
        return [{**views.stack_summary(stack), **self._activity(stack)} for stack in self._in_chosen(self._roots)]

    def show(self, name: str) -> Json:
        state = self._store.load(self._named(name).id)
        return {**views.stack_details(state), **self._activity(state.root)}

    def outputs(self, name: str) -> Json:
        return views.outputs(self._named(name))

    def events(self, name: str) -> list[Json]:
        stack = self._named(name)
        return [views.event_summary(event) for event in self._store.events_of(stack.id)]

    def report(self, name: str, kind: str, **query: str) -> Json:
        from calor.service.reports import REPORTS
        from calor.service.reports.subject import Subject

        root = self._named(name)

        async def login() -> Cloud:
            cloud_id = "" if self._is_sandbox else (await self._identified()).id
            # The login may have told which cloud the stack is in.
            if (self._store.get(self._store.stacks, root.id) or root).cloud_id != cloud_id:
                raise NoSuchStack(
                    f"Stack {name} is in {root.cloud}, and this login is not. Add --os-cloud or --sandbox."
                )
            return self._cloud

        subject = Subject(Installation(self._store, installed(), self._runtime), root, login, query)
        return self._runner.run(REPORTS[kind](subject))

    def _roots(self, **equal: str) -> list[Stack]:
        # Only looking must not leave a state folder behind.
        return self._store.roots(**equal) if (self._folder / "state.db").exists() else []

    def _matching(self, name: str) -> list[Stack]:
        """In any cloud. An id tells apart namesakes that their clouds' labels do not."""
        return self._roots(name=name) or self._roots(id=name)

    def _named(self, name: str) -> Stack:
        found = self._in_chosen(lambda: self._matching(name))
        found = [each for each in found if each.cloud == self._chosen] or found
        if not found:
            raise self._missing(name, self._chosen)
        if len(found) > 1:
            raise _several(name, found, "Add --os-cloud or --sandbox, or give the id.")
        return found[0]

    def _in_chosen(self, read: Callable[[], list[Stack]]) -> list[Stack]:
        """Those of some stacks that are in the cloud which the flags or the variables name, if they name one.

        It logs in only if these settings have never been used, since nothing else can say where they lead.
        """
        if self._is_sandbox:
            return [each for each in read() if each.cloud == SANDBOX]
        if not (self._current or self._chosen):
            return read()
        if not (candidates := [each for each in read() if each.cloud != SANDBOX]):
            return []
        if self._current is None:
            clouds = known_clouds(self._store)
            # Stacks that were stored with a label alone belong to no cloud until a login has claimed them.
            unclaimed = [each for each in candidates if each.cloud_id in clouds and not clouds[each.cloud_id].addresses]
            if known := self._remembered():
                found = [each for each in candidates if each.cloud_id == known.id]
                open_to_claim = (each for each in unclaimed if each.cloud_id not in known.differs_from)
                if found or not any(each.project_id == known.project_id for each in open_to_claim):
                    return found
            try:
                self._runner.run(self._identified())
            except (CloudError, Unavailable) as error:
                if known:
                    return []
                raise Unavailable(f"{error}\n{_NEEDS_LOGIN}") from None
        assert self._current
        return [each for each in read() if each.cloud_id == self._current.id]

    def _remembered(self) -> KnownCloud | None:
        if known := remembered(self._store, quick_digest(self._cloud_name)):
            return known
        with suppress(Unavailable):  # The login will say what is wrong with the settings.
            if known := remembered(self._store, self._login.digests[1]):
                remember(self._store, known.id, self._login.digests)
        return known

    def _missing(self, name: str, label: str | None) -> NoSuchStack:
        message = f"There is no stack {name}" + (f" in {label}" if label else "")
        if others := self._matching(name):
            found = f"{message}, but there is one in {self._places(others, label)}."
            return NoSuchStack(f"{found}\n{self._advice(others)}".strip())
        return NoSuchStack(
            f"{message}; " + did_you_mean(name, [each.name for each in self._roots()], "see `calor list`.")
        )

    def _advice(self, elsewhere: list[Stack]) -> str:
        if all(each.cloud == SANDBOX for each in elsewhere):
            return "Add --sandbox for that one."
        if self._current:
            return self._current.advice(elsewhere[0].name, self._flags)
        if self._is_sandbox or not (known := self._remembered()):
            return ""
        for stack in elsewhere:
            is_alike = stack.project_id == known.project_id and stack.region in ("", known.region)
            if is_alike and stack.cloud != SANDBOX and stack.cloud_id not in known.differs_from:
                return how_to_join(self._store, stack, self._flags)
        return ""

    def _places(self, stacks: list[Stack], label: str | None) -> str:
        """A label that is also this login's would tell the user nothing."""
        clouds = known_clouds(self._store)

        def place(stack: Stack) -> str:
            if stack.cloud != label:
                return stack.cloud
            addresses = clouds[stack.cloud_id].addresses if stack.cloud_id in clouds else None
            at = f", at {addresses.auth[0]}" if addresses else ""
            return f"project {stack.project_id}, region {stack.region or 'unnamed'}{at}"

        return " and ".join(map(place, stacks))

    @property
    def _flags(self) -> str:
        return f" --os-cloud {shlex.quote(self._cloud_name)}" if self._cloud_name else ""

    def _lock_of(self, stack: Stack) -> StackLock:
        return StackLock(self._folder / "locks", stack.cloud_id, stack.project_id, stack.name)

    def _activity(self, stack: Stack) -> Json:
        if stack.status != IN_PROGRESS:
            return {"interrupted": False, "holder": None}
        holder = self._lock_of(stack).holder()
        # Its command may have finished, and let go, since the stack was read.
        again = self._store.get(self._store.stacks, stack.id)
        return {"interrupted": holder is None and again is not None and again.status == IN_PROGRESS, "holder": holder}


def _several(name: str, stacks: list[Stack], advice: str) -> Refused:
    choices = ", ".join(f"{stack.id} in {stack.cloud}" for stack in stacks)
    return Refused(f"Several stacks are named {name}: {choices}. {advice}")


class _Relay(Control):
    progress: Progress

    def event(self, event: Event) -> None:
        self.progress.event(views.event_summary(event))

    def waiting(self, address: Address, why: str) -> None:
        self.progress.waiting(format_address(address), why)


class _LocalChange:
    """A `PendingChange`."""

    def __init__(
        self,
        pipeline: Pipeline,
        runner: asyncio.Runner,
        request: ChangeRequest,
        preview: Preview,
        listener: Listener | None,
    ) -> None:
        self._pipeline, self._runner, self._listener, self._control = pipeline, runner, listener, _Relay()
        self._request, self._preview = request, preview
        self.plan = {**preview.to_json(), "cloud": pipeline.label}

    def apply(self, progress: Progress, at_once: bool = False) -> Json:
        self._control.progress = progress
        try:
            stack = self._runner.run(self._apply(self._preview if at_once else self._preview.approval))
        except Overtaken:
            raise Conflict(f"Another process has taken stack {self._request.name} over.") from None
        return views.stack_details(self._pipeline.installation.store.load(stack.id))

    async def _apply(self, approval: Approval | Preview) -> Stack:
        installation = self._pipeline.installation
        guests = Guests(installation, LocalInboxes(installation, self._control.mail.set))
        async with self._listener.serving(guests) if self._listener else nullcontext():
            accepted = await self._pipeline.submit(self._request, LOCAL, approval)
            return await carry_out(installation, self._pipeline.cloud, accepted, self._control)

    def cancel(self) -> None:
        self._runner.get_loop().call_soon_threadsafe(self._control.stop, StopReason.CANCEL)

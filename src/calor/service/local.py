"""calor without a server: the state is in a folder of the user's, and the command itself does the work."""

from __future__ import annotations

import asyncio
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Protocol

from calor.changes import saved_plans
from calor.changes.approval import Approval
from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.changes.pipeline import Pipeline
from calor.changes.policy import LOCAL
from calor.changes.preview import Preview
from calor.changes.request import ChangeRequest, Deletion, Request
from calor.changes.running import carry_out
from calor.cloud.client import Cloud
from calor.cloud.configured import configured_cloud, label_of
from calor.engine.control import Control, Halt
from calor.engine.site import GuestUrls, Site
from calor.model import IN_PROGRESS, Address, Event, Stack, spelled
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.service import views
from calor.service.backend import Progress, was_adopted
from calor.service.checking import check_online
from calor.service.guests import Guests, LocalInboxes
from calor.service.local_locks import Held, StackLock
from calor.store.sealing import StoreError
from calor.store.store import Overtaken, Store
from calor.template.bundle import Bundle, Program
from calor.template.diagnostics import Diagnostic, did_you_mean
from calor.template.limits import Limits
from calor.template.values import Json

SANDBOX = "sandbox"


def _label(cloud_name: str) -> str:
    """A real cloud must never pass for the sandbox."""
    return f"{cloud_name} (clouds.yaml)" if cloud_name == SANDBOX else cloud_name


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
        self._chosen = SANDBOX if sandbox else cloud_name and _label(cloud_name)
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
    def _cloud(self) -> Cloud:
        cloud = self._sandbox() if self._is_sandbox else configured_cloud(self._cloud_name, self._runtime)
        self._opened.callback(lambda: self._runner.run(cloud.close()))
        return cloud

    def _sandbox(self) -> Cloud:
        from calor.sandbox import Sandbox
        from calor.service.sandboxed import sandbox_cloud

        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            sandbox = Sandbox(self._folder / "sandbox.db")
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the state in {self._folder}: {error}") from None
        self._opened.callback(sandbox.close)
        return sandbox_cloud(sandbox, self._runtime)

    @cached_property
    def _pipeline(self) -> Pipeline:
        cloud = self._cloud
        label = SANDBOX if self._is_sandbox else _label(label_of(cloud))
        urls = GuestUrls(self._listener.url, outlasts_operations=False) if self._listener else None
        # Whoever listens on the sandbox means to play the guests' part.
        is_unattended = self._is_sandbox and urls is None
        site = Site(
            self._store, installed(), self._runtime, guest_urls=urls, is_unattended=is_unattended, fetch=self._fetch
        )
        return Pipeline(site, cloud, label)

    def check(self, bundle: Bundle) -> list[Json]:
        plan = self._runner.run(check_online(Program(bundle, Limits()), installed(), self._cloud))
        return [diagnostic.to_json() for diagnostic in plan.diagnostics]

    def plan(self, name: str, request: Request, save: bool = False) -> Json:
        preview = self._preview(ChangeRequest(name, request), is_locked=False)
        shown = saved_plans.save(preview, self._store.sealer) if save else preview.to_json()
        return {**shown, "cloud": self._pipeline.label}

    @contextmanager
    def change(self, name: str, request: Request | Deletion) -> Iterator[_LocalChange]:
        session = self._runner.run(self._pipeline.cloud.session())
        lock = StackLock(self._folder / "locks", session.project_id, session.region, name)
        with lock.holding("down" if isinstance(request, Deletion) else "adopt" if request.heat_id else "up"):
            asked = ChangeRequest(name, request)
            yield _LocalChange(
                self._pipeline, self._runner, asked, self._preview(asked, is_locked=True), self._listener
            )

    def adopted(self, name: str) -> Json | None:
        if not (found := self._roots(name=name) or self._roots(id=name)):
            return None
        session = self._runner.run(self._cloud.session())
        for stack in found:
            is_here = (stack.project_id, stack.region) == (session.project_id, session.region)
            if is_here and any(was_adopted(views.event_summary(each)) for each in self._store.events_of(stack.id)):
                return {**views.stack_details(self._store.load(stack.id)), **self._activity(stack)}
        return None

    def _preview(self, request: ChangeRequest, is_locked: bool) -> Preview:
        """The pipeline's, with the messages that only a state which spans clouds needs."""
        name, change, pipeline, run = request.name, request.change, self._pipeline, self._runner.run
        stack = run(pipeline.find(name))
        if stack and (stack.cloud == SANDBOX) != self._is_sandbox:
            raise Conflict(f"Stack {name} belongs to {stack.cloud}, which has the same project id as {pipeline.label}.")
        if stack is None and (not isinstance(change, Request) or change.existing):
            raise self._missing(name, pipeline.label)
        if stack and stack.state == "DELETE_IN_PROGRESS" and isinstance(change, Request):
            if not is_locked and (holder := self._lock_of(stack).holder()) is not None:
                raise Held(name, holder)
            raise Conflict(f"The deletion of stack {name} was interrupted. Run `calor down {name}` again to finish it.")
        preview = run(pipeline.preview(request, LOCAL))
        if stack is None and (others := self._roots(name=name)):
            message = f"There is a stack {name} in {_places(others)}; this is a new one, in {pipeline.label}"
            preview.plan.diagnostics.append(Diagnostic("other-cloud", message, severity="warning"))
        return preview

    def stacks(self) -> list[Json]:
        found = self._roots(cloud=self._chosen) if self._chosen else self._roots()
        return [{**views.stack_summary(stack), **self._activity(stack)} for stack in found]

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
            session = await self._cloud.session()
            if (session.project_id, session.region) != (root.project_id, root.region):
                raise NoSuchStack(
                    f"Stack {name} is in {root.cloud}, and this login is not. Add --os-cloud or --sandbox."
                )
            return self._cloud

        subject = Subject(Site(self._store, installed(), self._runtime), root, login, query)
        return self._runner.run(REPORTS[kind](subject))

    def _roots(self, **equal: str) -> list[Stack]:
        # Only looking must not leave a state folder behind.
        return self._store.roots(**equal) if (self._folder / "state.db").exists() else []

    def _named(self, name: str) -> Stack:
        """Without logging in. An id tells apart namesakes that their clouds' labels do not."""
        found = self._roots(name=name) or self._roots(id=name)
        if self._chosen:
            found = [stack for stack in found if stack.cloud == self._chosen]
        elif len(found) > 1:
            ambient = _label(os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL") or "")
            found = [stack for stack in found if stack.cloud == ambient] or found
        if not found:
            raise self._missing(name, self._chosen)
        if len(found) > 1:
            choices = ", ".join(f"{stack.id} in {stack.cloud}" for stack in found)
            raise Refused(f"Several stacks are named {name}: {choices}. Add --os-cloud or --sandbox, or give the id.")
        return found[0]

    def _missing(self, name: str, label: str | None) -> NoSuchStack:
        message = f"There is no stack {name}" + (f" in {label}" if label else "")
        if others := self._roots(name=name):
            return NoSuchStack(f"{message}, but there is one in {_places(others, label)}.")
        return NoSuchStack(
            f"{message}; " + did_you_mean(name, [each.name for each in self._roots()], "see `calor list`.")
        )

    def _lock_of(self, stack: Stack) -> StackLock:
        return StackLock(self._folder / "locks", stack.project_id, stack.region, stack.name)

    def _activity(self, stack: Stack) -> Json:
        if stack.status != IN_PROGRESS:
            return {"interrupted": False, "holder": None}
        holder = self._lock_of(stack).holder()
        # Its command may have finished, and let go, since the stack was read.
        again = self._store.get(self._store.stacks, stack.id)
        return {"interrupted": holder is None and again is not None and again.status == IN_PROGRESS, "holder": holder}


def _places(stacks: list[Stack], here: str | None = None) -> str:
    return " and ".join(
        f"project {stack.project_id}, region {stack.region or 'unnamed'}" if stack.cloud == here else stack.cloud
        for stack in stacks
    )


class _Relay(Control):
    progress: Progress

    def event(self, event: Event) -> None:
        self.progress.event(views.event_summary(event))

    def waiting(self, address: Address, why: str) -> None:
        self.progress.waiting(spelled(address), why)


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
        return views.stack_details(self._pipeline.site.store.load(stack.id))

    async def _apply(self, approval: Approval | Preview) -> Stack:
        site = self._pipeline.site
        guests = Guests(site, LocalInboxes(site, self._control.mail.set))
        async with self._listener.serving(guests) if self._listener else nullcontext():
            accepted = await self._pipeline.submit(self._request, LOCAL, approval)
            return await carry_out(site, self._pipeline.cloud, accepted, self._control)

    def cancel(self) -> None:
        self._runner.get_loop().call_soon_threadsafe(self._control.stop, Halt.CANCEL)

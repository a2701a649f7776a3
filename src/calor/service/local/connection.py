"""One command's state and its login to a cloud."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from calor.changes.errors import Refused
from calor.classes import dataclass
from calor.cloud.choosing import chosen_label
from calor.cloud.client import Cloud
from calor.cloud.configured import ConfiguredLogin
from calor.cloud.login import Login, Session
from calor.cloud.transport import HttpTransport
from calor.model import Stack
from calor.runtime import Runtime
from calor.service.local.clouds import SANDBOX, CurrentCloud, label_for
from calor.service.local.locks import Lock, StackLock
from calor.service.local.state_choice import StateChoice
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.values import Json

if TYPE_CHECKING:
    from calor.changes.pipeline import Pipeline
    from calor.engine.installation import Installation
    from calor.sandbox import Sandbox
    from calor.service.guests import Guests
    from calor.store.shared.store import SharedStore


class Listener(Protocol):
    """An HTTP listener through which guests signal and poll while a command runs."""

    url: str

    def serving(self, guests: Guests) -> AbstractAsyncContextManager[None]: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class _Continued:
    """A login that first hands out a session that is already open."""

    login: Login
    open_sessions: list[Session]

    async def open(self) -> Session:
        return self.open_sessions.pop() if self.open_sessions else await self.login.open()


class Connection:
    """A command's store and cloud client. Each is opened on first use."""

    def __init__(
        self,
        folder: Path,
        cloud_name: str | None = None,
        sandbox: bool = False,
        listener: Listener | None = None,
        fetch: Callable[[str], Awaitable[str]] | None = None,
        choice: StateChoice | None = None,
    ) -> None:
        self.folder, self.cloud_name, self.is_sandbox = folder, cloud_name, sandbox
        self.choice = choice or StateChoice()
        self._shared: SharedStore | None = None
        self._session: Session | None = None
        # The cloud that a flag or an environment variable selects, or "" if none does.
        self.chosen_label = SANDBOX if sandbox else label_for(chosen_label(cloud_name))
        self.current: CurrentCloud | None = None  # set by `identify`
        self.runtime, self.runner, self._opened = Runtime(), asyncio.Runner(), ExitStack()
        self.listener, self._fetch = listener, fetch
        if listener:
            self._opened.callback(listener.close)

    def close(self) -> None:
        with self.runner:
            self._opened.close()

    def abandon(self) -> None:
        """Let go of any lease, since the process is about to exit. A signal handler calls this."""
        if self._shared:
            self._shared.abandon()

    @property
    def has_state(self) -> bool:
        """A command that only reads asks this first, since `store` creates the state."""
        return (
            self._open_shared(may_create=False) is not None if self.choice.url else (self.folder / "state.db").exists()
        )

    @cached_property
    def store(self) -> Store:
        if shared := self.choice.url and self._open_shared(may_create=True):
            return shared
        store = Store.in_folder(self.folder)
        self._opened.callback(store.close)
        return store

    def _open_shared(self, may_create: bool, is_repair: bool = False) -> SharedStore | None:
        from calor.service.local.shared_state import open_shared

        if self._shared is None:
            self._shared = open_shared(
                self.choice, self._second_client, self.runtime, self._opened, may_create, is_repair
            )
        return self._shared

    def repair_state(self) -> Json:
        if not (shared := self.choice.url and self._open_shared(may_create=False, is_repair=True)):
            raise Refused(f"There is no shared state to repair in {self.choice.label}.")
        return shared.repair()

    def _second_client(self) -> Cloud:
        """A client for the shared state's thread, which needs no login of its own."""
        if self.is_sandbox:
            return self._sandbox_client()
        session = self._session or self.runner.run(self.cloud.session())
        return Cloud(_Continued(self.login, [session]), self.login.cloud().transport, self.runtime)

    @cached_property
    def login(self) -> ConfiguredLogin:
        return ConfiguredLogin(self.cloud_name, self.runtime)

    @cached_property
    def cloud(self) -> Cloud:
        cloud = self._sandbox_client() if self.is_sandbox else self.login.cloud()
        self._opened.callback(lambda: self.runner.run(cloud.close()))
        return cloud

    def set_sandbox_profile(self, profile: str) -> None:
        """The sandbox keeps the profile, for this command and later ones."""
        self._open_sandbox(profile).close()

    def _open_sandbox(self, profile: str | None = None) -> Sandbox:
        from calor.sandbox import DatabaseError, Sandbox

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return Sandbox(self.folder / "sandbox.db", profile=profile)
        except (OSError, DatabaseError) as error:
            raise StoreError(f"Cannot open the state in {self.folder}: {error}") from None

    @cached_property
    def _sandbox(self) -> Sandbox:
        sandbox = self._open_sandbox()
        self._opened.callback(sandbox.close)
        return sandbox

    def _sandbox_client(self) -> Cloud:
        from calor.service.sandboxed import sandbox_cloud

        return sandbox_cloud(self._sandbox, self.runtime)

    @cached_property
    def installation(self) -> Installation:
        from calor.engine.installation import GuestUrls, Installation
        from calor.resources.catalog import installed

        urls = GuestUrls(self.listener.url, outlasts_operations=False) if self.listener else None
        # The sandbox boots no real servers, so calor sends their signals, unless the user does so through `--listen`.
        is_unattended = self.is_sandbox and urls is None
        return Installation(
            self.store, installed(), self.runtime, guest_urls=urls, is_unattended=is_unattended, fetch=self._fetch
        )

    async def identify(self, meanwhile: Callable[[], None] = lambda: None) -> CurrentCloud:
        """Log in to a real cloud, and find which of the state's clouds it is. `meanwhile` runs during the login."""
        if self.current is None:
            cloud = self.cloud
            login = asyncio.create_task(cloud.session())
            await asyncio.sleep(0)  # Let the task start its thread.
            meanwhile()
            self._session = await login  # Log in first, so that a failed login creates no state.
            self.current = await CurrentCloud.identify(self.installation, cloud, self.login)
        return self.current

    @cached_property
    def pipeline(self) -> Pipeline:
        current = None if self.is_sandbox else self.runner.run(self.identify(self._prepare_to_plan))
        from calor.changes.pipeline import Pipeline

        if current is None:
            return Pipeline(self.installation, self.cloud, SANDBOX)
        return Pipeline(self.installation, self.cloud, current.label, cloud_id=current.id)

    def _prepare_to_plan(self) -> None:
        """Import what a plan needs. That takes about as long as Keystone takes to check a password."""
        from calor.resources.catalog import installed

        import_module("calor.changes.pipeline")
        if isinstance(self.cloud.transport, HttpTransport):
            self.cloud.transport.prepare()
        installed().load_all()

    @property
    def flags(self) -> str:
        """The flags that choose this cloud, for a command that a message suggests."""
        return f" --os-cloud {shlex.quote(self.cloud_name)}" if self.cloud_name else ""

    def lock(self, cloud_id: str, project_id: str, name: str) -> Lock:
        if not (self.store.is_shared and self._shared):
            return StackLock(self.folder / "locks", cloud_id, project_id, name, self.choice)
        from calor.service.local.leases import StackLease
        from calor.store.shared.index import Place

        return StackLease(self._shared, Place(cloud_id, name), self.choice)

    def lock_of(self, stack: Stack) -> Lock:
        return self.lock(stack.cloud_id, stack.project_id, stack.name)

    def sweep_other_stacks(self, name: str) -> None:
        """In a shared state, an operation's own sweep covers only the stack that it holds."""
        if self._shared:
            from calor.service.local.leases import sweep_free_stacks

            sweep_free_stacks(self._shared, self.pipeline, self.runner, but=name)

"""A client for tests, with a sandbox and a state that nothing else uses."""

from __future__ import annotations

import asyncio
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from calor.cloud.client import Cloud
from calor.engine.installation import GuestUrls, Installation
from calor.library import arguments
from calor.library.backends import Target, fetch_text
from calor.library.client import Client
from calor.library.errors import UsageError
from calor.library.options import Paths
from calor.library.skipping_clock import SkippingClock
from calor.runtime import Runtime
from calor.sandbox import Sandbox, profile_named
from calor.service.backend import Backend
from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from calor.service.sandboxed import sandbox_cloud
from calor.service.seeding import seed_from_file
from calor.template.diagnostics import one_of

__tracebackhide__ = True


class SandboxClient(Client):
    """A client with a new sandbox and a new state, which `close` discards. It reads no cloud or state settings.

    Its clock skips waits, so builds, pauses and time limits take no real time.
    """

    def __init__(self, *, seed: Paths = (), profile: str | None = None) -> None:
        """`seed` is one or more seed files, and `profile` is as for `--sandbox-profile`."""
        try:
            chosen = None if profile is None else profile_named(arguments.text("profile", profile))
        except ValueError as error:
            raise UsageError(str(error)) from None
        super().__init__(Target("a sandbox of its own", self._open))
        self._clock, self._turn = SkippingClock(), threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="calor-", ignore_cleanup_errors=True)
        self.sandbox: Sandbox = Sandbox(now=self._clock.now, pace=0, profile=chosen)
        try:
            for each in arguments.items("seed", seed):
                self.seed(arguments.path("seed", each))
        except BaseException:
            self.close()
            raise

    def seed(self, path: arguments.Path) -> None:
        """Add a seed file's images, flavors, networks and so on. Raises `Invalid` with the line of each mistake."""
        self._run(lambda call: seed_from_file(self.sandbox, arguments.path("path", path)))

    def objects(self, kind: str, /, **equal: Any) -> list[dict[str, Any]]:
        """The objects of a kind such as "servers", as the cloud's API shows them, whose fields have these values."""
        inventory = self._run(lambda call: self.sandbox.inventory())
        # A misspelt name must not pass for "there is no such object".
        if kind not in inventory:
            raise UsageError(f"The sandbox has no kind of object `{kind}`; {one_of(kind, inventory)}")
        fields = {name for each in inventory[kind] for name in each}
        for name in equal:
            if fields and name not in fields:
                raise UsageError(f"The sandbox's {kind} have no field `{name}`; {one_of(name, fields)}")
        return [each for each in inventory[kind] if all(each.get(name) == value for name, value in equal.items())]

    def close(self) -> None:
        """Discard the sandbox and the state."""
        super().close()
        self.sandbox.close()
        self._folder.cleanup()

    @contextmanager
    def _open(self) -> Iterator[Backend]:
        # Calls take turns, or the waits that one skips would use up another's time limits.
        with (
            self._turn,
            closing(LocalBackend(_Connection(Path(self._folder.name), self.sandbox, self._clock))) as backend,
        ):
            yield backend


class _Connection(Connection):
    """It starts no threads, since the clock would skip ahead while they worked."""

    def __init__(self, folder: Path, sandbox: Sandbox, clock: SkippingClock) -> None:
        super().__init__(folder, sandbox=True, fetch=_fetch)
        self.runtime, self.runner = Runtime(clock.now, threads=False), asyncio.Runner(loop_factory=clock.new_loop)
        self._own_sandbox = sandbox

    @cached_property
    def cloud(self) -> Cloud:
        return sandbox_cloud(self._own_sandbox, self.runtime)

    @cached_property
    def installation(self) -> Installation:
        # Templates that are meant for a calor server, such as those with scaling policies, need tests too.
        return replace(super().installation, guest_urls=GuestUrls("http://calor.invalid"))


async def _fetch(url: str) -> str:
    return fetch_text(url)

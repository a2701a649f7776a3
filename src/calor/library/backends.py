"""Opening a backend for each call. None is kept, so threads share nothing, and no call sees an old state."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path

from calor.cloud.choosing import is_configured
from calor.library import arguments
from calor.library.errors import UsageError
from calor.service.backend import Backend
from calor.service.decoding import to_text
from calor.service.home import state_folder
from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from calor.service.local.download import download
from calor.service.local.state_choice import BadChoice, StateChoice
from calor.service.remote import RemoteBackend
from calor.store.sealing import StoreError
from calor.template.limits import Limits

_CREDENTIALS = ("PASSWORD", "PASSCODE", "SECRET", "TOKEN")


@dataclass(frozen=True)
class Target:
    """Where a client's stacks are."""

    label: str
    open: Callable[[], AbstractContextManager[Backend]] = field(repr=False)
    has_cloud: bool = True
    wait_s: float = 0


def remote_target(cloud: str | None, server: str | None) -> Target:
    login = _Login(cloud)
    label = f"{login.name or 'the cloud'}, through a server"
    return Target(label, lambda: closing(RemoteBackend(login.checked_name(), server)))


def local_target(
    cloud: str | None, sandbox: bool, home: object, state: str | None, key_from: str | None, wait_s: float
) -> Target:
    try:
        choice, login = StateChoice.of(state, key_from), _Login(cloud)
        folder = state_folder() if home is None else _folder(arguments.path("home", home))
    except (BadChoice, StoreError) as error:
        raise UsageError(str(error)) from None

    def open() -> closing[Backend]:
        name = None if sandbox else login.checked_name()
        return closing(LocalBackend(Connection(folder, name, sandbox, None, _fetch, choice)))

    label = f"{'the sandbox' if sandbox else login.name or 'the cloud'}, with {choice.label}"
    return Target(label, open, sandbox or is_configured(cloud), wait_s)


def _folder(home: str) -> Path:
    if ":/" in home[2:]:  # Skip a drive's letter.
        raise UsageError("home is a folder on this machine, not a URL. Name a shared state with `state`.")
    return Path(home).expanduser().absolute()


class _Login:
    """Keeps a client in its cloud, when the program goes on to set the variables for another."""

    def __init__(self, cloud: str | None) -> None:
        self.name = cloud or os.environ.get("OS_CLOUD") or None
        self._variables = self._read()

    def _read(self) -> dict[str, str]:
        unused = ("OS_CLOUD",) if self.name else ()
        found = ((key, value) for key, value in os.environ.copy().items() if key.startswith("OS_"))
        return {key: value for key, value in found if not key.endswith(_CREDENTIALS) and key not in unused}

    def checked_name(self) -> str | None:
        if changed := sorted({key for key, _ in self._read().items() ^ self._variables.items()}):
            names = ", ".join(changed)
            raise UsageError(f"{names} changed after `connect`, so the login may lead elsewhere. Connect again.")
        return self.name


def fetch_text(url: str) -> str:
    """Fetch a nested stack's template. Errors leave the URL out, since its query may be a secret."""
    most = Limits().template_bytes
    if not url.startswith(("http://", "https://")):
        raise OSError("only http and https URLs are allowed")
    with ThreadPoolExecutor(1) as thread:  # `download` runs an event loop, and the caller may have one.
        data = thread.submit(download, url, most + 1).result()
    if len(data) > most:
        raise OSError(f"it is larger than the limit of {most} bytes")
    try:
        return to_text(data)
    except UnicodeDecodeError:
        raise OSError("it is not UTF-8 text") from None


async def _fetch(url: str) -> str:
    return await asyncio.to_thread(fetch_text, url)

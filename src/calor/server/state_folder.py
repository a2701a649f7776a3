"""Where a server keeps its state, and the lock that keeps a second server out of it."""

from __future__ import annotations

from pathlib import Path

from filelock import FileLock, Timeout

from calor.changes.errors import Conflict
from calor.server.config import Config
from calor.service.home import state_folder
from calor.store.sealing import StoreError


def state_dir(config: Config, sandbox: bool) -> Path:
    """The server's state folder.

    By default it is separate from the command line's, since a server has no login for stacks that the command line
    made.
    """
    chosen = config.server.state_dir
    return Path(chosen).expanduser() if chosen else state_folder() / ("sandbox-server" if sandbox else "server")


def claim(folder: Path, sandbox: bool) -> FileLock:
    lock = FileLock(folder / "server.lock", mode=0o600, thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (folder / "state.db").exists() and (folder / "sandbox.db").exists() != sandbox:
            kind = "a real cloud's" if sandbox else "the sandbox's"
            raise Conflict(f"{folder} holds {kind} stacks. Give this server its own --state-dir.")
        lock.acquire(timeout=0)
    except Timeout:
        raise Conflict(
            f"Another calor serve is using {folder}. Stop it, or give this one its own --state-dir."
        ) from None
    except OSError as error:
        raise StoreError(f"Cannot open the state in {folder}: {error.strerror}") from None
    return lock

"""One command at a time may change a stack. The operating system frees the lock of a command that dies."""

import getpass
import hashlib
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from calor.changes.errors import Conflict
from calor.model import timestamp
from calor.service.local.state_choice import StateChoice
from calor.template.values import Json

# Long enough to wait out a command such as `list`, which takes the lock briefly to test it.
_ACQUIRE_TIMEOUT_S = 0.5


class Held(Conflict):
    """Another command is changing the stack."""

    def __init__(self, name: str, holder: Json) -> None:
        who = "`{command}`, run by {user} on {host} (pid {pid}) since {since}".format_map(holder) if holder else None
        self.holder, self._fact = holder, f"Stack {name} is held by {who or 'another command'}"
        self._fact += f", in {holder['job']}." if holder.get("job") else "."
        if left_s := holder.get("lease_left_s"):
            self._fact += f" If that has died, its lease ends within {left_s} s."
        super().__init__(f"{self._fact} Wait for it, as --wait SECONDS does, or stop it first.")

    def as_waiting(self, wait_s: float) -> str:
        return f"{self._fact} Waiting up to {wait_s:g} s."


class Lock(Protocol):
    def holding(self, verb: str) -> AbstractContextManager[None]:
        """Hold the stack, or raise `Held`."""

    def holder(self) -> Json | None: ...


def holder_note(verb: str, name: str) -> Json:
    """Only the verb and the stack's name are noted, since the rest of the command line may hold secrets."""
    note = {"user": _user(), "host": socket.gethostname(), "pid": os.getpid(), "since": timestamp(time.time())}
    job = os.environ.get("CI_JOB_URL")
    with suppress(KeyError):
        job = job or "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    return {**note, "command": f"calor {verb} {name}", **({"job": job} if job else {})}


class StackLock:
    """A lock on a stack's name rather than its id, so that it also covers a stack that is about to be created."""

    def __init__(self, folder: Path, cloud_id: str, project_id: str, name: str, choice: StateChoice) -> None:
        from filelock import FileLock  # Only commands that take a lock should pay for importing it.

        key = hashlib.sha256(json.dumps([cloud_id, project_id, name]).encode()).hexdigest()[:32]
        folder.mkdir(mode=0o700, exist_ok=True)
        self._name, self._note, self._choice = name, folder / f"{key}.json", choice
        self._lock = FileLock(folder / f"{key}.lock", mode=0o600)

    @contextmanager
    def holding(self, verb: str) -> Iterator[None]:
        try:
            self._take(_ACQUIRE_TIMEOUT_S)
        except Held as error:
            if not (wait_s := self._choice.wait_s):
                raise
            self._choice.on_wait(error.as_waiting(wait_s))
            self._take(wait_s)
        try:
            self._note.touch(0o600)
            self._note.write_text(json.dumps(holder_note(verb, self._name)))
            yield
        finally:
            self._note.unlink(missing_ok=True)
            self._lock.release()

    def _take(self, wait_s: float) -> None:
        try:
            self._lock.acquire(timeout=wait_s)
        except TimeoutError:
            raise Held(self._name, self._read_note()) from None

    def holder(self) -> Json | None:
        """Describe the command that holds the lock: None if it is free, and {} if the details are not written yet."""
        try:
            with self._lock.acquire(timeout=0):
                return None
        except TimeoutError:
            return self._read_note()

    def _read_note(self) -> Json:
        try:
            return dict(json.loads(self._note.read_text()))
        except (OSError, ValueError):
            return {}


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return "an unnamed user"

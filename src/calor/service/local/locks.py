"""One command at a time may change a stack. The operating system frees the lock of a command that dies."""

import getpass
import hashlib
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from calor.changes.errors import Conflict
from calor.model import timestamp
from calor.template.values import Json

# Long enough to wait out a command such as `list`, which takes the lock briefly to test it.
_ACQUIRE_TIMEOUT_S = 0.5


class Held(Conflict):
    """Another command is changing the stack."""

    def __init__(self, name: str, holder: Json) -> None:
        who = "`{command}`, run by {user} on {host} (pid {pid}) since {since}".format_map(holder) if holder else None
        super().__init__(f"Stack {name} is held by {who or 'another command'}. Wait for it, or stop it first.")
        self.holder = holder


class StackLock:
    """A lock on a stack's name rather than its id, so that it also covers a stack that is about to be created."""

    def __init__(self, folder: Path, cloud_id: str, project_id: str, name: str) -> None:
        key = hashlib.sha256(json.dumps([cloud_id, project_id, name]).encode()).hexdigest()[:32]
        folder.mkdir(mode=0o700, exist_ok=True)
        self._name, self._note = name, folder / f"{key}.json"
        self._lock = FileLock(folder / f"{key}.lock", mode=0o600)

    @contextmanager
    def holding(self, verb: str) -> Iterator[None]:
        try:
            self._lock.acquire(timeout=_ACQUIRE_TIMEOUT_S)
        except Timeout:
            raise Held(self._name, self._read_note()) from None
        try:
            # Only the verb and the stack's name are noted, since the rest of the command line may hold secrets.
            note = {"user": _user(), "host": socket.gethostname(), "pid": os.getpid(), "since": timestamp(time.time())}
            self._note.touch(0o600)
            self._note.write_text(json.dumps({**note, "command": f"calor {verb} {self._name}"}))
            yield
        finally:
            self._note.unlink(missing_ok=True)
            self._lock.release()

    def holder(self) -> Json | None:
        """Describe the command that holds the lock: None if it is free, and {} if the details are not written yet."""
        try:
            with self._lock.acquire(timeout=0):
                return None
        except Timeout:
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

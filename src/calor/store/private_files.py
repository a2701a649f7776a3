"""Writing a key file so that a process which is killed leaves no second copy of it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[int]:
    """Lock a folder, and yield its descriptor. The lock is released even if the process is killed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:
            # NFS cannot lock a folder. Writers carry on without the lock, and `remove_drafts` removes nothing.
            if not wait:
                raise
        yield descriptor
    finally:
        os.close(descriptor)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.draft")


def write_private(path: Path, content: bytes, *, overwrite: bool) -> None:
    """Write a file that only its owner can read, atomically and durably.

    The content goes into an unnamed file (O_TMPFILE), so a killed process leaves no copy. A named draft is needed
    briefly to replace a file, or throughout if O_TMPFILE is unsupported. `remove_drafts` removes any leftover draft.
    """
    draft = _draft_of(path)
    with locked(path.parent) as folder:
        if path.exists() and not overwrite:
            return
        draft.unlink(missing_ok=True)
        try:
            descriptor, is_named = _open_draft(draft)
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                if path.exists() and (old := path.stat()).st_uid != os.fstat(descriptor).st_uid:
                    os.fchown(
                        descriptor, old.st_uid, old.st_gid
                    )  # root may rotate the key of a server that runs as another user.
                os.fsync(descriptor)
                source = str(draft.absolute()) if is_named else f"/proc/self/fd/{descriptor}"
                if not overwrite:
                    with contextlib.suppress(FileExistsError):
                        os.link(source, path.name, dst_dir_fd=folder)
                else:
                    if not is_named:
                        os.link(source, draft.name, dst_dir_fd=folder)
                    os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        os.fsync(folder)


def _open_draft(draft: Path) -> tuple[int, bool]:
    """Open a file to write. Return its descriptor, and True if it is `draft` rather than an unnamed temporary file."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            return os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), False
    return os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), True


def remove_drafts(path: Path) -> None:
    """Remove the drafts of `path` that killed processes left, including release 0.3.0's `tmpXXXXXXXX/key` files."""
    with contextlib.suppress(OSError):  # A writer holds the lock, or we may not change the folder.
        old = [each for each in path.parent.glob(f"tmp{'?' * 8}/key") if os.listdir(each.parent) == ["key"]]
        if _draft_of(path).exists() or old:
            with locked(path.parent, wait=False):
                _draft_of(path).unlink(missing_ok=True)
                if path.name == "state.key":
                    for each in old:
                        each.unlink()
                        each.parent.rmdir()

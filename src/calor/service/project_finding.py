"""Finding the project file of a folder. Every command does, so this is outside `project`, which is slow to import."""

import os
import stat
from pathlib import Path

FILE_NAME = "calor.yaml"


def find_project_file(folder: Path) -> Path | None:
    """The project file in a folder, or else the nearest one above it."""
    folder = folder.absolute()
    paths = (each / FILE_NAME for each in (folder, *folder.parents))
    return next((path for path in paths if os.path.isfile(path) and not _is_a_strangers(path)), None)


def _is_a_strangers(path: Path) -> bool:
    """Anyone can leave a file in a folder such as /tmp, and it could name a server that would get the user's token."""
    return bool(path.parent.stat().st_mode & stat.S_ISVTX) and path.lstat().st_uid != os.getuid()

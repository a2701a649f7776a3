"""Where local state is kept. Shell completion imports this module, so it must import quickly."""

import os
import re
from pathlib import Path

import platformdirs


def state_folder() -> Path:
    home = os.environ.get("CALOR_HOME")
    if home and re.match(r"\s*[A-Za-z][\w+.-]+:/", home):
        from calor.store.sealing import StoreError

        raise StoreError("CALOR_HOME is a folder on this machine, not a URL. Name a shared state with CALOR_STATE.")
    return Path(home).expanduser().absolute() if home else platformdirs.user_data_path("calor", appauthor=False)

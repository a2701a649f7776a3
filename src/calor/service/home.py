"""Where local state is kept. Shell completion imports this module, so it must import quickly."""

import os
import re
from pathlib import Path


def state_folder() -> Path:
    home = os.environ.get("CALOR_HOME")
    if home and re.match(r"\s*[A-Za-z][\w+.-]+:/", home):
        from calor.store.sealing import StoreError

        raise StoreError("CALOR_HOME is a folder on this machine, not a URL. Name a shared state with CALOR_STATE.")
    if home:
        return Path(home).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("calor", appauthor=False)

"""Where local state is kept. Shell completion imports this module, so it must import quickly."""

import os
from pathlib import Path

import platformdirs


def state_folder() -> Path:
    home = os.environ.get("CALOR_HOME")
    return Path(home).expanduser().absolute() if home else platformdirs.user_data_path("calor", appauthor=False)

import functools
import os
from contextlib import closing

import pytest

from calor.store.shared import keys
from tests.cli.conftest import calor
from tests.shared_state.team import Team

__all__ = ["calor"]
_stretched = functools.cache(keys._stretched)  # Each of a test's many commands would take a tenth of a second on it.


@pytest.fixture
def team(calor, monkeypatch, request):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(keys, "_stretched", _stretched)
    with closing(Team(calor, monkeypatch, getattr(request, "param", "swift"))) as team:
        yield team

import gc
import signal

import pytest

from tests import recording, speedups
from tests.world import REAL_CLOUD, World

# A run that was started with `&` ignores Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
# At Python's default of 700, collecting garbage takes a seventh of a run.
gc.set_threshold(100_000, 10, 10)


@pytest.fixture(scope="session", autouse=True)
def cheap_databases():
    with pytest.MonkeyPatch.context() as monkeypatch:
        speedups.install(monkeypatch)
        yield


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path / "state")
    yield world
    world.close()


@pytest.fixture
def admin_world(tmp_path):
    world = World(tmp_path / "admin-state", account="admin")
    yield world
    world.close()


@pytest.fixture
def sandbox(world):
    """The world's sandbox, for stories about faults, which a real cloud cannot be made to have."""
    if REAL_CLOUD:
        pytest.skip("needs the sandbox")
    return world.sandbox


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with pytest.MonkeyPatch.context() as monkeypatch:
        seen = recording.watch(monkeypatch) if recording.RECORD else None
        result = yield  # It raises unless the test passed.
    if seen:
        recording.write(seen, "real" if REAL_CLOUD else "sandbox")
    return result

import gc
import math
import signal
import zlib
from collections import defaultdict

import pytest

from tests import recording, speedups
from tests.world import PROFILE, REAL_CLOUD, World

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
def world(tmp_path, request):
    """`tests.world.under` chooses its sandbox's profile."""
    profile = getattr(request, "param", PROFILE)
    if REAL_CLOUD and hasattr(request, "param") and profile != "default":
        pytest.skip("needs the sandbox")
    world = World(tmp_path / "state", profile=profile)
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


def pytest_collection_modifyitems(items):
    """Marks as slow the cases that `quick_cases` leaves out, and all but one front door of each safety test."""
    cases = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec"):
            cases[item.path, item.originalname].append(item)
    for (_, name), found in cases.items():
        quick = found
        if doors := list(dict.fromkeys(each.callspec.params["door"] for each in found if _has_door(each))):
            door = doors[zlib.crc32(name.encode()) % len(doors)]  # By name, so that every door has quick tests.
            quick = [each for each in found if each.callspec.params["door"] == door]
        elif marker := found[0].get_closest_marker("quick_cases"):
            quick = found[:: math.ceil(len(found) / marker.args[0])]
        for item in set(found) - set(quick):
            item.add_marker(pytest.mark.slow)


def _has_door(item):
    return item.path.parent.name == "safety" and "door" in item.callspec.params


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with pytest.MonkeyPatch.context() as monkeypatch:
        seen = recording.watch(monkeypatch) if recording.RECORD else None
        result = yield  # It raises unless the test passed.
    if seen:
        recording.write(seen, "real" if REAL_CLOUD else "sandbox")
    return result

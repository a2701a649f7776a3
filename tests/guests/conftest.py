"""These tests need QEMU and the guests' image: run scripts/test-guests."""

import os
from contextlib import ExitStack

import pytest

from tests.api.guests.served import Served
from tests.api.served import Api
from tests.guests.guest import Guest

collect_ignore_glob = [] if "CALOR_TEST_GUESTS" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("calor")) as server:
        yield server


@pytest.fixture
def api(served):
    return served.api


@pytest.fixture
def boot(served, tmp_path):
    """Starts the guest of a stack's server. A test that fails shows the guest's console."""
    admin = Api("calor-admin", served.clouds)
    with ExitStack() as running:
        yield lambda stack, name, **network: running.enter_context(Guest(admin, stack, name, tmp_path, **network))

"""These tests need the agents' own environment: run scripts/test-agents."""

import os

import pytest

from tests.agents.machine import Machine
from tests.api.guests.served import Served
from tests.api.served import Api

collect_ignore_glob = [] if "CALOR_TEST_AGENTS" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("agents")) as server:
        yield server


@pytest.fixture
def api(served):
    return served.api


@pytest.fixture
def boot(served, tmp_path):
    """Gives the machine of a stack's server, once Nova has it."""
    return lambda stack, name="server": Machine(Api("calor-admin", served.clouds), stack, name, tmp_path)

"""These tests need the consumers' own environment: run scripts/test-consumers."""

import os

import pytest

from tests.consumers.cloud import Cloud
from tests.server.serving import Server

collect_ignore_glob = [] if "CALOR_TEST_TOFU" in os.environ else ["test_*.py"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    assert server.stop() == 0
    assert '"level": "error"' not in server.log


@pytest.fixture
def cloud(server):
    return Cloud(server.clouds_file)

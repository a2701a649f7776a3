import pytest

from scripts.local_cluster import NODES, temporary_cluster
from tests.cluster.client import Onlooker


@pytest.fixture(scope="session")
def running():
    with temporary_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    """Whole at the start of each test, and without an error in any node's log at the end."""
    running.up()
    before = {node: len(running.log(node)) for node in NODES}
    yield running
    logged = [line for node in NODES for line in running.log(node)[before[node] :].splitlines()]
    assert [line for line in logged if '"level": "error"' in line] == []


@pytest.fixture
def seen(cluster):
    onlooker = Onlooker(cluster)
    yield onlooker
    onlooker.close()

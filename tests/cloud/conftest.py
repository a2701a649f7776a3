import pytest

from tests.cloud.front import put_in_front


@pytest.fixture
def front(world):
    return put_in_front(world)

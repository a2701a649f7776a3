import pytest

from tests.following.native import Native


@pytest.fixture
def calor(world, sandbox):
    native = Native(world)
    yield native
    native.close()

import pytest

from tests.contract.client import Imitation, User


@pytest.fixture
def cloud():
    cloud = Imitation(seed=1)
    yield cloud
    cloud.sandbox.close()


@pytest.fixture
def demo(cloud):
    return User(cloud, "demo")

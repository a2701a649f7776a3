import pytest

from tests.safety.doors import DOORS, HeatDoor, Installation


@pytest.fixture
def calor(world, sandbox):
    installation = Installation(world)
    yield installation
    installation.close()


@pytest.fixture(params=DOORS)
def door(request, calor):
    """Each front door in turn. `through` names fewer."""
    return DOORS[request.param](calor)


@pytest.fixture
def heat(calor):
    return HeatDoor(calor)

import pytest

from tests.forms.support import Page
from tests.safety.doors import Installation


@pytest.fixture
def page(world, sandbox):
    server = Installation(world)
    yield Page(server)
    server.close()

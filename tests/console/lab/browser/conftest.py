import pytest

from tests.console.browser.conftest import browser
from tests.console.deployment import REAL_CLOUD, person, site, window

__all__ = ["browser", "person", "site", "window"]


@pytest.fixture(scope="session", autouse=True)
def real_cloud():
    assert REAL_CLOUD, "These tests need the lab: set CALOR_TEST_CLOUD=lab."

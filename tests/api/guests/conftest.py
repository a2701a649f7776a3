from dataclasses import replace

import pytest

from calor.changes.pipeline import Pipeline
from calor.engine.installation import GuestUrls
from tests.api.guests.served import Served


@pytest.fixture
def reached(world):
    """Changes how guests reach the world's calor: `reached(guest_urls=..., is_unattended=...)`."""

    def change(**fields):
        world.installation = replace(world.installation, **fields)
        world.pipeline = Pipeline(world.installation, world.cloud, "test")
        return world

    return change


@pytest.fixture
def home(reached, sandbox):
    """A world whose calor guests can always reach."""
    return reached(guest_urls=GuestUrls("http://calor.test:8004"))


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("guests")) as server:
        yield server


@pytest.fixture
def api(served):
    return served.api

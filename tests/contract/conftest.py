"""These tests run on the sandbox, or on the clouds.yaml entry that CALOR_TEST_CLOUD names."""

import os
import uuid

import pytest

from tests.contract.client import PROFILE, Imitation, RealCloud, User


@pytest.fixture
def users():
    """Logs users in. What they make is deleted afterwards, newest first."""
    name = os.environ.get("CALOR_TEST_CLOUD")
    cloud = RealCloud(name) if name else Imitation(seed=1, profile=PROFILE)
    before = None if name else _ids(cloud)
    cleanups = []

    def log_in(account):
        user = User(cloud, account)
        user.cleanups = cleanups
        return user

    yield log_in
    for cleanup in reversed(cleanups):
        cleanup()
    if not name:
        assert _ids(cloud) == before
        cloud.sandbox.close()


def _ids(cloud):
    return {kind: [each["id"] for each in found] for kind, found in cloud.sandbox.inventory().items()}


@pytest.fixture
def demo(users):
    return users("demo")


@pytest.fixture
def stranger(users):
    return users("alt_demo")


@pytest.fixture
def admin(users):
    return users("admin")


@pytest.fixture
def unique():
    """A name that nobody else in the project is using."""
    return f"contract-{uuid.uuid4().hex[:12]}"

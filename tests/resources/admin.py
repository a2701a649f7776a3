"""What the tests of administrators' types share."""

import uuid

import pytest

from calor.cloud.collection import keystone
from tests.world import REAL_CLOUD

PROJECTS = keystone("project")


def on_a_real_cloud(test):
    needs = pytest.mark.skipif(not REAL_CLOUD, reason="the sandbox lacks these APIs")
    return pytest.mark.real_service(needs(test))


@pytest.fixture
def projects(admin_world):
    """Two projects that exist only for one test."""
    world = admin_world
    made = [world.run(PROJECTS.create(world.cloud, {"name": f"t{uuid.uuid4().hex[:8]}"})) for _ in range(2)]
    yield made
    for project in made:
        world.run(PROJECTS.delete(world.cloud, project["id"]))


def named_after(stack, collection, **query):
    """{name without the stack's: object} of all whose name begins with the stack's."""
    listed = stack.world.list(collection, **query)
    found = [each for each in listed if (each.get("name") or each["id"]).startswith(stack.name)]
    names = {(each.get("name") or each["id"]).removeprefix(f"{stack.name}-"): each for each in found}
    assert len(names) == len(found), "two objects have one name"
    return names

"""What the stories about Neutron's extensions share. The sandbox has none of those APIs."""

import pytest

from tests.crashing import up_through_crashes
from tests.world import REAL_CLOUD, hot

ON_A_REAL_CLOUD = [pytest.mark.real_service, pytest.mark.skipif(not REAL_CLOUD, reason="needs a real Neutron")]


def needs_extensions(world, *aliases):
    present = {each["alias"] for each in world.call("network", "GET", "/extensions")["extensions"]}
    assert set(aliases) <= present, "Neutron needs the plug-ins of .ci/lab-settings/neutron.conf"


def survive(stack, resources, **sections):
    """Bring a stack up with every reply lost once, and check that doing so again would change nothing."""
    template = hot(resources, **sections)
    assert up_through_crashes(stack, template).actions(template) == {}
    return stack


def named_after(stack, collection):
    """Every object whose name begins with the stack's, so that a duplicate or an orphan shows."""
    return [each for each in stack.world.list(collection) if (each["name"] or "").startswith(stack.name)]


def the_only(stack, collection, name):
    [found] = named_after(stack, collection)
    assert found["id"] == stack.physical_id(name)
    return found


def picked(found, *names):
    return [found[name] for name in names]


def ids(stack, *names):
    return [stack.physical_id(name) for name in names]

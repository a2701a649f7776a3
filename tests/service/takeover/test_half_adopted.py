"""Until an adoption is complete the objects are Heat's, whatever a server is asked to do with the stack."""

import uuid

import pytest

from calor.changes.request import Deletion
from calor.service.remote import _RemoteChange
from tests.internals import NETWORKS, Conflict
from tests.simulation.harness import Server
from tests.world import REAL_CLOUD, hot, ref, resource

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="needs the sandbox")
NET = resource("OS::Neutron::Net")


def new_id():
    return str(uuid.uuid4())


@pytest.fixture
def half_adopted(world):
    """A group of two and its policy were taken, and the last resource was gone."""
    members = {name: {"resource_id": world.run(NETWORKS.create(world.cloud, {}))["id"]} for name in "ab"}
    shrink = {"adjustment_type": "exact_capacity", "scaling_adjustment": 1}
    resources = {
        "fleet": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, desired_capacity=2, resource=NET),
        "shrink": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("fleet"), **shrink),
        "gone": NET | {"depends_on": "shrink"},
    }
    entries = {
        "fleet": {"resource_id": new_id(), "stack_name": "fleet", "resources": members},
        "shrink": {"resource_id": "shrink"},
        "gone": {"resource_id": new_id()},
    }
    server = Server(world)
    server.up(hot(resources), adopt={"stack_id": new_id(), "resources": entries})
    server.settle()
    assert server.root().state == "ADOPT_FAILED"
    yield server
    server.close()


def test_a_signal_deletes_no_member_of_a_half_adopted_group(world, half_adopted):
    objects = world.added_objects()

    half_adopted.signal("shrink")
    half_adopted.settle()

    assert world.added_objects() == objects


def test_a_half_adopted_stack_takes_no_snapshot_and_no_action(world, half_adopted):
    with pytest.raises(Conflict, match="adoption of stack s is not complete"):
        half_adopted.snapshot("before")
    with pytest.raises(Conflict, match="adoption of stack s is not complete"):
        half_adopted.act("CHECK")

    assert half_adopted.root().state == "ADOPT_FAILED"


def test_a_deletion_that_was_shown_as_only_forgetting_is_asked_for_as_that():
    class Backend:
        label = "server"

        def ask(self, path, body):
            return {"plan": {}, "approval": {}, "abandons": True}

        def start(self, name, path, body):
            raise Conflict(f"abandon is {body['abandon']}")

    with pytest.raises(Conflict, match="abandon is True"):
        _RemoteChange(Backend(), "s", Deletion()).apply(None)

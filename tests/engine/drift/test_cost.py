from collections import Counter

import pytest

from tests.engine.drift.large_stack import fleet
from tests.engine.drift.manual_changes import Hand, found, installation
from tests.resources.test_octavia import balanced, member
from tests.world import hot, resource


def reads_for_drift(stack):
    """By path."""
    requests = stack.world.sandbox.requests
    requests.clear()
    stack.drift()
    assert requests.writes == 0
    return Counter(path for _, path, _ in requests)


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_large_stack_is_compared_through_a_few_lists(world, sandbox, count):
    stack = world.up(fleet(count))
    assert (stack.drift()["checked"], found(stack)) == (count, {})
    calls = reads_for_drift(stack).total()
    assert calls <= 15

    hand = Hand(stack)
    hand.set("server7", name="pet")
    hand.delete("rule3")

    assert found(stack).keys() == {"server7", "rule3"}
    assert reads_for_drift(stack).total() == calls + 1  # Only a read of its own can say that an object is gone.


@pytest.mark.slow
def test_a_pools_members_alarms_and_server_groups_are_listed_too(world, sandbox):
    template = balanced("lb", "listener", "pool")
    for n in range(8):
        group, alarm = resource("OS::Nova::ServerGroup"), resource("OS::Aodh::EventAlarm")
        template["resources"] |= {f"member{n}": member(f"10.61.0.2{n}"), f"group{n}": group, f"alarm{n}": alarm}
    stack = world.up(template)

    paths = "".join(reads_for_drift(stack))

    assert found(stack) == {}
    assert not [address for address, id in Hand(stack).ids.items() if address[-1].isdigit() and id in paths]


def test_an_object_that_cannot_be_listed_is_read_once(admin_world, sandbox):
    stack = admin_world.up(hot({"flavor": resource("OS::Nova::Flavor", ram=64, vcpus=1)}))

    assert list(reads_for_drift(stack).values()) == [1]


def test_drift_changes_nothing_in_the_cloud_or_the_state(world, sandbox):
    stack = world.up(installation())
    hand = Hand(stack)
    hand.delete("mount", "disk", "rule")
    hand.set("port", security_groups=[])

    def everything():
        state = world.installation.store.load(stack.id)
        return sandbox.inventory(), state.root, state.records, stack.events()

    before = everything()
    assert reads_for_drift(stack) and len(found(stack)) == 4
    assert everything() == before

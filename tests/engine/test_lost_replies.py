import dataclasses

from calor.types.rest import RestType
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import NETWORKS, SUBNETS, Catalog
from tests.world import hot, ref, resource


def lan(name):
    subnet = resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.91.0.0/24", name=name)
    return hot({"net": resource("OS::Neutron::Net", name=name), "subnet": subnet})


def named(world, name):
    return [len(world.list(api, name=name)) for api in (NETWORKS, SUBNETS)]


def test_a_crash_after_every_reply_leaves_one_of_each_object_and_then_none(world):
    stack = world.stack()
    up_through_crashes(stack, lan(stack.name))
    assert named(world, stack.name) == [1, 1]

    down_through_crashes(stack)
    assert named(world, stack.name) == [0, 0]


def test_an_object_that_was_never_recorded_goes_with_its_stack(world):
    stack = world.stack()
    crash_then_down(stack, lan(stack.name), "POST .*/subnets$")

    assert named(world, stack.name) == [0, 0]


def test_an_object_without_properties_that_was_never_recorded_goes_with_its_stack(world, sandbox):
    class Bare(RestType):
        name, service, api = "Test::Bare", "network", NETWORKS

    installation = dataclasses.replace(world.installation, catalog=Catalog([Bare]))
    world.installation, world.pipeline = installation, dataclasses.replace(world.pipeline, installation=installation)
    crash_then_down(world.stack(), hot({"it": resource("Test::Bare")}), "POST .*/networks$")

    assert world.added_objects() == []

"""Neutron keeps a subnet on its router while a route goes through it, so the stack's routes make way."""

import pytest

from tests.crashing import up_through_crashes
from tests.internals import ROUTERS
from tests.resources.neutron.templates import down, neutron, renamed, roll_back, shown, up
from tests.template.support import param
from tests.world import hot, ref, resource

HOP = "10.71.0.9"


def route(block, hop=HOP):
    return {"destination": f"10.80.{block}.0/24", "nexthop": hop}


def site(router="one", net="net", cidr="10.71.0.0/24", routes_on=None):
    routes_on = ref(routes_on or router)
    return {
        net: neutron("Net"),
        "subnet": neutron("Subnet", network=ref(net), cidr=cidr, enable_dhcp=False),
        "one": neutron("Router"),
        "two": neutron("Router"),
        "leg": neutron("RouterInterface", router=ref(router), subnet=ref("subnet")),
        "set": neutron("ExtraRouteSet", router=routes_on, routes=[route(1), route(2)]),
        "single": neutron("ExtraRoute", router_id=routes_on, **route(3)),
    }


def blocks(stack):
    """The third bytes of the destinations on each router."""
    routes = (shown(stack, ROUTERS, name)["routes"] for name in ("one", "two"))
    return [sorted(int(each["destination"].split(".")[2]) for each in listed) for listed in routes]


ON_ONE, ON_TWO = [[1, 2, 3], []], [[], [1, 2, 3]]
CHANGES = {
    "another router": (site("two"), ON_TWO),
    "another network": (site(net="other"), ON_ONE),
    "a wider subnet": (site(cidr="10.71.0.0/23"), ON_ONE),
}


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("change", CHANGES)
def test_the_routes_make_way_and_come_back(world, change):
    after, expected = CHANGES[change]
    stack = up(world.stack(), site())

    assert blocks(up(stack, after)) == expected
    down(stack)


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_they_do_so_through_crashes(world, change):
    after, expected = CHANGES[change]
    stack = up(world.stack(), site())

    assert blocks(up_through_crashes(stack, hot(after))) == expected
    assert stack.actions(hot(after)) == {}
    down(stack)


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_rollback_puts_them_back(world, change):
    stack = up(world.stack(), site())

    assert blocks(roll_back(stack, CHANGES[change][0])) == ON_ONE
    assert stack.actions(hot(site())) == {}
    down(stack)


@pytest.mark.slow
def test_a_set_that_stays_on_the_router_drops_them_first(world):
    stack = up(world.stack(), site())
    after = site("two") | {"set": neutron("ExtraRouteSet", router=ref("one"), routes=[])}
    del after["single"]

    assert blocks(up(stack, after)) == [[], []]
    down(stack)


@pytest.mark.slow
def test_routes_in_a_nested_stack_make_way_and_the_plan_says_so(world):
    routes = {"set": neutron("ExtraRouteSet", router=param("router"), routes=[route(4)])}
    files = {"routes.yaml": hot(routes, parameters={"router": {"type": "string"}})}
    nested = {"inner": resource("routes.yaml", router=ref("one"))}
    stack, after = world.up(hot(site() | nested), files=files), hot(site(net="other") | nested)

    assert {"inner", "inner/set", "set", "single"} <= stack.actions(after, files=files).keys()
    assert "set" not in stack.actions(hot(renamed(site(), "leg", "arm") | nested), files=files)
    assert blocks(up_through_crashes(stack, after, files=files)) == [[1, 2, 3, 4], []]
    down(stack)


@pytest.mark.slow
@pytest.mark.parametrize("whose", ["manual", "kept", "retained"])
def test_a_route_that_must_stay_stops_the_move_before_any_is_removed(world, whose):
    before, after = site(), site("two", routes_on="one" if whose == "kept" else None)
    if whose == "retained":
        before["set"]["deletion_policy"] = after["set"]["deletion_policy"] = "Retain"
    stack = up(world.stack(), before)
    if whose == "manual":
        world.run(ROUTERS.update(world.cloud, stack.physical_id("one"), {"routes": [route(n) for n in range(4)]}))
    present = blocks(stack)

    stack.up(hot(after), expect="UPDATE_FAILED")

    assert f"10.80.1.0/24 via {HOP}" in stack.reason
    assert blocks(stack) == present
    world.run(ROUTERS.update(world.cloud, stack.physical_id("one"), {"routes": []}))
    down(stack)


@pytest.mark.slow
def test_they_come_back_when_the_new_interface_fails(world):
    # The second router is on the same addresses already, so Neutron refuses to connect the subnet to it.
    rival = {
        "rival": neutron("Net"),
        "same": neutron("Subnet", network=ref("rival"), cidr="10.71.0.0/24"),
        "arm": neutron("RouterInterface", router=ref("two"), subnet=ref("same")),
    }
    stack = up(world.stack(), site() | rival)

    stack.up(hot(site("two") | rival), expect="UPDATE_FAILED")

    assert blocks(stack) == ON_ONE
    down(stack)

"""A replacement that was interrupted can be finished, or undone."""

import pytest

from tests.safety.remote import Remote, slow
from tests.safety.templates import NET, subnet
from tests.world import hot, ref, resource


def site(cidr, name="subnet"):
    leg = resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref(name))
    return {"net": NET, name: subnet(cidr=cidr), "router": resource("OS::Neutron::Router"), "leg": leg}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["subnet", "renamed"])
def test_a_subnet_makes_way_though_the_server_is_killed_before_its_users_go(calor, name):
    hooked = {"resource_registry": {"resources": {"leg": {"hooks": "pre-delete"}}}}
    stack = Remote.create(calor, site("10.61.0.0/24"), environment=hooked)
    before = stack.ids()
    stack.put(hot(site("10.61.0.0/23", name)), environment=hooked).after(5)

    calor.kill()
    calor.start()

    assert stack.after(5).state == "UPDATE_IN_PROGRESS", stack.show()["stack_status_reason"]
    stack.call("POST", "/resources/leg/signal", {"unset_hook": "pre-delete"})
    after = stack.ends("UPDATE_COMPLETE").ids()
    assert after[name] != before["subnet"] and after["leg"] != before["leg"]


@pytest.mark.slow
def test_a_resource_that_was_given_the_unfinished_objects_id_is_not_replaced(calor):
    stack = Remote.start(calor, {"first": slow(30)}).after(5)
    given = stack.ids()["first"]
    assert given
    user = stack.put(hot({"first": slow(30), "user": slow(update_replace_value=given)})).after(5).ids()["user"]

    stack.put(hot({"first": slow(30), "user": slow(update_replace_value=ref("first"))})).ends("UPDATE_COMPLETE")

    assert stack.ids() == {"first": given, "user": user}


def routed(net):
    hop = {"destination": "10.80.0.0/24", "nexthop": "10.61.0.9"}
    resources = site("10.61.0.0/24") | {"route": resource("OS::Neutron::ExtraRoute", router_id=ref("router"), **hop)}
    del resources["net"]
    return resources | {net: NET, "subnet": subnet(ref(net))}


def routes(calor):
    return calor.world.call("network", "GET", f"/routers/{calor.ids()['router']}")["router"]["routes"]


@pytest.mark.slow
def test_an_update_goes_back_to_the_subnet_that_a_failed_one_took_off_the_router(calor, door):
    assert door.up(hot(routed("net"))).is_done
    before = calor.ids()
    assert door.up(hot(routed("other") | {"bad": slow(5, fail=True)})).state == "UPDATE_FAILED"

    outcome = door.up(hot(routed("net")))

    assert outcome.is_done, outcome.why
    assert calor.ids() == before and len(routes(calor)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("fuse", range(42, 56, 2))
def test_routes_make_way_though_the_server_is_killed(calor, fuse):
    stack = Remote.create(calor, routed("net")).put(hot(routed("other")))

    calor.die_after(fuse)

    stack.ends("UPDATE_COMPLETE")
    assert len(routes(calor)) == 1

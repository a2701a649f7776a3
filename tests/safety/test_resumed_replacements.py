"""A replacement that was interrupted is as certain when it resumes as when it was first planned."""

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

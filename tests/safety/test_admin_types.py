"""Types that need an administrator are hidden from a member, and refused before anything is made."""

import pytest

from tests.safety.remote import Remote
from tests.safety.templates import DISK, VALUE
from tests.world import attr, hot, resource

FLAVOR = resource("OS::Nova::Flavor", ram=512, vcpus=1)
REFUSAL = "You are not authorized to use OS::Nova::Flavor."


def test_only_an_administrator_sees_them(calor):
    def get(path, account=None):
        return calor.world.run(calor.http("GET", f"/v1/{calor.project_id}/resource_types{path}", account=account))

    hidden = set(get("", "admin")[1]["resource_types"]) - set(get("")[1]["resource_types"])

    assert {"OS::Nova::Flavor", "OS::Keystone::User", "OS::Neutron::QoSPolicy"} <= hidden
    assert not {"OS::Nova::Server", "OS::Neutron::Net", "OS::Neutron::RBACPolicy"} & hidden
    for path in ("/OS::Nova::Flavor", "/OS::Nova::Flavor/template"):
        status, reply = get(path)
        assert (status, reply["error"]["message"], get(path, "admin")[0]) == (403, REFUSAL, 200)


def test_every_door_refuses_them_before_anything_is_made(calor, door, world):
    outcome = door.up(hot({"disk": DISK, "flavor": FLAVOR | {"depends_on": "disk"}}))

    assert REFUSAL in outcome.why and calor.root() is None and not world.added_objects()


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, attr("random", "value")], ids=["known", "planned later"])
def test_an_update_cannot_add_one_in_a_group_or_under_another_name(calor, count):
    stack = Remote.create(calor, {"value": VALUE})
    group = resource("OS::Heat::ResourceGroup", count=count, resource_def=FLAVOR | {"type": "My::Size"})
    random = resource("OS::Heat::RandomString", length=1, character_classes=[{"class": "digits"}])
    registry = {"resource_registry": {"My::Size": "OS::Nova::Flavor"}}

    body = {"template": hot({"random": random, "group": group}), "environment": registry}
    assert stack.refusal("PUT", body=body) == stack.refusal("PUT", "/preview", body) == (403, REFUSAL)
    assert stack.state == "CREATE_COMPLETE"


@pytest.mark.slow
def test_a_member_may_refer_to_such_an_object(calor, world):
    id = world.call("compute", "GET", "/flavors")["flavors"][0]["id"]

    Remote.create(calor, {"flavor": {"type": "OS::Nova::Flavor", "external_id": id}}).delete().ends("DELETE_COMPLETE")


@pytest.mark.slow
def test_a_user_whom_the_cloud_may_allow_can_leave_the_decision_to_it(world):
    plan = world.stack().propose(hot({"flavor": FLAVOR}), ignore=["needs-admin"]).plan

    assert [(each.code, each.severity) for each in plan.diagnostics] == [("needs-admin", "warning")]

"""A check covers failed resources, and what a resource refuses is among its events."""

import pytest

from tests.safety.remote import Remote, slow
from tests.safety.templates import DISK
from tests.world import hot, ref, resource


def test_a_check_of_a_failed_stack_checks_every_resource(calor):
    inner = resource("OS::Heat::ResourceGroup", count=1, resource_def=slow(5, fail=True))
    stack = Remote.create(calor, {"good": slow(), "group": inner}, expect="CREATE_FAILED")

    stack.act("check").ends("CHECK_FAILED")

    assert stack.states() == {"good": "CHECK_COMPLETE", "group": "CHECK_FAILED"}
    (started, _), (ended, why) = stack.nested("group").events("0")[-2:]
    assert (started, ended) == ("CHECK_IN_PROGRESS", "CHECK_FAILED") and "never created" in why
    stack.put(hot({"good": slow()})).ends("UPDATE_COMPLETE")


@pytest.mark.slow
def test_a_check_finds_that_a_stopped_creation_left_an_object_and_an_update_finishes_it(calor):
    resources = {"stopped": slow(30), "bad": slow(5, fail=True)}
    stack = Remote.create(calor, resources, expect="CREATE_FAILED")
    id = stack.ids()["stopped"]

    stack.act("check").ends("CHECK_FAILED")

    assert stack.states() == {"stopped": "CHECK_COMPLETE", "bad": "CHECK_FAILED"}
    stack.put(hot(resources | {"bad": slow()})).ends("UPDATE_COMPLETE")
    assert stack.states() == {"stopped": "CREATE_COMPLETE", "bad": "CREATE_COMPLETE"} and stack.ids()["stopped"] == id


@pytest.mark.slow
def test_a_check_fails_while_a_resource_is_missing(calor):
    stack = Remote.start(calor, {"first": slow(10), "next": slow(depends_on="first")}).after(5)
    stack.act("cancel_without_rollback").ends("CREATE_FAILED")

    stack.act("check").ends("CHECK_FAILED")

    assert "resources.next: It does not exist" in stack.show()["stack_status_reason"]
    assert stack.states() == {"first": "CHECK_COMPLETE", "next": "INIT_COMPLETE"}


@pytest.mark.slow
def test_a_check_reports_that_a_marked_resource_is_gone(calor, world):
    stack = Remote.create(calor, {"disk": DISK})
    stack.call("PATCH", "/resources/disk", {"mark_unhealthy": True})
    world.call("block-storage", "DELETE", f"/volumes/{stack.ids()['disk']}")

    stack.after(30).act("check").ends("CHECK_FAILED")

    assert "no longer exists" in stack.events("disk")[-1][1]


@pytest.mark.parametrize(("action", "change"), [("update", {"value": "b"}), ("replace", {"update_replace_value": "b"})])
def test_a_restricted_action_is_an_event_of_each_resource(calor, action, change):
    def resources(**properties):
        group = resource("OS::Heat::ResourceGroup", count=2, resource_def=slow(**properties))
        return {"one": slow(**properties), "free": slow(**properties), "group": group}

    stack, restricted = Remote.create(calor, resources()), {"restricted_actions": action}
    environment = {"resource_registry": {"resources": {"one": restricted, "group": {"*": restricted}}}}

    stack.put(hot(resources(**change)), environment=environment).ends("UPDATE_FAILED")

    group, event = stack.nested("group"), ("UPDATE_FAILED", f"{action} is restricted for resource.")
    assert stack.events("one")[-1] == group.events("0")[-1] == group.events("1")[-1] == event
    assert event not in stack.events("free") and set(stack.states().values()) == {"CREATE_COMPLETE"}


@pytest.mark.slow
def test_a_change_that_a_type_refuses_is_an_event_of_the_resource(calor):
    stack = Remote.create(calor, {"disk": resource("OS::Cinder::Volume", size=2)})

    stack.put(hot({"disk": DISK})).ends("UPDATE_FAILED")

    state, why = stack.events("disk")[-1]
    assert state == "UPDATE_FAILED" and why in stack.show()["stack_status_reason"]


SIGNALLED = {
    "group": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=slow()),
    "policy": resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("group"),
        scaling_adjustment=1,
        adjustment_type="change_in_capacity",
    ),
    "handle": resource("OS::Heat::WaitConditionHandle"),
    "plain": slow(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["policy", "handle", "plain"])
def test_a_signal_to_a_suspended_resource_is_an_event(calor, name):
    stack = Remote.create(calor, SIGNALLED).act("suspend").ends("SUSPEND_COMPLETE")

    refusal = stack.refusal("POST", f"/resources/{name}/signal", {})

    assert refusal == (400, "Signal resource during SUSPEND is not supported.")
    assert stack.events(name)[-1] == ("SUSPEND_COMPLETE", "Cannot signal resource during SUSPEND")


@pytest.mark.slow
def test_a_signal_that_waited_for_a_suspension_to_end_is_refused_then(calor):
    pause = resource("OS::Heat::Delay", depends_on="policy", min_wait=30, actions=["SUSPEND"])
    stack = Remote.create(calor, SIGNALLED | {"pause": pause}).act("suspend").after(5)

    stack.call("POST", "/resources/policy/signal", {})

    stack.ends("SUSPEND_COMPLETE")
    assert stack.events("policy")[-1] == ("SUSPEND_COMPLETE", "Cannot signal resource during SUSPEND")
    assert len(stack.act("resume").ends("RESUME_COMPLETE").patch().ends("UPDATE_COMPLETE").nested("group").ids()) == 1

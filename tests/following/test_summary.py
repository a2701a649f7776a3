"""A stack's summary, and the failure in it and in the list."""

import pytest

from tests.following.native import one_step, step
from tests.internals import MASK
from tests.world import hot, ref, resource

NESTED = hot({"inner": resource("inner.yaml")})


def failure(calor, *keys):
    found = calor.summary()["failure"]
    assert found == calor.listed()["failure"] == calor.call("GET", "/stacks/s")["stack"]["failure"]
    return found and tuple(found[key] for key in keys)


def test_a_summary_has_the_lists_keys_the_revision_and_who_asked(calor):
    calor.done(one_step())
    calor.begin(one_step("two", 60))

    found = calor.summary(account="reader")

    assert calor.listed().items() <= found.items()
    assert (found["revision"], found["failure"], found["has_live_outputs"]) == (2, None, False)
    operation = found["operation"]
    assert [operation[key] for key in ("action", "user", "is_done", "address")] == ["UPDATE", calor.user, False, ""]
    assert operation["began"] < operation["deadline"]


@pytest.mark.parametrize("action", ["CREATE", "UPDATE"])
def test_a_failure_is_shown_during_and_after_its_rollback_and_until_the_next_change(calor, action):
    if action == "UPDATE":
        calor.done(NESTED, files={"inner.yaml": hot()})
    slow = resource("OS::Heat::TestResource", action_wait_secs={"delete": 30})
    inner = hot({"slow": slow, "bad": step(fail=True) | {"depends_on": "slow"}})

    calor.up(NESTED, files={"inner.yaml": inner}, rollback=True)
    calor.pass_time(10)
    assert failure(calor, "action", "kind", "address", "rollback") == (action, "failed", "inner/bad", "IN_PROGRESS")
    assert calor.summary()["operation"]["user"] is None
    calor.settle()

    message, rollback = failure(calor, "message", "rollback")
    assert (calor.summary()["status"], rollback, calor.summary()["revision"]) == ("ROLLBACK_COMPLETE", "COMPLETE", 1)
    assert "failed" in message and "resources." not in message
    calor.done(one_step())
    assert failure(calor) is None


def test_a_time_out_and_a_stop_are_told_apart_from_a_failure(calor):
    calor.done(one_step(seconds=-1), timeout_mins=1)
    assert failure(calor, "action", "kind", "rollback") == ("CREATE", "timed-out", None)

    calor.done(one_step())
    calor.begin(one_step("two", 30))
    calor.steer("stop")
    calor.pass_time(2)
    assert failure(calor, "action", "kind", "address", "rollback") == ("UPDATE", "cancelled", "", None)

    calor.begin(one_step("three", 30))
    calor.steer("stop-and-roll-back")
    calor.settle()
    assert failure(calor, "action", "kind", "rollback") == ("UPDATE", "cancelled", "COMPLETE")


def test_a_failed_update_of_a_nested_stack_is_the_roots_failure(calor):
    calor.done(NESTED, files={"inner.yaml": one_step()})

    calor.world.run(calor.http("PUT", calor.nested_path(), {"template": hot({"bad": step(fail=True)})}))
    calor.settle()

    assert failure(calor, "action", "address") == ("UPDATE", "inner/bad")
    assert (calor.summary()["status"], calor.summary()["operation"]["address"]) == ("CREATE_COMPLETE", "inner")


def test_a_failed_scaling_is_a_failure_that_the_list_follows(calor):
    group = resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource=step(fail=True))
    policy = {"adjustment_type": "exact_capacity", "auto_scaling_group_id": ref("group")}
    policies = {f"to{n}": resource("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=n) for n in (0, 1)}
    calor.done(hot({"group": group, **policies}))
    stamps = [calor.call("GET", "/watch")]

    calor.signal("to1")
    calor.settle()

    action, address, message = failure(calor, "action", "address", "message")
    assert (calor.summary()["status"], action, address.startswith("group/")) == ("CREATE_COMPLETE", "UPDATE", True)
    assert message.startswith("Test Resource failed")
    stamps.append(calor.call("GET", "/watch"))
    calor.signal("to0")
    calor.settle()
    assert failure(calor) is None and stamps[0] != stamps[1] != calor.call("GET", "/watch")


def test_a_nested_failure_outlasts_another_nested_stacks_update_and_a_mark_is_none(calor):
    calor.done(hot({name: resource("inner.yaml") for name in ("inner", "other")}), files={"inner.yaml": one_step()})
    calor.steer("mark-unhealthy", address="other/it")
    assert failure(calor) is None

    for name, template in (("inner", hot({"bad": step(fail=True)})), ("other", one_step("two"))):
        calor.world.run(calor.http("PUT", calor.nested_path(name), {"template": template}))
        calor.settle()

    assert failure(calor, "address") == ("inner/bad",)


def test_a_failures_message_has_no_secret(calor):
    port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": {"get_param": "address"}}])
    template = hot({"port": port}, parameters={"address": {"type": "string", "hidden": True}})

    calor.done(template, parameters={"address": "203.0.113.77"}, rollback=True)

    (message,) = failure(calor, "message")
    assert MASK in message and "203.0.113.77" not in message


def test_a_summary_lists_hooks_first_and_at_most_twenty_waits_also_where_no_step_runs(calor):
    steps = {f"r{n}": step(seconds=600) for n in range(24)}
    calor.begin(hot(steps), environment={"resource_registry": {"resources": {"r7": {"hooks": "pre-create"}}}})
    before = calor.summary()

    calor.kill()

    assert calor.summary() == before
    assert (len(before["waiting"]), before["waiting_total"]) == (20, 24)
    assert [before["waiting"][0][key] for key in ("address", "hook")] == ["r7", "pre-create"]


def test_events_have_ids_and_only_the_details_of_waits(calor):
    hooked = {"resource_registry": {"resources": {"it": {"hooks": "pre-create"}}}}
    calor.begin(one_step(fail=True), environment=hooked)
    calor.steer("clear-hook", address="it", hook="pre-create")
    calor.settle()

    events = calor.call("GET", "/stacks/s/events")["events"]

    assert len({each["id"] for each in events}) == len(events) and events[-1]["status"] == "CREATE_FAILED"
    assert [each["details"] for each in events if each["details"]] == [{"hook": "pre-create"}] * 2

"""Stopping, suspending, resuming and checking a stack, clearing hooks and marking resources."""

import pytest

from calor.service.steering import STACK_ACTIONS
from tests.following.native import one_step
from tests.world import hot, resource

NESTED = hot({"inner": resource("inner.yaml")})
HOOKED = {"resource_registry": {"resources": {"inner": {"it": {"hooks": "pre-create"}}}}}


def updating(calor):
    calor.done(one_step())
    calor.begin(one_step("two", 30))


def updating_what_never_completed(calor):
    calor.done(one_step(fail=True))
    calor.begin(one_step("two", 30))


def winding_down(calor):
    updating(calor)
    calor.cancel(rollback=False)
    calor.pass_time(2)


def updating_a_nested_stack(calor):
    calor.done(NESTED, files={"inner.yaml": one_step()})
    calor.world.run(calor.http("PUT", calor.nested_path(), {"template": one_step("two", 30)}))
    calor.pass_time(2)


STATES = {
    "complete": (lambda calor: calor.done(one_step()), ["suspend", "check"]),
    "failed": (lambda calor: calor.done(one_step(fail=True)), ["check"]),
    "creating": (lambda calor: calor.begin(one_step(seconds=30)), ["stop"]),
    "updating": (updating, ["stop", "stop-and-roll-back"]),
    "updating what never completed": (updating_what_never_completed, ["stop"]),
    "winding down": (winding_down, []),
    "updating a nested stack": (updating_a_nested_stack, ["stop", "stop-and-roll-back"]),
}


@pytest.mark.parametrize("state", STATES)
def test_an_action_is_offered_only_if_it_is_accepted(calor, state):
    reach, offered = STATES[state]
    reach(calor)

    assert calor.summary()["actions"] == offered
    for action in STACK_ACTIONS.keys() - offered:
        body = {"action": action, "after": calor.root().operation_id}
        assert calor.world.run(calor.send("POST", "/stacks/s/actions", body))[0] in (400, 409)
    for action in offered[-1:]:
        assert calor.steer(action)["operation_id"] == calor.summary()["operation"]["id"]


def test_a_stack_is_suspended_resumed_and_checked(calor):
    calor.done(one_step())

    for action in ("suspend", "resume", "check"):
        calor.steer(action)
        assert calor.outcome().state == f"{action.upper()}_COMPLETE"
        assert calor.summary()["operation"]["user"] == calor.user


def test_a_nested_stacks_update_is_stopped_and_rolled_back(calor):
    updating_a_nested_stack(calor)

    calor.steer("stop-and-roll-back")
    calor.settle()

    found = calor.summary()
    assert [found["failure"][key] for key in ("kind", "address", "rollback")] == ["cancelled", "inner", "COMPLETE"]
    assert found["revision"] == 1


def test_a_stop_does_not_reach_a_later_update(calor):
    updating(calor)
    seen = calor.root().operation_id
    calor.begin(one_step("three", 30))

    error = calor.steer("stop", after=seen, expect=409)

    assert (error["changed_by"]["user"], error["changed_by"]["revision"]) == (calor.user, 3)
    assert "plan_again" not in error and calor.outcome().state == "UPDATE_COMPLETE"


def test_a_hook_in_a_nested_stack_is_cleared_and_clearing_it_again_succeeds(calor):
    calor.begin(NESTED, files={"inner.yaml": one_step()}, environment=HOOKED)
    for address, hook in (("it", "pre-create"), ("inner/it", "pre-update"), ("other/it", "pre-create")):
        assert "not waiting" in calor.steer("clear-hook", address=address, hook=hook, expect=400)["message"]
    calor.steer("clear-hook", address="inner/it", hook="pre-create", after="another", expect=409)

    for _ in range(2):
        assert calor.steer("clear-hook", address="inner/it", hook="pre-create") == {"operation_id": None}
        assert calor.outcome().state == "CREATE_COMPLETE"


def test_a_nested_resource_is_marked_unhealthy_and_healthy(calor):
    calor.done(NESTED, files={"inner.yaml": one_step()})

    for action, status in (("mark-unhealthy", "CHECK_FAILED"), ("mark-healthy", "CHECK_COMPLETE")):
        calor.steer(action, address="inner/it")
        marked = next(each for each in calor.resources() if each["address"] == "inner/it")
        assert marked["status"] == status and calor.user in marked["reason"]
    for address in ("nope", "inner/nope", "inner/it/deeper", "nope/it", "/"):
        calor.steer("mark-unhealthy", address=address, expect=404)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"action": "stop"}, 'must contain "after"'),
        ({"action": "halt", "after": "x"}, "must be one of check, "),
        ({"action": "check", "after": "x", "address": "it"}, 'cannot contain "address"'),
        ({"action": "mark-healthy"}, 'must contain "address"'),
        ({"action": "clear-hook", "address": "it"}, 'must contain "hook"'),
        ({"action": "stop", "after": "x", "request_id": "1"}, '"request_id" must be'),
    ],
)
def test_a_bad_body_is_refused_by_its_field(calor, body, complaint):
    assert complaint in calor.call("POST", "/stacks/s/actions", body, 400)["message"]


def test_a_reader_may_not_act(calor):
    updating(calor)

    body = {"action": "stop", "after": calor.root().operation_id}
    calor.call("POST", "/stacks/s/actions", body, 403, account="reader")

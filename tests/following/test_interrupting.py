"""What a plan says of a running operation, and what a refusal says of another's change."""

import pytest

from calor.changes.policy import LOCAL
from tests.following.native import one_step, step
from tests.world import hot, resource

MORE = hot({"it": step(seconds=60), "extra": resource("OS::Heat::None")})


def test_a_plan_says_whom_it_would_interrupt_and_is_not_harmless(calor):
    calor.begin(one_step(seconds=60))

    plan, _ = calor.plan(MORE)

    began = calor.summary()["operation"]["began"]
    assert plan["interrupts"] == {"action": "CREATE", "user": calor.user, "began": began}
    assert plan["harm"] == "overriding" and calor.plan(None)[0]["interrupts"] == plan["interrupts"]
    calor.settle()
    assert (calor.plan(MORE)[0]["interrupts"], calor.plan(MORE)[0]["harm"]) == (None, "harmless")


def test_resuming_work_that_was_killed_or_stopped_interrupts_nobody(calor):
    calor.begin(one_step(seconds=60))
    assert calor.preview(calor.request(MORE), LOCAL).to_json()["interrupts"] is None

    calor.steer("stop")
    calor.pass_time(2)

    assert not calor.summary()["operation"]["is_done"] and calor.plan(MORE)[0]["interrupts"] is None


def test_a_saved_plan_does_not_interrupt_itself(calor):
    saved = {"saved": calor.plan(MORE, save=True)[0]}
    calor.call("POST", "/changes", calor.plan(None, request=saved)[1])
    calor.pass_time(2)

    assert calor.plan(None, request=saved)[0]["interrupts"] is None


def test_a_retry_of_ones_own_request_interrupts_nobody(calor):
    template = hot({"it": step({"get_param": "p"}, 60)}, parameters={"p": {"type": "string"}})

    def planned(value, folder="a", **more):
        given = {"name": f"{folder}/t.yaml", "content": template}
        layers = [{"name": f"{folder}/e.yaml", "content": f"parameters: {{p: {value}}}"}]
        plan, body = calor.plan(None, request={"template": given, "layers": layers, **more})
        return (bool(plan["interrupts"]), plan["harm"]), body

    for value in ("one", "two"):
        calor.call("POST", "/changes", planned(value)[1])
        calor.pass_time(2)
        assert planned(value, "b")[0] == planned(value, existing=True)[0] == (False, "harmless")
        assert planned("other")[0] == planned(value, tags=["a"])[0] == (True, "overriding")
        assert calor.plan(None)[0]["interrupts"]
        calor.settle()


def test_a_request_that_swaps_two_texts_is_no_retry(calor):
    template = hot({"it": step({"list_join": ["", [{"get_file": "one"}, {"get_file": "two"}]]}, 60)})
    registries = [f"resource_registry: {{My::Type: 'OS::Heat::{type}'}}" for type in ("None", "Value")]

    def planned(folder, texts="12", environments=registries):
        files = {f"{folder}/one": texts[0], f"{folder}/two": texts[1], "/etc/ca.pem": "outside the checkout"}
        layers = [{"name": f"{folder}/e{index}.yaml", "content": each} for index, each in enumerate(environments)]
        given = {"name": f"{folder}/t.yaml", "content": template}
        plan, body = calor.plan(None, request={"template": given, "files": files, "layers": layers})
        return bool(plan["interrupts"]), body

    calor.call("POST", "/changes", planned("/a")[1])
    calor.pass_time(2)

    for folder in ("/a", "/b/deeper"):
        swapped = planned(folder, "21")[0], planned(folder, environments=registries[::-1])[0]
        assert (planned(folder)[0], *swapped) == (False, True, True)


def test_only_its_own_user_retries_a_deletion(calor):
    calor.done(hot({"it": resource("OS::Heat::TestResource", action_wait_secs={"delete": 60})}))
    _, body = calor.plan(None)
    calor.call("POST", "/changes", body)
    calor.pass_time(2)

    assert calor.plan(None)[0]["interrupts"] is None
    running = calor.store.get(calor.store.operations, calor.root().operation_id)
    running.user_name = "someone else"
    calor.store.put(calor.store.operations, running)
    assert calor.plan(None)[0]["interrupts"]["user"] == "someone else"


def stopped(calor):
    calor.begin(one_step("two", 30))
    calor.cancel(rollback=False)


OTHERS = {
    "an update": (lambda calor: calor.up(one_step("two")), "UPDATE", 2, "began an update"),
    "a failed update": (lambda calor: calor.up(one_step(fail=True), rollback=True), "UPDATE", 2, "began an update"),
    "a stop": (stopped, "UPDATE", None, "stopped an update"),
    "a suspension": (lambda calor: calor.act("SUSPEND"), "SUSPEND", None, "began its suspension"),
    "a deletion": (lambda calor: calor.down(), "DELETE", None, "began its deletion"),
}


@pytest.mark.parametrize("other", OTHERS)
def test_a_refusal_says_who_changed_the_stack_how_and_when(calor, other):
    change, action, revision, words = OTHERS[other]
    calor.done(one_step())
    _, body = calor.plan(MORE)
    change(calor)
    calor.settle()

    error = calor.call("POST", "/changes", body, 409)

    who = error["changed_by"]
    assert (who["user"], who["action"], who["revision"], error["plan_again"]) == (calor.user, action, revision, True)
    assert f"{calor.user} {words} at {who['time']}" in error["message"]


def test_another_projects_operation_id_reveals_nothing(calor):
    calor.done(one_step())
    _, body = calor.plan(MORE)
    calor.done(one_step("two"))

    assert "changed_by" not in calor.call("POST", "/changes", body, 409, account="alt_demo")


def test_only_a_refusal_that_a_new_plan_can_cure_says_to_plan_again(calor):
    calor.done(one_step())
    _, body = calor.plan(one_step())
    body["request"]["template"]["content"] = MORE

    error = calor.call("POST", "/changes", body, 409)
    assert error["plan_again"] and "changed_by" not in error
    calor.act("SUSPEND")
    calor.settle()
    assert "plan_again" not in calor.call("POST", "/plans", body, 400)

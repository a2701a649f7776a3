import pytest

from tests.service.reports.support import ask, ask_server, group, route, work
from tests.world import hot, resource


def spans(timeline):
    return {
        (step["address"], step["status"]): (round(step["start_s"]), step["end_s"] and round(step["end_s"]))
        for step in timeline["steps"]
    }


def test_the_critical_path_follows_what_each_step_needed_into_nested_stacks(world, sandbox):
    inner = hot({"short": work(1), "long": work(20), "end": work(2, ["short", "long"])})
    # `other` ends just as `base` does, so timing alone would not tell them apart.
    resources = {"base": work(10), "other": work(10), "inner": resource("inner.yaml", "base"), "top": work(3, "inner")}
    stack = world.up(hot(resources), files={"inner.yaml": inner})

    timeline = ask(stack, "timeline")

    assert timeline["critical_path"] == ["base", "inner", "inner/long", "inner/end", "top"]
    assert [step["address"] for step in timeline["steps"] if step["critical"]] == timeline["critical_path"]
    assert [step["address"] for step in timeline["steps"] if step["nested"]] == ["inner"]
    assert spans(timeline)["inner/long", "CREATE_COMPLETE"] == (10, 30)
    assert (timeline["operation"]["status"], round(timeline["operation"]["elapsed_s"])) == ("CREATE_COMPLETE", 35)


def test_the_path_passes_through_kept_resources_and_ends_in_the_clean_up(world, sandbox):
    def template(value, **more):
        kept = {"kept": work(0, "a"), "b": work(5, "kept", value=value), "other": work(5, value=value)}
        return hot({"a": work(5, value=value), **kept, "inner": resource("inner.yaml"), **more})

    going = {"used": work(4), "user": work(4, "used"), "apart": work(4)}
    stack = world.up(template("1"), files={"inner.yaml": hot(going)})
    stack.up(template("2"), files={"inner.yaml": hot()})

    timeline = ask(stack, "timeline")

    assert timeline["critical_path"] == ["a", "b", "inner/user", "inner/used"]
    assert spans(timeline)["inner/used", "DELETE_COMPLETE"] == (14, 18)


def test_a_replacement_has_two_steps(world, sandbox):
    stack = world.up(hot({"a": work(2, value="1", update_replace=True)}))
    stack.up(hot({"a": work(2, value="2", update_replace=True)}))

    assert spans(ask(stack, "timeline")) == {("a", "CREATE_COMPLETE"): (0, 2), ("a", "DELETE_COMPLETE"): (2, 4)}


def test_the_path_goes_through_each_batch_of_a_group_but_only_one_member_of_a_plain_one(world, sandbox):
    batched = group(4, work(3), update_policy={"batch_create": {"max_batch_size": 2, "pause_time": 5}})

    path = ask(world.up(hot({"web": batched})), "timeline")["critical_path"]

    assert [int(address[-1]) // 2 for address in path[1:]] == [0, 1]
    for seconds in (0, 3):
        assert len(ask(world.up(hot({"web": group(30, work(seconds))})), "timeline")["critical_path"]) == 2


def test_a_failed_operation_leads_to_its_failure_and_stays_readable_after_the_rollback(world, sandbox):
    template = hot({"base": work(2), "other": work(2), "bad": work(3, "base", fail=True), "slow": work(60)})
    stack = world.up(template, rollback=True, expect="ROLLBACK_COMPLETE")

    newest = ask(stack, "timeline")
    failed = ask(stack, "timeline", operation=newest["operations"][0]["id"])

    assert [each["action"] for each in newest["operations"]] == ["CREATE", "ROLLBACK"]
    assert {step["action"] for step in newest["steps"]} == {"DELETE"}
    assert (failed["operation"]["status"], failed["critical_path"]) == ("CREATE_FAILED", ["base", "bad"])
    assert spans(failed)["slow", "CREATE_FAILED"] == (0, 5)


def test_a_running_step_has_no_end_and_keeps_its_start_across_a_crash(served):
    served.up(hot({"base": work(2), "slow": work(60, "base")}))
    served.pass_time(10)

    running = ask_server(served, "timeline")
    served.kill()
    served.start()
    served.settle()

    assert (running["operation"]["ended"], running["critical_path"]) == (None, ["base", "slow"])
    assert spans(running)["slow", "CREATE_IN_PROGRESS"] == (2, None)
    done = ask_server(served, "timeline")
    assert (len(done["steps"]), spans(done)["slow", "CREATE_COMPLETE"]) == (2, (2, 62))


def test_an_operation_that_another_overtook_is_interrupted(served):
    served.up(hot({"base": work(2), "slow": work(60, "base")}))
    served.pass_time(10)
    served.up(hot({"base": work(2)}))
    served.settle()
    stack = served.world.stack("s")

    first = ask(stack, "timeline", operation=ask(stack, "timeline")["operations"][0]["id"])

    assert first["operation"]["status"] == "CREATE_INTERRUPTED"
    assert [step["status"] for step in first["steps"]] == ["CREATE_COMPLETE", "CREATE_INTERRUPTED"]
    assert all(step["end_s"] is not None for step in first["steps"])


def test_a_pause_at_a_hook_is_a_step(served):
    served.up(hot({"a": work(2)}), environment={"resource_registry": {"resources": {"a": {"hooks": "pre-create"}}}})
    served.pass_time(30)
    served.signal("a", {"unset_hook": "pre-create"})
    served.settle()

    timeline = ask_server(served, "timeline")

    assert spans(timeline) == {("a", "HOOK_COMPLETE"): (0, 30), ("a", "CREATE_COMPLETE"): (30, 32)}
    assert [step["critical"] for step in timeline["steps"]] == [True, True]


@pytest.mark.slow
def test_the_route_gives_only_the_stacks_own_operations(server):
    user = server.user()
    for name in ("timed", "timed-too"):
        user.outcome(user.create(name, {"a": work(), "b": work(0, "a")}))

    timeline = route(user, "timed", "timeline").json()

    assert timeline["critical_path"] == ["a", "b"]
    assert route(user, "timed", "timeline", operation=timeline["operation"]["id"]).json() == timeline
    refusal = route(user, "timed-too", "timeline", operation=timeline["operation"]["id"])
    assert (refusal.status_code, "has no operation" in refusal.text) == (404, True)

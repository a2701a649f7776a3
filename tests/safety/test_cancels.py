"""A cancel without rollback fails the stack at once, and lets the steps in flight finish."""

import pytest

from tests.safety.remote import Remote, slow
from tests.safety.templates import BOOT_DISK, DISK, SNAPSHOT, booting_from, server
from tests.world import attr, hot, ref, resource

CANCEL = "cancel_without_rollback"


def test_steps_in_flight_finish_and_no_other_starts(calor):
    stack = Remote.start(calor, {"good": slow(30), "bad": slow(20, fail=True), "next": slow(depends_on="good")})

    stack.after(5).act(CANCEL).after(1)

    assert (stack.state, stack.states()["good"]) == ("CREATE_FAILED", "CREATE_IN_PROGRESS")
    stack.ends("CREATE_FAILED")
    assert stack.states() == {"good": "CREATE_COMPLETE", "bad": "CREATE_FAILED", "next": "INIT_COMPLETE"}
    assert [state for state, _ in stack.events("good")] == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]
    assert "Test Resource failed" in stack.events("bad")[-1][1]
    assert [each for each in stack.events("s") if "FAILED" in each[0]] == [("CREATE_FAILED", "Stack CREATE cancelled")]
    assert [why for _, why in stack.events("s")].count("Stack CREATE started") == 1


@pytest.mark.slow
def test_a_step_that_fails_after_a_cancel_starts_no_rollback(calor):
    stack = Remote.start(calor, {"done": slow(), "bad": slow(20, fail=True)}, disable_rollback=False)

    stack.after(5).act(CANCEL).ends("CREATE_FAILED")

    assert stack.states() == {"done": "CREATE_COMPLETE", "bad": "CREATE_FAILED"}


@pytest.mark.slow
def test_a_finished_update_is_not_repeated_and_a_replaced_object_is_kept(calor):
    stack = Remote.create(calor, {"changed": slow(), "replaced": slow(), "dropped": slow()})
    new = hot(
        {"changed": slow(30, value="new"), "replaced": slow(30, update_replace_value="new")},
        outputs={"value": {"value": attr("changed", "output")}},
    )

    stack.put(new).after(5).act(CANCEL).ends("UPDATE_FAILED")

    ended = {"changed": "UPDATE_COMPLETE", "replaced": "CREATE_COMPLETE", "dropped": "CREATE_COMPLETE"}
    assert stack.states() == ended and len(calor.resources()) == 4
    events, ids = stack.events("changed"), stack.ids()
    stack.put(new).ends("UPDATE_COMPLETE")
    assert stack.events("changed") == events and stack.ids()["replaced"] == ids["replaced"]
    assert stack.outputs() == {"value": "new"} and len(calor.resources()) == 2


@pytest.mark.slow
def test_a_deletion_in_flight_finishes(calor):
    stack = Remote.create(calor, {"first": slow(), "last": slow(action_wait_secs={"delete": 30}, depends_on="first")})

    stack.put(hot()).after(5).act(CANCEL).ends("UPDATE_FAILED")

    assert stack.states() == {"first": "CREATE_COMPLETE"}


def until(stack, name, state):
    while stack.after(0.05).states()[name] != state:
        pass
    return stack


@pytest.mark.slow
def test_a_volume_that_is_still_being_backed_up_is_not_deleted(calor):
    stack = Remote.create(calor, {"disk": DISK | SNAPSHOT})
    disk = stack.ids()["disk"]

    until(stack.put(hot()), "disk", "DELETE_IN_PROGRESS").act(CANCEL).ends("UPDATE_FAILED")

    assert not calor.lost(disk) and "was cancelled" in stack.events("disk")[-1][1]
    stack.patch().ends("UPDATE_COMPLETE")
    assert calor.lost(disk)


@pytest.mark.slow
def test_a_server_whose_creation_failed_does_not_take_its_boot_volume_along(calor, sandbox):
    def resources(text):
        return {"disk": BOOT_DISK, "web": booting_from(ref("disk"), user_data=text)}

    stack = Remote.create(calor, resources("one"))
    before = stack.ids()
    stack.put(hot(resources("two")))
    while stack.after(0.02).ids()["web"] in (before["web"], "", None):
        pass
    for _ in range(200):  # An outage, just as the new server's creation is finishing.
        sandbox.faults.once("GET", "os-interface|/ports", "error")
    stack.ends("UPDATE_FAILED")
    sandbox.faults.clear()
    sandbox.faults.once("DELETE", "/servers/", "throttle")

    until(stack.put(hot()), "web", "DELETE_IN_PROGRESS").act(CANCEL).ends("UPDATE_FAILED")

    assert not calor.lost(before["disk"]) and "was cancelled" in stack.events("web")[-1][1]


@pytest.mark.slow
def test_a_server_that_is_still_being_resized_is_not_rebuilt(calor, sandbox):
    stack = Remote.create(calor, {"web": server()})
    before = dict(sandbox.inventory()["servers"][0])

    stack.put(hot({"web": server(flavor="m1.small", image="a")}))
    until(stack, "web", "UPDATE_IN_PROGRESS").act(CANCEL).ends("UPDATE_FAILED")

    assert sandbox.inventory()["servers"][0]["image"] == before["image"]
    stack.patch().ends("UPDATE_COMPLETE")
    [after] = sandbox.inventory()["servers"]
    assert after["id"] == before["id"] and after["image"] != before["image"]


@pytest.mark.slow
def test_a_server_that_nova_is_already_deleting_goes_with_its_port(calor):
    stack = Remote.create(calor, {"web": server(networks=[{"subnet": "private-subnet"}])})

    until(stack.put(hot()), "web", "DELETE_IN_PROGRESS").after(0.1).act(CANCEL).ends("UPDATE_FAILED")

    assert stack.states() == {}


@pytest.mark.slow
def test_members_of_a_group_finish_too(calor):
    stack = Remote.start(calor, {"group": resource("OS::Heat::ResourceGroup", count=2, resource_def=slow(30))})

    group = stack.after(5).act(CANCEL).after(1).nested("group")

    assert group.state == "CREATE_FAILED"
    assert set(group.ends("CREATE_FAILED").states().values()) == {"CREATE_COMPLETE"}
    ids = group.ids()
    stack.patch().ends("UPDATE_COMPLETE")
    assert group.ids() == ids


@pytest.mark.slow
@pytest.mark.parametrize("fuse", range(0, 24, 3))
def test_a_step_finishes_though_the_server_is_killed(calor, sandbox, fuse):
    stack = Remote.start(calor, {"web": server(), "wait": slow(30), "next": slow(depends_on="wait")})

    until(stack, "web", "CREATE_IN_PROGRESS").act(CANCEL)
    calor.die_after(fuse)

    stack.ends("CREATE_FAILED")
    assert stack.states() == {"web": "CREATE_COMPLETE", "wait": "CREATE_COMPLETE", "next": "INIT_COMPLETE"}
    assert [each["id"] for each in sandbox.inventory()["servers"]] == [stack.ids()["web"]]


@pytest.mark.slow
def test_a_stuck_step_holds_up_neither_an_update_nor_a_deletion(calor):
    stuck = {"stuck": slow(action_wait_secs={"create": -1})}
    stack = Remote.start(calor, stuck).after(5).act(CANCEL).after(5)

    assert stack.refusal("POST", "/actions", {"check": None})[0] == stack.refusal("DELETE", "/abandon")[0] == 409
    stack.put(hot({"other": slow()})).ends("UPDATE_COMPLETE")

    stack.put(hot(stuck)).after(5).act(CANCEL).after(5).delete().ends("DELETE_COMPLETE")


@pytest.mark.slow
def test_a_stuck_step_ends_at_the_cancelled_operations_deadline(calor):
    stack = Remote.start(calor, {"stuck": slow(-1)}, timeout_mins=1).after(50).act(CANCEL).after(15)

    assert "timed out" in stack.events("stuck")[-1][1]
    assert stack.show()["stack_status_reason"] == "Stack CREATE cancelled"

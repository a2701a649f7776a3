"""What a stack waits for is read from the store alone, as it is on another node of a cluster."""

import asyncio

from calor.service.reports.waits import waits_of
from tests.api.guests.fake_guests import config, deployment, server
from tests.service.reports.support import ask_server, group, seconds_between, work
from tests.world import hot, ref, resource


def waits(served):
    """(address, what, the seconds from its start until it gives up, hook) of each wait."""
    return [
        (each["address"], each["what"], seconds_between(each["since"], each["until"]), each["hook"])
        for each in waits_of(served.world.installation, served.root())
    ]


def hooked(**hooks):
    return {"resource_registry": {"resources": {name: {"hooks": hook} for name, hook in hooks.items()}}}


def condition(**more):
    ready = resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600, **more)
    return {"handle": resource("OS::Heat::WaitConditionHandle"), "ready": ready}


def test_hooks_come_first_and_holders_are_left_out_also_after_a_restart(served):
    resources = {
        "inner": resource("inner.yaml"),
        "first": work(30),
        "held": work(0, "first"),
        "slow": work(900, "first"),
    }
    served.up(hot(resources), files={"inner.yaml": hot(condition(count=2))}, environment=hooked(held="pre-create"))
    served.pass_time(60)
    before = waits_of(served.world.installation, served.root())
    served.kill()
    served.world.sleep(20)
    served.start()
    served.pass_time(20)

    assert waits(served) == [
        ("held", "its pre-create hook to be cleared", 3570, "pre-create"),
        ("inner/ready", "2 of 2 signals to `handle` from whoever has the handle's credential", 600, None),
        ("slow", "its wait_secs", 3570, None),
    ]
    assert waits_of(served.world.installation, served.root()) == before
    nodes = {each["address"]: each for each in ask_server(served, "graph")["nodes"]}
    assert (nodes["held"]["status"], nodes["held"]["waiting"]["hook"]) == ("INIT_COMPLETE", "pre-create")
    assert [address for address, each in nodes.items() if each["waiting"]] == ["inner/ready", "held", "slow"]


def test_a_wait_follows_its_signals_and_ends_with_them(served):
    served.up(hot(condition(count=2) | {"held": work()}), environment=hooked(held="post-create"))
    served.pass_time(20)
    served.signal("held", {"unset_hook": "post-create"})
    served.signal("handle", {"id": "one"})
    served.pass_time(1)

    assert [(address, what[:14], limit) for address, what, limit, _ in waits(served)] == [
        ("ready", "1 of 2 signals", 600)
    ]
    served.signal("handle", {"id": "two"})
    served.settle()
    assert waits(served) == []


def test_nothing_waits_once_the_operation_has_failed_or_been_overtaken(served):
    environment = hooked(held="pre-create")
    served.up(hot({"held": work(), "slow": work(900), "bad": work(5, fail=True)}), environment=environment)
    served.settle()
    assert waits(served) == []

    served.up(hot({"slow": work(900)}))
    served.pass_time(5)
    served.up(hot({"other": work(30)}))
    served.pass_time(5)
    assert [each[0] for each in waits(served)] == ["other"]


def test_a_group_waits_in_the_pause_between_its_batches(served):
    served.up(hot({"web": group(2, work(), update_policy={"batch_create": {"max_batch_size": 1, "pause_time": 30}})}))
    served.pass_time(10)

    assert waits(served) == [("web", "the end of a 30 s pause before batch 2 of 2", 3600, None)]
    assert [each["cause"] for each in ask_server(served, "timeline")["gaps"]] == ["a pause between batches"]


def test_a_nested_stacks_own_timeout_ends_the_waits_inside_it(served):
    inner = resource("OS::Heat::Stack", template={"get_file": "inner.yaml"}, timeout=2)
    served.up(hot({"inner": inner}), files={"inner.yaml": hot({"slow": work(900)})})
    served.pass_time(10)

    assert waits(served) == [("inner/slow", "its wait_secs", 120, None)]


def test_a_server_waits_for_the_cloud_and_its_deployment_for_the_server(served):
    served.up(hot({"server": server(), "config": config(), "deployment": deployment()}))
    served.pass_time(0.2)
    assert [each[:2] for each in waits(served)] == [("server", "the cloud to create it (BUILD)")]

    served.pass_time(30)
    assert [each[1] for each in waits(served)] == ["the outputs of its CREATE from `server` (has never polled)"]


def test_a_failing_cloud_is_waited_for_until_calor_gives_up_on_it(served, sandbox):
    for _ in range(100):
        sandbox.faults.once("POST", "/networks", "throttle")
    served.up(hot({"net": resource("OS::Neutron::Net")}))
    served.pass_time(120)

    ((address, what, limit_s, _),) = waits(served)

    assert (address, what.partition(":")[0], limit_s) == ("net", "the cloud to answer again", 600)


def test_a_request_that_hangs_is_a_wait(served):
    send = served.process.send

    async def hanging(method, *request):
        await asyncio.sleep(20 if method == "POST" and "/networks" in request[0] else 0)
        return await send(method, *request)

    served.process.send = hanging
    served.up(hot({"net": resource("OS::Neutron::Net")}))
    served.pass_time(10)

    assert [each[:2] for each in waits(served)] == [("net", "the cloud to answer")]
    served.up(hot({"other": work(30)}))
    served.pass_time(1)
    assert [each[:2] for each in waits(served)] == [("net", "the cloud to answer")]
    served.pass_time(15)
    assert [each[0] for each in waits(served)] == ["other"]


def test_a_node_says_how_it_stopped_and_whether_it_was_marked(served):
    served.up(hot({"marked": work(), "slow": work(900), "bad": work(5, fail=True)}))
    served.settle()
    served.world.run(served.orchestrator.mark_health(served.root(), "marked", True, "it stopped answering"))

    assert {
        each["name"]: (each["reason_kind"], each["unhealthy"]) for each in ask_server(served, "graph")["nodes"]
    } == {
        "marked": ("failed", True),
        "slow": ("aborted", False),
        "bad": ("failed", False),
    }
    kinds = {each["address"]: each["reason_kind"] for each in ask_server(served, "timeline")["steps"]}
    assert kinds == {"marked": "transition", "slow": "aborted", "bad": "failed"}

"""What a signal wakes and refreshes, though it touches only a part of the stack."""

import asyncio
import json
from contextlib import closing
from dataclasses import replace

import pytest

from calor.plugin import Prop, ResourceType, Wait
from calor.template.limits import Limits
from tests.engine import large_shapes as shapes
from tests.engine.test_growth import send, start
from tests.internals import Catalog, installed
from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource

HANDLE = resource("OS::Heat::WaitConditionHandle")


@pytest.fixture
def server(world):
    with closing(Server(world)) as server:
        yield server


def with_plugin(world, plugin):
    world.installation = replace(world.installation, catalog=Catalog([*installed().values(), plugin]))
    return closing(Server(world))


def waiting_for(handle):
    return resource("OS::Heat::WaitCondition", handle=handle, timeout=600)


def test_any_signal_wakes_a_plugin_that_waits_for_one(world):
    runs = []

    class Waiter(ResourceType):
        name = "Example::Waiter"

        async def create(self, obj):
            runs.append(obj.name)
            return Wait("a signal", 600, for_signal=True) if len(runs) < 2 else None

    with with_plugin(world, Waiter) as server:
        state = start(server, lambda _: (hot({"handle": HANDLE, "waiter": resource(Waiter.name)}), {}), 1)
        send(server, state, "handle")
        server.pass_time(1)

        assert server.root("s1").state == "CREATE_COMPLETE"


def test_a_signal_that_arrives_while_a_verb_runs_ends_its_wait(world):
    class Waiter(ResourceType):
        name = "Example::Waiter"
        properties = {"handle": Prop("string", "What it waits for.")}

        async def create(self, obj):
            has_come = obj.peer(obj.props["handle"]).data.get("metadata", {}) != {}
            await asyncio.sleep(2)  # as for a request to the cloud
            return None if has_come else Wait("a signal", 600, for_signal=True)

    template = hot({"handle": HANDLE, "waiter": resource(Waiter.name, handle=ref("handle"))})
    with with_plugin(world, Waiter) as server:
        state = start(server, lambda _: (template, {}), 1)
        send(server, state, "handle")
        server.pass_time(5)

        assert server.root("s1").state == "CREATE_COMPLETE"


@pytest.mark.parametrize("when", ["together", "during the resize"])
def test_metadata_follows_a_signal_while_a_new_member_still_waits(server, when):
    template, files = shapes.scaling_group(0)
    files["node.yaml"]["resources"]["endless"] = resource("OS::Heat::SoftwareDeployment", server="node")
    reader = resource("OS::Heat::Value", value=1) | {"metadata": {"seen": attr("wait", "data")}}
    template["resources"] |= {"handle": HANDLE, "wait": waiting_for(ref("handle")), "reader": reader}
    template["outputs"]["seen"] = {"value": attr("wait", "data")}
    state = start(server, lambda _: (template, files), 0)
    send(server, state, "handle", {"data": "first"})
    server.settle()

    async def signal(name, details=None):
        await server.orchestrator.signal_record(state.root, state.copies(state.root.id, name)[0], details)

    async def both():
        await asyncio.gather(signal("grow"), signal("handle", {"data": "second"}))

    if when == "together":
        server.world.run(both())
    else:
        send(server, state, "grow")
        server.pass_time(1)
        send(server, state, "handle", {"data": "second"})
    server.pass_time(2)

    now = server.store.load(state.root.id)
    assert now.copies(now.root.id, "group")[0].state == "UPDATE_IN_PROGRESS"
    assert "second" in now.copies(now.root.id, "reader")[0].spec.metadata["seen"]
    assert when != "together" or "second" in now.root.outputs["seen"]["value"]


def test_the_outputs_of_members_that_stay_follow_a_shared_handle_through_a_resize(server):
    template, _ = shapes.scaling_group(1)
    template["resources"]["config"] = HANDLE
    member = hot(
        {"wait": waiting_for(shapes.param("config")), "own": resource("OS::Heat::SoftwareDeployment", server="node")},
        parameters=shapes.parameters(config="string"),
        outputs={"seen": {"value": attr("wait", "data")}},
    )
    state = start(server, lambda _: (template, {"node.yaml": member}), 1)
    send(server, state, "config", {"data": "first"})
    send(server, state, "own", shapes.REPORT)
    server.settle()
    state = server.store.load(state.root.id)
    send(server, state, "grow")
    server.pass_time(1)
    send(server, state, "config", {"data": "second"})
    grown = server.store.load(state.root.id)
    [own] = [each for each in grown.records.values() if each.name == "own" and each.id not in state.records]
    server.world.run(server.orchestrator.signal_record(grown.stacks[own.stack_id], own, shapes.REPORT))
    server.settle()

    members = [each for each in server.store.load(state.root.id).stacks.values() if len(each.path) == 2]
    assert [list(json.loads(each.outputs["seen"]["value"]).values()) for each in members] == [["first", "second"]] * 2


def test_a_member_that_stays_counts_once_towards_the_limits_though_an_output_reads_it(world):
    template, _ = shapes.scaling_group(8)
    template["resources"]["group"]["properties"]["resource"] = resource("node.yaml", config="x" * 10_000)
    template["outputs"]["all"] = {"value": attr("group", "outputs_list", "a")}
    member = hot(parameters=shapes.parameters(config="string"), outputs={"a": {"value": "a"}})
    world.installation = replace(world.installation, limits=Limits(stack_bytes=230_000))
    with closing(Server(world)) as server:
        state = start(server, lambda _: (template, {"node.yaml": member}), 8)
        send(server, state, "grow")
        server.settle()

        assert server.root("s8").outputs["all"]["value"] == ["a"] * 9

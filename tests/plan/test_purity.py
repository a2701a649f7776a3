"""The planner is a function of its inputs and the facts, and shares nothing with the event loop while it runs."""

import asyncio
import json
import threading
from copy import deepcopy
from dataclasses import replace

import pytest

from calor.engine.observer import Observer
from calor.plan.context import PlanContext
from calor.plan.facts import Facts, Named
from calor.plan.planner import plan_deletion, plan_stack
from calor.template.bundle import Program
from tests.world import attr, hot, ref, resource

CHILD = hot(
    {"it": resource("OS::Heat::Value", value={"yaql": {"expression": "$.data + 1", "data": {"get_param": "size"}}})},
    parameters={"size": {"type": "number"}},
)
FILES = {"child.yaml": CHILD}


def site(size, image="cirros"):
    member = {"type": "child.yaml", "properties": {"size": size}}
    return hot(
        {
            "net": resource("OS::Neutron::Net", name="lan"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
            "server": resource("OS::Nova::Server", image=image, flavor="m1.tiny", networks=[{"network": "lan"}]),
            "group": resource("OS::Heat::ResourceGroup", count=size, resource_def=member),
            "inline": resource("OS::Heat::Stack", template=json.dumps(CHILD), parameters={"size": size}),
            "address": resource("OS::Heat::Value", value=attr("server", "first_address")),
        }
    )


def planned_update(world):
    """An update's inputs, with a program that nothing has evaluated, and the facts that its plan ended with."""
    context = world.up(site(3), files=FILES).propose(site(2), files=FILES).context
    given = context.inputs.program
    return replace(context.inputs, program=Program(given.bundle, given.limits)), context.facts


def picture(inputs, facts):
    program, state = inputs.program, inputs.state
    parsed = program.bundle.to_json(), list(program.templates), [str(each) for each in program.problems]
    return deepcopy((parsed, state.stacks, state.records, state.last_serial, inputs.options, inputs.tags, facts))


@pytest.mark.slow
def test_planning_twice_gives_the_same_plan_and_changes_neither_the_inputs_nor_the_facts(world):
    inputs, facts = planned_update(world)
    before = picture(inputs, facts)

    for planner in (plan_stack, plan_deletion):
        first, second = planner(inputs, facts), planner(inputs, facts)

        assert "group/2/it" in [change["address"] for change in first.plan.to_json()["changes"]]
        assert (first.plan.to_json(), first.questions) == (second.plan.to_json(), second.questions)
        assert not first.questions.asked
        assert picture(inputs, facts) == before


def test_what_the_facts_lack_comes_back_as_questions(world):
    inputs, known = planned_update(world)
    facts = Facts(known.services)

    questions = plan_stack(inputs, facts).questions

    assert Named("glance.image", "cirros") in questions.asked
    assert questions.local_names == {Named("neutron.network", "lan")}
    assert facts == Facts(known.services)


def test_a_planning_thread_holds_the_inboxs_locks_and_has_its_own_context(world):
    inputs, facts = planned_update(world)
    cloud = type("Threaded", (), {"runtime": replace(world.cloud.runtime, threads=True)})
    entered, may_go, order = threading.Event(), threading.Event(), []

    def slow_planner(inputs, facts):
        entered.set()
        may_go.wait(30)
        order.append(done := plan_stack(inputs, facts))
        return done

    async def story():
        observer = Observer(PlanContext(inputs, facts), cloud, None)

        async def change_records(lock):
            async with lock:
                order.append("changed")

        planning = asyncio.create_task(observer.plan(slow_planner))
        await asyncio.to_thread(entered.wait, 30)
        changes = [
            asyncio.create_task(change_records(each)) for each in (observer.taking_messages, observer.refreshing)
        ]
        await asyncio.sleep(0)
        may_go.set()
        await asyncio.gather(planning, *changes)
        return observer.context

    loops_context = asyncio.run(story())

    assert order[1:] == ["changed", "changed"]
    assert order[0].context is not loops_context

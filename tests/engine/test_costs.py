"""What an operation asks of the cloud and of the planner, counted."""

import asyncio
import dataclasses

import pytest

from calor.plan.planner import Planner
from calor.runtime import Shares
from tests.internals import NETWORKS, SERVERS, VOLUMES, sandbox_cloud
from tests.simulation.harness import Server
from tests.world import hot, resource

SERVER = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])
VOLUME = resource("OS::Cinder::Volume", size=1)


def many(kind, count):
    return hot({f"r{number}": kind for number in range(count)})


def reads(sandbox, part):
    return sum(method == "GET" and part in path for method, path, _ in sandbox.requests)


@pytest.mark.parametrize(("kind", "path"), [(SERVER, "/servers"), (VOLUME, "/volumes")], ids=["servers", "volumes"])
def test_ten_objects_are_waited_for_with_as_many_reads_as_one(world, sandbox, kind, path):
    world.up(many(kind, 1)).down()
    for_one = reads(sandbox, path)
    world.up(many(kind, 10))

    assert reads(sandbox, path) - for_one <= for_one


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("kind", "api"), [(SERVER, SERVERS), (VOLUME, VOLUMES), (resource("OS::Neutron::Net"), NETWORKS)]
)
def test_reads_that_share_a_request_give_what_each_would_alone(world, sandbox, kind, api):
    for name in ("servers", "cores", "volumes"):
        sandbox.set_quota("demo", name, 100)
    ids = [each["physical_id"] for each in world.up(many(kind, 2)).resources().values()]
    ids += [ids[0], "00000000-0000-4000-8000-000000000bad"]
    alone = [world.get(api, id) for id in ids]

    async def together():
        return await asyncio.gather(*(api.get(world.cloud, id) for id in ids))

    assert world.run(together()) == alone
    world.sleep(5)
    world.up(many(kind, 20))  # They push the first ones off the page.
    assert world.run(together()) == alone


def test_an_unchanged_update_sends_no_write(world, sandbox):
    stack = world.up(hot({"server": SERVER, "volume": VOLUME}))
    before = len(sandbox.requests)
    stack.up(hot({"server": SERVER, "volume": VOLUME}))

    assert {method for method, _, _ in list(sandbox.requests)[before:]} <= {"GET"}


def test_a_burst_of_several_stacks_stays_within_a_services_limit(world, sandbox):
    runtime, flying, most = dataclasses.replace(world.runtime, shares=Shares(calls={"network": 3})), [], []
    clouds = [sandbox_cloud(sandbox, runtime) for _ in range(4)]
    direct = clouds[0].transport

    class Slow:
        async def send(self, *request):
            flying.append(request)
            most.append(len(flying))
            await asyncio.sleep(1)
            flying.remove(request)
            return await direct.send(*request)

    async def burst():
        await asyncio.gather(*(NETWORKS.create(cloud, {}) for cloud in clouds for _ in range(5)))

    for cloud in clouds:
        cloud.transport = Slow()
    world.run(burst())

    assert (len(most), max(most)) == (20, 3)


def test_a_server_plans_again_only_if_the_stack_changed_after_the_request(world, monkeypatch):
    server, template, plans = Server(world), hot({"it": resource("OS::Heat::RandomString")}), []
    server.up(template)
    server.settle()
    finish = Planner.finish
    monkeypatch.setattr(Planner, "finish", lambda planner: plans.append(1) or finish(planner))

    server.up(template)
    server.settle()
    assert len(plans) == 1

    [before] = server.store.load(server.root().id).records
    proposal = server.propose(template)
    world.run(server.orchestrator.mark_health(server.root(), "it", True, ""))
    server.settle()
    server.submit(server.request(template), approval=proposal)
    server.settle()
    assert len(plans) == 3
    assert before not in server.store.load(server.root().id).records
    server.close()

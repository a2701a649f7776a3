"""How the work grows with a stack. It is counted in function calls and in rows written."""

import cProfile
import pstats
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from calor.plan.scope import Scope
from calor.template.limits import Limits
from tests.engine import large_shapes as shapes
from tests.internals import PORTS
from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource


@pytest.fixture
def server(world):
    server = Server(world)
    yield server
    server.close()


@contextmanager
def counting(counts):
    """Add to `counts` how many of calor's functions the block calls, apart from the sandbox's."""
    with cProfile.Profile() as profile:
        yield
    calls = pstats.Stats(profile).stats.items()
    counts.append(sum(each[1] for (file, _, _), each in calls if "/src/calor/" in file and "/sandbox/" not in file))


def start(server, shape, size):
    template, files = shape(size)
    server.up(template, files=files, name=f"s{size}")
    server.pass_time(1)
    return server.store.load(server.root(f"s{size}").id)


def send(server, state, name, details=None):
    record = next(each for each in state.records.values() if each.name == name)
    server.world.run(server.orchestrator.signal_record(state.stacks[record.stack_id], record, details))


def spy_on_writes(server, monkeypatch):
    """Gives a list that gets the name of each record that is written."""
    names, write = [], server.store.write

    def spy(root_id, epoch, batch):
        names.extend(row["name"] for row in batch.saved.get(server.store.records.table, ()))
        return write(root_id, epoch, batch)

    monkeypatch.setattr(server.store, "write", spy)
    return names


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", [shapes.deployments, shapes.deployments_on_one_server, shapes.deployment_group, shapes.wait_conditions]
)
def test_a_signal_costs_no_more_in_a_larger_stack(server, shape):
    counts = []
    for size in (10, 50):
        state = start(server, shape, size)
        with counting(counts):
            for number in range(size):
                send(server, state, f"d{number}", None if shape is shapes.wait_conditions else shapes.REPORT)
                # The group's output is tried again as time passes, within a fixed share of that time.
                server.pass_time(0.001 if shape is shapes.deployment_group else 0.15)
            server.settle()
        assert server.root(f"s{size}").state == "CREATE_COMPLETE"

    assert counts[1] < 5.5 * counts[0]


@pytest.mark.slow
def test_members_that_are_each_given_all_addresses_cost_less_than_their_data_grows(server):
    counts = []
    for size in (10, 50):
        with counting(counts):
            start(server, shapes.all_addresses, size)
            server.settle()
        assert server.root(f"s{size}").state == "CREATE_COMPLETE"

    assert counts[1] < 7 * counts[0]


@pytest.mark.slow
def test_a_group_of_servers_costs_in_step_with_its_size(server):
    counts = {step: [] for step in ("create", "unchanged", "delete")}
    for size in (8, 40):
        for step in ("create", "unchanged"):
            with counting(counts[step]):
                start(server, shapes.members, size)
                server.settle()
        assert server.root(f"s{size}").state == "UPDATE_COMPLETE"
        with counting(counts["delete"]):
            server.down(f"s{size}")
            server.settle()
        assert server.root(f"s{size}") is None

    assert [step for step, (small, large) in counts.items() if large > 5.5 * small] == []


def test_scaling_by_a_signal_evaluates_and_writes_no_member_that_stays(server, monkeypatch):
    state = start(server, shapes.scaling_group, 4)
    staying = {tuple(each.path) for each in state.stacks.values() if len(each.path) == 2}
    opened, bind = [], Scope.__post_init__
    monkeypatch.setattr(Scope, "__post_init__", lambda scope: opened.append(scope.path) or bind(scope))
    written = spy_on_writes(server, monkeypatch)
    send(server, state, "grow")
    server.settle()

    assert server.root("s4").outputs["size"]["value"] == 5
    assert len(staying) == 4
    assert staying.isdisjoint(opened)
    assert {name for _, name in staying}.isdisjoint(written)


def test_an_output_that_reads_every_member_from_the_cloud_follows_a_scaling_signal(server):
    template, files = shapes.scaling_group(2)
    files["node.yaml"]["resources"]["port"] = resource("OS::Neutron::Port", network="private")
    files["node.yaml"]["outputs"]["ip"] = {"value": attr("port", "fixed_ips", 0, "ip_address")}
    template["outputs"]["all"] = {"value": attr("group", "outputs_list", "ip")}
    state = start(server, lambda _: (template, files), 2)
    server.settle()
    before = server.root("s2").outputs["all"]["value"]
    send(server, state, "grow")
    server.settle()

    *staying, added = server.root("s2").outputs["all"]["value"]
    assert staying == before
    assert added in {port["fixed_ips"][0]["ip_address"] for port in server.world.list(PORTS)} - {*before}


@pytest.mark.parametrize("limit", [{"resources": 16}, {"stack_bytes": 9000}], ids=["resources", "bytes"])
def test_members_that_stay_count_towards_the_limits_when_a_group_grows(world, limit):
    world.installation = replace(world.installation, limits=Limits(**limit))
    with closing(Server(world)) as server:
        state = start(server, shapes.scaling_group, 2)
        for _ in range(12):
            send(server, state, "grow")
            server.settle()
        [group] = server.store.load(state.root.id).copies(state.root.id, "group")

    assert group.status == "FAILED"
    assert f"the limit is `{next(iter(limit))}`" in group.reason


@pytest.mark.slow
def test_members_that_each_have_a_stack_planned_late_cost_in_step_with_their_number(server):
    def shape(size):
        value = resource("OS::Heat::Value", value=1)
        count = resource(
            "OS::Heat::RandomString", length=1, character_sequences=[{"sequence": "2"}], character_classes=[]
        )
        member = hot({"count": count, "inner": shapes.group(attr("count", "value"), value)})
        return hot({"group": shapes.group(size, resource("member.yaml"))}), {"member.yaml": member}

    counts = []
    for size in (10, 50):
        with counting(counts):
            start(server, shape, size)
        assert server.root(f"s{size}").state == "CREATE_COMPLETE"

    assert counts[1] < 5.5 * counts[0]


def test_a_signal_rewrites_only_the_records_that_it_concerns(server, monkeypatch):
    state = start(server, shapes.wait_conditions, 3)
    written = spy_on_writes(server, monkeypatch)
    send(server, state, "d1")
    server.pass_time(1)

    assert set(written) == {"d1", "w1"}
    assert server.store.load(state.root.id).copies(state.root.id, "w1")[0].state == "CREATE_COMPLETE"


def test_a_deployment_that_goes_on_waiting_is_not_rewritten(server, monkeypatch):
    start(server, shapes.deployments, 2)
    server.pass_time(15)
    written = spy_on_writes(server, monkeypatch)
    server.pass_time(100)

    assert written == []


def test_a_wait_condition_times_out_on_time_when_checks_are_stretched(server, monkeypatch):
    monkeypatch.setattr("calor.engine.verbs._CHECKS_PER_S", 0.001)
    handle = resource("OS::Heat::WaitConditionHandle")
    waits = {
        f"w{limit}": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=limit) for limit in (900, 45)
    }
    server.up(hot({"handle": handle, **waits}))
    server.pass_time(44)
    assert server.root().state == "CREATE_IN_PROGRESS"
    server.pass_time(2)
    assert "WaitConditionTimeout" in server.root().reason


@pytest.mark.parametrize("how", ["directly", "as a parameter", "as an output"])
def test_metadata_follows_every_signal_while_the_operation_runs(server, how):
    def reader(value):
        return resource("OS::Heat::Value", value=1) | {"metadata": {"seen": value}}

    waiting = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    }
    data = attr("wait", "data")
    resources, inner = {
        "directly": (waiting | {"reader": reader(data)}, hot()),
        "as a parameter": (
            waiting | {"inner": resource("inner.yaml", data=data)},
            hot({"reader": reader(shapes.param("data"))}, parameters=shapes.parameters(data="string")),
        ),
        "as an output": (
            {"inner": resource("inner.yaml"), "reader": reader(attr("inner", "data"))},
            hot(waiting, outputs={"data": {"value": data}}),
        ),
    }[how]
    endless = resource("OS::Heat::SoftwareDeployment", server="node")
    state = start(server, lambda _: (hot(resources | {"endless": endless}), {"inner.yaml": inner}), 1)

    for word in ("first", "second", "third"):
        send(server, state, "handle", {"data": word})
        server.pass_time(1)
        [stored] = [each for each in server.store.load(state.root.id).records.values() if each.name == "reader"]
        assert word in stored.spec.metadata["seen"]

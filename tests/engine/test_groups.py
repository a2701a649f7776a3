import itertools

import pytest

from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource

TEST = "OS::Heat::TestResource"


@pytest.fixture
def server(world, sandbox):
    server = Server(world)
    yield server
    server.close()


def scaling(size, value="one", member=None, **more):
    member = member or resource(TEST, value=value, wait_secs=1)
    bounds = {"min_size": 0, "max_size": 20, "desired_capacity": size}
    group = resource("OS::Heat::AutoScalingGroup", resource=member, **bounds | more)
    return hot({"g": group}, outputs={"values": {"value": attr("g", "outputs_list", "output")}})


def indexed(count, value="one", **policies):
    group = resource("OS::Heat::ResourceGroup", count=count, resource_def=resource(TEST, value=value, wait_secs=1))
    return hot({"g": group | {"update_policy": policies}}, outputs={"values": {"value": attr("g", "output")}})


def in_service(events):
    """How many members were up after each event."""
    states = {}
    for address, status in events:
        if address.count("/") == 1:
            states[address] = status
            yield sum(state in ("CREATE_COMPLETE", "UPDATE_COMPLETE") for state in states.values())


def test_a_native_group_rolls_one_at_a_time_by_default(world):
    stack = world.up(scaling(3))
    done = len(list(in_service(stack.events())))

    assert [len(batch) for batch in stack.plan(scaling(3, "two"))["g"]["batches"]] == [1, 1, 1]
    assert stack.up(scaling(3, "two")).outputs() == {"values": ["two"] * 3}
    assert min(list(in_service(stack.events()))[done:]) == 2


@pytest.mark.parametrize(("size", "least", "batch"), [(1, 1, 1), (3, 3, 2), (10, 8, 4), (4, 0, 9), (2, 5, 1)])
@pytest.mark.parametrize("kind", ["scaling", "indexed"])
@pytest.mark.quick_cases(3)
def test_the_minimum_in_service_holds_throughout_a_roll(world, sandbox, kind, size, least, batch):
    policy = {"min_in_service": least, "max_batch_size": batch, "pause_time": 5}

    def template(value):
        return (
            scaling(size, value, rolling_updates=policy)
            if kind == "scaling"
            else indexed(size, value, rolling_update=policy)
        )

    stack = world.up(template("one"))
    done, batches = len(list(in_service(stack.events()))), stack.plan(template("two"))["g"]["batches"]
    began = world.loop.time()

    assert stack.up(template("two")).outputs() == {"values": ["two"] * size}
    assert min(list(in_service(stack.events()))[done:]) >= min(least, size)
    assert max(map(len, batches)) <= batch
    assert world.loop.time() - began >= 5 * (len(batches) - 1)
    assert len(stack.resources()) == size + 1
    assert stack.plan(template("two")) == {}


def test_a_changed_member_template_rolls_too(world):
    def files(value):
        return {
            "member.yaml": hot({"r": resource(TEST, value=value)}, outputs={"output": {"value": attr("r", "output")}})
        }

    template = scaling(2, member=resource("member.yaml"))
    stack = world.up(template, files=files("one"))

    assert len(stack.plan(template, files=files("two"))["g"]["batches"]) == 2
    assert stack.up(template, files=files("two")).outputs() == {"values": ["two", "two"]}


@pytest.mark.slow
def test_a_failed_batch_stops_the_roll_and_is_repaired_first(world):
    stack = world.up(scaling(3))
    first, *others = (address for address in stack.plan(scaling(3, "two"))["g"]["batches"])

    stack.up(scaling(3, member=resource(TEST, value="two", fail=True)), expect="UPDATE_FAILED")

    assert [stack.resources()[f"g/{name}"]["status"] for (name,) in others] == ["CREATE_COMPLETE"] * 2
    assert stack.plan(scaling(3, "three"))["g"]["batches"] == [first, *others]


def test_a_group_is_made_in_batches_when_asked(world):
    events = world.up(indexed(5, batch_create={"max_batch_size": 2})).events()

    waves = [
        len(list(run)) for status, run in itertools.groupby(s for a, s in events if "/" in a) if "PROGRESS" in status
    ]
    assert waves == [2, 2, 1]


def with_policy(size, kind="change_in_capacity", amount=1, **more):
    template = scaling(size)
    policy = {"auto_scaling_group_id": ref("g"), "adjustment_type": kind, "scaling_adjustment": amount}
    template["resources"]["policy"] = resource("OS::Heat::ScalingPolicy", **policy | more)
    template["resources"]["reader"] = resource("OS::Heat::None") | {"metadata": {"size": attr("g", "current_size")}}
    return template


def size_of(server):
    server.settle()
    state = server.store.load(server.root().id)
    (reader,) = state.copies(state.root.id, "reader")
    members = [each for each in state.records.values() if each.stack_id != state.root.id]
    assert len(members) == reader.spec.metadata["size"] == len(state.root.outputs["values"]["value"])
    return len(members)


@pytest.mark.parametrize(
    ("kind", "amount", "more", "expected"),
    [
        ("change_in_capacity", -3, {}, 7),
        ("change_in_capacity", 50, {}, 20),
        ("exact_capacity", 4, {}, 4),
        ("percent_change_in_capacity", 25, {}, 12),
        ("percent_change_in_capacity", -5, {}, 9),
        ("percent_change_in_capacity", 10, {"min_adjustment_step": 3}, 13),
    ],
)
@pytest.mark.quick_cases(2)
def test_a_signal_scales_the_group_and_reaches_metadata_and_outputs(server, kind, amount, more, expected):
    server.up(with_policy(10, kind, amount, **more))
    server.settle()

    server.signal("policy")

    assert size_of(server) == expected
    assert server.root().state == "CREATE_COMPLETE"


def test_signals_in_the_cooldown_are_ignored_and_an_update_keeps_the_size_reached(server):
    template = with_policy(1, cooldown=60)
    server.up(template)
    server.settle()

    for _ in range(3):
        server.signal("policy")
        assert size_of(server) == 2
    server.pass_time(61)
    server.signal("policy")
    assert size_of(server) == 3

    assert not list(server.up(template).plan)
    assert size_of(server) == 3


@pytest.mark.parametrize("fuse", range(0, 24, 3))
@pytest.mark.quick_cases(2)
def test_each_scaling_signal_counts_once_during_an_update_and_across_a_crash(server, fuse):
    server.up(with_policy(1))
    server.settle()
    slower = with_policy(1)
    slower["resources"]["slow"] = resource(TEST, wait_secs=5)
    server.up(slower)

    for _ in range(5):
        server.signal("policy")
    server.die_after(fuse)

    assert size_of(server) == 6


def test_a_stack_given_as_text_is_nested_and_follows_its_parameters(world):
    inner = "heat_template_version: 2021-04-16\nparameters: {x: {type: string}}\noutputs: {x: {value: {get_param: x}}}"

    def template(x, **more):
        inline = resource("OS::Heat::Stack", template={"get_file": "inner.yaml"}, parameters={"x": x}, **more)
        return hot({"inline": inline}, outputs={"x": {"value": attr("inline", "outputs", "x")}})

    files = {"inner.yaml": inner}
    stack = world.up(template("one"), files=files)

    assert stack.up(template("two"), files=files).outputs() == {"x": "two"}
    assert 'region "Elsewhere"' in stack.errors(template("two", context={"region_name": "Elsewhere"}), files=files)[0]


def members_of(server):
    state = server.store.load(server.root().id)
    return {each.name: each for each in state.records.values() if each.stack_id != state.root.id}


def test_a_signal_does_not_carry_on_with_a_roll_that_failed(server):
    def template(value, **more):
        made = scaling(3, member=resource(TEST, value=value, **more) | {"metadata": {"version": value}})
        made["resources"]["handle"] = resource("OS::Heat::WaitConditionHandle")
        return made

    for each in (template("good"), template("bad", fail=True)):
        server.up(each)
        server.settle()

    server.signal("handle")
    server.settle()

    assert sorted(each.spec.metadata["version"] for each in members_of(server).values()) == ["bad", "good", "good"]


def test_scaling_reaches_metadata_after_an_update_that_failed_elsewhere(server):
    template = with_policy(1)
    template["resources"]["reader"]["depends_on"] = "first"
    for fail in (False, True):
        template["resources"]["first"] = resource(TEST, value=str(fail), fail=fail)
        server.up(template)
        server.settle()

    server.signal("policy")

    assert (size_of(server), server.root().state) == (2, "UPDATE_FAILED")


def test_a_rollback_keeps_the_members_that_a_roll_meant_to_swap(server):
    policy = {"min_in_service": 3, "max_batch_size": 2}
    server.up(scaling(3, rolling_updates=policy))
    server.settle()
    before = {name: each.id for name, each in members_of(server).items()}

    server.up(scaling(3, member=resource(TEST, value="two", fail=True), rolling_updates=policy), rollback=True)
    server.settle()

    assert server.root().state == "ROLLBACK_COMPLETE"
    assert {name: each.id for name, each in members_of(server).items()} == before

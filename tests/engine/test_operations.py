import pytest

from tests.internals import NETWORKS, SERVERS, VOLUMES, Conflict
from tests.simulation.harness import Server
from tests.world import hot, ref, resource

TEST = "OS::Heat::TestResource"
MACHINE = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}


@pytest.fixture
def server(world, sandbox):
    server = Server(world)
    yield server
    server.close()


def settled(server):
    server.settle()
    return server.root().state


def ids(server):
    return {each.name: each.physical_id for each in server.store.load(server.root().id).records.values()}


def act(server, action):
    server.act(action)
    return settled(server)


def test_suspend_and_resume_reach_servers_in_nested_stacks(server, world):
    server.up(
        hot({"child": resource("c.yaml")}), files={"c.yaml": hot({"vm": resource("OS::Nova::Server", **MACHINE)})}
    )
    server.settle()

    assert act(server, "SUSPEND") == "SUSPEND_COMPLETE"
    assert world.get(SERVERS, ids(server)["vm"])["status"] == "SUSPENDED"
    with pytest.raises(Conflict, match="suspended"):
        server.up(hot())
    assert act(server, "RESUME") == "RESUME_COMPLETE"
    assert world.get(SERVERS, ids(server)["vm"])["status"] == "ACTIVE"


def test_a_snapshot_is_restored_and_goes_with_its_stack(server, world):
    server.up(hot({"disk": resource("OS::Cinder::Volume", size=1), "vm": resource("OS::Nova::Server", **MACHINE)}))
    server.settle()
    taken = server.snapshot("before")
    assert settled(server) == "SNAPSHOT_COMPLETE"
    snapshot = server.store.get(server.store.snapshots, taken.id)
    assert (snapshot.status, sorted(snapshot.resources)) == ("COMPLETE", ["disk", "vm"])
    image = world.get(SERVERS, ids(server)["vm"])["image"]["id"]

    server.restore(snapshot)

    assert settled(server) == "RESTORE_COMPLETE"
    assert world.get(SERVERS, ids(server)["vm"])["image"]["id"] != image
    server.down()
    server.settle()
    assert world.added_objects() == []


def test_converge_puts_right_what_was_changed_or_deleted_by_hand(server, world):
    template = hot(
        {
            "net": resource("OS::Neutron::Net", name="lan"),
            "disk": resource("OS::Cinder::Volume", size=1),
            "vm": resource("OS::Nova::Server", name="web", **MACHINE),
        }
    )
    server.up(template)
    server.settle()
    before = ids(server)
    assert not list(server.up(template, converge=True).plan)
    server.settle()
    world.run(NETWORKS.update(world.cloud, before["net"], {"name": "by hand"}))
    world.run(SERVERS.update(world.cloud, before["vm"], {"name": "by hand"}))
    world.run(VOLUMES.delete(world.cloud, before["disk"]))
    world.sleep(5)

    server.up(template, converge=True)

    assert settled(server) == "UPDATE_COMPLETE"
    assert (world.get(NETWORKS, before["net"])["name"], world.get(SERVERS, before["vm"])["name"]) == ("lan", "web")
    assert world.get(VOLUMES, ids(server)["disk"])["status"] == "available"


@pytest.mark.parametrize(("rollback", "expected"), [(True, "ROLLBACK_COMPLETE"), (False, "UPDATE_FAILED")])
def test_an_update_is_cancelled(server, rollback, expected):
    server.up(hot({"a": resource(TEST)}))
    server.settle()
    server.up(hot({"a": resource(TEST), "stuck": resource(TEST, action_wait_secs={"create": -1})}))
    server.pass_time(1)

    server.cancel(rollback)

    assert settled(server) == expected
    assert ("stuck" in ids(server)) != rollback


def test_a_hook_holds_its_step_across_a_restart(server):
    hooks = {"resource_registry": {"resources": {"a": {"hooks": ["pre-create", "pre-delete"]}}}}
    server.up(hot({"a": resource(TEST)}), environment=hooks)
    server.pass_time(60)
    server.kill()
    server.start()
    server.pass_time(60)
    assert ids(server) == {}

    server.signal("a", {"unset_hook": "pre-create"})
    assert settled(server) == "CREATE_COMPLETE"

    server.down()
    server.pass_time(60)
    assert list(ids(server)) == ["a"]
    server.signal("a", {"unset_hook": "pre-delete"})
    server.settle()
    assert server.root() is None


def test_a_scaling_signal_does_not_carry_on_with_a_roll_that_failed(server):
    def template(**member):
        group = resource("OS::Heat::AutoScalingGroup", min_size=3, max_size=9, resource=resource(TEST, **member))
        policy = {"auto_scaling_group_id": ref("g"), "adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        return hot({"g": group, "policy": resource("OS::Heat::ScalingPolicy", **policy)})

    server.up(template(value="good"))
    server.settle()
    server.up(template(value="bad", fail=True))
    assert settled(server) == "UPDATE_FAILED"

    server.signal("policy")
    server.settle()

    members = [each for each in server.store.load(server.root().id).records.values() if each.type == TEST]
    assert [(each.status, each.observed.attributes["output"]) for each in members] == [("COMPLETE", "good")] * 4


@pytest.mark.slow
def test_a_forced_deletion_ends_the_stack_and_lists_what_it_left(server, world):
    server.up(hot({"net": resource("OS::Neutron::Net")}))
    server.settle()
    root_id, net = server.root().id, ids(server)["net"]
    world.call("network", "POST", "/ports", {"port": {"network_id": net}})
    server.down()
    assert settled(server) == "DELETE_FAILED"

    server.down(force=True)
    server.settle()

    stack = server.store.get(server.store.stacks, root_id)
    assert stack.state == "DELETE_COMPLETE"
    assert f"Left in the cloud: net (OS::Neutron::Net {net})" in stack.reason


@pytest.mark.slow
def test_values_that_are_sent_again_and_again_do_not_pile_up(world):
    template = hot(parameters={"n": {"type": "number"}}, outputs={"n": {"value": {"get_param": "n"}}})
    stack = world.up(template, {"n": 0})
    for number in range(1, 5):
        stack.up(None, {"n": number}, existing=True)

    assert stack.outputs() == {"n": 4}
    assert (
        len(
            world.installation.store.get(world.installation.store.revisions, stack.stored().revision_id).bundle[
                "layers"
            ]
        )
        == 2
    )


def test_a_misspelt_name_among_such_values_is_refused(world):
    stack = world.up(hot(parameters={"size": {"type": "number"}}), {"size": 0})

    for number in range(3):
        assert "(szie) was not defined" in stack.errors(None, {"szie": number}, existing=True)[0]
        stack.up(None, {"size": number}, existing=True)


@pytest.mark.slow
def test_a_rollback_leaves_a_volume_that_has_grown_and_undoes_the_rest(world):
    stack = world.up(hot({"disk": resource("OS::Cinder::Volume", size=1, name="before")}))
    larger = {"disk": resource("OS::Cinder::Volume", size=2, name="after"), "bad": resource(TEST, "disk", fail=True)}

    stack.up(hot(larger), rollback=True, expect="ROLLBACK_COMPLETE")

    volume = world.get(VOLUMES, stack.physical_id("disk"))
    assert (volume["size"], volume["name"]) == (2, "before")


def test_a_subnet_is_widened_if_nothing_uses_it_and_otherwise_refused_before_any_write(world):
    def template(cidr, **more):
        subnet = resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr)
        return hot({"net": resource("OS::Neutron::Net"), "subnet": subnet, **more})

    stack = world.up(template("10.80.0.0/24"))
    assert "deleted first" in stack.plan(template("10.80.0.0/23"))["subnet"]["notes"][0]
    port = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}])
    stack.up(template("10.80.0.0/23", port=port))

    (error,) = stack.errors(template("10.80.0.0/22", port=port))

    assert "must go first, but port use it" in error


def test_a_pre_create_hook_pauses_only_while_its_own_stack_is_created(server):
    hooks = {"resource_registry": {"resources": {"*": {"hooks": "pre-create"}}}}
    server.up(hot({"a": resource(TEST, update_replace_value="1")}))
    server.settle()

    server.up(hot({"a": resource(TEST, update_replace_value="2"), "b": resource(TEST)}), environment=hooks)
    server.pass_time(60)
    assert server.root().state == "UPDATE_COMPLETE"

    hooks = {"resource_registry": {"resources": {"group": {"0": {"hooks": "pre-create"}}}}}
    server.up(hot({"group": resource("OS::Heat::ResourceGroup", resource_def=resource(TEST))}), environment=hooks)
    server.pass_time(60)
    assert server.root().state == "UPDATE_IN_PROGRESS"


def test_a_post_update_hook_pauses_only_after_a_change_and_holds_across_a_restart(server):
    hooks = {"resource_registry": {"resources": {"a": {"hooks": "post-update"}}}}
    for _ in range(2):
        server.up(hot({"a": resource(TEST, value="old")}), environment=hooks)
        server.pass_time(60)
    assert server.root().state == "UPDATE_COMPLETE"

    server.up(hot({"a": resource(TEST, value="new")}), environment=hooks)
    server.pass_time(60)
    server.kill()
    server.start()
    server.pass_time(60)
    assert server.root().state == "UPDATE_IN_PROGRESS"

    server.signal("a", {"unset_hook": "post-update"})
    assert settled(server) == "UPDATE_COMPLETE"

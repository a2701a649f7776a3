import pytest

from calor.cloud.collection import SERVERS
from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource

DISK = resource("OS::Cinder::Volume", size=1)
FAILING = resource("OS::Heat::TestResource", fail=True, wait_secs=1)


def was(address, definition):
    return definition | {"metadata": {"calor:moved_from": address}}


def site(on):
    return {
        "server": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"subnet": on}]),
        "disk": DISK,
        "link": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")),
    }


def lan():
    return {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
    }


def flat(source=None):
    inside = site(ref("subnet"))
    return hot(lan() | {name: was(f"{source}/{name}", each) if source else each for name, each in inside.items()})


def nested(name="node", source=None):
    node = resource("node.yaml", subnet=ref("subnet"))
    return hot(lan() | {name: was(source, node) if source else node})


INSIDE = site({"get_param": "subnet"})
FILES = {
    "node.yaml": hot(
        {name: was(f"../{name}", each) for name, each in INSIDE.items()}, parameters={"subnet": {"type": "string"}}
    )
}


def objects(stack):
    return {
        address.rpartition("/")[2]: each["physical_id"]
        for address, each in stack.resources().items()
        if not each["nested"]
    }


@pytest.mark.real_service
def test_objects_are_kept_as_they_move_into_a_nested_stack_with_it_and_out_again(world):
    stack = world.up(flat())
    ids = objects(stack)
    server = world.get(SERVERS, ids["server"])

    for template, where in ((nested(), "node/"), (nested("web", "node"), "web/"), (flat("web"), "")):
        stack.up(template, files=FILES)

        assert stack.last_plan.harm.label == "harmless"
        assert objects(stack) == ids and f"{where}server" in stack.resources()
        assert stack.actions(template, files=FILES) == {} and not stack.propose(template, files=FILES).plan.moves
    assert world.get(SERVERS, ids["server"]) == server
    stack.down()
    assert world.added_objects() == []


def test_the_plan_suggests_a_move_and_following_the_suggestion_keeps_the_object(calor):
    calor.write("t.yaml", hot({"small": DISK, "other": resource("OS::Cinder::Volume", size=1, image="cirros")}))
    calor("up NAME -t t.yaml")
    id = calor.ids()["small"]
    calor.write("t.yaml", hot({"data": DISK}))
    assert 'add `metadata: {"calor:moved_from": "small"}`' in calor("plan NAME -t t.yaml").out
    calor.write("t.yaml", hot({"data": was("small", DISK)}))

    shown = calor("plan NAME -t t.yaml --out p.json").out
    calor("up NAME --plan p.json")

    assert "> move  small → data  OS::Cinder::Volume" in shown and "1 to move, 1 to delete" in shown
    assert calor.ids() == {"data": id} and calor.is_settled()
    assert "Moved from small" in calor("events NAME").out
    calor.write("t.yaml", hot({"data": DISK}))
    assert calor.is_settled()
    calor("rollback NAME 1")
    assert calor.ids()["small"] == id


def test_a_move_and_a_change_go_in_one_update_and_protection_comes_along(world):
    stack = world.up(hot({"old": DISK | {"metadata": {"calor:protect": True}}}))
    id = stack.physical_id("old")

    [error] = stack.errors(hot({"new": was("old", resource("OS::Cinder::Volume", size=1, image="cirros"))}))
    assert "`new` is protected" in error
    stack.up(hot({"new": was("old", resource("OS::Cinder::Volume", size=2))}))

    assert stack.physical_id("new") == id and ("new", "UPDATE_COMPLETE") in stack.events()


def test_an_object_becomes_the_first_member_of_a_group(world):
    stack = world.up(hot({"one": DISK}))
    id = stack.physical_id("one")
    group = hot({"all": resource("OS::Heat::ResourceGroup", count=2, resource_def=was("/one", DISK))})

    stack.up(group)

    assert stack.physical_id("all/0") == id != stack.physical_id("all/1")
    assert stack.actions(group) == {}


def test_a_failed_update_is_rolled_back_to_the_old_addresses_with_the_same_objects(world, sandbox):
    stack = world.up(flat())
    ids, template = objects(stack), nested()
    template["resources"]["x"] = FAILING | {"depends_on": "node"}

    stack.up(template, files=FILES, rollback=True, expect="ROLLBACK_COMPLETE")

    assert {address: each["physical_id"] for address, each in stack.resources().items()} == ids
    assert stack.actions(flat()) == {}


def test_a_stack_whose_update_failed_just_after_its_moves_is_deleted_in_order(world, sandbox):
    stack, template = world.up(flat()), nested()
    template["resources"]["x"] = FAILING
    template["resources"]["node"]["depends_on"] = "x"
    stack.up(template, files=FILES, expect="UPDATE_FAILED")

    events = stack.down().events()

    assert events.index(("node/link", "DELETE_COMPLETE")) < events.index(("node/server", "DELETE_IN_PROGRESS"))
    assert events.index(("node/server", "DELETE_COMPLETE")) < events.index(("subnet", "DELETE_IN_PROGRESS"))
    assert world.added_objects() == []


@pytest.mark.parametrize("dealings", range(1, 7))
def test_a_move_survives_a_crash_at_any_point(world, sandbox, dealings):
    server = Server(world)
    server.up(flat())
    server.settle()
    before = world.added_objects()

    server.die_after(dealings)
    server.up(nested(), files=FILES)
    server.settle()

    assert server.root().state == "UPDATE_COMPLETE" and world.added_objects() == before
    assert not list(server.propose(nested(), files=FILES).plan)
    server.close()


def test_a_move_that_cannot_be_made_is_refused_rather_than_becoming_a_deletion(world):
    stack = world.up(hot({"old": DISK}))
    late = resource("OS::Heat::ResourceGroup", count=attr("n", "value"), resource_def=was("/old", DISK))
    cases = {
        "it has another type": {"new": was("old", resource("OS::Neutron::Net"))},
        "both say that they were `old`": {"a": was("old", DISK), "b": was("old", DISK)},
        "known only later": {
            "n": resource("OS::Heat::RandomString", length=1, character_classes=[{"class": "digits"}]),
            "group": late,
        },
    }

    for complaint, resources in cases.items():
        [error] = stack.errors(hot(resources))
        assert complaint in error
    [warning] = stack.propose(hot({"old": DISK, "new": was("old", DISK)})).plan.diagnostics
    assert warning.code == "not-moved"

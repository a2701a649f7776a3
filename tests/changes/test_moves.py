import pytest

from tests.changes.test_saved_plans import Impatient
from tests.internals import SERVERS
from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource

DISK = resource("OS::Cinder::Volume", size=1)
OTHER_DISK = resource("OS::Cinder::Volume", size=1, image="cirros")
FAILING = resource("OS::Heat::TestResource", fail=True, wait_secs=1)


def was(address, definition):
    return definition | {"metadata": {"calor:moved_from": address}}


def installation(on):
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
    inside = installation(ref("subnet"))
    return hot(lan() | {name: was(f"{source}/{name}", each) if source else each for name, each in inside.items()})


def nested(name="node", source=None):
    node = resource("node.yaml", subnet=ref("subnet"))
    return hot(lan() | {name: was(source, node) if source else node})


INSIDE = installation({"get_param": "subnet"})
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


@pytest.mark.slow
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
    assert "if it is only renamed, add calor:moved_from" in stack.errors(hot({"new": DISK}))[0]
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


@pytest.mark.quick_cases(2)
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


def test_a_name_that_has_an_object_takes_no_other_and_says_so(world):
    stack = world.up(hot({"a": DISK, "b": OTHER_DISK}))

    [error] = stack.errors(hot({"b": was("a", DISK), "c": was("b", OTHER_DISK)}))
    assert "`b` cannot take the place of `a`: it has an object already" in error
    swapped = stack.propose(hot({"b": was("a", DISK), "a": was("b", OTHER_DISK)})).plan
    assert [each.code for each in swapped.diagnostics] == ["not-moved"] * 2


def test_a_mark_that_has_done_its_work_lets_the_old_name_come_and_go(world):
    stack = world.up(hot({"old": DISK})).up(hot({"new": was("old", DISK)}))
    replaced = {"new": was("old", OTHER_DISK)}

    stack.up(hot(replaced)).up(hot(replaced | {"old": DISK}))

    assert stack.actions(hot(replaced)) == {"old": "delete"}


def test_a_mark_that_is_added_after_stopping_the_rename_still_keeps_the_object(world, sandbox):
    stack = world.up(hot({"old": DISK}))
    id, before = stack.physical_id("old"), world.added_objects()
    stack.up(hot({"new": DISK}), control=Impatient(), expect="UPDATE_FAILED")

    stack.up(hot({"new": was("old", DISK)}))

    assert stack.physical_id("new") == id and world.added_objects() == before


@pytest.mark.parametrize("is_automatic", [True, False])
def test_rolling_back_a_move_with_a_replacement_returns_to_the_original(world, is_automatic):
    stack = world.up(hot({"old": DISK}))
    id, before = stack.physical_id("old"), world.added_objects()

    failing = hot({"new": was("old", OTHER_DISK), "x": FAILING | {"depends_on": "new"}})
    stack.up(failing, rollback=is_automatic, expect=("ROLLBACK_COMPLETE", "UPDATE_FAILED"))
    if not is_automatic:
        stack.up(None, revision=1)

    assert stack.physical_id("old") == id and world.added_objects() == before


def test_a_rollback_stops_rather_than_delete_what_cannot_move_back(world):
    stack = world.up(hot({"group": resource("OS::Heat::ResourceGroup", count=2, resource_def=DISK)}))
    id = stack.physical_id("group/1")
    less = resource("OS::Heat::ResourceGroup", count=1, resource_def=DISK, removal_policies=[{"resource_list": ["1"]}])
    resources = {"group": less, "kept": was("group/1", DISK), "x": FAILING | {"depends_on": ["kept", "group"]}}

    stack.up(hot(resources), rollback=True, expect="ROLLBACK_FAILED")

    assert "`kept` cannot move back to `group/1`" in stack.reason and stack.physical_id("kept") == id


def scattered(places, before=None):
    """A server with all that it needs, where `places` names the nested stack of each part; "" is the root."""
    root, files = {}, {}

    def reference(name, reader):
        home = places[name]
        if home == reader:
            return ref(name)
        if home:
            files[f"{home}.yaml"]["outputs"][name] = {"value": ref(name)}
        value = attr(home, name) if home else ref(name)
        if reader:
            files[f"{reader}.yaml"]["parameters"][name], root[reader]["properties"][name] = {"type": "string"}, value
        return {"get_param": name} if reader else value

    for name, (type, plain, references) in PARTS.items():
        if home := places[name]:
            files.setdefault(f"{home}.yaml", hot({}, parameters={}, outputs={}))
            root.setdefault(home, {"type": f"{home}.yaml", "properties": {}})
        part = resource(type, **plain, **references(lambda other, home=home: reference(other, home)))
        inside = files[f"{home}.yaml"]["resources"] if home else root
        inside[name] = was(f"/{before[name]}/{name}", part) if before else part
    return root, files


PARTS = {
    "net": ("OS::Neutron::Net", {}, lambda of: {}),
    "subnet": ("OS::Neutron::Subnet", {"cidr": "10.77.0.0/24"}, lambda of: {"network": of("net")}),
    "port": ("OS::Neutron::Port", {}, lambda of: {"network": of("net"), "fixed_ips": [{"subnet": of("subnet")}]}),
    "disk": ("OS::Cinder::Volume", {"size": 1}, lambda of: {}),
    "server": (
        "OS::Nova::Server",
        {"image": "cirros", "flavor": "m1.tiny"},
        lambda of: {"networks": [{"port": of("port")}]},
    ),
    "link": ("OS::Cinder::VolumeAttachment", {}, lambda of: {"instance_uuid": of("server"), "volume_id": of("disk")}),
}


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    "layouts", [("..abbc", "abcd.."), ("abcd..", "..abbc"), ("aabbcc", "ccbbaa"), ("a.b.c.", "cccaab")]
)
def test_a_stack_is_deleted_in_order_after_a_failed_update_has_reshuffled_its_nested_stacks(world, sandbox, layouts):
    old, new = ({name: home.strip(".") for name, home in zip(PARTS, each, strict=True)} for each in layouts)
    resources, files = scattered(old)
    stack = world.up(hot(resources), files=files)
    before, (resources, files) = world.added_objects(), scattered(new, old)

    stack.up(hot(resources | {"x": FAILING | {"properties": {"fail": True}}}), files=files, expect="UPDATE_FAILED")

    assert world.added_objects() == before
    stack.down()
    assert world.added_objects() == []

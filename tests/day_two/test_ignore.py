import pytest

from calor.cloud.collection import NETWORKS, SERVERS, VOLUMES
from tests.day_two.support import attachment, group, ids, ignoring, value
from tests.safety.templates import DISK, server
from tests.world import hot, ref, resource


def set_metadata(world, id, **metadata):
    world.call("compute", "POST", f"/servers/{id}/metadata", {"metadata": metadata})


def drifted(stack):
    return [each["name"] for found in stack.drift()["resources"] for each in found["properties"]]


@pytest.mark.quick_cases(1)
def test_a_property_is_left_to_others_in_updates_and_repairs(door, calor):
    def template(name, up=True):
        return hot({"net": resource("OS::Neutron::Net", name=name, admin_state_up=up) | ignoring("name")})

    world = calor.world
    door.up(template("first"))
    id = calor.ids()["net"]
    assert world.get(NETWORKS, id)["name"] == "first"
    world.run(NETWORKS.update(world.cloud, id, {"name": "theirs"}))

    assert door.up(template("second", up=False)).is_done
    calor.up(template("third", up=False), converge=True)

    assert calor.outcome().is_done
    assert (world.get(NETWORKS, id)["name"], world.get(NETWORKS, id)["admin_state_up"]) == ("theirs", False)


@pytest.mark.slow
def test_commands_show_the_mark_and_name_a_wrong_line(commands):
    def write(flavor, names):
        lines = ["heat_template_version: 2021-04-16", "resources:", "  web:", "    type: OS::Nova::Server"]
        lines += [f"    properties: {{image: cirros, flavor: {flavor}, networks: [network: private]}}"]
        commands.write("t.yaml", "\n".join([*lines, "    metadata:", f"      calor:ignore: {names}", ""]))

    write("m1.tiny", "[]")
    commands("up NAME -t t.yaml")
    write("m1.small", "[name, flavour]")
    said = commands("plan NAME -t t.yaml", expect=3).err
    assert "t.yaml:7:28" in said
    assert "did you mean `flavor`?" in said

    write("no-such-flavor", "[flavor]")
    shown = commands("up NAME -t t.yaml").out
    assert "calor:ignore of web" in shown
    assert commands.is_settled()
    write("m1.small", "[]")
    assert '"m1.tiny" → "m1.small"' in commands("plan NAME -t t.yaml").out


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["flavor.x"], "has no keys"),
        (["networks.0"], "has no keys"),
        (["deployment_swift_data.x"], "no key of"),
        ([3], "must list"),
    ],
)
def test_a_name_that_means_nothing_is_an_error(world, names, words):
    assert words in world.stack().errors(hot({"web": server() | ignoring(*names)}))[0]


def test_keys_are_left_to_others_and_the_rest_is_not(world):
    def template(version, *ignored):
        metadata = {"app.owner": version, "role": version, "gone": version}
        return hot({"web": server(metadata=metadata, tags=["a", "b"]) | ignoring(*ignored)})

    ignored = ("metadata.app.owner", "metadata.gone", "metadata.backup", "tags.b", "tags.audited")
    stack = world.up(template("one", *ignored))
    id = stack.physical_id("web")
    world.call(
        "compute",
        "PUT",
        f"/servers/{id}/metadata",
        {"metadata": {"app.owner": "ann", "role": "one", "backup": "daily"}},
    )
    world.call("compute", "PUT", f"/servers/{id}/tags", {"tags": ["a", "audited"]}, version="2.26")
    assert drifted(stack) == []
    assert stack.actions(template("one", *ignored), converge=True) == {}

    assert stack.plan(template("two", *ignored))["web"]["harm"] == "harmless"
    stack.up(template("two", *ignored))
    set_metadata(world, id, stray="x")
    assert drifted(stack) == ["metadata"]
    stack.up(template("two", *ignored), converge=True)

    assert world.get(SERVERS, id)["metadata"] == {"app.owner": "ann", "role": "two", "backup": "daily"}
    assert sorted(world.get(SERVERS, id)["tags"]) == ["a", "audited"]
    stack.up(template("two"), converge=True)
    assert world.get(SERVERS, id)["metadata"] == dict.fromkeys(("app.owner", "role", "gone"), "two")


def test_a_size_that_someone_else_grows_is_no_drift_and_a_replacement_has_the_templates(world):
    def template(size, owner):
        disk = resource("OS::Cinder::Volume", size=size, metadata={"owner": owner, "n": str(size)})
        return hot({"data": disk | ignoring("size", "metadata.owner")})

    stack = world.up(template(2, "me"))
    id = stack.physical_id("data")
    world.call("block-storage", "POST", f"/volumes/{id}/action", {"os-extend": {"new_size": 5}})
    world.call("block-storage", "POST", f"/volumes/{id}/metadata", {"metadata": {"owner": "ann"}})
    world.sleep(30)

    assert drifted(stack.up(template(1, "you"))) == []
    assert (world.get(VOLUMES, id)["size"], world.get(VOLUMES, id)["metadata"]) == (5, {"owner": "ann", "n": "1"})
    new = world.get(VOLUMES, stack.up(template(1, "you"), replaces=["data"]).physical_id("data"))
    assert (new["size"], new["metadata"]["owner"]) == (1, "you")


def test_a_change_that_would_replace_is_ignored_in_members_and_groups(world):
    def template(boot, count):
        return hot({"all": group(server(user_data=boot) | ignoring("user_data"), count) | ignoring("count")})

    stack = world.up(template("one", 2))
    before = ids(stack)

    assert ids(stack.up(template("two", 5))) == before


def test_rules_that_someone_else_manages_survive_a_repair(world):
    template = hot({"wall": resource("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]) | ignoring("rules")})
    stack = world.up(template)
    rule = {"security_group_id": stack.physical_id("wall"), "direction": "ingress", "protocol": "tcp"}
    world.call("network", "POST", "/security-group-rules", {"security_group_rule": rule})

    assert (drifted(stack), stack.actions(template, converge=True)) == ([], {})


def test_a_service_that_takes_only_whole_objects_gets_the_real_value(world):
    def template(description):
        alarm = resource("OS::Aodh::EventAlarm", description=description, severity="low")
        return hot({"alarm": alarm | ignoring("severity")})

    world.needs("alarming")
    stack = world.up(template("one"))
    path = f"/alarms/{stack.physical_id('alarm')}"
    world.call("alarming", "PUT", path, world.call("alarming", "GET", path) | {"severity": "critical"})

    assert stack.plan(template("two"))["alarm"]["harm"] == "harmless"
    stack.up(template("two"))

    found = world.call("alarming", "GET", path)
    assert (found["description"], found["severity"]) == ("two", "critical")


def test_a_containers_headers_and_an_instances_tags_can_be_ignored(world):
    box = resource("OS::Swift::Container", **{"X-Container-Meta": {"owner": "me", "role": "x"}})
    tags = [{"Key": "owner", "Value": "me"}, {"Key": "role", "Value": "x"}]
    instance = resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny", Tags=tags)
    template = hot(
        {"box": box | ignoring("X-Container-Meta.owner", "X-Container-Read"), "web": instance | ignoring("Tags.owner")}
    )
    stack = world.up(template)
    headers = {"X-Container-Meta-owner": "ann", "X-Container-Read": ".r:*"}
    world.run(world.cloud.exchange("object-store", "POST", f"/{stack.physical_id('box')}", b"", headers=headers))
    set_metadata(world, stack.physical_id("web"), owner="ann")
    assert drifted(stack) == []

    set_metadata(world, stack.physical_id("web"), role="y")
    stack.up(template, converge=True)

    assert world.get(SERVERS, stack.physical_id("web"))["metadata"] == {"owner": "ann", "role": "x"}


def test_an_import_takes_an_object_that_differs_in_what_is_ignored(world):
    id = world.run(VOLUMES.create(world.cloud, {"size": 3, "name": "theirs"}))["id"]
    world.sleep(30)
    template = hot({"data": resource("OS::Cinder::Volume", size=1, name="mine") | ignoring("size", "name")})

    stack = world.up(template, imports={"data": id})

    assert (world.get(VOLUMES, id)["name"], drifted(stack)) == ("theirs", [])


def test_an_ignored_value_may_come_from_a_hidden_parameter(world):
    template = hot(
        {"word": value({"get_param": "p"}) | ignoring("value")}, parameters={"p": {"type": "string", "hidden": True}}
    )
    stack = world.up(template, {"p": "sesame"}).up(template, {"p": "simsim"})

    assert stack.last_plan.to_json()["changes"] == []
    assert "sesame" not in str(stack.show())


def test_a_plan_warns_if_an_ignored_property_names_what_it_deletes(world):
    web = server(networks=[{"port": ref("port")}]) | ignoring("networks")
    template = hot({"port": resource("OS::Neutron::Port", network="private"), "web": web})

    [found] = world.up(template).propose(template, replaces=["port"]).plan.diagnostics

    assert (found.code, "the old `port`" in found.message) == ("ignored-reference", True)


def test_a_plan_is_refused_if_an_ignored_property_keeps_in_use_what_it_deletes(world):
    resources = {"web": server(), "data": DISK, "plug": attachment()}
    template = hot(resources | {"plug": attachment() | ignoring("volume_id")})
    stack = world.up(template)

    [error] = stack.errors(template, replaces=["data"])

    assert "goes on naming the old `data`, which cannot be deleted in use" in error
    stack.up(hot(resources), replaces=["data"])
    assert [(each["id"], each["status"]) for each in world.list(VOLUMES)] == [(ids(stack)["data"], "in-use")]

"""A server's own settings: making, changing, replacing and deleting it."""

import pytest

from tests.internals import IMAGES, SERVERS
from tests.world import attr, hot, ref, resource

PRIVATE = [{"network": "private"}]


def server(**properties):
    return resource("OS::Nova::Server", **{"image": "cirros", "flavor": "m1.tiny", "networks": PRIVATE, **properties})


def alone(**properties):
    return hot({"web": server(**properties)})


def shown(world, stack):
    return world.get(SERVERS, stack.physical_id("web"))


def image_id(world, name):
    return world.list(IMAGES, name=name)[0]["id"]


def test_a_server_is_made_as_described_then_left_alone_then_deleted(world):
    described = server(
        key_name="mine",
        metadata={"role": "web", "ports": [80, 443]},
        tags=["b", "a"],
        config_drive=True,
        diskConfig="AUTO",
        availability_zone="nova",
        security_groups=["default"],
        admin_pass="opensesame",
    )
    outputs = {"all": {"value": attr("web")}, "console": {"value": attr("web", "console_urls", "novnc")}}
    template = hot({"web": described}, outputs=outputs)

    stack = world.up(template)

    found, values = shown(world, stack), stack.outputs()["all"]
    assert (found["status"], found["key_name"], found["config_drive"]) == ("ACTIVE", "mine", "True")
    assert found["metadata"] == {"role": "web", "ports": "[80, 443]"}
    assert found["OS-DCF:diskConfig"] == "AUTO"
    [address] = values["addresses"]["private"]
    assert address["addr"] == found["addresses"]["private"][0]["addr"] == values["first_address"]
    assert (address["version"], address["subnets"][0]["name"]) == (4, "private-subnet")
    assert values["networks"] == {"private": [address["addr"]], address["network"]["id"]: [address["addr"]]}
    assert (values["name"], values["tags"], values["os_collect_config"]) == (found["name"], ["a", "b"], {})
    assert isinstance(stack.outputs()["console"], str)
    assert stack.actions(template) == {}

    stack.down()

    assert world.get(SERVERS, found["id"]) is None
    assert world.added_objects() == []


def test_labels_change_in_place_and_removing_them_restores_the_defaults(world):
    stack = world.up(alone(metadata={"a": "1", "b": "2"}))
    before = shown(world, stack)
    labelled = alone(name=f"{stack.name} (new)", metadata={"b": "3"}, tags=["x"], admin_pass="opensesame")

    assert stack.plan(labelled)["web"]["harm"] == "harmless"
    assert "opensesame" not in str(stack.plan(labelled))
    found = shown(world, stack.up(labelled))
    assert (found["name"], found["metadata"], found["tags"]) == (f"{stack.name} (new)", {"b": "3"}, ["x"])

    found = shown(world, stack.up(alone()))
    assert (found["id"], found["name"], found["metadata"], found["tags"]) == (before["id"], before["name"], {}, [])


@pytest.mark.slow
def test_a_new_flavor_resizes_and_a_new_image_rebuilds_the_same_server(world):
    stack = world.up(alone(metadata={"a": "1"}))
    id, changed = stack.physical_id("web"), alone(flavor="m1.small", image="a", metadata={"a": "1"})
    assert stack.plan(alone(flavor="m1.small"))["web"]["harm"] == "interrupting"
    assert stack.plan(changed)["web"]["harm"] == "destroys data"

    found = shown(world, stack.up(changed))

    assert (found["id"], found["status"], found["metadata"]) == (id, "ACTIVE", {"a": "1"})
    assert (found["flavor"]["original_name"], found["image"]["id"]) == ("m1.small", image_id(world, "a"))
    assert stack.actions(changed) == {}


@pytest.mark.slow
def test_each_update_policy_decides_what_its_property_does(world):
    stack = world.up(alone())
    unknown = {"web": server(flavor="m1.small", flavor_update_policy=ref("dice"))}
    unknown["dice"] = resource("OS::Heat::RandomString")

    assert stack.actions(alone(flavor="m1.small", flavor_update_policy="REPLACE")) == {"web": "replace"}
    assert stack.actions(alone(image="a", image_update_policy="REPLACE")) == {"web": "replace"}
    assert stack.actions(alone(user_data="new")) == {"web": "replace"}
    assert stack.plan(alone(user_data="new", user_data_update_policy="IGNORE"))["web"]["harm"] == "harmless"
    assert stack.plan(alone(user_data="new", user_data_update_policy="REBUILD"))["web"]["harm"] == "destroys data"
    assert stack.actions(hot(unknown))["web"] == "replace"
    assert stack.actions(alone(config_drive=False, availability_zone="", flavor="1")) == {}


def test_new_user_data_reaches_the_same_server_under_the_rebuild_policy(admin_world):
    def template(text):
        config = resource("OS::Heat::SoftwareConfig", config=text)
        settings = {"user_data": ref("config"), "user_data_format": "RAW", "user_data_update_policy": "REBUILD"}
        return hot({"config": config, "web": server(networks=[{"allocate_network": "none"}], **settings)})

    stack = admin_world.up(template("one"))
    before = shown(admin_world, stack)

    after = shown(admin_world, stack.up(template("two")))

    assert after["id"] == before["id"]
    assert (before["OS-EXT-SRV-ATTR:user_data"], after["OS-EXT-SRV-ATTR:user_data"]) == ("b25l", "dHdv")


def test_a_rollback_resizes_a_server_back(world):
    stack = world.up(alone())
    failing = resource("OS::Heat::TestResource", depends_on="web", fail=True)

    stack.up(hot({"web": server(flavor="m1.small"), "next": failing}), rollback=True, expect="ROLLBACK_COMPLETE")

    found = shown(world, stack)
    assert (found["status"], found["flavor"]["original_name"]) == ("ACTIVE", "m1.tiny")


def test_personality_files_are_sent_on_a_microversion_that_has_them(world):
    stack = world.up(alone(personality={"/etc/motd": "Hello"}, tags=["old"]))

    assert shown(world, stack)["tags"] == ["old"]


@pytest.mark.slow
def test_the_snapshot_policy_leaves_an_image_of_a_deleted_server(world, sandbox):
    stack = world.up(hot({"web": server() | {"deletion_policy": "Snapshot"}}))
    name = shown(world, stack)["name"]

    stack.down()

    [image] = world.list(IMAGES, name=name)
    assert image["status"] == "active"
    assert world.added_objects() == [("images", image["id"])]


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ({"image": None}, "Neither image nor bootable volume"),
        ({"networks": [{"fixed_ip": "10.0.0.9"}]}, "should be set"),
        ({"networks": [{"allocate_network": "auto"}, *PRIVATE]}, "allocate_network"),
        ({"networks": [{"port": ref("port"), "fixed_ip": "10.0.0.9"}]}, "fixed_ip, networks/port"),
        ({"networks": [{"port": ref("port")}], "security_groups": ["default"]}, "security_groups, networks/port"),
        ({"block_device_mapping": [{"device_name": "vdb"}]}, "volume_id or snapshot_id"),
        ({"block_device_mapping_v2": [{"image": "a", "volume_size": 1}]}, "Multiple bootable sources"),
        ({"block_device_mapping_v2": [{"swap_size": 1, "ephemeral_size": 1}]}, "swap_size, ephemeral_size"),
        ({"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "ZAQAR_MESSAGE"}, "ZAQAR_MESSAGE"),
        ({"deployment_swift_data": {"container": "a/b"}}, "container's name"),
        ({"reservation_id": "r-1"}, "reservation_id"),
        ({"personality": {"/a": "b"}, "user_data_update_policy": "REBUILD"}, "personality"),
    ],
)
def test_a_server_that_cannot_work_is_refused_before_anything_is_made(world, properties, complaint):
    port = resource("OS::Neutron::Port", network="private")

    [error] = world.stack().errors(hot({"port": port, "web": server(**properties)}))

    assert complaint in error


def test_any_property_of_a_server_may_be_unknown_in_a_plan(world, sandbox):
    later = attr("source", "show")
    stack, source = world.up(alone()), resource("OS::Neutron::Net")
    whole = dict.fromkeys(world.installation.catalog["OS::Nova::Server"].properties, later)
    inside = {
        "networks": [later, {"network": later, "fixed_ip": later, "port_extra_properties": later, "tag": later}],
        "block_device_mapping_v2": [later, {"volume_id": later, "boot_index": later}],
        "tags": [later],
    }

    for properties in (whole, inside):
        assert stack.actions(hot({"source": source, "web": server(**properties)}))["web"] == "replace"


def test_a_failed_build_gives_novas_reason_and_the_next_up_replaces_the_server(world, sandbox):
    template = alone(networks=[{"subnet": "private-subnet", "fixed_ip": "10.0.9.9"}])
    sandbox.faults.break_next("servers")

    stack = world.up(template, expect="CREATE_FAILED")
    assert 'Went to status ERROR due to "Message: No valid host was found' in stack.reason

    assert shown(world, stack.up(template))["addresses"]["private"][0]["addr"] == "10.0.9.9"
    stack.down()
    assert world.added_objects() == []


def test_a_server_that_someone_deleted_does_not_stop_the_stack_from_going(world, sandbox):
    stack = world.up(alone(networks=[{"subnet": "private-subnet"}]))
    world.run(SERVERS.delete(world.cloud, stack.physical_id("web")))
    world.sleep(60)

    stack.down()

    assert world.added_objects() == []


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("fault", ["lost_reply", "error_after", "timeout", "late"])
def test_a_lost_reply_never_leaves_a_second_server_or_port(world, sandbox, fault):
    sandbox.faults.once("POST", "/ports$", fault)
    sandbox.faults.once("POST", "/servers$", fault)

    stack = world.up(alone(name="a.b (c)", networks=[{"subnet": "private-subnet"}]))

    assert sandbox.faults.injected[fault] == 2
    assert [kind for kind, _ in world.added_objects()] == ["ports", "servers"]
    stack.down()
    assert world.added_objects() == []


@pytest.mark.parametrize("fault", ["lost_reply", "error", "error_after", "late", "conflict"])
@pytest.mark.quick_cases(2)
def test_a_server_follows_its_changes_through_a_flaky_cloud(world, sandbox, fault):
    stack = world.up(alone())
    sandbox.faults.rates = {fault: 0.15}
    networks = [{"subnet": "private-subnet", "fixed_ip": "10.0.9.9"}, {"network": "private", "tag": "b"}]

    stack.up(alone(flavor="m1.small", image="a", networks=networks, tags=["x"]))

    found = shown(world, stack)
    assert (found["status"], found["flavor"]["original_name"], found["tags"]) == ("ACTIVE", "m1.small", ["x"])
    assert [kind for kind, _ in world.added_objects()] == ["ports", "ports", "servers"]
    stack.down()
    assert world.added_objects() == []

"""Will it fit? What a plan says is held to what then happens."""

import pytest

from calor.resources.cinder.names import SNAPSHOT
from tests.internals import SERVERS, VOLUMES, keystone
from tests.preflight.plans import NET, WORD, Look, group, known_later, server
from tests.world import REAL_CLOUD, hot, ref, resource

ON_NET = [{"subnet": ref("subnet")}]
ROLLED = {"max_batch_size": 2}
ONE_AT_A_TIME = {"max_batch_size": 1}


def volume(size=1, **properties):
    return resource("OS::Cinder::Volume", size=size, **properties)


def rules(*ports, **more):
    listed = [{"protocol": "tcp", "port_range_min": port, "port_range_max": port, **more} for port in ports]
    return resource("OS::Neutron::SecurityGroup", rules=listed)


def scaling(member, **rolling):
    return resource("OS::Heat::AutoScalingGroup", min_size=2, max_size=2, resource=member, rolling_updates=rolling)


def subnet(cidr):
    return {"net": NET["net"], "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr)}


def key(kind):
    return resource("OS::Nova::KeyPair", name="foresight", save_private_key=kind)


EVERYTHING = {
    **NET,
    "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
    "port": resource("OS::Neutron::Port", network=ref("net")),
    "rules": rules(22, 80, 22),
    "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("rules"), remote_group=ref("rules")),
    "key": key(False),
    "apart": resource("OS::Nova::ServerGroup"),
    "given": server(networks=[{"port": ref("port")}, {"network": ref("net")}]),
    "boots": server(
        image=None,
        networks=ON_NET,
        block_device_mapping_v2=[{"image": "cirros", "volume_size": 2, "delete_on_termination": True}],
    ),
    "disk": volume(),
}
ALL_NEEDS = {
    "network": 1,
    "subnet": 1,
    "router": 1,
    "floatingip": 1,
    "port": 3,
    "security_group": 1,
    "security_group_rule": 5,
    "key_pairs": 1,
    "server_groups": 1,
    "instances": 2,
    "cores": 2,
    "ram": 1024,
    "volumes": 2,
    "gigabytes": 3,
}
AWS = {
    "vpc": resource("AWS::EC2::VPC"),
    "table": resource("AWS::EC2::RouteTable", VpcId=ref("vpc")),
    "address": resource("AWS::EC2::EIP"),
    "rules": resource("AWS::EC2::SecurityGroup", GroupDescription="web", SecurityGroupIngress=[{"IpProtocol": "tcp"}]),
    "interface": resource("AWS::EC2::NetworkInterface", SubnetId="private-subnet"),
    "instance": resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny", SubnetId="private-subnet"),
    "disk": resource("AWS::EC2::Volume", AvailabilityZone="nova", Size=4),
}
AWS_NEEDS = {
    "network": 1,
    "router": 2,
    "floatingip": 1,
    "security_group": 1,
    "security_group_rule": 3,
    "port": 2,
    "instances": 1,
    "cores": 1,
    "ram": 512,
    "volumes": 1,
    "gigabytes": 4,
}
PINNED = [{"network": ref("net"), "fixed_ip": "10.8.0.9"}]


def tiny(count):
    return {"instances": count, "cores": count, "ram": 512 * count}


# What there is, what there is to be, and what that needs at its peak.
STORIES = {
    "a new stack": ({}, EVERYTHING, ALL_NEEDS),
    "the AWS types": ({}, AWS, AWS_NEEDS),
    "a replacement overlaps": ({"a": server()}, {"a": server(user_data="new")}, tiny(1)),
    "a deletion frees nothing in time": ({"a": volume(5)}, {"b": volume(2)}, {"volumes": 1, "gigabytes": 2}),
    "a resize needs the difference": ({"a": server()}, {"a": server(flavor="m1.small")}, {"ram": 1536}),
    "growing needs the difference": ({"a": volume(2)}, {"a": volume(5)}, {"gigabytes": 3}),
    "a holder goes first": (
        {"a": key(False), **subnet("10.8.0.0/24")},
        {"a": key(True), **subnet("10.8.0.0/23"), "b": volume()},
        {"volumes": 1, "gigabytes": 1},
    ),
    "a lent address takes its port along": (
        NET | {"a": server(networks=PINNED)},
        NET | {"a": server(networks=PINNED, user_data="new")},
        tiny(1),
    ),
    "a further interface": (
        NET | {"a": server(networks=ON_NET)},
        NET | {"a": server(networks=ON_NET * 2)},
        {"port": 1},
    ),
    "new rules come before old ones go": ({"a": rules(1, 2)}, {"a": rules(2, 3, 4)}, {"security_group_rule": 2}),
    "open egress goes last": (
        {},
        {"a": rules(53, direction="egress")},
        {"security_group": 1, "security_group_rule": 3},
    ),
    "a group all at once": ({"g": group(4, server())}, {"g": group(4, server(user_data="new"))}, tiny(4)),
    "a group in batches": ({"g": group(5, server())}, {"g": group(5, server(user_data="new"), ROLLED)}, tiny(2)),
    "a stand-in": (
        {"g": group(2, server())},
        {"g": group(2, server(user_data="new"), ONE_AT_A_TIME | {"min_in_service": 2})},
        tiny(2),
    ),
    "swapped members go last": (
        {"g": scaling(server(), min_in_service=2)},
        {"g": scaling(server(user_data="new"), min_in_service=2)},
        tiny(2),
    ),
    "retained members free nothing": (
        {"g": scaling(volume() | {"deletion_policy": "Retain"}, max_batch_size=1)},
        {"g": scaling(volume(image="cirros"), max_batch_size=1)},
        {"volumes": 2, "gigabytes": 2},
    ),
    "groups within groups": ({}, {"g": group(2, group(3, volume(2)))}, {"volumes": 6, "gigabytes": 12}),
    "a last backup": ({"a": volume(3) | {"deletion_policy": "Snapshot"}}, {}, {"backups": 1, "backup_gigabytes": 3}),
}
# The others leave objects behind, or need the sandbox's seeds or its backups.
SANDBOX_ONLY = ("the AWS types", "retained members free nothing", "a last backup")


def begin(world, story):
    if REAL_CLOUD and story in SANDBOX_ONLY:
        pytest.skip("needs the sandbox")
    before, after, needs = STORIES[story]
    # A project's first network brings its default security group.
    world.up(hot({"net": NET["net"]}))
    return world.up(hot(before)) if before else world.stack(), hot(after), needs


def case(story, *more, on_the_lab):
    return pytest.param(story, *more, marks=[pytest.mark.real_service] if story == on_the_lab else [])


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("story", [case(each, on_the_lab="a new stack") for each in STORIES])
def test_a_plan_that_fits_exactly_completes(limited, story):
    stack, template, needs = begin(limited, story)
    limited.leave(**dict.fromkeys(ALL_NEEDS, 0) | needs)
    look = Look(stack, template)
    assert (look.needs, look.verdicts) == (needs, [])
    assert all(each["fits"] and each["certain"] and each["free"] == each["needed"] for each in look.quota.values())
    assert look.apply().status == "COMPLETE", stack.reason


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("story", "name"),
    [case(story, name, on_the_lab="growing needs the difference") for story in STORIES for name in STORIES[story][2]],
)
def test_a_plan_that_is_over_by_one_is_refused_and_does_fail_if_that_is_ignored(limited, story, name):
    stack, template, needs = begin(limited, story)
    limited.leave(**{name: needs[name] - 1})
    [message] = Look(stack, template).messages("error", "over-quota")
    assert f"needs {needs[name]:,} more of " in message
    assert f"`{name}` quota, which has {needs[name] - 1:,} of " in message
    look = Look(stack, template, ignore=["over-quota"])
    assert look.messages("warning", "over-quota") == [message]
    assert (look.quota[name]["fits"], look.quota[name]["certain"]) == (False, True)
    assert look.apply().status == "FAILED"


def test_a_shortfall_names_the_resources_behind_it_and_says_when_only_the_overlap_is_too_much(limited):
    stack = limited.up(hot({"web": group(6, volume()), "logs": volume()}))
    limited.leave(volumes=3)
    fresh = volume(image="cirros")
    [overlap] = Look(stack, hot({"web": group(6, fresh), "logs": fresh})).messages("error", "over-quota")
    assert overlap == (
        "The plan needs 7 more of Cinder's `volumes` quota, which has 3 of 10 free: `web` (6), `logs` (1). "
        "It would fit in the end, but new objects are made before old ones are deleted"
    )
    [growth] = Look(stack, hot({"web": group(10, volume()), "logs": volume()})).messages("error", "over-quota")
    assert growth.endswith("free: `web/6` (1), `web/7` (1), `web/8` (1), `web/9` (1)")


def test_what_hangs_on_the_order_of_steps_is_only_a_warning(limited):
    small, large = server(), server(flavor="m1.small")
    stack = limited.up(hot({"a": large, "b": small}))
    limited.leave(ram=0)
    look = Look(stack, hot({"a": small, "b": large | {"depends_on": "a"}}))
    assert (look.needs, look.verdicts) == ({"ram": (0, 1536)}, [("warning", "over-quota")])
    assert look.apply().status == "COMPLETE"


def test_a_router_interface_which_neutron_never_refuses_blocks_no_plan(limited):
    limited.leave(port=0)
    joined = resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet"))
    look = Look(limited.stack(), hot(NET | {"router": resource("OS::Neutron::Router"), "joined": joined}))
    assert (look.needs["port"], look.verdicts) == ((0, 1), [("warning", "over-quota")])
    assert look.apply().status == "COMPLETE"


def test_a_possible_replacement_and_a_deferred_group_are_warnings(limited):
    def resources(value):
        return {"a": resource("OS::Nova::ServerGroup", name=value), "g": group(value, volume())}

    stack = limited.up(hot(resources("2")))
    limited.leave(server_groups=0, volumes=1)
    look = Look(stack, hot(WORD | resources(known_later("2"))))
    assert look.needs == {"server_groups": (0, 1), "volumes": (0, 2), "gigabytes": (0, 2)}
    assert look.verdicts == [("warning", "over-quota")] * 2
    assert look.json["quota_uncounted"] == ["g"]
    assert look.apply().status == "COMPLETE"


def test_a_volume_counts_for_its_type_whether_that_is_named_inherited_or_the_default(admin_world, sandbox):
    world = admin_world
    world.call("block-storage", "POST", "/types", {"volume_type": {"name": "fast"}})
    stack = world.up(hot({"a": volume(2, volume_type="fast"), "b": volume(7)}))
    snapshot = world.run(SNAPSHOT.api.create(world.cloud, {"volume_id": stack.physical_id("a")}))
    world.sleep(5)
    world.sandbox.set_quota("admin", "gigabytes_fast", 16)
    more = {
        "a": volume(3, volume_type="fast"),
        "b": volume(7, volume_type="fast"),
        "copy": resource("OS::Cinder::Volume", source_volid=ref("a"), size=3),
        "restored": resource("OS::Cinder::Volume", snapshot_id=snapshot["id"]),
        "plain": volume(9),
    }
    look = Look(stack, hot(more), ignore=["over-quota"])
    assert (look.needs["gigabytes_fast"], look.quota["gigabytes_fast"]["free"]) == (1 + 7 + 3 + 2, 12)
    assert look.needs["gigabytes___DEFAULT__"] == (2, 9)
    world.sandbox.set_quota("admin", "gigabytes_fast", 17)
    assert look.apply().status == "COMPLETE", stack.reason


def test_what_is_made_for_another_project_counts_there_and_a_hidden_project_is_not_named(admin_world, sandbox):
    world = admin_world
    [other] = world.list(keystone("project"), name="alt_demo")
    world.sandbox.set_quota("admin", "networks", 0)
    world.sandbox.set_quota("alt_demo", "networks", 1)
    theirs = resource("OS::Neutron::Net", tenant_id={"get_param": "owner"})
    look = Look(world.stack(), hot({"a": theirs}, parameters={"owner": {"type": "string"}}), {"owner": other["id"]})
    assert (look.quota["network"]["project"], look.verdicts) == (other["id"], [])
    hidden = {"owner": {"type": "string", "hidden": True}}
    look = Look(world.stack(), hot({"a": theirs, "b": theirs}, parameters=hidden), {"owner": other["id"]})
    assert look.verdicts == [("error", "over-quota")]
    assert other["id"] not in str(look.json)


def test_a_server_that_was_resized_by_hand_is_counted_as_it_is(world, sandbox):
    stack = world.up(hot({"a": server()}))
    for action in ({"resize": {"flavorRef": "2"}}, {"confirmResize": None}):
        world.call("compute", "POST", f"{SERVERS.url(stack.physical_id('a'))}/action", action)
        world.sleep(5)
    assert Look(stack, hot({"a": server(flavor="m1.small")})).needs == {}


def test_a_failed_create_needs_only_what_is_still_missing(limited):
    limited.leave(volumes=2)
    template = hot({"a": volume(), "b": volume() | {"depends_on": "a"}, "c": volume() | {"depends_on": "b"}})
    stack = limited.up(template, ignore=["over-quota"], expect="CREATE_FAILED")
    limited.leave(volumes=1)
    look = Look(stack, template)
    assert (look.needs["volumes"], look.verdicts) == (1, [])
    assert look.apply().status == "COMPLETE"
    assert len(limited.list(VOLUMES)) == 3


def test_a_plan_that_sets_the_quota_itself_is_not_blocked(admin_world, sandbox):
    world = admin_world
    world.sandbox.set_quota("admin", "volumes", 0)
    raised = resource("OS::Cinder::Quota", project="admin", volumes=5)
    look = Look(world.stack(), hot({"raised": raised, "a": volume() | {"depends_on": "raised"}}))
    assert look.verdicts == [("warning", "over-quota")]


def test_a_quota_that_cannot_be_read_is_said_so_and_stops_nothing(world, sandbox):
    sandbox.faults.once("GET", "/quotas/", "conflict")
    look = Look(world.stack(), hot({"net": NET["net"], "disk": volume()}))
    [message] = look.messages("warning", "quota-unread")
    assert message.startswith("Neutron's quota could not be read: ")
    assert (look.quota["network"]["fits"], look.quota["volumes"]["fits"]) == (None, True)
    assert look.apply().status == "COMPLETE"


@pytest.mark.slow
def test_quotas_and_flavors_are_read_once_however_large_the_plan_and_not_at_all_if_it_needs_nothing(world, sandbox):
    def requests(stack, template):
        sandbox.requests.clear()
        Look(stack, template)
        return sum("quota" in path or "/flavors/" in path.removesuffix("/detail") for _, path, _ in sandbox.requests)

    def fleet(count, **more):
        return hot({"g": group(count, server(**more)), "disks": group(count, volume())})

    assert requests(world.stack(), fleet(200)) == requests(world.stack(), fleet(1)) == 3
    stack = world.up(fleet(30))
    assert requests(stack, fleet(30)) == requests(stack, fleet(30, name="renamed")) == 0
    assert requests(stack, fleet(30, flavor="m1.small")) == 2

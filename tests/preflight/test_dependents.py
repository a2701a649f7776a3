"""Who else uses it? What a plan says is held to what then happens."""

import pytest

from calor.resources.cinder.names import SNAPSHOT
from calor.resources.neutron.security_rule import RULES
from tests.internals import PORTS, SERVERS, VOLUMES
from tests.preflight.plans import NET, WORD, Look, group, known_later, server
from tests.world import attr, hot, ref, resource

SNAPSHOTS = SNAPSHOT.api
VOLUME = resource("OS::Cinder::Volume", size=1)
RULE_GROUP = resource("OS::Neutron::SecurityGroup")
ROUTED = NET | {
    "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "joined": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
}
PORT = resource("OS::Neutron::Port", network="private")
BALANCED = {
    "balancer": resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
    "listener": resource("OS::Octavia::Listener", loadbalancer=ref("balancer"), protocol="HTTP", protocol_port=80),
    "pool": resource("OS::Octavia::Pool", listener=ref("listener"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
}


def theirs(name):
    """An object of the stack that is to go."""
    return {"get_param": name}


def floating(port):
    return resource("OS::Neutron::FloatingIP", floating_network="public", port_id=port)


def attachment(server, volume):
    return resource("OS::Cinder::VolumeAttachment", instance_uuid=server, volume_id=volume)


def neighbour(owner, resources):
    ids = {name: each["physical_id"] for name, each in owner.resources().items() if "/" not in name}
    return owner.world.up(hot(resources, parameters={name: {"type": "string"} for name in ids}), ids)


# A stack, another that uses it, and each (what is used, kind of user, effect, the other's resource).
STORIES = {
    "a server on a network": (
        NET,
        {"web": server(networks=[{"network": theirs("net")}] * 2)},
        {("net", "server", "blocks", "web"), ("subnet", "server", "blocks", "web")},
    ),
    "a subnet in a network": (
        {"net": NET["net"]},
        {"more": resource("OS::Neutron::Subnet", network=theirs("net"), cidr="10.9.0.0/24")},
        {("net", "subnet", "destroyed", "more")},
    ),
    "an interface on a router": (
        {"router": ROUTED["router"]},
        NET | {"joined": resource("OS::Neutron::RouterInterface", router=theirs("router"), subnet=ref("subnet"))},
        {("router", "router interface", "blocks", "joined")},
    ),
    "a port in a security group": (
        {"rules": RULE_GROUP},
        {"port": resource("OS::Neutron::Port", network="private", security_groups=[theirs("rules")])},
        {("rules", "port", "blocks", "port")},
    ),
    "rules in and about a security group": (
        {"rules": RULE_GROUP},
        {
            "inside": resource("OS::Neutron::SecurityGroupRule", security_group=theirs("rules")),
            "about": resource(
                "OS::Neutron::SecurityGroup",
                rules=[{"remote_mode": "remote_group_id", "remote_group_id": theirs("rules")}],
            ),
        },
        {("rules", "security rule", "destroyed", "inside"), ("rules", "security rule", "destroyed", "about")},
    ),
    "a floating IP on a port": (
        {"port": PORT},
        {"address": floating(theirs("port"))},
        {("port", "floating IP", "detached", "address")},
    ),
    "a server with a port": (
        {"port": PORT},
        {"web": server(networks=[{"port": theirs("port")}])},
        {("port", "server", "detached", "web")},
    ),
    "a port with a floating IP": (
        {"address": resource("OS::Neutron::FloatingIP", floating_network="public")},
        {
            "port": PORT,
            "bound": resource(
                "OS::Neutron::FloatingIPAssociation", floatingip_id=theirs("address"), port_id=ref("port")
            ),
        },
        {("address", "port", "detached", "port")},
    ),
    "a server with a volume": (
        {"disk": VOLUME},
        {"web": server(), "attached": attachment(ref("web"), theirs("disk"))},
        {("disk", "server", "blocks", "web")},
    ),
    "a volume on a server": (
        {"web": server()},
        {"disk": VOLUME, "attached": attachment(theirs("web"), ref("disk"))},
        {("web", "volume", "detached", "disk")},
    ),
    "a member of a server group": (
        {"apart": resource("OS::Nova::ServerGroup", policies=["soft-affinity"])},
        {"web": server(scheduler_hints={"group": theirs("apart")})},
        {("apart", "server", "detached", "web")},
    ),
    "a subnet of a pool": (
        {"pool": resource("OS::Neutron::SubnetPool", prefixes=["10.90.0.0/16"])},
        {
            "net": NET["net"],
            "part": resource("OS::Neutron::Subnet", network=ref("net"), subnetpool=theirs("pool"), prefixlen=24),
        },
        {("pool", "subnet", "blocks", "part")},
    ),
    "a listener of a load balancer": (
        {"balancer": BALANCED["balancer"]},
        {"more": resource("OS::Octavia::Listener", loadbalancer=theirs("balancer"), protocol="TCP", protocol_port=22)},
        {("balancer", "listener", "blocks", "more")},
    ),
    "a member of a pool": (
        BALANCED,
        {"member": resource("OS::Octavia::PoolMember", pool=theirs("pool"), address="10.0.0.9", protocol_port=80)},
        {("pool", "pool member", "destroyed", "member")},
    ),
    "an interface in a VPC": (
        {
            "vpc": resource("AWS::EC2::VPC"),
            "subnet": resource("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.8.0.0/24"),
        },
        {"port": resource("AWS::EC2::NetworkInterface", SubnetId=theirs("subnet"))},
        {("vpc", "port", "blocks", "port"), ("subnet", "port", "blocks", "port")},
    ),
}
ON_THE_LAB = ("a server on a network", "rules in and about a security group")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    "story", [pytest.param(each, marks=[pytest.mark.real_service] * (each in ON_THE_LAB)) for each in STORIES]
)
def test_an_outside_user_is_named_with_its_stack_and_the_deletion_goes_as_foretold(world, story):
    resources, using, users = STORIES[story]
    world.needs(*["load-balancer"] * ("balancer" in resources))
    owner = world.up(hot(resources))
    assert Look(owner).verdicts == []
    other = neighbour(owner, using)
    look, effects = Look(owner), {effect for _, _, effect, _ in users}
    assert look.users == users
    assert {each["stack"] for each in look.json["outside_users"]} == {other.name}
    assert set(look.verdicts) == {("warning" if effects == {"detached"} else "error", "in-use")}
    assert Look(owner, ignore=["in-use"]).apply().status == (
        "FAILED" if effects & {"blocks", "destroyed"} else "COMPLETE"
    )


def test_nothing_that_a_stack_made_or_joined_itself_is_an_outsider(world):
    world.needs("load-balancer")
    owner = world.up(
        hot(
            {
                "disk": VOLUME,
                "web": server(networks=[{"network": "private"}]),
                "port": PORT,
                "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
            }
        )
    )
    boot = [{"image": "cirros", "volume_size": 1, "delete_on_termination": True}]
    stack = neighbour(
        owner,
        ROUTED
        | {
            "rules": resource("OS::Neutron::SecurityGroup", rules=[{"remote_mode": "remote_group_id"}]),
            "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("rules"), remote_group=ref("rules")),
            "apart": resource("OS::Nova::ServerGroup", policies=["soft-affinity"]),
            "own": server(
                image=None,
                block_device_mapping_v2=boot,
                networks=[{"network": ref("net")}, {"subnet": ref("subnet"), "floating_ip": theirs("address")}],
                security_groups=[ref("rules")],
                scheduler_hints={"group": ref("apart")},
            ),
            "borrowed": attachment(ref("own"), theirs("disk")),
            "spare": VOLUME,
            "lent": attachment(theirs("web"), ref("spare")),
            "outward": floating(theirs("port")),
            "balancer": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet")),
            "listener": BALANCED["listener"],
            "pool": BALANCED["pool"],
            "front": floating(attr("balancer", "vip_port_id")),
        },
    )
    look = Look(stack)
    assert (look.users, look.verdicts) == (set(), [])
    assert look.apply().status == "COMPLETE", stack.reason


def test_a_floating_ip_holds_the_interface_that_it_is_routed_through_unless_a_successor_takes_that_over(world):
    owner = world.up(hot(ROUTED))
    neighbour(owner, {"port": resource("OS::Neutron::Port", network=theirs("net")), "address": floating(ref("port"))})
    unjoined = {name: each for name, each in ROUTED.items() if name != "joined"}
    renamed = Look(owner, hot(unjoined | {"renamed": ROUTED["joined"]}))
    assert renamed.messages("error", "in-use") == []
    assert renamed.apply().status == "COMPLETE"
    assert Look(owner, hot(unjoined)).users == {("renamed", "floating IP", "blocks", "address")}
    assert Look(owner, hot(unjoined), ignore=["in-use"]).apply().status == "FAILED"


def test_a_replacement_is_stopped_a_possible_one_is_warned_of_and_what_is_retained_is_not_looked_at(world):
    def disk(**properties):
        return resource("OS::Cinder::Volume", size=1, **{"availability_zone": "nova"} | properties)

    stack = world.up(hot({"disk": disk()}))
    snapshot = world.run(SNAPSHOTS.create(world.cloud, {"volume_id": stack.physical_id("disk"), "name": "monday"}))
    try:
        assert Look(stack, hot({"disk": disk(image="cirros")})).messages("error", "in-use") == [
            "`disk` is to be replaced, but the cloud will not let it go while it is used by "
            f'snapshot "monday" ({snapshot["id"]})'
        ]
        look = Look(stack, hot(WORD | {"disk": disk(availability_zone=known_later("nova"))}))
        assert (look.verdicts, look.json["outside_users"][0]["certain"]) == ([("warning", "in-use")], False)
        assert Look(stack.up(hot({"disk": disk() | {"deletion_policy": "Retain"}}))).verdicts == []
        stack.up(hot({"disk": disk()}))
    finally:
        world.sleep(2)
        world.run(SNAPSHOTS.delete(world.cloud, snapshot["id"]))
        world.sleep(2)


def test_a_rule_that_was_added_by_hand_is_named_but_stops_nothing(world):
    stack = world.up(hot({"rules": RULE_GROUP}))
    world.run(RULES.create(world.cloud, {"security_group_id": stack.physical_id("rules"), "direction": "ingress"}))
    look = Look(stack)
    assert (look.users, look.verdicts) == ({("rules", "security rule", "dropped", None)}, [("warning", "in-use")])


def test_another_stacks_volume_outlives_a_server_that_would_take_it_along(world):
    stack, other = world.up(hot({"web": server()})), world.up(hot({"disk": VOLUME}))
    body = {"volumeAttachment": {"volumeId": other.physical_id("disk"), "delete_on_termination": True}}
    world.call("compute", "POST", f"{SERVERS.url(stack.physical_id('web'))}/os-volume_attachments", body, "2.79")
    world.sleep(3)
    look = Look(stack)
    assert (look.users, look.verdicts) == ({("web", "volume", "detached", "disk")}, [("warning", "in-use")])
    assert look.apply().state == "DELETE_COMPLETE"
    assert world.get(VOLUMES, other.physical_id("disk"))["status"] == "available"


@pytest.mark.real_service
def test_a_record_set_of_another_stack_holds_a_zone(world):
    world.needs("dns")
    stack = world.stack()
    stack.up(hot({"zone": resource("OS::Designate::Zone", name=f"{stack.name}.example.", email="a@example.org")}))
    neighbour(
        stack,
        {"www": resource("OS::Designate::RecordSet", zone=theirs("zone"), name="www", type="A", records=["10.0.0.1"])},
    )
    assert Look(stack).users == {("zone", "record set", "destroyed", "www")}


def test_dhcp_ports_and_a_port_whose_reply_was_lost_are_no_outsiders(world, sandbox):
    stack = world.up(hot(NET))
    sandbox.faults.once("POST", "/ports$", "lost_reply")
    for _ in range(50):
        sandbox.faults.once("GET", "/ports$", "conflict")
    stack.up(hot(NET | {"port": resource("OS::Neutron::Port", network=ref("net"))}), expect="UPDATE_FAILED")
    sandbox.faults.clear()
    assert stack.physical_id("port") is None
    [lost] = world.list(PORTS, network_id=stack.physical_id("net"))
    world.run(PORTS.create(world.cloud, {"network_id": lost["network_id"], "device_owner": "network:dhcp"}))
    assert Look(stack).verdicts == []


def test_a_hidden_name_of_another_stack_is_not_shown(world):
    owner, hidden = world.up(hot(NET)), {"word": {"type": "string", "hidden": True}}
    port = resource("OS::Neutron::Port", network=owner.physical_id("net"), name={"get_param": "word"})
    world.up(hot({"port": port}, parameters=hidden), {"word": "swordfish"})
    look = Look(owner)
    assert look.messages("error", "in-use")
    assert "swordfish" not in str(look.json)


def test_a_list_that_cannot_be_read_is_said_so_and_stops_nothing(world, sandbox):
    stack = world.up(hot({"net": NET["net"]}))
    sandbox.faults.once("GET", "/ports$", "conflict")
    look = Look(stack)
    [message] = look.messages("warning", "users-unread")
    assert message.startswith("Could not tell who else uses `net`: ")
    assert look.apply().status == "COMPLETE"


@pytest.mark.slow
def test_the_users_of_many_objects_are_found_by_a_few_lists(world, sandbox):
    members = {"ports": PORT, "nets": NET["net"], "disks": VOLUME, "servers": server(), "rules": RULE_GROUP}
    stack = world.up(hot({name: group(60, member) for name, member in members.items()}))
    other = world.up(hot({"port": resource("OS::Neutron::Port", network=stack.physical_id("nets/59"))}))
    before = sandbox.requests.reads
    assert [each["stack"] for each in Look(stack).json["outside_users"]] == [other.name]
    assert sandbox.requests.reads - before <= 13

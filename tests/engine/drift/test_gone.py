import pytest

from tests.engine.drift.manual_changes import SITE, Hand, found, installation, repair
from tests.internals import KEY_PAIRS, PORTS, ROUTERS
from tests.world import hot, ref, resource


def assert_is_whole(stack):
    hand = Hand(stack)
    ids, port = hand.ids, hand.get("port")
    assert (port["device_id"], port["security_groups"]) == (ids["server"], [ids["group"]])
    assert [each["subnet_id"] for each in port["fixed_ips"]] == [ids["subnet"]]
    assert hand.get("address")["port_id"] == ids["port"]
    assert hand.open_ports("group") == {22, 80}
    assert [each["server_id"] for each in hand.get("disk")["attachments"]] == [ids["server"]]
    assert stack.world.list(PORTS, device_id=ids["router"], network_id=ids["net"])


@pytest.mark.real_service
@pytest.mark.slow
def test_objects_that_were_deleted_are_made_again_and_joined_to_the_one_that_is_left(world):
    stack = world.up(installation())
    assert found(stack) == {}

    Hand(stack).delete("binding", "mount", "disk", "server", "link", "router", "port", "group", "subnet", "net")

    gone = SITE.keys() - {"address"}
    assert found(stack) == dict.fromkeys(gone, "gone")
    assert repair(stack) == gone
    assert_is_whole(stack)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("deleted", "taken_along"),
    [
        ("rule", ""),
        ("binding", ""),
        ("mount", ""),
        ("address", "binding"),
        ("server", "mount"),
        ("port", "binding"),
        ("mount disk", ""),
        ("binding link", ""),
        ("binding link router", ""),
        ("binding link port subnet", ""),
        ("mount disk port group", "binding rule"),
    ],
)
def test_only_what_is_gone_is_made_again_and_nothing_is_left_behind(world, deleted, taken_along):
    stack = world.up(installation())
    Hand(stack).delete(*deleted.split())
    gone = {*deleted.split(), *taken_along.split()}

    assert {address for address, state in found(stack).items() if state == "gone"} == gone
    assert stack.actions(None, existing=True) == {}
    assert repair(stack) <= gone
    assert_is_whole(stack)
    stack.down()
    assert world.added_objects() == []


def test_a_key_pair_is_made_again_under_its_name(world):
    stack = world.stack()
    stack.up(hot({"key": resource("OS::Nova::KeyPair", name=stack.name)}))
    world.run(KEY_PAIRS.delete(world.cloud, stack.name))

    assert found(stack) == {"key": "gone"} and stack.drift()["existence_only"] == ["key"]
    repair(stack)
    assert world.get(KEY_PAIRS, stack.name)


def test_a_server_in_error_is_broken_and_a_refresh_says_that_replacing_it_loses_data(admin_world):
    stack = admin_world.up(installation("net", "subnet", "group", "port", "server"))
    Hand(stack).call("server", "POST", "action", {"os-resetState": {"state": "error"}})

    assert found(stack) == {"server": "broken"}
    change = stack.plan(None, existing=True, converge=True)["server"]
    assert (change["action"], change["harm"]) == ("replace", "destroys data")
    assert repair(stack) == {"server"}


def test_what_cannot_be_read_is_unknown_and_the_rest_is_still_compared(world, sandbox):
    stack = world.up(installation("net", "disk"))
    Hand(stack).set("net", name="odd")
    for _ in range(6):  # as often as a read is tried
        sandbox.faults.once("GET", "/volumes", "error")

    assert found(stack) == {"disk": "unknown", "net": {"name": ("lan", "odd")}}


def test_what_has_no_record_to_go_by_is_named_as_not_compared(world, sandbox):
    [private] = world.call("network", "GET", "/networks", name="private")["networks"]
    theirs = {"type": "OS::Neutron::Net", "external_id": private["id"]}
    sandbox.faults.break_next("volumes")
    resources = {"net": SITE["net"], "theirs": theirs, "word": resource("OS::Heat::RandomString")}
    stack = world.up(hot(resources | {"disk": SITE["disk"] | {"depends_on": list(resources)}}), expect="CREATE_FAILED")

    report = stack.drift()

    assert (report["checked"], report["resources"], report["not_compared"]) == (2, [], ["disk"])
    assert report["existence_only"] == ["theirs"]


def test_a_vpcs_own_router_must_have_a_gateway_only_if_calor_gave_it_one(world):
    vpc, attached = resource("AWS::EC2::VPC", CidrBlock="10.83.0.0/16"), "AWS::EC2::VPCGatewayAttachment"
    stack = world.up(hot({"vpc": vpc, "attached": resource(attached, VpcId=ref("vpc"))}))
    hand = Hand(stack)
    [router] = world.list(ROUTERS, name=hand.get("vpc")["name"])

    world.run(ROUTERS.update(world.cloud, router["id"], {"external_gateway_info": None}))
    assert found(stack) == {"attached": "gone"}

    # As Heat makes it.
    theirs = hot({"attached": resource(attached, VpcId=hand.ids["vpc"])})
    entry = {"name": "attached", "type": attached, "resource_id": "heats", "action": "CREATE", "status": "COMPLETE"}
    adopted = world.up(theirs, adopt={"resources": {"attached": entry}}, expect="ADOPT_COMPLETE")
    assert found(adopted) == {}

    repair(stack)
    assert world.get(ROUTERS, router["id"])["external_gateway_info"]

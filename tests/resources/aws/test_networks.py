"""VPCs, routes, elastic addresses and security groups."""

import pytest

from tests.internals import FLOATING_IPS, PORTS, ROUTERS, SECURITY_GROUPS
from tests.resources.aws.templates import att, aws, cfn, instance, ref


def vpc(table="one", gateway="gateway"):
    resources = {
        "vpc": aws("EC2::VPC", CidrBlock="10.77.0.0/16"),
        "subnet": aws("EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.77.1.0/24"),
        **dict.fromkeys(("one", "two"), aws("EC2::RouteTable", VpcId=ref("vpc"))),
        gateway: aws("EC2::InternetGateway"),
        "attachment": aws("EC2::VPCGatewayAttachment", VpcId=ref("vpc"), InternetGatewayId=ref(gateway)),
        "nic": aws("EC2::NetworkInterface", SubnetId=ref("subnet"), PrivateIpAddress="10.77.1.50"),
        "eip": aws("EC2::EIP", Domain="vpc"),
        "bound": aws("EC2::EIPAssociation", AllocationId=att("eip", "AllocationId"), NetworkInterfaceId=ref("nic")),
    }
    if table:
        resources["route"] = aws("EC2::SubnetRouteTableAssociation", RouteTableId=ref(table), SubnetId=ref("subnet"))
    return cfn(resources, address=ref("eip"))


def test_a_subnet_moves_between_route_tables_and_keeps_its_elastic_address(world):
    stack = world.up(vpc())

    def routed_by():
        found = world.get(FLOATING_IPS, stack.physical_id("eip"))
        assert (found["floating_ip_address"], found["fixed_ip_address"]) == (stack.outputs()["address"], "10.77.1.50")
        return found["router_id"]

    assert routed_by() == stack.physical_id("one")
    stack.up(vpc("two", gateway="renamed"))
    assert routed_by() == stack.physical_id("two")
    stack.up(vpc(None, gateway="renamed"))
    assert "-vpc-" in world.get(ROUTERS, routed_by())["name"]
    stack.down()
    assert world.added_objects() == []


@pytest.mark.slow
def test_a_rollback_puts_a_subnet_back_on_its_route_table(world, sandbox):
    stack, broken = world.up(vpc()), vpc("two", gateway="renamed")
    broken["Resources"]["bad"] = aws("OS::Heat::TestResource", fail=True, DependsOn=["route", "attachment"])

    stack.up(broken, rollback=True, expect="ROLLBACK_COMPLETE")

    assert world.get(FLOATING_IPS, stack.physical_id("eip"))["router_id"] == stack.physical_id("one")
    stack.down()
    assert world.added_objects() == []


@pytest.mark.slow
def test_an_elastic_address_follows_a_replaced_instance_and_passes_to_an_association(world):
    def template(data, **binding):
        resources = {name: each for name, each in vpc(None)["Resources"].items() if name in ("vpc", "subnet")}
        resources["attachment"] = aws("EC2::VPCGatewayAttachment", VpcId=ref("vpc"))
        return cfn(resources | {"web": instance(SubnetId=ref("subnet"), UserData=data), **binding}, address=ref("eip"))

    def leads_to():
        return world.get(PORTS, world.get(FLOATING_IPS, stack.physical_id("eip"))["port_id"])["device_id"]

    own = aws("EC2::EIP", InstanceId=ref("web"))
    stack = world.up(template("one", eip=own))
    before = stack.outputs()

    assert stack.actions(template("two", eip=own)) == {"web": "replace", "eip": "update"}
    stack.up(template("two", eip=own))
    assert leads_to() == stack.physical_id("web")
    association = aws("EC2::EIPAssociation", EIP=ref("eip"), InstanceId=ref("web"))
    stack.up(template("two", eip=aws("EC2::EIP"), bound=association))
    assert (leads_to(), stack.outputs()) == (stack.physical_id("web"), before)
    stack.down()
    assert world.added_objects() == []


def test_a_security_groups_rules_change_in_place(world):
    def template(*ingress, egress=None):
        rules = {"SecurityGroupIngress": list(ingress), "SecurityGroupEgress": egress}
        web = aws("EC2::SecurityGroup", GroupDescription="web", **rules)
        return cfn({"web": web, "other": aws("EC2::SecurityGroup", GroupDescription="other")})

    def rules(direction):
        found = world.get(SECURITY_GROUPS, id)["security_group_rules"]
        fields = ("protocol", "port_range_min", "remote_ip_prefix", "remote_group_id")
        return {tuple(each[field] for field in fields) for each in found if each["direction"] == direction}

    ping = {"IpProtocol": "icmp", "FromPort": "-1", "ToPort": "-1", "CidrIp": "10.0.0.0/8"}
    ssh = {"IpProtocol": "TCP", "FromPort": 22, "ToPort": 22, "SourceSecurityGroupName": ref("other")}
    stack = world.up(template(ping))
    id = stack.physical_id("web")

    assert stack.plan(template(ssh, ping))["web"]["harm"] == "harmless"
    stack.up(template(ssh, ping))
    assert rules("ingress") == {("icmp", None, "10.0.0.0/8", None), ("tcp", 22, None, stack.physical_id("other"))}
    stack.up(template(egress=[{"IpProtocol": "-1", "CidrIp": "10.0.0.0/8"}]))
    assert (rules("ingress"), rules("egress")) == (set(), {(None, None, "10.0.0.0/8", None)})


def test_a_range_of_ports_may_start_at_zero(world):
    ranges = [("tcp", 0, 65535), ("17", 0, 1023), ("icmp", 0, 1)]
    rules = [{"IpProtocol": protocol, "FromPort": low, "ToPort": high} for protocol, low, high in ranges]

    stack = world.up(cfn({"web": aws("EC2::SecurityGroup", GroupDescription="web", SecurityGroupIngress=rules)}))

    found = world.get(SECURITY_GROUPS, stack.physical_id("web"))["security_group_rules"]
    made = {(each["protocol"], each["port_range_min"], each["port_range_max"]) for each in found if each["protocol"]}
    assert made == {("tcp", None, None), ("17", 1, 1023), ("icmp", 0, 1)}
    assert stack.drift()["resources"] == []

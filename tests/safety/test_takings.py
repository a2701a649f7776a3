"""No stack takes what another stack's resource holds, unless a plan has shown that."""

import pytest

from tests.internals import FLOATING_IPS, NETWORKS, ROUTERS
from tests.safety.templates import DISK, NET, server, subnet, with_a_plan, without_a_plan
from tests.world import hot, ref, resource

PORT = resource("OS::Neutron::Port", network="private")
IP = resource("OS::Neutron::FloatingIP", floating_network="public")
BINDERS = {
    "neutron": lambda ip: {
        "port": PORT,
        "it": resource("OS::Neutron::FloatingIPAssociation", floatingip_id=ip["id"], port_id=ref("port")),
    },
    "nova": lambda ip: {
        "vm": server(),
        "it": resource("OS::Nova::FloatingIPAssociation", floating_ip=ip["id"], server_id=ref("vm")),
    },
    "aws by id": lambda ip: {
        "port": PORT,
        "it": resource("AWS::EC2::EIPAssociation", AllocationId=ip["id"], NetworkInterfaceId=ref("port")),
    },
    "aws by address": lambda ip: {
        "vm": server(),
        "it": resource("AWS::EC2::EIPAssociation", EIP=ip["floating_ip_address"], InstanceId=ref("vm")),
    },
    "server": lambda ip: {"it": server(networks=[{"network": "private", "floating_ip": ip["id"]}])},
}
bind = BINDERS["neutron"]


@pytest.fixture
def ip(calor, heat):
    heat.up(hot({"ip": IP}), "pool")
    return calor.world.get(FLOATING_IPS, calor.ids("pool")["ip"])


def port_of(calor, ip):
    return calor.world.get(FLOATING_IPS, ip["id"])["port_id"]


@without_a_plan
@pytest.mark.parametrize(("holder", "taker"), list(zip(BINDERS, [*list(BINDERS)[1:], "neutron"], strict=True)))
def test_a_floating_ip_that_another_stack_holds_fails_the_stack_at_once(calor, door, sandbox, ip, holder, taker):
    assert door.up(hot(BINDERS[holder](ip)), "holder").is_done
    port = port_of(calor, ip)

    outcome = door.up(hot(BINDERS[taker](ip) | {"data": DISK}))

    assert outcome.state == "CREATE_FAILED" and "from `it` of stack holder" in outcome.why
    assert port and port_of(calor, ip) == port and not sandbox.inventory().get("volumes")


@without_a_plan
def test_a_floating_ip_is_not_taken_from_the_stack_that_made_and_bound_it(calor, door, ip):
    door.up(hot({"port": PORT, "ip": IP | {"properties": IP["properties"] | {"port_id": ref("port")}}}), "pool")

    assert "from `ip` of stack pool" in door.up(hot(bind(ip))).why
    assert port_of(calor, ip) == calor.ids("pool")["port"]


@without_a_plan
def test_the_stack_that_made_a_floating_ip_does_not_take_it_back(calor, door, ip):
    door.up(hot(bind(ip)))

    bound = IP | {"properties": IP["properties"] | {"port_id": ref("port")}}

    assert "from `it` of stack s" in door.up(hot({"port": PORT, "ip": bound}), "pool").why
    assert port_of(calor, ip) == calor.ids()["port"]


@with_a_plan
def test_a_plan_names_the_holder_and_may_be_agreed_to(calor, door, ip):
    door.up(hot(bind(ip)), "holder")

    assert door.up(hot(bind(ip))).is_done

    assert door.plan["harm"] == "overriding" and "from `it` of stack holder" in str(door.plan)
    assert port_of(calor, ip) == calor.ids()["port"]


@without_a_plan
def test_a_holder_that_is_being_deleted_is_waited_for(calor, door, ip):
    slow = resource("OS::Heat::TestResource", depends_on="it", action_wait_secs={"delete": 120})
    door.up(hot(bind(ip) | {"slow": slow}), "holder")
    port = port_of(calor, ip)
    door.run(door.send_down("holder"))
    door.run(door.send_up(hot(bind(ip))))

    calor.pass_time(60)

    assert port_of(calor, ip) == port
    assert calor.outcome().is_done and port_of(calor, ip) == calor.ids()["port"]


def test_a_floating_ip_that_a_hand_has_freed_is_held_by_nobody(calor, door, ip):
    door.up(hot(bind(ip)), "holder")
    door.run(FLOATING_IPS.update(calor.world.cloud, ip["id"], {"port_id": None}))

    assert door.up(hot(bind(ip))).is_done and port_of(calor, ip) == calor.ids()["port"]


@without_a_plan
def test_a_gateway_that_another_stack_holds_stays(calor, door):
    door.up(hot({"it": resource("OS::Neutron::Router", external_gateway_info={"network": "public"})}), "holder")
    router, [public] = calor.ids("holder")["it"], calor.world.list(NETWORKS, name="public")

    outcome = door.up(hot({"it": resource("OS::Neutron::RouterGateway", router_id=router, network="public")}))

    assert "from `it` of stack holder" in outcome.why and door.down().is_done
    assert calor.world.get(ROUTERS, router)["external_gateway_info"]["network_id"] == public["id"]


@without_a_plan
def test_a_subnet_stays_on_the_route_table_that_another_stack_gave_it(calor, door):
    door.up(hot({"net": NET, "subnet": subnet()}), "base")
    ids = calor.ids("base")
    link = resource("AWS::EC2::SubnetRouteTableAssociation", RouteTableId=ref("table"), SubnetId=ids["subnet"])
    template = hot({"table": resource("OS::Neutron::Router"), "it": link})
    assert door.up(template, "holder").is_done

    assert "from `it` of stack holder" in door.up(template).why

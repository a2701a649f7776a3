"""No object gets two owners."""

import asyncio
import json

import pytest

from tests.internals import NETWORKS, PORTS, VOLUMES
from tests.safety.doors import NativeDoor, Outcome
from tests.safety.remote import Remote
from tests.safety.templates import DISK, NET, server, subnet, with_a_plan
from tests.world import hot, ref, resource

PORT = resource("OS::Neutron::Port", network="private")


async def adopt(calor, name, data):
    body = {"stack_name": name, "adopt_stack_data": json.dumps(data)}
    return (await calor.http("POST", f"/v1/{calor.project_id}/stacks", body))[0]


@pytest.mark.parametrize(
    "kind", [DISK, NET, server(), resource("OS::Nova::KeyPair", name="key")], ids=lambda each: each["type"]
)
@pytest.mark.parametrize("way", ["an export", "an import", "a takeover"])
def test_an_object_that_a_stack_holds_cannot_be_taken_by_another(calor, heat, kind, way):
    template, door = hot({"it": kind}), NativeDoor(calor)
    heat.up(template)
    id = calor.ids()["it"]

    if way == "an export":
        heat.run(adopt(calor, "twin", calor.heat("GET", "s", "/export")[1]))
        outcome = calor.outcome("twin")
    elif way == "an import":
        outcome = door.up(template, "twin", imports={"it": id})
    else:
        data = {"stack_id": calor.world.runtime.new_id(), "resources": {"it": {"resource_id": id}}}
        outcome = door.up(template, "twin", adopt=data)

    assert isinstance(outcome, Outcome) and "stack s manages that object" in outcome.why
    assert calor.root("twin") is None or heat.down("twin").is_done
    assert not calor.lost(id)


@with_a_plan
def test_a_part_of_another_stacks_object_cannot_be_imported(calor, door):
    door.up(hot({"vm": server()}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])

    outcome = door.up(hot({"port": PORT}), "twin", imports={"port": port["id"]})

    assert "stack s manages that object, as `vm`" in outcome.why


@with_a_plan
def test_an_object_cannot_be_imported_again_under_another_type(calor, door):
    door.up(hot({"vpc": resource("AWS::EC2::VPC")}))

    assert "stack s manages" in door.up(hot({"net": NET}), "twin", imports={"net": calor.ids()["vpc"]}).why


def test_of_two_stacks_that_import_one_object_at_once_only_one_gets_it(calor):
    id = calor.world.run(NETWORKS.create(calor.world.cloud, {}))["id"]

    async def both():
        sending = (NativeDoor(calor).send_up(hot({"net": NET}), name, imports={"net": id}) for name in "ab")
        return await asyncio.gather(*sending)

    calor.world.run(both())
    calor.settle()

    assert [name for name in "ab" if calor.root(name) and calor.ids(name).get("net") == id] in (["a"], ["b"])


def test_an_adoption_names_the_objects_that_its_template_lacks(calor, heat):
    stack = Remote.create(calor, {"part": resource("part.yaml")}, {"part.yaml": hot({"data": DISK})})
    stack.nested("part").put(hot({"data": DISK, "extra": DISK})).ends("UPDATE_COMPLETE")

    assert heat.run(adopt(calor, "a", calor.heat("DELETE", "s", "/abandon")[1])) == 201

    assert calor.outcome("a").why.splitlines()[1:] == ["Not adopted, since the template lacks them: `part/extra`"]


def test_an_abandoned_stack_can_be_adopted_at_once_and_only_once(calor, heat):
    heat.up(hot({"data": DISK}))
    id, data = calor.ids()["data"], calor.heat("DELETE", "s", "/abandon")[1]

    async def both():
        return await asyncio.gather(adopt(calor, "a", data), adopt(calor, "b", data))

    assert heat.run(both()) == [201, 409]
    assert calor.outcome("a").is_done and calor.ids("a") == {"data": id}
    assert heat.down("a").is_done and calor.world.get(VOLUMES, id) is None


@with_a_plan
def test_the_port_of_a_server_that_never_started_cannot_be_imported(calor, door):
    door.up(hot({"vm": server(networks=[{"subnet": "private-subnet"}], availability_zone="nowhere")}))
    [port] = calor.world.list(PORTS, name="vm-port-0")

    outcome = door.up(hot({"port": PORT}), "twin", imports={"port": port["id"]})

    assert calor.ids()["vm"] is None and "stack s manages that object, as `vm`" in outcome.why


@with_a_plan
@pytest.mark.parametrize(
    "resources",
    [
        {
            "net": resource("AWS::EC2::VPC"),
            "it": resource("AWS::EC2::Subnet", VpcId=ref("net"), CidrBlock="10.9.0.0/24"),
        },
        {
            "net": NET,
            "subnet": subnet(),
            "router": resource("OS::Neutron::Router"),
            "it": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        },
    ],
    ids=["AWS", "Neutron"],
)
def test_the_port_that_joins_a_subnet_to_its_router_cannot_be_imported(calor, door, resources):
    door.up(hot(resources))
    network = calor.ids()["net"]
    [port] = calor.world.list(PORTS, network_id=network, device_owner="network:router_interface")

    outcome = door.up(
        hot({"port": resource("OS::Neutron::Port", network=network)}), "twin", imports={"port": port["id"]}
    )

    assert "stack s manages that object, as `it`" in outcome.why


@with_a_plan
def test_a_load_balancers_port_cannot_be_imported(calor, door):
    door.up(hot({"it": resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")}))
    [port] = calor.world.list(PORTS, device_id=f"lb-{calor.ids()['it']}")

    outcome = door.up(hot({"port": PORT}), "twin", imports={"port": port["id"]})

    assert "stack s manages that object, as `it`" in outcome.why

import pytest

from calor.cloud.collection import NETWORKS, SERVERS, VOLUMES
from tests.world import attr, hot, ref, resource

DISK = resource("OS::Cinder::Volume", size=1)
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


def test_an_object_passes_from_one_stack_to_another(calor):
    calor.write("t.yaml", hot({"data": DISK}, outputs={"size": {"value": attr("data", "size")}}))
    calor.write("empty.yaml", hot())
    id = calor("up NAME-old -t t.yaml -f json").json["stack"]["resources"][0]["physical_id"]
    assert "forget it there first" in calor(f"import NAME data={id} -t t.yaml", expect=3).err
    assert "is still in the template" in calor("forget NAME-old data --existing", expect=3).err
    assert "did you mean `data`" in calor("forget NAME-old date -t empty.yaml --yes", expect=3).err

    assert "only forgotten: the object stays" in calor("forget NAME-old data -t empty.yaml").out
    calor(f"plan NAME -t t.yaml --import data={id} --out p.json")
    assert f"> import  data  OS::Cinder::Volume  {id}" in calor("up NAME --plan p.json").out

    assert calor.ids() == {"data": id} and calor.is_settled()
    assert calor("outputs NAME size").out == "1\n"
    assert "No changes." in calor(f"import NAME data={id} -t t.yaml").out


def test_a_resource_that_is_forgotten_can_stay_as_an_external_one(calor):
    calor.write("t.yaml", hot({"data": DISK}))
    calor("up NAME -t t.yaml")
    id = calor.ids()["data"]
    calor.write("t.yaml", hot({"data": {"type": "OS::Cinder::Volume", "external_id": id}}))

    calor("forget NAME data -t t.yaml")

    assert calor.is_settled()
    calor("down NAME")
    calor("up NAME -t t.yaml")
    assert calor.ids() == {"data": id}


def made_by_hand(world, name):
    def neutron(kind, **fields):
        return world.call("network", "POST", f"/{kind.replace('_', '-')}s", {kind: fields})[kind]["id"]

    ids = {"net": neutron("network", name=name), "group": neutron("security_group", name=name)}
    ids["subnet"] = neutron("subnet", network_id=ids["net"], cidr="10.78.0.0/24", ip_version=4)
    neutron("security_group_rule", security_group_id=ids["group"], direction="ingress", **SSH)
    ids["port"] = neutron("port", network_id=ids["net"], security_groups=[ids["group"]])
    ids["disk"] = world.call("block-storage", "POST", "/volumes", {"volume": {"size": 1}})["volume"]["id"]
    [image] = world.call("image", "GET", "/images", name="cirros")["images"]
    server = {"name": name, "flavorRef": "1", "imageRef": image["id"], "networks": [{"port": ids["port"]}]}
    ids["server"] = world.call("compute", "POST", "/servers", {"server": server})["server"]["id"]
    while (world.get(SERVERS, ids["server"])["status"], world.get(VOLUMES, ids["disk"])["status"]) != (
        "ACTIVE",
        "available",
    ):
        world.sleep(0.5)
    return ids


def by_hand(cidr="10.78.0.0/24", size=1):
    return {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr),
        "group": resource("OS::Neutron::SecurityGroup", rules=[SSH]),
        "port": resource("OS::Neutron::Port", network=ref("net"), security_groups=[ref("group")]),
        "server": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"port": ref("port")}]),
        "disk": resource("OS::Cinder::Volume", size=size),
    }


@pytest.mark.real_service
def test_objects_that_were_made_by_hand_are_imported_together_and_then_managed(world):
    stack = world.stack()
    ids = made_by_hand(world, stack.name)
    imports, template = ids | {"net": stack.name}, hot(by_hand(size=2))
    [error] = stack.errors(hot(by_hand(cidr="10.99.0.0/24")), imports=imports)
    assert 'cidr is "10.78.0.0/24", not "10.99.0.0/24"' in error
    assert "it needs the id of `net`" in stack.errors(template, imports={"subnet": ids["subnet"]})[0]

    assert stack.actions(template, imports=imports) == {"disk": "update"}
    stack.up(template, imports=imports)

    assert {address: each["physical_id"] for address, each in stack.resources().items()} == ids
    assert world.get(VOLUMES, ids["disk"])["size"] == 2 and world.get(NETWORKS, ids["net"])["name"] == stack.name
    assert stack.actions(template) == stack.actions(template, converge=True) == {}
    stack.down()
    assert world.added_objects() == [] and world.get(NETWORKS, ids["net"]) is None


def test_a_rollback_gives_an_imported_object_back_instead_of_deleting_it(world):
    id = world.call("network", "POST", "/networks", {"network": {}})["network"]["id"]
    files = {"in.yaml": hot({"net": resource("OS::Neutron::Net")})}
    resources = {"in": {"type": "in.yaml"}, "x": resource("OS::Heat::TestResource", depends_on="in", fail=True)}

    stack = world.stack().up(
        hot(resources), files=files, imports={"in/net": id}, rollback=True, expect="ROLLBACK_COMPLETE"
    )
    assert stack.resources() == {} and world.get(NETWORKS, id)

    stack.up(hot())
    stack.up(hot({"in": resources["in"]}), files=files, imports={"in/net": id})
    stack.up(None, revision=2)
    assert stack.resources() == {} and world.get(NETWORKS, id)


@pytest.mark.parametrize(
    ("imports", "complaint"),
    [
        ({"nett": "private"}, "the template has no such resource"),
        ({"new": "11111111-2222-3333-4444-555555555555"}, "the cloud has no such object"),
        ({"new": "public"}, "belongs to another project"),
        ({"new": "mine"}, "`net` has that object; move it instead"),
        ({"net": "private"}, "it has an object already"),
        ({"word": "x"}, "one object of the cloud"),
    ],
)
def test_an_import_that_makes_no_sense_is_refused_with_the_reason(world, sandbox, imports, complaint):
    resources = {"net": resource("OS::Neutron::Net", name="mine"), "word": resource("OS::Heat::RandomString")}
    stack = world.up(hot(resources))

    [error] = stack.errors(hot(resources | {"new": resource("OS::Neutron::Net")}), imports=imports)

    assert complaint in error

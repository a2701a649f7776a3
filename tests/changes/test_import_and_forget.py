import pytest

from tests.internals import NETWORKS, SERVERS, VOLUMES
from tests.preflight.plans import NET, Look, server
from tests.world import attr, hot, ref, resource

DISK = resource("OS::Cinder::Volume", size=1)
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


@pytest.mark.slow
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


@pytest.mark.slow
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
    wish = {"name": name, "flavorRef": "1", "imageRef": image["id"], "networks": [{"port": ids["port"]}]}
    ids["server"] = world.call("compute", "POST", "/servers", {"server": wish})["server"]["id"]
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
        ({"word": "x"}, "it has another value already"),
    ],
)
def test_an_import_that_makes_no_sense_is_refused_with_the_reason(world, sandbox, imports, complaint):
    resources = {"net": resource("OS::Neutron::Net", name="mine"), "word": resource("OS::Heat::RandomString")}
    stack = world.up(hot(resources))

    [error] = stack.errors(hot(resources | {"new": resource("OS::Neutron::Net")}), imports=imports)

    assert complaint in error


def external(id):
    return {"type": "OS::Cinder::Volume", "external_id": id}


@pytest.mark.parametrize("is_automatic", [True, False])
def test_a_rollback_takes_back_an_object_that_was_left_as_an_external_one(world, is_automatic):
    reader = resource("OS::Heat::RandomString", salt=ref("data"))
    template = hot({"data": DISK, "reader": reader})
    stack = world.up(template)
    ids = {address: each["physical_id"] for address, each in stack.resources().items()}
    last = resource("OS::Heat::TestResource", depends_on="reader", fail=is_automatic)

    released = hot({"data": external(ids["data"]), "reader": reader, "last": last})
    stack.up(released, forgets=["data"], rollback=True, expect=("ROLLBACK_COMPLETE", "UPDATE_COMPLETE"))
    if not is_automatic:
        stack.up(None, revision=1)

    assert {address: each["physical_id"] for address, each in stack.resources().items()} == ids
    assert stack.actions(template) == {}
    stack.down()
    assert world.added_objects() == []


def test_an_external_resource_becomes_a_managed_one_by_import(world):
    giver = world.up(hot({"data": DISK}))
    id = giver.physical_id("data")
    giver.up(hot(), forgets=["data"])
    stack = world.up(hot({"data": external(id)}))

    stack.up(hot({"data": DISK}), imports={"data": id})

    assert stack.physical_id("data") == id and stack.actions(hot({"data": DISK})) == {}
    stack.down()
    assert world.added_objects() == []


def test_forgetting_after_a_failed_replacement_keeps_the_original_too(world):
    stack = world.up(hot({"data": DISK}))
    id, failing = stack.physical_id("data"), resource("OS::Heat::TestResource", depends_on="data", fail=True)
    stack.up(
        hot({"data": resource("OS::Cinder::Volume", size=1, image="cirros"), "x": failing}), expect="UPDATE_FAILED"
    )

    stack.up(hot(), forgets=["data"])

    assert world.get(VOLUMES, id)


def test_an_object_that_is_to_stay_stops_the_deletion_of_what_it_lives_in(world):
    stack = world.up(hot(NET | {"web": server(networks=[{"subnet": ref("subnet")}])}))

    assert ("net", "subnet", "destroyed", "subnet") in Look(stack, hot(), forgets=["subnet"]).users
    assert ("subnet", "server", "blocks", "web") in Look(stack, hot(), forgets=["web"]).users
    assert Look(stack, hot(), forgets=["net", "subnet", "web"]).verdicts == []


def test_a_boot_volume_that_has_passed_to_another_stack_outlives_its_server(world):
    def booting_from(volume):
        return server(image=None, block_device_mapping_v2=[{"volume_id": volume, "delete_on_termination": True}])

    disk = resource("OS::Cinder::Volume", size=1, image="cirros")
    stack = world.up(hot({"disk": disk, "web": booting_from(ref("disk"))}))
    id = stack.physical_id("disk")
    stack.up(hot({"web": booting_from(id)}), forgets=["disk"])
    assert Look(stack).users == {("web", "volume", "detached", "disk")}

    world.up(hot({"kept": disk}), imports={"kept": id})

    assert Look(stack).users == {("web", "volume", "detached", "kept")}
    stack.down()
    assert world.get(VOLUMES, id)["status"] == "available"


def test_an_import_is_refused_for_a_difference_that_the_template_leaves_unstated(world):
    group = world.up(hot({"group": resource("OS::Neutron::SecurityGroup")})).physical_id("group")
    rule = {"security_group_id": group, "direction": "ingress", **SSH}
    id = world.call("network", "POST", "/security-group-rules", {"security_group_rule": rule})["security_group_rule"][
        "id"
    ]
    any_port = resource("OS::Neutron::SecurityGroupRule", security_group=group, protocol="tcp")

    [error] = world.stack().errors(hot({"rule": any_port}), imports={"rule": id})

    assert "port_range_min is 22, not null" in error


NIGHTS = [{"name": "nights", "start": "0 22 * * *", "duration": 3600}]
MEASURE = {"metric": "cpu", "resource_id": "x", "resource_type": "instance", "aggregation_method": "mean"}


@pytest.mark.parametrize(
    ("kind", "stated", "unstated"),
    [
        ("EventAlarm", {}, {"query": [{"field": "traits.a", "op": "eq", "value": "1", "type": "string"}]}),
        ("GnocchiResourcesAlarm", MEASURE | {"threshold": 1}, {"granularity": 600, "comparison_operator": "gt"}),
    ],
)
def test_an_alarm_keeps_what_is_not_stated_though_it_is_sent_whole(world, sandbox, kind, stated, unstated):
    def template(**more):
        return hot({"it": resource(f"OS::Aodh::{kind}", **stated, **more)})

    def alarm():
        [found] = sandbox.inventory()["alarms"]
        return found | found[f"{found['type']}_rule"]

    giver = world.up(template(description="mine", time_constraints=NIGHTS, **unstated))
    id, kept = giver.physical_id("it"), {name: alarm()[name] for name in ("description", "time_constraints", *unstated)}
    giver.down(abandon=True)
    stack = world.stack().up(template(), imports={"it": id})

    stack.up(template(severity="critical"))

    assert alarm().items() >= (kept | {"severity": "critical"}).items()
    stack.up(template(**unstated)).up(template())
    assert all(alarm().get(name) != value for name, value in unstated.items())


def test_a_refresh_leaves_the_rules_groups_and_ports_that_an_import_did_not_state(world, sandbox):
    def template(rules=None, **vm):
        group = resource("OS::Neutron::SecurityGroup", **({} if rules is None else {"rules": rules}))
        return hot({"group": group, "vm": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", **vm)})

    giver = world.up(template([SSH], security_groups=[ref("group")], networks=[{"network": "private"}] * 2))
    ids = {address: each["physical_id"] for address, each in giver.resources().items()}
    giver.down(abandon=True)
    assert world.stack().plan(template([]), imports=ids)["group"]["harm"] != "harmless"

    stack = world.stack().up(template(), imports=ids)

    assert stack.drift()["resources"] == [] and stack.actions(template(), converge=True) == {}
    stack.up(template([SSH | {"protocol": "udp"}]))
    assert [each["address"] for each in stack.drift()["resources"]] == ["group"]

"""An import finds the links between its objects, and makes what they need that exists only in calor."""

import pytest

from tests.world import attr, hot, ref, resource

PASSWORD = "c0rrect-horse"


def server(**more):
    usual = {"image": "cirros", "flavor": "m1.tiny", "user_data_format": "RAW", "networks": [{"network": "private"}]}
    return resource("OS::Nova::Server", **usual | more)


def configured():
    script = {"str_replace": {"template": "echo PW", "params": {"PW": attr("password", "value")}}}
    return {
        "password": resource("OS::Heat::RandomString"),
        "users": resource("OS::Heat::CloudConfig", cloud_config={"password": ref("password")}),
        "script": resource("OS::Heat::SoftwareConfig", config=script),
        "both": resource("OS::Heat::MultipartMime", parts=[{"config": ref("users")}, {"config": ref("script")}]),
        "vm": server(user_data=attr("both", "config"), metadata={"role": "db"}),
    }


def abandoned(world, template, *addresses, **options):
    """The ids of some of a template's objects, which no stack has any more."""
    giver = world.up(template, **options)
    ids = {address: giver.physical_id(address) for address in addresses}
    giver.down(abandon=True)
    world.sandbox.requests.clear()
    return ids


@pytest.mark.slow
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_server_is_imported_with_its_configs_and_its_password(calor, is_saved):
    calor.write("t.yaml", hot(configured(), outputs={"password": {"value": attr("password", "value")}}))
    calor("up NAME -t t.yaml")
    id = calor.ids()["vm"]
    calor("down NAME --abandon --yes")
    assert "password=VALUE" in calor(f"import NAME vm={id} -t t.yaml", expect=3).err

    if is_saved:
        shown = [calor(f"plan NAME -t t.yaml --import vm={id} --import password={PASSWORD} --out p.json")]
        shown += [(calor.folder / "p.json").read_text(), calor("up NAME --plan p.json -f json")]
    else:
        shown = [calor(f"import NAME vm={id} password={PASSWORD} -t t.yaml")]

    assert calor.ids()["vm"] == id and calor.is_settled() and calor.is_settled("-t t.yaml --refresh")
    assert calor("outputs NAME password").out == f"{PASSWORD}\n"
    assert "No changes." in calor(f"import NAME vm={id} password={PASSWORD} -t t.yaml").out
    shown += [calor(f"import NAME password={PASSWORD}2 -t t.yaml", expect=3)]
    shown += [calor(f"{command} NAME -f json") for command in ("show", "events", "history", "drift", "graph")]
    assert PASSWORD not in str(shown)


@pytest.mark.slow
def test_a_value_is_read_from_a_variable_or_a_file(calor, monkeypatch):
    strings = {name: resource("OS::Heat::RandomString") for name in "ab"}
    calor.write("t.yaml", hot(strings, outputs={name: {"value": attr(name, "value")} for name in strings}))
    calor.write("secret.txt", "\ufeff pâss=1 \r\n")
    monkeypatch.setenv("THE_SECRET", PASSWORD)
    assert "variable for `a` is missing" in calor("import NAME a=env:UNSET_SECRET -t t.yaml", expect=2).err
    assert "file for `b`: No such file" in calor("import NAME b=file:none.txt -t t.yaml", expect=2).err

    calor("import NAME a=env:THE_SECRET b=file:secret.txt -t t.yaml")

    assert [calor(f"outputs NAME {name}").out for name in "ab"] == [f"{PASSWORD}\n", " pâss=1 \n"]


def test_a_replacement_gets_the_user_data_that_the_import_made(world, sandbox):
    ids = abandoned(world, hot(configured()), "vm")
    stack = world.stack().up(hot(configured()), imports=ids | {"password": PASSWORD})
    assert sandbox.requests.writes == 0

    stack.up(hot(configured() | {"vm": server(user_data=ref("script"))}))

    [made] = sandbox.inventory()["servers"]
    assert made["OS-EXT-SRV-ATTR:user_data"] == "ZWNobyBjMHJyZWN0LWhvcnNl"  # echo c0rrect-horse


def test_configs_are_made_across_nested_stacks(world, sandbox):
    config = resource("OS::Heat::CloudConfig", cloud_config={"a": 1})
    files = {
        "config.yaml": hot({"it": config}, outputs={"id": {"value": ref("it")}}),
        "vm.yaml": hot({"vm": server(user_data={"get_param": "data"})}, parameters={"data": {"type": "string"}}),
    }
    member = resource("vm.yaml", data=attr("config", "id"))
    template = hot(
        {"config": resource("config.yaml"), "vms": resource("OS::Heat::ResourceGroup", count=2, resource_def=member)}
    )
    ids = abandoned(world, template, "vms/0/vm", "vms/1/vm", files=files)

    stack = world.stack().up(template, files=files, imports=ids)

    assert sandbox.requests.writes == 0 and stack.actions(template, files=files) == {}


def test_a_failed_import_is_rolled_back_with_what_it_made(world, sandbox):
    ids = abandoned(world, hot(configured()), "vm")
    failing = hot(configured() | {"x": resource("OS::Heat::TestResource", depends_on="vm", fail=True)})

    stack = world.stack().up(failing, imports=ids | {"password": PASSWORD}, rollback=True, expect="ROLLBACK_COMPLETE")

    assert stack.resources() == {} and sandbox.requests.writes == 0


@pytest.mark.slow
def test_an_import_does_not_wait_for_a_server_that_has_booted(calor):
    resources = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "vm": server(user_data=attr("handle", "curl_cli")),
        "booted": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=1),
    }
    calor.write("plain.yaml", hot({"vm": server()}))
    calor("up NAME -t plain.yaml")
    id = calor.ids()["vm"]
    calor("down NAME --abandon --yes")
    calor.write("t.yaml", hot(resources))

    calor(f"plan NAME -t t.yaml --import vm={id} --out p.json")
    plan = calor("up NAME --plan p.json -f json").json["plan"]

    assert plan["changes"] == [] and calor.is_settled()


def linked(weight=1):
    address = attr("port", "fixed_ips", 0, "ip_address")
    checks = {"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 2}
    objects = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.7.0.0/24"),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "group": resource("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]),
        "port": resource("OS::Neutron::Port", network=ref("net")),
        "vm": server(networks=[{"port": ref("port")}]),
        "disk": resource("OS::Cinder::Volume", size=1),
        "other": resource("OS::Cinder::Volume", size=1),
        "public": resource("OS::Neutron::FloatingIP", floating_network="public"),
        "lb": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet")),
        "pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="TCP", lb_algorithm="ROUND_ROBIN"),
    }
    links = {
        "interface": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "routes": resource(
            "OS::Neutron::ExtraRouteSet",
            router=ref("router"),
            routes=[{"destination": "10.8.0.0/24", "nexthop": address}],
        ),
        "route": resource(
            "OS::Neutron::ExtraRoute", router_id=ref("router"), destination="10.9.0.0/24", nexthop=address
        ),
        "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), remote_group=ref("group")),
        "attachment": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("disk")),
        "aws": resource("AWS::EC2::VolumeAttachment", InstanceId=ref("vm"), VolumeId=ref("other"), Device="/dev/vdc"),
        "binding": resource("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("public"), port_id=ref("port")),
        "member": resource(
            "OS::Octavia::PoolMember", pool=ref("pool"), address=address, protocol_port=80, weight=weight
        ),
        "monitor": resource("OS::Octavia::HealthMonitor", pool=ref("pool"), **checks),
    }
    return objects, links


def test_links_between_imported_objects_are_found(world, sandbox):
    objects, links = linked()
    template = hot(objects | links)
    ids, stack = abandoned(world, template, *objects), world.stack()
    assert stack.actions(hot(objects | linked(weight=2)[1]), imports=ids) == {"member": "update"}

    stack.up(template, imports=ids)

    assert sandbox.requests.writes == 0 and stack.drift()["resources"] == []
    assert stack.actions(template, converge=True) == stack.actions(template, imports=ids | {"interface": "any"}) == {}
    stack.down()
    assert world.added_objects() == []


def test_a_gateway_is_found_and_a_link_that_is_missing_is_made(world, sandbox):
    objects = {
        "router": resource("OS::Neutron::Router"),
        "vm": server(),
        "disk": resource("OS::Cinder::Volume", size=1),
    }
    gateway = {"gateway": resource("OS::Neutron::RouterGateway", router_id=ref("router"), network="public")}
    ids = abandoned(world, hot(objects | gateway), *objects)
    template = hot(objects | gateway | {"attachment": linked()[1]["attachment"]})

    assert world.stack().actions(template, imports=ids) == {"attachment": "create"}
    [error] = world.stack().errors(template, imports=ids | {"attachment": ids["disk"]})
    assert "the cloud has no such object" in error


def test_a_link_that_another_stack_has_is_not_taken(world, sandbox):
    objects = {"vm": server(), "disk": resource("OS::Cinder::Volume", size=1)}
    ids = abandoned(world, hot(objects), *objects)
    world.up(hot({"theirs": resource("OS::Cinder::VolumeAttachment", instance_uuid=ids["vm"], volume_id=ids["disk"])}))

    [error] = world.stack().errors(hot(objects | {"attachment": linked()[1]["attachment"]}), imports=ids)

    assert "`attachment` cannot be imported" in error and "as `theirs`" in error


@pytest.mark.parametrize("mistake", [{"image": "ciros"}, {"flavor": "m1.tin"}, {"key_name": "min"}])
def test_a_misspelt_name_does_not_pass_for_a_deleted_object(world, sandbox, mistake):
    ids = abandoned(world, hot({"vm": server(key_name="mine")}), "vm")

    assert "could not be found" in world.stack().errors(hot({"vm": server(**mistake)}), imports=ids)[0]


def test_a_config_takes_no_id(world, sandbox):
    [error] = world.stack().errors(hot({"it": resource("OS::Heat::CloudConfig")}), imports={"it": "x"})

    assert "an import makes it by itself" in error

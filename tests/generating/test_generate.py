import base64
import re

import pytest

from calor.sandbox import web
from tests.generating.projects import PUBLIC_KEY
from tests.world import hot, ref, resource

pytestmark = pytest.mark.slow

ODD_NAMES = [
    *("Réseau été", "no", "1.0", "~", "{get_param: x}", "get_resource", "a: b # c", 'it\'s "so"', " padded ", "網路"),
    *("line\nbreak\x85and\u2028more", "“quoted”", "2024-01-01", "0x1F", "=", "twin", "twin", "twin_2", "x" * 255, ""),
]


def props(template, type):
    return {name: each.get("properties", {}) for name, each in template["resources"].items() if each["type"] == type}


def left_out(report):
    return {each["name"] or each["id"]: each["reason"] for each in report["left_out"]}


def remarks(report):
    return {each["name"]: " ".join(each["remarks"]) for each in report["resources"] if each["remarks"]}


def assert_imports(project, writes, flags="-t t.yaml"):
    writes.clear()
    project.calor("generate --out t.yaml --import all")
    assert writes == []
    project.assert_settled("all", flags)


def test_any_name_stays_text_and_gives_a_plain_resource_name(project, log_in, writes):
    for name in ODD_NAMES:
        project.neutron.make("network", name=name)
    project.neutron.make("router", name="twin", description="yes")

    _, template = project.generate()

    networks = props(template, "OS::Neutron::Net")
    assert sorted(each.get("name", "") for each in networks.values()) == sorted(ODD_NAMES)
    assert all(re.fullmatch(r"[^\W\d]\w{0,70}", name) for name in networks)
    assert {"reseau_ete", "no_net", "net_1_0", "網路", "twin_net", "twin_net_2", "twin_2"} <= networks.keys()
    assert props(template, "OS::Neutron::Router") == {
        "twin_router": {"name": "twin", "value_specs": {"description": "yes"}}
    }
    assert_imports(project, writes)
    other = log_in("demo")
    other.calor("up copy -t t.yaml")
    names = [each["name"] for each in other.neutron.get("/networks")["networks"]]
    assert set(ODD_NAMES) - set(names) == {""}


def test_metadata_that_looks_like_a_function_stays_metadata(project, log_in, writes):
    project.volume(name="disk", metadata={"get_param": "x"})
    assert_imports(project, writes)

    other = log_in("demo")
    other.calor("up copy -t t.yaml")

    assert [each["metadata"] for each in other.cinder.get("/volumes/detail")["volumes"]] == [{"get_param": "x"}]


def test_every_page_of_every_list_is_read(project, monkeypatch):
    for number in range(5):
        _, subnet = project.network(f"n{number}", f"10.{number}.0.0/24")
        project.server(name=f"s{number}", networks=[{"port": project.port(f"p{number}", subnet)["id"]}])
        project.volume(name=f"v{number}")
        project.balancer(f"b{number}", subnet)
    whole, _ = project.generate()
    monkeypatch.setattr(web, "MAX_PAGE", 2)

    assert project.generate()[0] == whole and len(whole["resources"]) == 30


def test_a_file_is_overwritten_only_when_asked(calor, project):
    project.neutron.make("network", name="lan")
    calor.write("t.yaml", "mine")

    assert "--force" in project.calor("generate --out t.yaml --import all", expect=4).err
    assert (calor.folder / "t.yaml").read_text() == "mine" and project.calor("list -f json").json == []
    assert "Cannot write no/t.yaml" in project.calor("generate --out no/t.yaml", expect=5).err
    assert "lan" in project.generate("--force")[1]["resources"]


def test_the_built_in_sandbox_is_brought_in(calor):
    shown = calor("generate --sandbox --out t.yaml --import demo").out

    assert "with 4 resources" in shown and "OS::Neutron::SecurityGroup  default: the cloud makes" in shown
    assert calor("plan demo -t t.yaml --sandbox").out.endswith("No changes.\n")
    assert (
        "no object that a new stack could take" in calor("generate --sandbox --out u.yaml --import more", expect=4).err
    )


def test_a_stacks_objects_are_referred_to_and_its_name_is_refused(calor, project, writes):
    boot = [{"image": "cirros", "volume_size": 1}]
    held = {
        "net": resource("OS::Neutron::Net", name="lan"),
        "subnet": resource("OS::Neutron::Subnet", name="block", network=ref("net"), cidr="10.9.0.0/24"),
        "group": resource("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]),
        "vm": resource(
            "OS::Nova::Server", flavor="m1.tiny", block_device_mapping_v2=boot, networks=[{"subnet": ref("subnet")}]
        ),
        "join": resource(
            "OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=project.volume(name="mine")["id"]
        ),
        "vpc": resource("AWS::EC2::VPC"),
        "borrowed": {"type": "OS::Cinder::Volume", "external_id": project.volume(name="lent")["id"]},
        "rule": resource("OS::Neutron::SecurityGroupRule", security_group=project.group("wall")["id"]),
    }
    calor.write("inner.yaml", hot(held))
    calor.write("held.yaml", hot({"inner": {"type": "inner.yaml"}}))
    project.calor("up first -t held.yaml")
    [subnet] = project.neutron.get("/subnets?name=block")["subnets"]
    project.router("edge", subnet)
    project.server(name="extra", networks=[{"uuid": subnet["network_id"]}])

    assert "Stack first exists already" in project.calor("generate --out t.yaml --import first", expect=4).err
    report, template = project.generate()

    assert set(template["resources"]) == {"edge", "block_interface", "mine", "lent", "extra", "wall"}
    assert template["resources"]["extra"]["properties"]["networks"] == [{"network": {"get_param": "lan_network"}}]
    assert left_out(report)["lan"] == "stack first has it"
    assert_imports(project, writes)
    project.assert_settled("first", "-t held.yaml")


def test_an_administrator_gets_neither_other_projects_nor_shared_objects(project, log_in, writes):
    admin = log_in("admin")
    _, subnet = project.network("theirs", "10.9.0.0/24")
    project.balancer("theirs", subnet)
    project.server(name="theirs", networks=[{"port": project.port("theirs", subnet)["id"]}])
    project.volume(name="theirs")
    project.rule(project.group("theirs"), "icmp")
    shared = admin.neutron.make("network", name="everyones", shared=True)
    admin.neutron.make("subnet", network_id=shared["id"], cidr="10.8.0.0/24", ip_version=4)
    script = base64.b64encode(b"#!/bin/sh\necho hunter2").decode()
    admin.server(name="ours", networks=[{"uuid": shared["id"]}], user_data=script)
    admin.server(name="plain")

    report, template = admin.generate()

    assert set(template["resources"]) == {"ours", "plain"} and "theirs" not in str(report)
    assert left_out(report)["public"] == left_out(report)["everyones"] == "it is shared with other projects"
    assert remarks(report).keys() == {"ours"} and "user data" in remarks(report)["ours"]
    assert script not in str([report, template]) and "hunter2" not in str([report, template])
    assert_imports(admin, writes)


def test_a_member_follows_a_server_whose_address_a_copy_cannot_keep(project, log_in, writes):
    admin, other = log_in("admin"), log_in("demo")
    shared = admin.neutron.make("network", name="everyones", shared=True)
    subnet = admin.neutron.make("subnet", name="all", network_id=shared["id"], cidr="10.8.0.0/24", ip_version=4)
    [port] = project.ports_of(project.server(name="vm", networks=[{"uuid": shared["id"]}]))
    lb = project.balancer("lb", subnet)
    pool = project.add(lb, "/pools", "pool", loadbalancer_id=lb["id"], protocol="TCP", lb_algorithm="ROUND_ROBIN")
    project.add(
        lb, f"/pools/{pool['id']}/members", "member", address=port["fixed_ips"][0]["ip_address"], protocol_port=1
    )
    assert_imports(project, writes)

    other.calor("up copy -t t.yaml")

    [server], [pool] = other.nova.get("/servers")["servers"], other.octavia.get("/pools")["pools"]
    [member] = other.octavia.get(f"/pools/{pool['id']}/members")["members"]
    assert (
        member["address"]
        == other.ports_of(server)[0]["fixed_ips"][0]["ip_address"]
        != port["fixed_ips"][0]["ip_address"]
    )


def test_a_value_that_looks_secret_becomes_a_hidden_parameter(calor, project, writes):
    project.server(name="other", metadata={"db_pw": "hunter2", "vpn-psk": "hunter2", "encryption_key": "hunter2"})
    project.server(name="vm", metadata={"admin_pass": "hunter2", "db": "pg://app:s3cret@db/x", "passthrough": "gpu"})
    lb = project.balancer("lb", project.network("lan", "10.9.0.0/24")[1])
    listener = project.add(lb, "/listeners", "listener", loadbalancer_id=lb["id"], protocol="HTTP", protocol_port=80)
    policy = project.add(lb, "/l7policies", "l7policy", name="gate", listener_id=listener["id"], action="REJECT")
    header = {"type": "HEADER", "compare_type": "EQUAL_TO", "key": "X-Token", "value": "t0ps3cret", "invert": True}
    project.add(lb, f"/l7policies/{policy['id']}/rules", "rule", **header)

    shown = [project.calor("generate --out t.yaml"), project.generate()]
    assert_imports(project, writes, "-t t.yaml --existing")

    assert "Hidden parameters" in shown[0].out and "vm_admin_pass" in shown[0].out
    assert props(shown[1][1], "OS::Nova::Server")["vm"]["metadata"]["passthrough"] == "gpu"
    shown += [
        (calor.folder / "t.yaml").read_text(),
        *(project.calor(f"{each} all -f json") for each in ("show", "events")),
    ]
    assert not re.search("hunter2|s3cret", str(shown))


def test_servers_that_are_stopped_or_have_outlived_their_image_are_imported(project, log_in, served, writes):
    admin = log_in("admin")
    flavor = admin.nova.make("flavor", name="old", ram=512, disk=1, vcpus=1)
    project.nova.make("keypair", name="old", public_key=PUBLIC_KEY)
    image = project.image_id("a")
    project.server(name="aged", imageRef=image, flavorRef=flavor["id"], key_name="old")
    project.volume(name="aged", imageRef=image)
    project.act(stopped := project.server(name="stopped"), "os-stop")
    project.nova.settle("server", stopped, "SHUTOFF")
    broken = project.server(name="broken", networks=[{"uuid": project.network("lan", "10.9.0.0/24")[0]["id"]}])
    served.sandbox.fail_server(broken["id"])
    for reply in (
        admin.glance.delete(f"/images/{image}"),
        admin.nova.delete(f"/flavors/{flavor['id']}"),
        project.nova.delete("/os-keypairs/old"),
    ):
        assert reply.status < 300

    report, template = project.generate()

    assert set(template["resources"]) == {"lan", "lan_subnet", "aged_server", "aged_volume", "stopped"}
    assert left_out(report)["broken"] == "it is in status ERROR"
    assert all(f"Its {name} is gone" in remarks(report)["aged_server"] for name in ("image", "flavor", "key_name"))
    assert_imports(project, writes)


def test_what_no_template_can_state_is_reported_and_left_as_it_is(project, writes):
    one, two, closed = (project.group(name) for name in ("one", "two", "closed"))
    for group, remote in ((one, two), (two, one), (project.default_group(), one)):
        project.rule(group, remote=remote)
        project.rule(group, "ipip")
    for rule in closed["security_group_rules"]:
        project.neutron.delete(f"/security-group-rules/{rule['id']}")
    lb = project.balancer("lb", project.network("lan", "10.9.0.0/24")[1])
    pool = {"name": "new", "loadbalancer_id": lb["id"], "protocol": "PROXYV2", "lb_algorithm": "ROUND_ROBIN"}
    pool = project.add(lb, "/pools", "pool", **pool)
    project.add(lb, f"/pools/{pool['id']}/members", "member", name="inner", address="10.9.0.7", protocol_port=80)
    listener = {"name": "door", "loadbalancer_id": lb["id"], "protocol": "TCP", "protocol_port": 80}
    project.add(lb, "/listeners", "listener", default_pool_id=pool["id"], tags=["x"], **listener)

    report, _ = project.generate()

    assert "protocol" in left_out(report)["new"] and "belongs to" in left_out(report)["inner"]
    assert "default pool" in remarks(report)["door"] and "tags" in remarks(report)["door"]
    assert "lets all traffic out" in remarks(report)["closed"]
    assert sum("a copy lacks them" in each for each in remarks(report).values()) == 1
    assert_imports(project, writes)


def test_settings_that_are_not_the_defaults_reach_a_copy(project, log_in, writes):
    admin, other = log_in("admin"), log_in("demo")
    admin.cinder.post("/types", {"volume_type": {"name": "fast"}})
    project.cinder.post(
        f"/volumes/{project.volume(name='disk', volume_type='fast')['id']}/action",
        {"os-update_readonly_flag": {"readonly": True}},
    )
    pool = project.neutron.make("subnetpool", name="blocks", prefixes=["10.64.0.0/16"], default_prefixlen=26)
    net = project.neutron.make("network", name="lan", mtu=1300, port_security_enabled=False, description="Ours")
    project.neutron.put(f"/networks/{net['id']}/tags", {"tags": ["a", "b"]})
    four = project.neutron.make(
        "subnet",
        name="four",
        network_id=net["id"],
        subnetpool_id=pool["id"],
        ip_version=4,
        gateway_ip=None,
        enable_dhcp=False,
    )
    modes = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac", "ip_version": 6, "network_id": net["id"]}
    sixes = [project.neutron.make("subnet", name=f"six{n}", cidr=f"fd00:{n}::/64", **modes) for n in (1, 2)]
    router = project.router("edge", *sixes)
    project.join(router, port_id=project.port("side", project.network("dmz", "10.7.0.0/24")[1], "10.7.0.5")["id"])
    project.port("open", four, port_security_enabled=True, security_groups=[], admin_state_up=False)
    project.neutron.make("port", name="bare", network_id=net["id"], fixed_ips=[], device_owner="reserved")
    project.rule(project.group("strict", stateful=False), "udp", 53, direction="egress")
    project.nova.make("server_group", name="apart", policy="anti-affinity", rules={"max_server_per_host": 2})
    _, template = project.generate()
    assert_imports(project, writes)

    other.calor("up copy -t t.yaml")
    other.calor("down copy --abandon --yes")

    _, copied = other.generate("--force")
    assert {name: copied["resources"].get(name) for name in template["resources"]} == template["resources"]
    stated = {name: each["properties"] for name, each in template["resources"].items()}
    assert stated["lan"]["value_specs"] == {"mtu": 1300, "description": "Ours"} and stated["lan"]["tags"] == ["a", "b"]
    assert stated["disk"] == {"name": "disk", "size": 1, "volume_type": "fast", "read_only": True}
    assert (stated["four"]["gateway_ip"], stated["four"]["value_specs"]) == ("", {"subnetpool_id": ref("blocks")})
    assert stated["side_interface"]["port"] == ref("side") and stated["open"]["security_groups"] == []
    assert stated["bare"]["no_fixed_ips"] and len(stated["strict"]["rules"]) == 3


@pytest.mark.parametrize("served", ["minimal"], indirect=True)
def test_a_cloud_with_few_services_is_read(project, writes):
    net, subnet = project.network("lan", "10.9.0.0/24")
    project.router("edge", subnet)
    project.floating_ip(project.ports_of(project.server(name="vm", networks=[{"uuid": net["id"]}]))[0]["id"])

    assert len(project.generate()[1]["resources"]) == 6
    assert_imports(project, writes)


def test_an_excluded_object_is_left_out_with_its_parts(project):
    net, _ = project.network("lan", "10.9.0.0/24")
    server = project.server(name="vm", networks=[{"uuid": net["id"]}])

    _, template = project.generate(f"--exclude {server['id']} --exclude {net['id']}")

    assert template["resources"].keys() == {"lan_subnet"}
    assert "nothing is none" in project.calor("generate --out u.yaml --exclude nothing", expect=4).err


def test_no_template_is_written_if_a_service_fails(calor, project, served, monkeypatch):
    monkeypatch.setattr("calor.cloud.client._ATTEMPTS", 1)
    served.sandbox.faults.once("GET", "/volumes/detail", "error")

    project.calor("generate --out t.yaml", expect=5)

    assert not (calor.folder / "t.yaml").exists()


def test_nothing_is_imported_if_an_object_changes_meanwhile(project, served, writes):
    project.neutron.make("network", name="old")
    served.rewrite = lambda path, body: body if "project_id" in path else body.replace(b'"old"', b'"new"')

    assert "nothing was imported" in project.calor("generate --out t.yaml --import all", expect=4).err

    assert writes == [] and project.calor("list -f json").json == []


def test_an_import_that_was_killed_is_finished_by_the_same_command(project, monkeypatch, writes):
    project.router("edge", project.network("lan", "10.9.0.0/24")[1])

    async def die(*arguments, **options):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("calor.engine.drive._reach_target", die)
        project.calor("generate --out t.yaml --import all")
    project.calor("list")

    assert_imports(project, writes)

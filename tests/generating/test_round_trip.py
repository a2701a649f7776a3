"""A project that was built by hand becomes a stack, and its template builds the same in another project."""

import re
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from tests.contract.quota_project import ThrowAway
from tests.generating.projects import PUBLIC_KEY, Project, Served
from tests.world import REAL_CLOUD

pytestmark = pytest.mark.slow

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def build(project):
    front, front_subnet = project.network("front", "10.81.0.0/24", dns_nameservers=["10.81.0.53", "10.81.0.35"])
    pools = [{"start": "10.82.0.100", "end": "10.82.0.200"}]
    _, back_subnet = project.network("back", "10.82.0.0/24", gateway_ip="10.82.0.254", allocation_pools=pools)
    router = project.router("edge", front_subnet, back_subnet)

    web, db = project.group("web", description="Web servers"), project.group("db")
    project.rule(web, "tcp", 443, remote_ip_prefix="0.0.0.0/0", description="HTTPS")
    project.rule(web, "tcp", 9100, db)
    project.rule(db, "tcp", 5432, web)
    project.rule(db, remote=db)
    project.rule(db, "icmp")
    project.rule(project.default_group(), "tcp", 22, remote_ip_prefix="192.0.2.0/24")

    spread = project.nova.make("server_group", name="spread", policy="soft-anti-affinity")
    data, logs = project.volume(name="data", size=2, metadata={"role": "db"}), project.volume(name="logs")
    project.volume(name="spare", description="Not attached")

    # Nova makes this server's port.
    boot = {"name": "web 1", "flavorRef": "1", "imageRef": project.image_id(), "key_name": "ops", "tags": ["blue"]}
    boot |= {"networks": [{"uuid": front["id"]}], "security_groups": [{"name": "web"}], "metadata": {"tier": "no"}}
    web1 = project.nova.post("/servers", {"server": boot, "os:scheduler_hints": {"group": spread["id"]}})["server"]
    project.nova.discard_later(f"/servers/{web1['id']}")
    [web1_port] = project.ports_of(project.nova.settle("server", web1, "ACTIVE"))

    # This one has two ports that were made for it, and Nova makes its boot volume.
    both = [web["id"], project.default_group()["id"]]
    outer = project.port("db front", front_subnet, security_groups=both)
    pairs = [{"ip_address": "10.82.0.9"}]
    inner = project.port("db back", back_subnet, "10.82.0.10", security_groups=[db["id"]], allowed_address_pairs=pairs)
    root = {"source_type": "image", "uuid": project.image_id(), "destination_type": "volume", "volume_size": 1}
    database = project.server(
        name="db",
        imageRef="",
        flavorRef="2",
        block_device_mapping_v2=[root | {"boot_index": 0, "delete_on_termination": True}],
        networks=[{"port": outer["id"]}, {"port": inner["id"]}],
    )
    project.attach(database, logs)
    project.attach(database, data)
    project.route(router, "192.168.7.0/24", "10.82.0.10")

    lb = project.balancer("shop", front_subnet)
    listener = project.add(
        lb, "/listeners", "listener", name="http", loadbalancer_id=lb["id"], protocol="HTTP", protocol_port=80
    )
    settings = {"protocol": "HTTP", "lb_algorithm": "LEAST_CONNECTIONS", "session_persistence": {"type": "SOURCE_IP"}}
    pool = project.add(lb, "/pools", "pool", name="app", listener_id=listener["id"], **settings)
    for port, more in ((web1_port, {}), (inner, {"subnet_id": back_subnet["id"], "weight": 3})):
        address = port["fixed_ips"][0]["ip_address"]
        project.add(lb, f"/pools/{pool['id']}/members", "member", address=address, protocol_port=8080, **more)
    checks = {"type": "HTTP", "delay": 5, "timeout": 3, "max_retries": 2, "url_path": "/health"}
    project.add(lb, "/healthmonitors", "healthmonitor", pool_id=pool["id"], **checks)
    policy = project.add(lb, "/l7policies", "l7policy", name="no admin", listener_id=listener["id"], action="REJECT")
    project.add(
        lb, f"/l7policies/{policy['id']}/rules", "rule", type="PATH", compare_type="STARTS_WITH", value="/admin"
    )

    for port_id in (web1_port["id"], outer["id"], lb["vip_port_id"], None):
        project.floating_ip(port_id)


def objects(project):
    """Every object of a project by its kind, read without calor."""
    own = f"?project_id={project.project_id}"
    plurals = ("networks", "subnets", "routers", "security_groups", "ports", "floatingips")
    found = {each: project.neutron.get(f"/{each.replace('_', '-')}{own}")[each] for each in plurals}
    found["servers"] = project.nova.get("/servers/detail")["servers"]
    found["server_groups"] = project.nova.get("/os-server-groups")["server_groups"]
    found["volumes"] = project.cinder.get("/volumes/detail")["volumes"]
    for each in ("loadbalancers", "listeners", "pools", "healthmonitors", "l7policies"):
        found[each] = project.octavia.get(f"/{each}")[each]
    for parents, plural in (("pools", "members"), ("l7policies", "rules")):
        found[plural] = [
            one for each in found[parents] for one in project.octavia.get(f"/{parents}/{each['id']}/{plural}")[plural]
        ]
    return found


# What must be the same in a copy.
FIELDS = {
    "networks": "name",
    "subnets": "name network_id cidr gateway_ip allocation_pools dns_nameservers enable_dhcp",
    "routers": "name routes gateway",
    "security_groups": "name description",
    "security_rules": "security_group_id description direction ethertype protocol port_range_min port_range_max "
    "remote_ip_prefix remote_group_id",
    "ports": "network_id fixed_ips groups pairs device_id",
    "floatingips": "floating_network_id fixed_ip_address router_id",
    "servers": "name status image_id size key_name metadata tags interfaces",
    "server_groups": "name policy members",
    "volumes": "label size status image_id role places",
    "loadbalancers": "name provisioning_status vip_subnet_id vip_address",
    "listeners": "name loadbalancers protocol protocol_port default_pool_id",
    "pools": "name protocol lb_algorithm session_persistence",
    "members": "address protocol_port subnet_id weight",
    "healthmonitors": "pools type delay timeout max_retries url_path expected_codes",
    "l7policies": "name listener_id action position",
    "rules": "type compare_type value",
}


def ids_in(project):
    return {each["id"] for listed in objects(project).values() for each in listed}


def picture(project, before):
    """A line for each object that is not in `before`, with names in place of the project's own ids."""
    found = objects(project)
    names = {each["id"]: each.get("name") for listed in found.values() for each in listed}
    found["security_rules"] = [rule for each in found["security_groups"] for rule in each["security_group_rules"]]
    found["ports"] = [each for each in found["ports"] if re.match("compute:|network:.*interface", each["device_owner"])]
    for each in found["routers"]:
        each["gateway"] = each["external_gateway_info"]["network_id"]
    for each in found["ports"]:
        each["groups"] = sorted(names[id] for id in each["security_groups"])
        each["pairs"] = [pair["ip_address"] for pair in each["allowed_address_pairs"]]
        each["fixed_ips"] = [(one["subnet_id"], one["ip_address"]) for one in each["fixed_ips"]]
    for each in found["servers"]:
        each |= {"image_id": each["image"] and each["image"]["id"], "size": each["flavor"]["original_name"]}
        each["interfaces"] = list(each["addresses"])
    for each in found["volumes"]:
        each["image_id"], each["role"] = (
            each.get("volume_image_metadata", {}).get("image_id"),
            each["metadata"].get("role"),
        )
        each["label"] = "boot" if each["image_id"] else (each["name"], each["description"] or None)
        each["places"] = [(one["server_id"], one["device"]) for one in each["attachments"]]
    lines = (
        f"{kind}: " + ", ".join(f"{field}={each[field]}" for field in fields.split())
        for kind, fields in FIELDS.items()
        for each in found[kind]
        if each["id"] not in before
    )
    return sorted(UUID.sub(lambda id: names.get(id[0]) or id[0], line) for line in lines)


def round_trip(calor, original, other, writes):
    for project in (original, other):
        project.nova.make("keypair", name="ops", public_key=PUBLIC_KEY)
        project.default_group()
    before = ids_in(original) | ids_in(other)
    build(original)
    built = picture(original, before)

    original.calor("generate --out t.yaml --import shop")
    text = (calor.folder / "t.yaml").read_text()

    assert writes == []
    assert picture(original, before) == built
    assert not UUID.search(text) and "fa:16:3e" not in text and "203.0.113." not in text
    assert list(yaml.safe_load(text)["parameters"]) == ["public_network", "ops_keypair"]
    original.assert_settled("shop")

    other.calor("up copy -t t.yaml --yes")

    assert picture(other, before) == built
    other.assert_settled("copy")
    for project, stack in ((other, "copy"), (original, "shop")):
        project.calor(f"down {stack} --yes")
        assert {
            kind: left
            for kind, listed in objects(project).items()
            if (left := [e for e in listed if e["id"] not in before])
        } == {}


@contextmanager
def two_projects(request):
    """New ones on a real cloud. A failure inside this block shows the template."""
    with ExitStack() as undo:
        # These read clouds.yaml, which the fixture `calor` then replaces.
        clouds = [undo.enter_context(ThrowAway(REAL_CLOUD).opened()) for _ in range(2)] if REAL_CLOUD else []
        calor = request.getfixturevalue("calor")
        projects = [Project(cloud, "demo", f"project{n}", calor) for n, cloud in enumerate(clouds)]
        projects = projects or [request.getfixturevalue("log_in")(account) for account in ("alt_demo", "demo")]
        for project in projects:
            undo.callback(project.clean_up)
        try:
            yield projects
        except AssertionError as error:
            for path in calor.folder.glob("t.yaml"):
                error.add_note(f"The generated template:\n{path.read_text()}")
            raise


@pytest.mark.real_service
def test_a_project_is_imported_with_no_write_and_copied_to_another(request, writes):
    with two_projects(request) as projects:
        round_trip(request.getfixturevalue("calor"), *projects, writes)


@pytest.mark.parametrize("served", ["train", "ovn", "dvr"], indirect=True)
def test_the_same_holds_on_production_clouds(calor, log_in, writes):
    round_trip(calor, log_in("alt_demo"), log_in("demo"), writes)


def test_the_same_holds_through_a_server(calor, start, writes):
    server = start()
    cloud = Served(server.user().auth_url)
    (calor.folder / "clouds.yaml").write_text("clouds: {}")
    projects = [Project(cloud, account, account, calor, "--remote") for account in ("alt_demo", "demo")]

    round_trip(calor, *projects, writes)


@pytest.mark.real_service
@pytest.mark.skipif(not REAL_CLOUD, reason="the sandbox has no trunks")
def test_a_trunk_is_imported_and_copied(request, writes):
    with two_projects(request) as (original, other):
        parent, child = (
            original.port(name, original.network(name, f"10.8{n}.0.0/24")[1]) for n, name in enumerate("ab")
        )
        tagged = [{"port_id": child["id"], "segmentation_type": "vlan", "segmentation_id": 7}]
        original.neutron.make("trunk", name="bundle", port_id=parent["id"], sub_ports=tagged)

        original.calor("generate --out t.yaml --import shop")
        assert writes == []
        original.assert_settled("shop")
        other.calor("up copy -t t.yaml")

        [copy] = other.neutron.get("/trunks")["trunks"]
        assert (copy["name"], [each["segmentation_id"] for each in copy["sub_ports"]]) == ("bundle", [7])

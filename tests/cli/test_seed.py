"""`calor seed`, from a file and from a project."""

import json
import re
from contextlib import closing

import pytest
import yaml

from calor.sandbox import ACCOUNTS, Sandbox, web
from calor.service.seeding import seed_from_file
from tests.cli.served import ServedSandbox
from tests.cli.shell import EXAMPLES
from tests.cli.test_clouds import auth, configure
from tests.contract.client import Imitation, User
from tests.world import attr, hot, ref, resource

IMAGE, OUTSIDE, OFFICE, GROUP, TYPE = (f"aaaaaaaa-0000-4000-8000-00000000000{digit}" for digit in range(5))
MANUAL = (EXAMPLES.parent / "docs/sandbox.md").read_text()
DOCUMENTED = re.search(r"```yaml\n(images:.*?)```", MANUAL, re.DOTALL)[1]
# Every name here is one that a new sandbox has too.
NAMESAKES = {
    "images": [{"name": "cirros", "id": IMAGE}],
    "flavors": [{"name": "m1.small", "id": "1", "ram": 3000}],
    "networks": [
        {"name": "public", "id": OUTSIDE, "external": True, "subnets": [{"cidr": "198.51.100.0/24"}]},
        {"name": "private", "id": OFFICE, "subnets": [{"name": "private-subnet", "cidr": "10.7.0.0/24"}]},
    ],
    "routers": [{"name": "router1", "gateway": "public", "subnets": ["private-subnet"]}],
    "security_groups": [{"name": "default", "id": GROUP}],
    "volume_types": [{"name": "__DEFAULT__", "id": TYPE}],
    "key_pairs": ["mine"],
}


def team(image="debian-12", flavor="c2.medium", network="office", outside="ext-net", **more):
    more = {"group": "ssh-from-office", "key": "deploy", "type": "ssd", "zone": "az2", **more}
    resources = {
        "port": resource("OS::Neutron::Port", network=network, security_groups=[more["group"]]),
        "vm": resource(
            "OS::Nova::Server",
            image=image,
            flavor=flavor,
            key_name=more["key"],
            availability_zone=more["zone"],
            networks=[{"port": ref("port")}, {"network": network}],
        ),
        "ip": resource("OS::Neutron::FloatingIP", floating_network=outside, port_id=ref("port")),
        "disk": resource("OS::Cinder::Volume", size=10, volume_type=more["type"], availability_zone=more["zone"]),
    }
    values = {"inside": attr("vm", "networks", network, 0), "outside": attr("ip", "floating_ip_address")}
    return hot(resources, outputs={name: {"value": value} for name, value in values.items()})


ON_BUILT_IN = team(
    "cirros", "m1.tiny", "private", "public", group="default", key="mine", type="__DEFAULT__", zone="nova"
)


def inventory(calor):
    with closing(Sandbox(calor.folder / "state/sandbox.db")) as sandbox:
        return sandbox.inventory()


def seed(calor, content, *flags, expect=0):
    calor.write("seed.yaml", content)
    return calor("seed seed.yaml -f json", *flags, expect=expect).json


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setitem(Sandbox.__init__.__kwdefaults__, "pace", 0)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("profile", ["default", "ovn", "dvr", "minimal", "train"])
def test_a_teams_template_runs_on_the_seed_that_the_manual_shows(calor, profile):
    calor.write("t.yaml", team())
    calor("check --sandbox -t t.yaml", expect=3)

    first = seed(calor, DOCUMENTED, "--sandbox-profile", profile)
    calor("up s --sandbox -t t.yaml")

    assert (first["counts"]["images"], first["changed"]) == (2, 0)
    assert calor("outputs s inside").out.startswith("10.20.0.")
    calor("drift s --sandbox --exit-code")
    before = inventory(calor)
    assert before["servers"][0]["image"]["id"] == "0b5c7a52-6f0e-4c43-9d0a-3a1f6f1d8e11"
    assert before["servers"][0]["OS-EXT-AZ:availability_zone"] == before["volumes"][0]["availability_zone"] == "az2"
    assert calor("seed seed.yaml").out.endswith("Nothing changed.\n")
    assert inventory(calor) == before
    calor("down s --sandbox --yes")


@pytest.mark.slow
def test_names_that_the_sandbox_has_too_mean_the_seeded_objects_and_existing_stacks_keep_theirs(calor):
    calor.write("t.yaml", ON_BUILT_IN)
    calor("up old --sandbox -t t.yaml")
    outputs, before = calor("outputs old --sandbox -f json").json, inventory(calor)

    seed(calor, NAMESAKES)

    after = inventory(calor)
    assert {kind for kind in before for each in before[kind] if each not in after[kind]} == {"flavors", "volumes"}
    assert after["volumes"] == [before["volumes"][0] | {"volume_type": before["volume_types"][0]["id"]}]
    calor("plan old --sandbox -t t.yaml --refresh --exit-code")
    calor("drift old --sandbox --exit-code")
    # The old stack can grow: its port is behind the built-in router, and the address is from the seeded `public`.
    ip = resource(
        "OS::Neutron::FloatingIP", floating_network="public", port_id=attr("vm", "addresses", "private", 2, "port")
    )
    calor.write("more.yaml", ON_BUILT_IN | {"resources": ON_BUILT_IN["resources"] | {"second": ip}})
    calor("up old --sandbox -t more.yaml")
    assert calor("outputs old --sandbox -f json").json == outputs

    calor("up new --sandbox -t t.yaml")

    assert calor("outputs new inside").out.startswith("10.7.0.")
    assert calor("outputs new outside").out.startswith("198.51.100.")
    found = inventory(calor)
    assert (found["servers"][-1]["image"]["id"], found["servers"][-1]["flavor"]["ram"]) == (IMAGE, 512)
    assert {each["security_groups"][0] for each in found["ports"][-3:] if each["security_groups"]} == {GROUP}
    assert seed(calor, NAMESAKES)["changed"] == 0
    calor("down old --sandbox --yes")
    calor("down new --sandbox --yes")


def test_a_template_that_names_no_network_gets_the_seeded_one_and_the_built_in_ones_can_still_be_named(calor):
    seed(calor, DOCUMENTED)
    resources = {
        "vm": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny"),
        "ip": resource("AWS::EC2::EIP", Domain="vpc"),
        "named": resource("OS::Neutron::FloatingIP", floating_network="public"),
        "port": resource("OS::Neutron::Port", network="private"),
    }
    calor.write("t.yaml", hot(resources))

    calor("up s --sandbox -t t.yaml")

    found = inventory(calor)
    assert list(found["servers"][0]["addresses"]) == ["office"]
    assert sorted(each["floating_ip_address"][:4] for each in found["floatingips"]) == ["198.", "203."]


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    ("type", "properties", "refusal"),
    [
        ("OS::Nova::Server", {"image": "large"}, "memory is too small"),
        ("OS::Nova::Server", {"block_device_mapping_v2": [{"swap_size": 512}, {"ephemeral_size": 5}]}, None),
        ("OS::Nova::Server", {"block_device_mapping_v2": [{"swap_size": 513}]}, "Swap drive"),
        ("OS::Nova::Server", {"block_device_mapping_v2": [{"ephemeral_size": 3}] * 2}, "Ephemeral disks"),
        ("OS::Nova::Server", {"image": IMAGE}, None),
        ("OS::Nova::Server", {"image": "retired"}, "could not be found"),
        ("OS::Nova::Server", {"networks": [{"network": "lent", "fixed_ip": "10.3.0.9"}]}, "disallowed by policy"),
        ("OS::Cinder::Volume", {"size": 7, "image": "large"}, "minDisk size 8GB"),
        ("OS::Cinder::Volume", {"size": 1, "availability_zone": "az1"}, "'az1' is invalid"),
        ("OS::Neutron::Net", {"availability_zone_hints": ["az1"]}, None),
        ("OS::Neutron::Port", {"network": "lending", "fixed_ips": [{"ip_address": "10.4.0.9"}]}, None),
        ("OS::Neutron::Port", {"network": "open", "security_groups": ["default"]}, "Port security must be"),
    ],
)
def test_a_seeds_fields_decide_what_the_sandbox_accepts(calor, type, properties, refusal):
    networks = [
        {"name": "lent", "shared": True, "subnets": [{"cidr": "10.3.0.0/24"}]},
        {"name": "lending", "shared": True, "owned": True, "subnets": [{"cidr": "10.4.0.0/24"}]},
        {"name": "open", "port_security_enabled": False},
    ]
    images = [{"name": "large", "min_ram": 2048, "min_disk": 8}, {"name": "retired", "id": IMAGE, "hidden": True}]
    zones = {"availability_zones": ["az1"], "volume_zones": []}
    seed(
        calor,
        {"images": images, "flavors": [{"name": "f", "swap": 512, "ephemeral": 5}], "networks": networks, **zones},
    )
    usual = {"image": "cirros", "flavor": "f", "networks": [{"network": "private"}]} if "Server" in type else {}
    calor.write("t.yaml", hot({"it": resource(type, **usual | properties)}))

    result = calor("up s --sandbox -t t.yaml", expect={None: 0, "could not be found": 3}.get(refusal, 1))

    assert (refusal or "CREATE_COMPLETE") in result.out + result.err + calor("list -f json").out


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("images: [a]\nflavours: [b]", 2, "did you mean `flavors`"),
        ("images: [a]\nimages: [b]", 2, "given twice"),
        ("images:\n  - a\n  - {name: a, min_ram: 1}", 3, "given twice"),
        (f"images:\n  - {{id: {IMAGE}}}\n  - {{id: {IMAGE.upper()}}}", 3, "id is given twice"),
        ("images:\n\t- a", 2, "tab"),
        ("images:\n  a: {}", 1, "must be a list"),
        ("images:\n  - a\n  -", 3, "must be a text"),
        ("images:\n  - {name: b, id: 7}", 2, "UUID"),
        ("flavors:\n  - name: b\n    ram: 4G", 3, "without a unit"),
        ("flavors:\n  - {id: 9}", 2, "needs `name`"),
        ("networks:\n  - name: n\n    external: maybe", 3, "true or false"),
        ("networks:\n  - name: n\n    owned: false", 3, "external or shared"),
        ("networks:\n  - name: n\n    subnets:\n      - cidr: 10.0.0.300/24", 4, "range of addresses"),
        ("images: [b]\nnetworks:\n- name: n\n  subnets:\n  - cidr: 10.1.0.0/16\n  - cidr: 10.1.1.0/24", 6, "overlaps"),
        ("networks: [public]\nrouters:\n  - name: r\n    gateway: nowhere", 4, 'No network "nowhere"'),
        ("networks: [n]\nrouters:\n  - {name: r, gateway: n}", 3, "not an external network"),
    ],
)
def test_a_mistake_names_its_line_and_nothing_is_seeded(calor, text, line, said):
    before = inventory(calor)

    [found] = seed(calor, text, expect=3)["diagnostics"]

    assert (found["file"], found["line"]) == (str(calor.folder / "seed.yaml"), line)
    assert said in f"{found['message']} {found['hint']}"
    assert inventory(calor) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_are_read_as_they_were_typed_however_the_file_was_saved(calor, encoding):
    seed(calor, "images: [22.10, on, crème]\r\nflavors: [{name: f, id: 010}]\r\n".encode(encoding))

    found = inventory(calor)
    assert [each["name"] for each in found["images"][2:]] == ["22.10", "on", "crème"]
    assert found["flavors"][-1]["id"] == "010"


def test_an_edited_seed_changes_what_it_seeded_unless_a_stack_is_in_the_way(calor):
    seed(calor, DOCUMENTED)
    moved = DOCUMENTED.replace("10.20.", "10.21.")
    assert seed(calor, moved.replace("4096", "8192"))["added"] == 0
    calor.write("t.yaml", team() | {"resources": team()["resources"] | {"net": resource("OS::Neutron::Net", name="n")}})
    calor("up s --sandbox -t t.yaml")
    before = inventory(calor)
    assert (before["servers"][0]["flavor"]["ram"], calor("outputs s inside").out[:6]) == (8192, "10.21.")

    for text, said in [
        (DOCUMENTED, "is in use"),
        (moved.replace("name: office\n", "name: office\n    shared: true\n"), "is in use"),
        (moved.replace(", subnets: [office-v4]", ""), "floating IPs"),
        (moved.replace("gateway: ext-net", "gateway: public"), "floating IPs"),
        ("images: [new]\nnetworks: [n]", "would be ambiguous"),
    ]:
        assert said in seed(calor, text, expect=3)["diagnostics"][0]["message"]
        assert inventory(calor) == before


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("", 2, "needs a file"),
        ("s.yaml --os-cloud c", 2, "either"),
        ("s.yaml --out o.yaml", 2, "either"),
        ("--os-cloud c --out o.yaml --state-dir d", 2, "only writes"),
        ("s.yaml --remote", 2, "--state-dir"),
        ("absent.yaml", 3, "No such file"),
        ("s.yaml --state-dir real", 4, "a real cloud's stacks"),
        ("s.yaml --state-dir s.yaml", 5, "Cannot open the sandbox"),
    ],
)
def test_a_wrong_command_is_refused_and_leaves_no_sandbox(calor, line, code, said):
    calor.write("s.yaml", "")
    calor.write("real/state.db", "")

    assert said in calor(f"seed {line}", expect=code).err
    assert not list(calor.folder.rglob("sandbox.db"))


@pytest.fixture
def project(calor):
    """A cloud on loopback with a team's objects, some of another project's, and some secrets."""
    path = calor.folder / "cloud.db"
    cloud = Imitation(path, pace=0)
    stated = yaml.safe_load(DOCUMENTED)
    stated["images"] += [{"name": "retired", "id": IMAGE, "hidden": True}, "“quoted”", "two\x85lines: #", "22.10"]
    stated["networks"] += [{"id": OFFICE, "subnets": [{"cidr": "fd00::/64", "ipv6_address_mode": "slaac"}]}, "private"]
    stated["routers"] += [{"name": "second", "subnets": ["office-v4"]}]
    calor.write("stated.json", json.dumps(stated))
    seed_from_file(cloud.sandbox, calor.folder / "stated.json")
    for account, name in [("alt_demo", "foreign"), ("demo", "twin"), ("demo", "twin")]:
        for path_, kind in [("/networks", "network"), ("/security-groups", "security_group")]:
            body = {kind: {"name": name, "description": "s3cret"}}
            assert User(cloud, account).neutron.post(path_, body).status == 201
    cloud.sandbox.close()
    with closing(ServedSandbox(path=path)) as served:
        configure(calor, prod={"auth": auth(served.url, "demo")}, admin={"auth": auth(served.url, "admin")})
        yield served


def rewriting(project, ending, change):
    def rewrite(path, body):
        return json.dumps(change(json.loads(body))).encode() if path.partition("?")[0].endswith(ending) else body

    project.rewrite = rewrite


@pytest.mark.slow
def test_a_project_is_copied_page_by_page_without_a_write_and_its_file_needs_no_login(calor, project, monkeypatch):
    calor("seed --os-cloud prod --out whole.yaml")
    monkeypatch.setattr(web, "MAX_PAGE", 2)
    rewriting(project, "/images", lambda page: page | {"images": [each | {"key": "s3cret"} for each in page["images"]]})

    calor("seed --os-cloud prod --out seed.yaml")

    text = (calor.folder / "seed.yaml").read_text()
    assert text == (calor.folder / "whole.yaml").read_text()
    assert project.sandbox.requests.writes == 0
    assert not (calor.folder / "state").exists()
    assert [word for word in ("s3cret", "ssh-ed25519", ACCOUNTS["demo"].password, "foreign") if word in text] == []
    configure(calor)
    calor("seed seed.yaml")
    real, copied = project.sandbox.inventory(), inventory(calor)
    for kind, keys in {
        "images": ("id", "name", "min_disk", "os_hidden"),
        "flavors": ("id", "name", "vcpus", "ram", "disk"),
        "networks": ("id", "name", "project_id", "shared", "router:external", "subnets"),
        "subnets": ("id", "name", "cidr", "gateway_ip", "allocation_pools", "enable_dhcp", "ipv6_address_mode"),
        "routers": ("id", "name"),
        "security_groups": ("id", "name"),
        "volume_types": ("id", "name"),
        "keypairs": ("name",),
    }.items():
        theirs, ours = (
            sorted([each[key] for key in keys] for each in found[kind] if each["name"] != "foreign")
            for found in (real, copied)
        )
        assert ours == theirs
    calor.write("t.yaml", team(image=IMAGE))
    calor("up s --sandbox -t t.yaml")
    calor.write("twin.yaml", team(network="twin"))
    assert "There are 2 of that name" in calor("check --sandbox -t twin.yaml", expect=3).err


@pytest.mark.slow
def test_a_project_that_hides_its_external_subnets_is_copied_straight_into_the_sandbox(calor, project, monkeypatch):
    rewriting(
        project, "/subnets", lambda page: {"subnets": [each for each in page["subnets"] if not each["router:external"]]}
    )
    monkeypatch.setenv("OS_CLOUD", "prod")

    calor("seed --sandbox")

    assert calor("seed").out.endswith("Nothing changed.\n")
    calor.write("t.yaml", team())
    calor("up s --sandbox -t t.yaml")
    assert not project.sandbox.inventory()["servers"]


@pytest.mark.slow
def test_an_administrators_copy_leaves_out_what_belongs_to_other_projects(calor, project):
    calor("seed --os-cloud admin --out seed.yaml")

    copied = yaml.safe_load((calor.folder / "seed.yaml").read_text())
    assert [each["name"] for each in copied["networks"]] == ["ext-net"]
    assert [each["name"] for each in copied["security_groups"]] == ["default"]
    assert "routers" not in copied
    calor("seed seed.yaml")


@pytest.mark.slow
@pytest.mark.parametrize(("path", "code"), [("/os-keypairs", 0), ("/flavors/detail", 5)])
def test_a_list_that_is_forbidden_is_a_warning_unless_the_copy_needs_it(calor, project, monkeypatch, path, code):
    handle = project.sandbox.handle

    def forbidding(method, url, headers, body):
        reply = handle(method, url, headers, body)
        return type(reply)(403, reply.headers, b'{"forbidden": {"message": "Policy"}}') if path in url else reply

    monkeypatch.setattr(project.sandbox, "handle", forbidding)

    result = calor("seed --os-cloud prod --out seed.yaml", expect=code)

    assert ("may not list key pairs" if code == 0 else "Cannot list the project's flavors: Policy") in result.err
    assert (calor.folder / "seed.yaml").exists() == (code == 0)


@pytest.mark.slow
def test_a_seed_file_that_was_edited_is_overwritten_only_with_force(calor, project):
    calor("seed --os-cloud prod --out seed.yaml")
    calor("seed --os-cloud prod --out seed.yaml")
    copied = (path := calor.folder / "seed.yaml").read_text()
    path.write_text(edited := copied + "# my own note\n")

    assert "--force" in calor("seed --os-cloud prod --out seed.yaml", expect=4).err
    assert path.read_text() == edited

    calor("seed --os-cloud prod --out seed.yaml --force")
    assert path.read_text() == copied

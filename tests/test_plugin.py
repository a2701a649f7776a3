import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import pytest
import yaml

import calor.plugin
from calor.cli.commands.schema import template_schema
from calor.cli.views.plan_markdown import plan_markdown
from calor.cloud.collection import octavia
from calor.plugin import (
    IN_PLACE,
    NO_DEPENDENTS,
    ById,
    Collection,
    Counts,
    Health,
    IdOf,
    Limit,
    Limits,
    Listing,
    Prop,
    RestType,
    data_as,
    description_of,
)
from calor.service.generating import generate
from calor.service.generating.holders import Holders
from calor.service.validation import validate
from calor.template.bundle import Bundle
from calor.template.diagnostics import TemplateError
from tests.contract.quota_project import limit_sandbox
from tests.engine.drift.manual_changes import found, repair
from tests.internals import NETWORKS, PORTS, SUBNETS, Catalog, Pipeline, SourceDocument, installed
from tests.preflight.plans import Look
from tests.world import hot, ref, resource

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples/plugin"
RELEASED = ROOT / "tests/formats/plugin-0.3.0"  # the example as that release had it; never edit it


def run(folder, *arguments, expect=0):
    path = os.pathsep.join([str(folder / "site"), str(ROOT / "src")])
    environment = {**os.environ, "PYTHONPATH": path, "CALOR_HOME": str(folder / "home")}
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], env=environment, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize("plugin", [EXAMPLE, RELEASED], ids=["example", "0.3.0"])
def test_a_plugins_types_work_once_it_is_installed(tmp_path, plugin):
    up = ("calor", "up", "s", "--sandbox", "--yes", "-t", plugin / "stack.yaml")
    assert "Example::Slug" in run(tmp_path, *up, expect=3).stderr

    run(tmp_path, "pip", "install", "--quiet", "--target", tmp_path / "site", plugin)
    making = run(tmp_path, *up)
    assert ("Not checked" in making.stdout + making.stderr) == (plugin == RELEASED)
    run(tmp_path, *up, "--parameter", "title=Front Desk")

    outputs = json.loads(run(tmp_path, "calor", "outputs", "s", "--sandbox", "-f", "json").stdout)
    values = {name: each["value"] for name, each in outputs.items()}
    assert values == {"name": "front-desk", "description": "Front Desk", "packet_size": 1400}
    run(tmp_path, "calor", "down", "s", "--sandbox", "--yes")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["import missing_module", "TYPES = [str]"])
def test_a_plugin_that_cannot_be_loaded_is_named(tmp_path, source):
    (tmp_path / "site/broken-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (tmp_path / "site/broken-1.dist-info/entry_points.txt").write_text("[calor.resources]\nmine = broken:TYPES\n")
    (tmp_path / "site/broken.py").write_text(source)

    done = run(tmp_path, "calor", "check", "-t", ROOT / "examples/hello.yaml", expect=5)

    assert "plug-in mine (broken:TYPES)" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_manual_names_all_that_a_plugin_may_import():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/plugins.md").read_text()))

    assert set(calor.plugin.__all__) - named == set()


def types_in(plugin):
    return runpy.run_path(str(plugin / "calor_example.py"))["TYPES"]


def install(world, *types):
    built_in = [*map(type, installed().values()), *installed().lookups.values()]
    world.installation = replace(world.installation, catalog=Catalog([*built_in, *types]))
    world.pipeline = Pipeline(world.installation, world.cloud, "test")
    return world


@pytest.fixture
def example(world):
    return install(world, *types_in(EXAMPLE))


def network(**properties):
    return resource("Example::Network", **properties)


def by_hand(world, api, **fields):
    return world.run(api.create(world.cloud, fields))["id"]


def test_the_example_imports_only_the_plugin_module():
    imported = re.findall(r"^(?:from|import) (calor\S*)", (EXAMPLE / "calor_example.py").read_text(), re.MULTILINE)

    assert imported == ["calor.plugin"]


class Subnet(RestType):
    name, service, api = "Test::Subnet", "network", SUBNETS
    properties = {
        "network": Prop("string", "", refers="example.network", sent_as="network_id"),
        "cidr": Prop("string", "", default="10.7.0.0/24"),
        "ip_version": Prop("integer", "", default=4),
    }


def test_a_property_finds_an_object_by_a_plugins_kind_of_name(world):
    install(world, *types_in(EXAMPLE), Subnet)
    outside = by_hand(world, NETWORKS, name="outside")
    subnets = {f"in_{name}": resource(Subnet.name, network=name) for name in ("outside", "inside")}

    stack = world.up(hot(subnets | {"net": network(name="inside")}))

    parents = [world.get(SUBNETS, stack.physical_id(name))["network_id"] for name in subnets]
    assert parents == [outside, stack.physical_id("net")]
    [error] = world.stack().errors(hot({"subnet": resource(Subnet.name, network="outsid")}))
    assert "The Network (outsid) could not be found" in error


def constrained(kind):
    return hot({}, parameters={"lan": {"type": "string", "constraints": [{"custom_constraint": kind}]}})


def test_a_plugins_kind_of_name_is_a_custom_constraint(example):
    template = constrained("example.network")

    assert example.up(template, {"lan": "private"}).status == "CREATE_COMPLETE"
    [error] = example.stack().errors(template, {"lan": "nowhere"})
    assert "The Network (nowhere) could not be found" in error
    assert '"example.network"' in json.dumps(template_schema(example.installation.catalog))


@pytest.mark.parametrize("kind", ["example.network", "nova.flavr", "availability zone"])
def test_a_kind_of_name_that_nothing_brings_is_refused(world, kind):
    complaint = f'Custom constraint "{kind}" not found'
    bundle = Bundle(SourceDocument("main.yaml", constrained(kind)), {}, ())

    [error] = world.stack().errors(constrained(kind), {"lan": "private"})

    assert complaint in error
    with pytest.raises(TemplateError, match=complaint):
        validate(world.installation, bundle, frozenset(), nested=False, any_service=False)


def test_the_examples_networks_count_against_the_quota(example, sandbox):
    limit_sandbox(sandbox, network=1000)
    free = Look(example.stack(), hot({"a": network()})).quota["network"]["free"]
    limit_sandbox(sandbox, network=1000 - free + 1)

    look = Look(example.stack(), hot({"a": network(), "b": network()}))

    assert look.needs == {"network": 2}
    assert look.verdicts == [("error", "over-quota")]
    assert "not_checked" not in look.json


class OctaviaLimits(Limits):
    async def read(self, cloud, project_id, wanted=()):
        return {"balancers": Limit(1, len(await Balancer.api.list(cloud))), "connections": Limit(500)}


class Balancer(RestType):
    name, service, api = "Test::Balancer", "load-balancer", octavia("loadbalancer")
    quota = Counts("balancers", amounts={"connections": "size"}, limits=OctaviaLimits(service, "Octavia", "", ""))
    dependents = NO_DEPENDENTS
    properties = {"size": Prop("integer", "", default=60)}


def test_a_plugin_brings_the_quota_of_another_service(world):
    template = hot({"a": resource(Balancer.name), "b": resource(Balancer.name, size=300)})

    look = Look(install(world, Balancer).stack(), template)

    assert look.needs == {"connections": 360, "balancers": 2}
    [error] = look.messages("error", "over-quota")
    assert "needs 2 more of Octavia's `balancers` quota, which has 1 of 1 free" in error


def test_a_quota_that_no_type_can_read_is_reported(world):
    class Unread(Balancer):
        quota = Counts("balancers")

    look = Look(install(world, Unread).stack(), hot({"a": resource(Balancer.name)}))

    assert look.verdicts == [("warning", "quota-unread")]
    assert look.quota["balancers"]["fits"] is None


def test_a_plan_names_the_dependents_of_the_examples_network(example):
    stack = example.up(hot({"net": network()}))
    by_hand(example, SUBNETS, network_id=stack.physical_id("net"), cidr="10.7.0.0/24", ip_version=4)
    by_hand(example, PORTS, network_id=stack.physical_id("net"))

    look = Look(stack)

    assert look.users == {("net", "subnet", "destroyed", None), ("net", "port", "blocks", None)}
    assert look.verdicts == [("error", "in-use")]


def test_the_gate_spares_a_dependent_that_came_after_the_plan(example):
    stack = example.up(hot({"net": network()}))
    look = Look(stack)
    subnet = by_hand(example, SUBNETS, network_id=stack.physical_id("net"), cidr="10.7.0.0/24", ip_version=4)

    assert look.apply().state == "DELETE_FAILED"
    assert example.get(SUBNETS, subnet)


def test_the_examples_network_is_imported_by_name(example):
    id, stack = by_hand(example, NETWORKS, name="lan", mtu=1300), example.stack()
    [error] = stack.errors(hot({"net": network(name="lan", packet_size=1400)}), imports={"net": "lan"})
    assert "packet_size is 1300, not 1400" in error

    stack.up(hot({"net": network(name="lan", packet_size=1300)}), imports={"net": "lan"})

    assert stack.physical_id("net") == id
    stack.down()
    assert example.get(NETWORKS, id) is None


def test_an_importer_fills_in_a_types_notes(world):
    class Notes(TypedDict, total=False):
        first_name: str

    notes = data_as(Notes)

    async def fill_in(existing):
        notes(existing.obj)["first_name"] = (await existing.type.existing(existing.obj))["name"]

    class Remembering(types_in(EXAMPLE)[0]):
        importer = ById(fill_in)

        async def update(self, obj):
            return await self.send_once(obj, {"name": obj.props["name"], "description": notes(obj)["first_name"]})

    id = by_hand(install(world, Remembering), NETWORKS, name="old", mtu=1400)

    world.up(hot({"net": network(name="new")}), imports={"net": id})

    assert {"name": "new", "description": "old"}.items() <= world.get(NETWORKS, id).items()


def test_drift_of_the_examples_network_is_found_and_put_back(example):
    stack = example.up(hot({"net": network(name="lan")}))
    example.run(NETWORKS.update(example.cloud, stack.physical_id("net"), {"name": "odd"}))

    assert found(stack) == {"net": {"name": ("lan", "odd")}}
    assert repair(stack) == set()


def test_a_plan_says_what_a_type_leaves_unchecked(world):
    stack = install(world, *types_in(RELEASED)).stack()
    template = hot({"net": network(), "slug": resource("Example::Slug", text="a b")})

    making = Look(stack, template)
    making.apply()
    unchanged, deleting = Look(stack, template), Look(stack)

    assert making.json["not_checked"] == {"quota": ["net"], "dependents": []}
    assert "not_checked" not in unchanged.json
    assert deleting.json["not_checked"] == {"quota": [], "dependents": ["net"]}
    assert re.search(r"Not checked.*\n +quota +net\n", plan_markdown(making.json | {"cloud": "sandbox"}))
    assert re.search(r"Not checked.*\n +dependents +net\n", plan_markdown(deleting.json | {"cloud": "sandbox"}))


class Clashing(RestType):
    """It uses, for its own ends, names that the contract gained later."""

    name, service, api = "Test::Clashing", "network", NETWORKS
    properties = {"name": Prop("string", "", change=IN_PLACE), "description": Prop("string", "", change=IN_PLACE)}
    quota, dependents, importer = 1300, ["a", "b"], "customs"

    async def lookup(self, obj):
        return await NETWORKS.get(obj.cloud, obj.id)

    def parts(self):
        return [self.importer, *self.dependents]

    def request(self, obj):
        return super().request(obj) | {"mtu": self.quota, "name": "-".join(self.parts())}

    async def observe(self, obj):
        return Health.READY if await self.lookup(obj) else Health.GONE


def test_a_plugins_own_members_may_have_the_names_of_capabilities(world):
    stack, outside = install(world, Clashing).stack(), by_hand(world, NETWORKS, name="outside")
    resources = {"net": resource(Clashing.name)}

    making = Look(stack, hot(resources))
    making.apply()
    made = world.get(NETWORKS, stack.physical_id("net"))
    stack.up(hot(resources | {"other": resource(Clashing.name, name="outside")}), imports={"other": outside})
    deleting = Look(stack)

    assert (made["mtu"], made["name"]) == (1300, "customs-a-b")
    assert making.json["not_checked"] == {"quota": ["net"], "dependents": []}
    assert deleting.json["not_checked"] == {"quota": [], "dependents": ["net", "other"]}
    assert deleting.apply().state == "DELETE_COMPLETE"
    assert world.get(NETWORKS, outside) is None


class OwnNet(RestType):
    name, service, api = "OS::Neutron::Net", "network", NETWORKS
    properties = {"name": Prop("string", "", change=IN_PLACE)}


def test_a_type_that_replaces_a_built_in_one_keeps_its_checks(world):
    stack = install(world, OwnNet).stack()
    making = Look(stack, hot({"net": resource(OwnNet.name)}))
    making.apply()
    by_hand(world, PORTS, network_id=stack.physical_id("net"))
    deleting = Look(stack)
    by_hand(world, SUBNETS, network_id=stack.physical_id("net"), cidr="10.7.0.0/24", ip_version=4)

    assert making.needs == {"network": 1}
    assert deleting.users == {("net", "port", "blocks", None)}
    assert ("net", "subnet", "destroyed", None) in Look(stack).users
    assert "not_checked" not in making.json | deleting.json


def test_a_replacing_type_with_other_properties_is_not_checked(world):
    class OwnGroup(RestType):
        name, service = "OS::Neutron::SecurityGroup", "network"
        api = Collection("network", "/security-groups", "security_group", "security_groups")
        properties = {"rules": Prop("list", "", items=Prop("string", ""))}

    look = Look(install(world, OwnGroup).stack(), hot({"group": resource(OwnGroup.name, rules=["ssh"])}))

    assert look.json["not_checked"] == {"quota": ["group"], "dependents": []}


def test_the_members_of_a_group_are_listed_as_not_checked(world):
    stack = install(world, *types_in(RELEASED)).stack()
    making = Look(stack, hot({"nets": resource("OS::Heat::ResourceGroup", count=2, resource_def=network())}))
    making.apply()

    assert len(making.json["not_checked"]["quota"]) == 2
    assert Look(stack).json["not_checked"]["dependents"] == making.json["not_checked"]["quota"]


def test_every_built_in_cloud_type_declares_its_quota_and_dependents():
    undeclared = [name for name, each in installed().items() if each.service and not (each.quota and each.dependents)]

    assert undeclared == []


def test_every_kind_of_name_that_a_built_in_type_uses_can_be_looked_up():
    def kinds(prop):
        inner = [*(prop.keys or {}).values(), *filter(None, [prop.items])]
        return {prop.names_kind, *(kind for each in inner for kind in kinds(each))} if prop.implemented else set()

    used = {kind for each in installed().values() for prop in each.properties.values() for kind in kinds(prop)}

    assert "glance.image" in used
    assert used - {None} <= installed().object_kinds


class Pool(RestType):
    name, service, api = "Test::Pool", "load-balancer", octavia("pool")
    properties = {
        "name": Prop("string", ""),
        "balancer": Prop("string", "", refers="octavia.loadbalancer", sent_as="loadbalancer_id"),
        "protocol": Prop("string", "", default="TCP"),
        "method": Prop("string", "", sent_as="lb_algorithm"),
        "description": Prop("string", "", secret=True),
    }


def generated(world, *types):
    """What `calor generate` writes if no built-in type is for pools."""
    built_in = [type(each) for name, each in installed().items() if not name.startswith("OS::Octavia::Pool")]
    catalog = Catalog([*built_in, *installed().lookups.values(), *types_in(EXAMPLE), *types])
    balancer = resource("OS::Octavia::LoadBalancer", name="lb", vip_subnet="private-subnet")
    settings = {"name": "pool", "description": "x", "protocol": "TCP", "lb_algorithm": "SOURCE_IP"}
    world.up(hot({"lb": balancer, "pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), **settings)}))
    return yaml.safe_load(world.run(generate(world.cloud, catalog, Holders())).text)["resources"]


def test_generate_writes_a_plugins_objects_unless_another_type_lists_them(world, sandbox):
    resources = generated(world, Pool)

    assert resources["pool"] == resource(Pool.name, name="pool", balancer=ref("lb"), method="SOURCE_IP")
    assert resources["private"]["type"] == "OS::Neutron::Net"
    assert "Example::Network" not in [each["type"] for each in resources.values()]


def test_a_plugin_describes_its_own_objects(world, sandbox):
    async def describe(type, project):
        for pool in await project.objects(type.api):
            described = description_of(type, pool, usual={"method": "SOURCE_IP"}, skip=["name"])
            described.props["balancer"] = IdOf(pool["loadbalancers"][0]["id"], "octavia.loadbalancer")
            yield described

    class Described(Pool):
        importer = ById(listing=Listing(describe))

    assert generated(world, Described)["pool"] == resource(Pool.name, balancer=ref("lb"))

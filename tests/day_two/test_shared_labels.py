"""Metadata keys and tags that another tool added survive an update."""

import pytest

from calor.cloud.collection import IMAGES, NETWORKS, SERVERS, VOLUMES, keystone, neutron, octavia
from calor.resources.swift import storage
from tests.day_two.support import refuse_once
from tests.resources.admin import on_a_real_cloud
from tests.resources.test_glance import image, installation
from tests.safety.templates import NET, failing, server, subnet
from tests.world import hot, ref, resource

__all__ = ["installation"]

NEUTRON = {
    "networks": lambda tags: resource("OS::Neutron::Net", tags=tags),
    "subnets": lambda tags: subnet(tags=tags),
    "ports": lambda tags: resource("OS::Neutron::Port", network=ref("net"), tags=tags),
    "routers": lambda tags: resource("OS::Neutron::Router", tags=tags),
}


def check_tags(world, template, add, read):
    """`add` puts the tag "theirs" on the object of the resource `it`."""
    stack = world.up(template(None))
    world.is_meddled_with = True
    add(stack)

    for tags in (["a", "b"], ["b", "c"], None):
        assert stack.plan(template(tags))["it"]["harm"] == "harmless"
        stack.up(template(tags))
        assert sorted(read(stack)) == [*(tags or ()), "theirs"]

    assert stack.plan(template(None), converge=True)["it"]["harm"] == "overriding"
    assert read(stack.up(template(None), converge=True)) == []


@pytest.mark.real_service
@pytest.mark.parametrize("kind", NEUTRON)
def test_neutrons_tags(world, kind):
    check_tags(
        world,
        lambda tags: hot({"net": NET, "it": NEUTRON[kind](tags)}),
        lambda stack: world.call("network", "PUT", f"/{kind}/{stack.physical_id('it')}/tags/theirs"),
        lambda stack: world.get(neutron(kind), stack.physical_id("it"))["tags"],
    )


@pytest.mark.real_service
def test_a_servers_tags(world):
    check_tags(
        world,
        lambda tags: hot({"it": server(tags=tags)}),
        lambda stack: world.call("compute", "PUT", f"/servers/{stack.physical_id('it')}/tags/theirs", version="2.26"),
        lambda stack: world.get(SERVERS, stack.physical_id("it"))["tags"],
    )


@pytest.mark.real_service
def test_a_pool_members_tags(world):
    def template(tags):
        lb = resource("OS::Octavia::LoadBalancer", vip_subnet=ref("sub"))
        pool = resource("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="TCP", lb_algorithm="ROUND_ROBIN")
        member = resource("OS::Octavia::PoolMember", pool=ref("pool"), address="10.61.0.9", protocol_port=80, tags=tags)
        return hot({"net": NET, "sub": subnet(), "lb": lb, "pool": pool, "it": member})

    def path(stack):
        return f"{octavia('pool').url(stack.physical_id('pool'))}/members/{stack.physical_id('it')}"

    def add(stack):
        world.call("load-balancer", "PUT", path(stack), {"member": {"tags": ["theirs"]}})
        world.sleep(5)

    world.needs("load-balancer")
    check_tags(world, template, add, lambda stack: world.call("load-balancer", "GET", path(stack))["member"]["tags"])


@on_a_real_cloud
def test_an_images_tags(admin_world, installation):
    world = admin_world
    check_tags(
        world,
        lambda tags: hot({"it": image(f"{installation}/one", tags=tags)["resources"]["image"]}),
        lambda stack: world.call("image", "PUT", f"{IMAGES.url(stack.physical_id('it'))}/tags/theirs"),
        lambda stack: world.get(IMAGES, stack.physical_id("it"))["tags"],
    )


@on_a_real_cloud
def test_a_projects_tags(admin_world):
    world, projects = admin_world, keystone("project")
    check_tags(
        world,
        lambda tags: hot({"it": resource("OS::Keystone::Project", tags=tags)}),
        lambda stack: world.run(projects.update(world.cloud, stack.physical_id("it"), {"tags": ["theirs"]})),
        lambda stack: world.get(projects, stack.physical_id("it"))["tags"],
    )


def _pairs(metadata):
    return [{"Key": key, "Value": value} for key, value in metadata.items()]


@pytest.mark.real_service
@pytest.mark.parametrize(
    ("api", "it"),
    [
        (SERVERS, lambda metadata: server(metadata=metadata)),
        (
            SERVERS,
            lambda metadata: resource(
                "AWS::EC2::Instance",
                ImageId="cirros",
                InstanceType="m1.tiny",
                SubnetId=ref("sub"),
                Tags=_pairs(metadata),
            ),
        ),
        (VOLUMES, lambda metadata: resource("OS::Cinder::Volume", size=1, metadata=metadata)),
    ],
    ids=["server", "instance", "volume"],
)
def test_metadata(world, api, it):
    def template(metadata):
        return hot({"net": NET, "sub": subnet(), "it": it(metadata)})

    stack = world.up(template({"a": "1"}))
    world.is_meddled_with, id = True, stack.physical_id("it")
    world.call(api.service, "POST", f"{api.url(id)}/metadata", {"metadata": {"theirs": "x"}})

    for metadata in ({"a": "2", "b.c": "1"}, {"d": "1"}, {}):
        assert stack.plan(template(metadata))["it"]["harm"] == "harmless"
        stack.up(template(metadata))
        assert world.get(api, id)["metadata"] == metadata | {"theirs": "x"}


@pytest.mark.quick_cases(1)
def test_a_rollback_removes_what_the_failed_update_added_and_no_more(door, calor):
    world = calor.world
    door.up(hot({"net": resource("OS::Neutron::Net", tags=["a"])}))
    world.call("network", "PUT", f"/networks/{calor.ids()['net']}/tags/theirs")

    outcome = door.up(hot({"net": resource("OS::Neutron::Net", tags=["b"]), "bad": failing("net")}), rollback=True)

    assert (outcome.state, world.get(NETWORKS, calor.ids()["net"])["tags"]) == ("ROLLBACK_COMPLETE", ["a", "theirs"])


def test_a_key_from_an_update_that_failed_halfway_is_not_taken_for_someone_elses(world, sandbox, monkeypatch):
    stack = world.up(hot({"web": server()}))
    refuse_once(world, monkeypatch, "POST", "/servers/.*/action")
    stack.up(hot({"web": server(metadata={"half": "x"}, flavor="m1.small")}), expect="UPDATE_FAILED")
    assert world.get(SERVERS, stack.physical_id("web"))["metadata"] == {"half": "x"}

    stack.up(hot({"web": server()}))

    assert world.get(SERVERS, stack.physical_id("web"))["metadata"] == {}


def test_a_plan_lists_them_as_drift_that_stays(world):
    stack = world.up(hot({"net": resource("OS::Neutron::Net", tags=["a"])}))
    world.call("network", "PUT", f"/networks/{stack.physical_id('net')}/tags/theirs")

    [found] = stack.propose(hot({"net": resource("OS::Neutron::Net", tags=["b"])}), drift="always").plan.findings[
        "drift"
    ]

    assert "theirs" in found["properties"][0]["actual"]


def test_a_load_balancers_tags(world):
    def template(name):
        lb = resource("OS::Octavia::LoadBalancer", vip_subnet=ref("sub"), name=name)
        return hot({"net": NET, "sub": subnet(), "it": lb})

    world.needs("load-balancer")
    stack, api = world.up(template("one")), octavia("loadbalancer")
    world.run(api.update(world.cloud, stack.physical_id("it"), {"tags": ["theirs"]}))
    world.sleep(5)

    found = world.get(api, stack.up(template("two"), converge=True).physical_id("it"))

    assert (found["name"], found["tags"]) == ("two", ["theirs"])


def test_a_containers_metadata_survives_a_repair(world):
    template = hot({"box": resource("OS::Swift::Container", **{"X-Container-Meta": {"role": "x"}})})
    stack = world.up(template)
    name, headers = stack.physical_id("box"), {"X-Container-Meta-role": "y", "X-Container-Meta-theirs": "z"}
    world.run(storage.set_metadata(world.cloud, name, headers=headers))

    stack.up(template, converge=True)

    found = world.run(storage.head(world.cloud, name))
    assert (found["x-container-meta-role"], found["x-container-meta-theirs"]) == ("x", "z")

"""Flavors, host aggregates, and the quotas of Nova and Cinder."""

import pytest

from calor.cloud.collection import Collection
from calor.sandbox.compute.quotas import DEFAULTS
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import FLAVORS, installed
from tests.resources.admin import named_after, on_a_real_cloud, projects  # noqa: F401
from tests.world import attr, hot, ref, resource

AGGREGATES = Collection("compute", "/os-aggregates", "aggregate", "aggregates")


def flavor(**properties):
    values = {"ram": 64, "vcpus": 1, "is_public": False} | properties
    outputs = {"id": {"value": ref("size")}, "all": {"value": attr("size")}}
    return hot({"size": resource("OS::Nova::Flavor", **values)}, outputs=outputs)


def flavors(stack):
    return named_after(stack, FLAVORS, is_public="None")


def access(world, id):
    return [
        each["tenant_id"] for each in world.call("compute", "GET", f"/flavors/{id}/os-flavor-access")["flavor_access"]
    ]


@on_a_real_cloud
def test_a_flavor_is_made_edited_replaced_and_deleted_through_crashes(admin_world, projects):  # noqa: F811
    world, stack, (one, two) = admin_world, admin_world.stack(), projects
    name = f"{stack.name}-s"

    up_through_crashes(
        stack, flavor(name=name, ephemeral=2, swap=8, tenants=[one["name"]], extra_specs={"a": 1, "b c": "x"})
    )
    [made] = flavors(stack).values()
    assert (made["ram"], made["swap"], made["OS-FLV-EXT-DATA:ephemeral"]) == (64, 8, 2)
    assert stack.outputs() == {"id": made["id"], "all": {"is_public": False, "extra_specs": {"a": "1", "b c": "x"}}}
    assert access(world, made["id"]) == [one["id"]]
    assert world.run(installed().look_up(world.cloud, "nova.flavor", name)).ids == (made["id"],)

    world.call("compute", "POST", f"/flavors/{made['id']}/os-extra_specs", {"extra_specs": {"theirs": "y"}})
    up_through_crashes(stack, flavor(name=name, ephemeral=2, swap=8, tenants=[two["id"]], extra_specs={"a": "2"}))
    assert stack.outputs() == {"id": made["id"], "all": {"is_public": False, "extra_specs": {"a": "2", "theirs": "y"}}}
    assert access(world, made["id"]) == [two["id"]]

    for ram in (128, 256):
        up_through_crashes(stack, flavor(name=name, flavorid=stack.name, ram=ram))
        assert [(each["id"], each["ram"]) for each in flavors(stack).values()] == [(stack.name, ram)]
    assert access(world, stack.name) == [world.run(world.cloud.session()).project_id]

    down_through_crashes(stack)
    assert flavors(stack) == {}
    crash_then_down(lost := world.stack(), flavor(), "POST .*/flavors$")
    assert flavors(lost) == {}


@on_a_real_cloud
def test_an_aggregate_is_made_edited_replaced_and_deleted_through_crashes(admin_world):
    world, stack = admin_world, admin_world.stack()
    host = world.call("compute", "GET", "/os-services", binary="nova-compute")["services"][0]["host"]

    def aggregate(label, key="set", **properties):
        return hot({key: resource("OS::Nova::HostAggregate", name=f"{stack.name}-{label}", **properties)})

    def shown():
        found = named_after(stack, AGGREGATES)
        return {name: (str(each["id"]), each["hosts"], each["metadata"]) for name, each in found.items()}

    up_through_crashes(stack, aggregate("one", hosts=[host], metadata={"a": 1, "b": "x"}))
    first = stack.physical_id("set")
    assert shown() == {"one": (first, [host], {"a": "1", "b": "x"})}

    # The host is never in the zone, where it would be lost to every other test.
    up_through_crashes(stack, aggregate("two", availability_zone=stack.name, metadata={"a": "2"}))
    assert shown() == {"two": (first, [], {"a": "2", "availability_zone": stack.name})}

    [error] = stack.errors(aggregate("two"))
    assert "cannot take an aggregate's availability zone away" in error

    up_through_crashes(stack, aggregate("two", "renamed", hosts=[host]))
    assert shown() == {"two": (stack.physical_id("renamed"), [host], {})}
    assert stack.physical_id("renamed") != first
    [error] = stack.errors(aggregate("two", "renamed", hosts=[f"{host}x"]))
    assert "could not be found" in error

    down_through_crashes(stack)
    crash_then_down(world.stack(), aggregate("lost"), "POST .*/os-aggregates$")
    assert shown() == {}


@on_a_real_cloud
@pytest.mark.parametrize(
    ("type", "service", "kept", "dropped"),
    [
        ("OS::Nova::Quota", "compute", "cores", "injected_files"),
        ("OS::Cinder::Quota", "block-storage", "volumes", "backup_gigabytes"),
    ],
)
def test_a_quota_is_set_edited_moved_and_reset_through_crashes(admin_world, projects, type, service, kept, dropped):  # noqa: F811
    world, stack = admin_world, admin_world.stack()

    def quota(project, key="limits", **limits):
        return hot({key: resource(type, project=projects[project]["name"], **limits)})

    def limits():
        found = (world.call(service, "GET", f"/os-quota-sets/{each['id']}")["quota_set"] for each in projects)
        return [(each[kept], each[dropped]) for each in found]

    usual = limits()[0]
    up_through_crashes(stack, quota(0, **{kept: 3, dropped: 0}))
    assert limits() == [(3, 0), usual]

    up_through_crashes(stack, quota(0, **{kept: 4}))
    assert limits() == [(4, usual[1]), usual]

    up_through_crashes(stack, quota(0, "renamed", **{kept: 7}))
    assert limits() == [(7, usual[1]), usual]

    stack.up(quota(1, "renamed", **{kept: 7}))
    assert limits() == [usual, (7, usual[1])]

    refused = world.up(quota(1, **{kept: 2**40}), expect="CREATE_FAILED")
    refused.down()
    assert limits() == [usual, (7, usual[1])]

    down_through_crashes(stack)
    crash_then_down(world.stack(), quota(0, **{kept: 3}), "PUT .*/os-quota-sets/")
    assert limits() == [usual, usual]


@on_a_real_cloud
def test_limits_on_novas_own_networking_do_not_fail_a_stack(admin_world, projects):  # noqa: F811
    limits = dict.fromkeys(("fixed_ips", "floating_ips", "security_groups", "security_group_rules", "cores"), 5)

    stack = admin_world.up(hot({"limits": resource("OS::Nova::Quota", project=projects[0]["id"], **limits)}))

    assert admin_world.call("compute", "GET", f"/os-quota-sets/{projects[0]['id']}")["quota_set"]["cores"] == 5
    stack.down()


def test_deleting_a_quota_leaves_the_limits_that_it_does_not_state(admin_world):
    world = admin_world
    project = world.run(world.cloud.session()).project_id
    path, template = (
        f"/os-quota-sets/{project}",
        hot({"limits": resource("OS::Nova::Quota", project=project, cores=77)}),
    )

    def limits():
        found = world.call("compute", "GET", path)["quota_set"]
        return found["cores"], found["instances"]

    usual = limits()
    world.up(template).down()
    assert limits() == usual

    stack = world.up(template)
    world.call("compute", "PUT", path, {"quota_set": {"instances": 55}})
    try:
        assert limits() == (77, 55)
        stack.down()
        assert limits() == (usual[0], 55)
    finally:
        world.call("compute", "DELETE", path)


def test_a_quota_is_deleted_though_the_project_uses_more_than_the_default(admin_world, sandbox, monkeypatch):
    world = admin_world
    monkeypatch.setitem(DEFAULTS, "servers", 1)
    project = world.run(world.cloud.session()).project_id
    path = f"/os-quota-sets/{project}"
    stack = world.up(hot({"limits": resource("OS::Nova::Quota", project=project, instances=5)}))
    world.call("compute", "PUT", path, {"quota_set": {"cores": 55}})
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"allocate_network": "none"}])
    world.up(hot({"a": server, "b": server}))

    down_through_crashes(stack)

    found = world.call("compute", "GET", path)["quota_set"]
    assert (found["instances"], found["cores"]) == (1, 55)


def test_a_quota_needs_a_limit(admin_world):
    [error] = admin_world.stack().errors(hot({"limits": resource("OS::Cinder::Quota", project="demo")}))

    assert "At least one of the following properties must be specified: backup_gigabytes, backups" in error


def test_a_server_may_name_a_flavor_that_its_stack_makes(admin_world):
    server = resource("OS::Nova::Server", image="cirros", flavor="yet-to-be", networks=[{"allocate_network": "none"}])
    template = hot({"web": server, "size": resource("OS::Nova::Flavor", name="yet-to-be", ram=64, vcpus=1)})

    assert admin_world.stack().actions(template) == {"web": "create", "size": "create"}

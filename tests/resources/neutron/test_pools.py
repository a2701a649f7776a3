"""Address scopes, subnet pools and segments, and the subnets that use them."""

import random

import pytest

from calor.resources.neutron.segment import SEGMENTS
from calor.resources.neutron.subnet_pool import ADDRESS_SCOPES, SUBNET_POOLS
from tests.crashing import crash_then_down, down_through_crashes
from tests.internals import SUBNETS
from tests.resources.neutron.extensions import ON_A_REAL_CLOUD, ids, named_after, picked, survive, the_only
from tests.resources.neutron.templates import lan, neutron, renamed, roll_back, shown, up
from tests.world import attr, hot, ref

pytestmark = ON_A_REAL_CLOUD

LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")


def pool(*prefixes, **properties):
    return neutron("SubnetPool", prefixes=list(prefixes or ["10.72.0.0/20"]), **properties)


def test_a_scope_and_its_pool_are_made_changed_replaced_and_deleted_though_replies_are_lost(world):
    stack, scoped = world.stack(), {"address_scope": ref("scope")}
    bounds = {"min_prefixlen": 22, "default_prefixlen": 26, "max_prefixlen": 28, "default_quota": 512}
    resources = {"scope": neutron("AddressScope"), "pool": pool(**scoped, **bounds, tags=["a"])}
    cut = {"net": neutron("Net"), "subnet": neutron("Subnet", network=ref("net"), subnetpool=ref("pool"))}

    survive(stack, resources)
    up(stack, resources | cut, outputs={"cidr": {"value": attr("subnet", "cidr")}})
    first = ids(stack, "scope", "pool")
    assert the_only(stack, ADDRESS_SCOPES, "scope")["ip_version"] == 4
    found = the_only(stack, SUBNET_POOLS, "pool")
    assert picked(found, *LENGTHS, "default_quota", "tags") == ["22", "26", "28", 512, ["a"]]
    assert (found["address_scope_id"], stack.outputs()) == (first[0], {"cidr": "10.72.0.0/26"})
    assert stack.actions(hot(resources | cut), converge=True) == {}
    assert "superset" in stack.errors(hot(resources | {"pool": pool("10.72.0.0/21", **scoped, **bounds)}))[0]

    grown = pool("10.72.0.0/19", "10.73.0.0/24", **scoped, min_prefixlen=24)
    resources = {"scope": neutron("AddressScope", name=f"{stack.name}-scope"), "pool": grown}
    survive(stack, resources)
    assert ids(stack, "scope", "pool") == first
    assert the_only(stack, ADDRESS_SCOPES, "scope")["name"] == f"{stack.name}-scope"
    found = the_only(stack, SUBNET_POOLS, "pool")
    assert picked(found, *LENGTHS, "default_quota", "tags") == ["24", "24", "32", 0, []]
    assert sorted(found["prefixes"]) == ["10.72.0.0/19", "10.73.0.0/24"]

    # The pool's successor has the same blocks in the same scope, and a rollback gives them back.
    roll_back(stack, renamed(resources, "pool", "heir"))
    assert picked(the_only(stack, SUBNET_POOLS, "pool"), "address_scope_id", "id") == first
    survive(stack, renamed(resources, "pool", "heir"))
    assert the_only(stack, SUBNET_POOLS, "heir")["address_scope_id"] == first[0]

    survive(stack, {"scope": neutron("AddressScope", ip_version=6), "heir": pool("10.72.0.0/19", "10.73.0.0/24")})
    assert the_only(stack, ADDRESS_SCOPES, "scope")["ip_version"] == 6
    assert the_only(stack, SUBNET_POOLS, "heir")["address_scope_id"] is None

    down_through_crashes(stack)
    assert named_after(stack, ADDRESS_SCOPES) == named_after(stack, SUBNET_POOLS) == []


def test_an_administrator_shares_a_scope_for_good_and_hands_on_the_default_pool(admin_world, world):
    project = world.run(world.cloud.session()).project_id
    resources = {
        "scope": neutron("AddressScope", tenant_id=project),
        "pool": pool("fd72::/48", is_default=True, tenant_id=project),
    }
    stack = survive(admin_world.stack(), resources)
    first = the_only(stack, SUBNET_POOLS, "pool")
    assert first["project_id"] == the_only(stack, ADDRESS_SCOPES, "scope")["project_id"] == project

    shared = {
        "scope": neutron("AddressScope", tenant_id=project, shared=True),
        "pool": pool("fd72::/56", is_default=True, shared=True),
    }
    up(stack, shared)

    found = the_only(stack, SUBNET_POOLS, "pool")
    assert found["id"] != first["id"]
    assert picked(found, "is_default", "shared") == [True, True]
    assert the_only(stack, ADDRESS_SCOPES, "scope")["shared"]
    assert "cannot change shared" in stack.errors(hot(shared | {"scope": resources["scope"]}))[0]


def test_a_segment_carries_a_subnet_and_gives_way_to_a_successor_though_replies_are_lost(admin_world):
    stack, number = admin_world.stack(), random.randrange(72000, 79000)

    def routed(number, **properties):
        segment = neutron("Segment", network=ref("net"), network_type="vxlan", segmentation_id=number, **properties)
        return {"segment": segment, **lan(segment=ref("segment"))}

    survive(stack, routed(number, description="rack 1"))
    first = the_only(stack, SEGMENTS, "segment")
    assert picked(first, "segmentation_id", "description") == [number, "rack 1"]
    assert shown(stack, SUBNETS, "subnet")["segment_id"] == first["id"]

    resources = routed(number, name=f"{stack.name}-rack")
    survive(stack, resources, outputs={"last": {"value": attr("net", "segments", 1, "id")}})
    found = the_only(stack, SEGMENTS, "segment")
    assert picked(found, "id", "name", "description") == [first["id"], f"{stack.name}-rack", ""]
    assert stack.outputs() == {"last": first["id"]}
    assert "cannot change segment" in stack.errors(hot(routed(number + 1)))[0]

    survive(stack, renamed(renamed(resources, "segment", "heir"), "subnet", "block"))
    assert the_only(stack, SEGMENTS, "heir")["segmentation_id"] == number
    assert shown(stack, SUBNETS, "block")["segment_id"] == stack.physical_id("heir") != first["id"]

    down_through_crashes(stack)
    assert named_after(stack, SEGMENTS) == []


@pytest.mark.parametrize(
    ("collection", "resources"),
    [
        (ADDRESS_SCOPES, {"it": neutron("AddressScope")}),
        (SUBNET_POOLS, {"it": pool()}),
    ],
    ids=["scope", "pool"],
)
def test_what_was_made_just_before_a_crash_goes_with_its_stack(world, collection, resources):
    stack = world.stack()

    crash_then_down(stack, hot(resources), f"POST .*{collection.path}$")

    assert named_after(stack, collection) == []


def test_a_segment_made_just_before_a_crash_leaves_the_network_that_outlives_it(admin_world):
    network, stack = up(admin_world.stack(), {"net": neutron("Net")}).physical_id("net"), admin_world.stack()

    crash_then_down(stack, hot({"it": neutron("Segment", network=network, network_type="vxlan")}), "POST .*/segments$")

    assert [each["name"] for each in admin_world.list(SEGMENTS, network_id=network)] == [None]


def test_a_segment_with_no_subnet_is_replaced_for_a_new_number(admin_world):
    stack, number = admin_world.stack(), random.randrange(72000, 79000)

    def numbered(number):
        segment = neutron("Segment", network=ref("net"), network_type="vxlan", segmentation_id=number)
        return {"net": neutron("Net"), "segment": segment}

    first = up(stack, numbered(number)).physical_id("segment")
    survive(stack, numbered(number + 1))

    assert the_only(stack, SEGMENTS, "segment")["segmentation_id"] == number + 1
    assert stack.physical_id("segment") != first

"""What a member can read of a project's quotas, what counts against them, and what they refuse."""

import contextlib
import os
from functools import partial

import pytest

from tests.contract.client import Imitation, User
from tests.contract.quota_project import ThrowAway, limit_sandbox


@pytest.fixture
def member():
    """With `limit(NAME=NUMBER)`, which an administrator carries out."""
    with contextlib.ExitStack() as undo:
        if name := os.environ.get("CALOR_TEST_CLOUD"):
            cloud = undo.enter_context(ThrowAway(name).opened())
            limit = cloud.limit
        else:
            cloud = Imitation(seed=1)
            undo.callback(cloud.sandbox.close)
            limit = partial(limit_sandbox, cloud.sandbox)
        user = User(cloud, "demo")
        user.limit = limit
        yield user
        for cleanup in reversed(user.cleanups):
            cleanup()


def nova(user, name):
    return user.nova.get(f"/os-quota-sets/{user.project_id}/detail")["quota_set"][name]


def neutron(user, name):
    return user.neutron.get(f"/quotas/{user.project_id}/details")["quota"][name]


def cinder(user, name):
    return user.cinder.get(f"/os-quota-sets/{user.project_id}?usage=true")["quota_set"][name]


def test_a_server_counts_its_flavor_and_a_resize_asks_only_for_the_difference(member):
    small, large = (member.nova.get(f"/flavors/{id}")["flavor"] for id in "12")
    member.limit(instances=1, ram=large["ram"] - 1)
    server = member.server()
    assert nova(member, "instances") == {"limit": 1, "in_use": 1, "reserved": 0}
    assert (nova(member, "cores")["in_use"], nova(member, "ram")["in_use"]) == (small["vcpus"], small["ram"])
    assert member.attempt_server().status == 403
    assert member.act(server, "resize", {"flavorRef": "2"}).status == 403
    member.limit(ram=large["ram"])
    assert member.act(server, "resize", {"flavorRef": "2"}).status == 202
    member.nova.settle("server", server, "VERIFY_RESIZE")


def test_key_pairs_are_limited_but_never_shown_as_used(member):
    member.limit(key_pairs=len(member.nova.get("/os-keypairs")["keypairs"]) + 1, server_groups=1)
    member.nova.make("keypair", name="one")
    member.nova.make("server_group", name="one", policy="affinity")
    assert (nova(member, "key_pairs")["in_use"], nova(member, "server_groups")["in_use"]) == (0, 1)
    assert member.nova.attempt("keypair", name="two").status == 403
    assert member.nova.attempt("server_group", name="two", policy="affinity").status == 403


def test_a_router_interface_counts_as_a_port_but_is_never_refused_and_outward_ports_do_not_count(member):
    subnet, used = member.subnet(), neutron(member, "port")["used"]
    member.limit(port=used)
    router = member.neutron.make("router", external_gateway_info={"network_id": member.public_id()})
    member.neutron.make("floatingip", floating_network_id=member.public_id())
    assert neutron(member, "port") == {"limit": used, "used": used, "reserved": 0}
    assert member.neutron.attempt("port", network_id=subnet["network_id"]).error == (409, "OverQuota")
    assert member.attempt_server(networks=[{"uuid": subnet["network_id"]}]).status == 403
    assert member.join(router, subnet_id=subnet["id"]).status == 200
    assert neutron(member, "port")["used"] == used + 1


def test_a_security_group_needs_room_for_its_two_egress_rules_beside_the_four_of_the_default_group(member):
    member.subnet()
    assert (neutron(member, "security_group")["used"], neutron(member, "security_group_rule")["used"]) == (1, 4)
    member.limit(security_group_rule=5)
    assert member.neutron.attempt("security_group", name="one").status == 409
    member.limit(security_group_rule=6)
    member.neutron.make("security_group", name="one")
    assert neutron(member, "security_group_rule")["used"] == 6


def test_volumes_and_snapshots_count_for_their_type_too_and_growing_asks_for_the_difference(member):
    kind = member.cinder.get("/types/default")["volume_type"]["name"]
    member.limit(**{f"volumes_{kind}": 1, f"gigabytes_{kind}": 3})
    volume = member.volume()
    assert member.cinder.attempt("volume", size=1).error == (413, "overLimit")
    grow = partial(member.cinder.post, f"/volumes/{volume['id']}/action")
    member.cinder.settle("snapshot", member.cinder.make("snapshot", volume_id=volume["id"]), "available")
    assert grow({"os-extend": {"new_size": 3}}).status == 413
    assert grow({"os-extend": {"new_size": 2}}).status == 202
    member.cinder.settle("volume", volume, "available")
    member.until(lambda: cinder(member, "gigabytes")["in_use"] == 3)
    assert [cinder(member, f"{name}_{kind}")["in_use"] for name in ("volumes", "snapshots", "gigabytes")] == [1, 1, 3]
    assert cinder(member, "backup_gigabytes")["in_use"] == 0

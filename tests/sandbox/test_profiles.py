"""Choosing a profile, and what each does that the contract tests cannot ask of a real cloud."""

import contextlib
from collections import Counter

import pytest

from calor.sandbox import PROFILES, Sandbox, profile_named
from tests.contract.client import Imitation, User


@pytest.fixture
def user():
    """Logs in to a new sandbox with a profile."""
    with contextlib.ExitStack() as opened:

        def log_in(profile):
            cloud = Imitation(seed=1, profile=profile)
            opened.callback(cloud.sandbox.close)
            return User(cloud, "demo")

        yield log_in


def test_profiles_combine_unless_they_contradict_each_other():
    both = profile_named("train, minimal")

    assert (both.compute_version, both.has_backups) == (79, False)
    assert both.missing_extensions >= {"qos", "stateful-security-group"}
    with pytest.raises(ValueError, match="at once"):
        profile_named("ovn,dvr")
    with pytest.raises(ValueError, match="no profile 'trian'; it has default, train"):
        profile_named("trian")


def test_a_file_keeps_its_profile_until_it_is_given_another(tmp_path):
    def opened(profile=None):
        with contextlib.closing(Sandbox(tmp_path / "cloud.db", profile=profile)) as sandbox:
            return sandbox.profile

    assert [opened("ovn"), opened(), opened("default"), opened()] == [PROFILES["ovn"]] * 2 + [
        profile_named("default")
    ] * 2


def test_a_new_sandbox_has_the_same_networks_under_every_profile():
    def networks(profile):
        with contextlib.closing(Sandbox(profile=profile)) as sandbox:
            return tuple(each["id"] for each in sandbox.inventory()["networks"])

    assert len({networks(name) for name in ("default", *PROFILES)}) == 1


def test_train_refuses_newer_microversions_and_fields(user):
    demo = user("train")

    assert [demo.nova.get("/flavors", version=each).status for each in ("2.79", "2.80")] == [200, 406]
    assert [demo.cinder.get("/volumes", version=each).status for each in ("3.59", "3.60")] == [200, 406]
    assert "Unrecognized attribute(s) 'stateful'" in demo.neutron.attempt("security_group", stateful=True).message


def test_a_minimal_cloud_lacks_services_fields_and_urls(user):
    demo = user("minimal")

    assert demo.endpoints.keys() == {"identity", "image", "network", "block-storage", "compute"}
    assert "port_security_enabled" not in demo.neutron.make("network")
    assert demo.neutron.attempt("network", dns_domain="a.test.").status == 400
    assert demo.neutron.get("/qos/policies").error == (404, "HTTPNotFound")
    assert demo.neutron.get("/extensions/qos").status == 404
    assert demo.cinder.attempt("backup", volume_id=demo.volume()["id"]).status == 503


@pytest.mark.parametrize(("profile", "owner"), [("ovn", "network:distributed"), ("dvr", "network:dhcp")])
def test_the_back_ends_port_takes_the_first_address_and_holds_nothing_up(user, profile, owner):
    demo = user(profile)
    subnet = demo.subnet()
    listing = f"/ports?network_id={subnet['network_id']}"

    [port] = demo.neutron.get(listing)["ports"]
    assert (port["device_owner"], port["fixed_ips"][0]["ip_address"]) == (owner, "10.77.0.2")
    demo.neutron.change("subnet", subnet, enable_dhcp=False)
    assert not any(each["fixed_ips"] for each in demo.neutron.get(listing)["ports"])
    demo.neutron.change("subnet", subnet, enable_dhcp=True)
    assert demo.neutron.delete(f"/networks/{subnet['network_id']}").status == 204
    assert demo.neutron.get(listing)["ports"] == []


def test_a_distributed_router_has_a_snat_port_in_each_subnet_while_it_has_a_gateway(user):
    demo = user("dvr")
    router, subnet = demo.neutron.make("router"), demo.subnet()
    demo.join(router, subnet_id=subnet["id"])

    def count():
        return len(demo.neutron.get(f"/ports?device_id={router['id']}&network_id={subnet['network_id']}")["ports"])

    for gateway, expected in (({"network_id": demo.public_id()}, 2), ({}, 1)):
        demo.neutron.change("router", router, external_gateway_info=gateway)
        assert count() == expected


def test_a_slow_cloud_builds_slowly_and_migrates_each_server(user):
    demo = user("slow")
    began, server, seen = demo.cloud.now(), demo.server(), set()
    assert demo.cloud.now() - began >= 6

    for _ in range(100):
        demo.cloud.time += 25
        seen.add(demo.nova.show("server", server)["status"])

    assert (seen, demo.nova.show("server", server)["status"]) == ({"ACTIVE", "MIGRATING"}, "ACTIVE")


def test_a_gateway_redirects_and_has_pages_of_its_own(user):
    demo = user("gateway")
    sandbox, headers = demo.cloud.sandbox, {"X-Auth-Token": demo.token}

    moved = sandbox.handle("GET", f"{demo.nova.url}/flavors/1", headers, b"")
    replies = [sandbox.handle("GET", moved.headers["location"], headers, b"") for _ in range(1000)]

    assert moved.status == 301
    assert Counter(each.status for each in replies).keys() == {200, 404, 502, 503}
    assert all(
        b"nginx" in each.body and "x-openstack-request-id" not in each.headers for each in replies if each.status > 200
    )
    sandbox.faults.once("POST", "/networks", "lost_reply")
    assert demo.neutron.post("/networks", {"network": {"name": "lost"}}).status == 504
    assert len(demo.neutron.get("/networks?name=lost")["networks"]) == 1

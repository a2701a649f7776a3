"""What tests can change about the compute hosts, which a real cloud's operator would configure."""

import pytest

from tests.contract.client import User
from tests.contract.test_server_states import attempt_in, detach, disks


@pytest.mark.parametrize(("policy", "hosts_used"), [("anti-affinity", 3), ("soft-anti-affinity", 3), ("affinity", 1)])
def test_a_group_uses_further_hosts_as_its_policy_says(cloud, demo, policy, hosts_used):
    cloud.sandbox.set_hosts(3)
    group = demo.nova.make("server_group", name="group", policy=policy)
    servers = [attempt_in(demo, group) for _ in range(3)]
    assert len({demo.nova.settle("server", each, "ACTIVE")["hostId"] for each in servers}) == hosts_used
    demo.nova.settle("server", attempt_in(demo, group), "ERROR" if policy == "anti-affinity" else "ACTIVE")


def test_a_server_can_stay_shelved_on_its_host_until_an_administrator_offloads_it(cloud, demo):
    cloud.sandbox.set_offloading(False)
    first, second = demo.volume(), demo.volume()
    server = demo.server(block_device_mapping_v2=disks(demo, first, second))
    demo.act(server, "shelve")
    assert demo.nova.settle("server", server, "SHELVED")["hostId"] == server["hostId"]
    assert detach(demo, server, first, "2.19").status == 409
    assert detach(demo, server, first, "2.20").status == 202
    demo.cinder.settle("volume", first, "available")
    assert demo.cinder.show("volume", second)["status"] == "in-use"
    assert User(cloud, "admin").act(server, "shelveOffload").status == 202
    demo.nova.settle("server", server, "SHELVED_OFFLOADED")
    assert demo.cinder.show("volume", second)["status"] == "reserved"


def test_a_running_server_can_be_made_to_fail(cloud, demo):
    volume = demo.volume()
    server = demo.server(networks="auto", block_device_mapping_v2=disks(demo, volume))
    cloud.sandbox.fail_server(server["id"], "The disk is full.")
    shown = demo.nova.show("server", server)
    assert (shown["status"], shown["fault"]["message"]) == ("ERROR", "The disk is full.")
    assert shown["addresses"] == server["addresses"]
    assert detach(demo, server, volume).status == 409
    with pytest.raises(LookupError):
        cloud.sandbox.fail_server("nothing")

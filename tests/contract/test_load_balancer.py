from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.contract.client import NOWHERE

pytestmark = pytest.mark.real_service


class Balancer:
    """A load balancer on a subnet of its own. `send` waits its turn, and then until the change is over."""

    def __init__(self, user):
        self.user, self.api, self.subnet = user, user.service("load-balancer", "/v2/lbaas"), user.subnet()
        self.first = self.api.post("/loadbalancers", {"loadbalancer": {"vip_subnet_id": self.subnet["id"]}})
        self.id = self.first["loadbalancer"]["id"]
        self.path = f"/loadbalancers/{self.id}"
        user.cleanups.append(self.delete)
        self.settle()

    def settle(self):
        self.user.until(lambda: not self.show()["provisioning_status"].startswith("PENDING"))
        assert self.show()["provisioning_status"] == "ACTIVE"

    def show(self):
        return self.api.get(self.path)["loadbalancer"]

    def send(self, method, path, kind=None, **fields):
        reply = self.api.request(method, path, kind and {kind: fields})
        self.settle()
        return reply

    def listener(self, protocol="HTTP", **fields):
        fields = {"loadbalancer_id": self.id, "protocol": protocol, "protocol_port": 80, **fields}
        return self.send("POST", "/listeners", "listener", **fields)

    def pool(self, protocol="HTTP", **fields):
        return self.send("POST", "/pools", "pool", protocol=protocol, lb_algorithm="ROUND_ROBIN", **fields)

    def delete(self):
        self.user.until(lambda: self.api.delete(f"{self.path}?cascade=true").status == 404)


@pytest.fixture
def lb(demo):
    return Balancer(demo)


def fault(reply):
    return reply.status, reply.body["faultstring"]


def test_a_load_balancer_holds_a_port_until_it_has_gone(demo, stranger, lb):
    shown = lb.show()
    port = demo.neutron.get(f"/ports/{shown['vip_port_id']}")["port"]
    assert (lb.first.status, lb.first["loadbalancer"]["provisioning_status"]) == (201, "PENDING_CREATE")
    assert (port["device_owner"], port["fixed_ips"][0]["ip_address"]) == ("Octavia", shown["vip_address"])
    assert (shown["name"], shown["description"], shown["provider"], shown["pools"]) == ("", "", "amphora", [])
    assert demo.neutron.delete(f"/subnets/{lb.subnet['id']}").error == (409, "SubnetInUse")
    assert stranger.service("load-balancer", "/v2/lbaas").get(lb.path).status == 403
    assert fault(lb.api.get(f"/loadbalancers/{NOWHERE}")) == (404, f"Load Balancer {NOWHERE} not found.")
    assert lb.api.get("/loadbalancers?colour=red").status == 400
    assert lb.api.put(lb.path, {"loadbalancer": {"vip_address": "10.77.0.9"}}).status == 400

    lb.listener()
    assert fault(lb.api.delete(lb.path)) == (
        400,
        f"Validation failure: Cannot delete Load Balancer {lb.id} - it has children",
    )
    lb.delete()
    assert demo.neutron.get(f"/ports/{port['id']}").status == 404


def test_a_load_balancer_that_is_changing_names_what_is_in_the_way(lb):
    pool = lb.pool(loadbalancer_id=lb.id)["pool"]["id"]
    member = lb.send("POST", f"/pools/{pool}/members", "member", address="10.77.0.9", protocol_port=80)["member"]["id"]

    def refusal(path, kind):
        lb.settle()
        with ThreadPoolExecutor() as threads:
            replies = list(threads.map(lambda name: lb.api.put(path, {kind: {"name": name}}), "abcd"))
        return fault(next(reply for reply in replies if reply.status != 200))

    assert refusal(lb.path, "loadbalancer") == (409, f"Invalid state PENDING_UPDATE of loadbalancer resource {lb.id}")
    assert refusal(f"/pools/{pool}", "pool") == (409, f"Load Balancer {lb.id} is immutable and cannot be updated.")
    assert refusal(f"/pools/{pool}/members/{member}", "member") in [
        (409, f"{holder} is immutable and cannot be updated.") for holder in (f"Pool {pool}", f"Load Balancer {lb.id}")
    ]


def test_ports_default_pools_members_and_monitors_are_not_shared(lb):
    listener = lb.listener()["listener"]["id"]
    assert lb.listener("TCP").status == 409
    assert lb.listener("UDP").status == 201
    assert lb.pool("TCP", listener_id=listener).status == 400
    pool = lb.pool(listener_id=listener)["pool"]["id"]
    assert fault(lb.pool(listener_id=listener)) == (409, "This listener already has a default pool")
    member = {"address": "10.77.0.9", "protocol_port": 80}
    assert [lb.send("POST", f"/pools/{pool}/members", "member", **member).status for _ in range(2)] == [201, 409]
    monitor = {"pool_id": pool, "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 2}
    assert lb.send("POST", "/healthmonitors", "healthmonitor", **monitor, url_path="/").status == 400
    assert [lb.send("POST", "/healthmonitors", "healthmonitor", **monitor).status for _ in range(2)] == [201, 409]

    monitor_id = lb.api.get(f"/pools/{pool}")["pool"]["healthmonitor_id"]
    assert lb.send("DELETE", f"/pools/{pool}").status == 204
    assert lb.api.get(f"/healthmonitors/{monitor_id}").status == lb.api.get(f"/pools/{pool}/members").status == 404
    assert lb.api.get(f"/listeners/{listener}")["listener"]["default_pool_id"] is None


def test_policies_are_numbered_without_gaps_and_go_with_their_listener_but_its_pool_stays(lb):
    listener = lb.listener()["listener"]["id"]
    pool = lb.pool(listener_id=listener)["pool"]["id"]
    policies = [
        lb.send("POST", "/l7policies", "l7policy", listener_id=listener, **fields)["l7policy"]["id"]
        for fields in (
            {"action": "REJECT", "position": 5},
            {"action": "REDIRECT_TO_POOL", "redirect_pool_id": pool, "position": 1},
        )
    ]
    assert [lb.api.get(f"/l7policies/{id}")["l7policy"]["position"] for id in policies] == [2, 1]
    assert fault(lb.send("DELETE", f"/pools/{pool}")) == (409, f"Pool {pool} is in use by L7 policy {policies[1]}")

    assert lb.send("DELETE", f"/listeners/{listener}").status == 204
    assert lb.api.get(f"/l7policies/{policies[0]}").status == 404
    assert lb.api.get(f"/pools/{pool}")["pool"]["listeners"] == []

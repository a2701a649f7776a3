"""The load balancer's own instance, with HAProxy. Web servers in this process stand in for its members."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from tests.api.served import until
from tests.guests.guest import LOOPBACK, template

ADDRESSES = [f"10.0.0.{number}" for number in range(200, 205)]


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.address.encode()
        self.send_response(503 if self.path == "/health" and not self.server.is_healthy else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Asked-For", self.headers.get("X-Forwarded-For", ""))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message):
        pass


@pytest.fixture
def members(api):
    """A web server for each address that the subnet can give out, since QEMU must know its routes when it starts."""
    subnet = api.sdk.network.find_subnet("private-subnet")
    pools = subnet.allocation_pools
    api.sdk.network.update_subnet(subnet.id, allocation_pools=[{"start": ADDRESSES[0], "end": ADDRESSES[-1]}])
    servers = {address: ThreadingHTTPServer((LOOPBACK, 0), Answer) for address in ADDRESSES}
    for address, server in servers.items():
        server.address, server.is_healthy = address, True
        threading.Thread(target=server.serve_forever, daemon=True).start()
    yield servers
    for server in servers.values():
        server.shutdown()
        server.server_close()
    api.sdk.network.update_subnet(subnet.id, allocation_pools=pools)


def test_haproxy_balances_and_follows_the_members_and_their_health(api, boot, members):
    stack = api.start(template("balancer"))
    until(lambda: api.resources(stack).get("Balancer", {}).get("physical_resource_id"))
    (port,) = api.sdk.network.ports(device_id=api.resources(stack)["Fixed"]["physical_resource_id"])
    fixed = port.fixed_ips[0]["ip_address"]
    reaches = {(address, port): each.server_port for address, each in members.items() for port in (8080, 8081)}
    # This one passes its health check, but refuses the connections of the HTTP listener.
    del reaches[fixed, 8080]
    guest = boot(api.nested(stack, "Balancer"), "LB_instance", reaches=reaches, serves=[80, 81])

    def get(port):
        return requests.get(f"http://{LOOPBACK}:{guest.ports[port]}/", timeout=60)

    def serves_evenly(addresses):
        try:
            return Counter(get(81).text for _ in range(2 * len(addresses))) == dict.fromkeys(addresses, 2)
        except requests.ConnectionError:
            return False

    def group():
        return api.outputs(stack)["Members"].split(",")

    guest.completes(api, stack, "CREATE")
    assert api.outputs(stack)["Address"] == guest.address
    assert guest.complaints() == []
    guest.until(lambda: serves_evenly([fixed, *group()]))
    replies = [get(80) for _ in range(6)]
    assert {(each.status_code, each.text) for each in replies} == {(200, address) for address in group()}
    assert all(each.headers["Asked-For"] for each in replies)
    assert not get(81).headers["Asked-For"]

    api.call("POST", f"{stack}/resources/Grow/signal")
    guest.until(lambda: len(group()) == 3 and serves_evenly([fixed, *group()]))

    members[fixed].is_healthy = False
    guest.until(lambda: serves_evenly(group()))
    members[fixed].is_healthy = True

    api.update(stack, "PATCH", parameters={"Size": 1})
    assert len(group()) == 1
    guest.until(lambda: serves_evenly([fixed, *group()]))

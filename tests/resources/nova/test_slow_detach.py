"""Nova unbinds a port in Neutron before it drops its own record of the interface, and so of its MAC address."""

import json
from dataclasses import replace

import pytest

from tests.internals import PORTS, SERVERS
from tests.world import hot, ref, resource


def template(zone=None):
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"port": ref("port")}], "availability_zone": zone}
    port = resource("OS::Neutron::Port", network="private")
    return hot({"port": port, "web": resource("OS::Nova::Server", **server)})


def lag(world, monkeypatch, server_id, seconds):
    """Make Nova list a server's addresses for some time after a detach. Returns how long after it each boot came."""
    send, addresses = type(world.cloud.transport).send, world.get(SERVERS, server_id)["addresses"]
    detaches, boots = [], []

    async def lagging(transport, method, url, headers, body):
        reply, now = await send(transport, method, url, headers, body), world.runtime.now()
        if method == "DELETE" and "/os-interface/" in url:
            detaches.append(now)
        elif method == "POST" and url.endswith("/servers"):
            boots.append(now - detaches[0])
        elif method == "GET" and url.endswith(f"/servers/{server_id}") and detaches and now < detaches[0] + seconds:
            document = json.loads(reply.body)
            document.get("server", {})["addresses"] = addresses
            return replace(reply, body=json.dumps(document).encode())
        return reply

    monkeypatch.setattr(type(world.cloud.transport), "send", lagging)
    return boots


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("seconds", "earliest", "latest"), [(0, 0, 10), (15, 15, 25), (10_000, 30, 50)])
def test_a_port_goes_to_a_new_server_once_nova_has_forgotten_it(world, sandbox, monkeypatch, seconds, earliest, latest):
    stack = world.up(template())
    boots = lag(world, monkeypatch, stack.physical_id("web"), seconds)

    stack.up(template(zone="nova"))

    [boot] = boots
    assert earliest <= boot < latest
    assert world.get(PORTS, stack.physical_id("port"))["device_id"] == stack.physical_id("web")

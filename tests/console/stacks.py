"""Stacks for the browser tests to look at."""

from tests.server.serving import template
from tests.world import ref, resource

WAITING = {
    "handle": resource("OS::Heat::WaitConditionHandle"),
    "ready": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
}
SERVER = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])
FAILING = resource("OS::Heat::TestResource", fail=True)


def made(user, name, resources, **sections):
    path = user.create(name, {}, template=template(resources, **sections))
    assert user.outcome(path) == "CREATE_COMPLETE"
    return path


def updated(user, path, **body):
    assert user.call("PATCH", path, body).status_code == 202
    return user.outcome(path)


def id_of(user, path, name):
    return user.call("GET", f"{path}/resources/{name}").json()["resource"]["physical_resource_id"]


def renamed_by_hand(user, name):
    """Makes a stack whose network has drifted, and gives the network's URL."""
    path = made(user, name, {"net": resource("OS::Neutron::Net", name="declared")})
    network = f"{user.url}/sandbox/network/v2.0/networks/{id_of(user, path, 'net')}"
    user.http.put(network, json={"network": {"name": "by-hand"}})
    return network


def upload(console, name, files):
    console.follow("New stack")
    console.field("Stack name").fill(name)
    console.choose(files)
    console.shows("Write an environment")

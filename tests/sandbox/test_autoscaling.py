"""examples/autoscaling, and what the sandbox does with an alarm's actions."""

import contextlib
from dataclasses import replace
from pathlib import Path

import pytest

from calor.cloud.collection import octavia
from calor.resources.octavia.base import POOLS, inside
from tests.contract.client import Imitation, User
from tests.internals import SERVERS, GuestUrls, Pipeline
from tests.server.serving import Server, Web, until

EXAMPLE = Path(__file__).parents[2] / "examples" / "autoscaling"
MAIN, FILES = (EXAMPLE / "main.yaml").read_text(), {"member.yaml": (EXAMPLE / "member.yaml").read_text()}


def alarm(**fields):
    return {"name": "a", "type": "event", "event_rule": {"event_type": "*"}, **fields}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.stop()


@pytest.mark.slow
def test_the_examples_alarms_add_a_server_to_the_pool_and_take_one_out(server):
    user, cloud = server.user(), f"{server.url}/sandbox"
    request = {"stack_name": "web", "template": MAIN, "files": FILES, "parameters": {"cooldown": 0}}
    path = "/stacks/web/" + user.call("POST", "/stacks", request).json()["stack"]["id"]
    assert user.outcome(path) == "CREATE_COMPLETE"

    def outputs():
        return {each["output_key"]: each["output_value"] for each in user.call("GET", path).json()["stack"]["outputs"]}

    def pool_follows(size):
        until(lambda: outputs()["size"] == size)
        members = f"{cloud}/load-balancer/v2/lbaas/pools/{outputs()['pool']}/members"

        def agree():
            servers = user.http.get(f"{cloud}/compute/v2.1/servers/detail").json()["servers"]
            addresses = sorted(entry["addr"] for each in servers for entry in each["addresses"].get("private", ()))
            in_pool = sorted(each["address"] for each in user.http.get(members).json()["members"])
            return len(in_pool) == size and in_pool == addresses

        return until(agree)

    assert pool_follows(2)
    user.http.put(f"{cloud}/alarming/v2/alarms/{outputs()['busy_alarm']}/state", json="alarm")
    assert pool_follows(3)
    user.http.put(f"{cloud}/alarming/v2/alarms/{outputs()['idle_alarm']}/state", json="alarm")
    assert pool_follows(2)


@pytest.mark.slow
def test_the_served_sandbox_calls_no_address_but_its_own(server):
    user, alarms = server.user(), f"{server.url}/sandbox/alarming/v2/alarms"
    with contextlib.closing(Web()) as web:
        elsewhere = web.url.removeprefix("http://")
        actions = [f"{web.url}/a", f"trust+{web.url}/b", f"{server.url}@{elsewhere}/c", f"{server.url}/own"]
        made = user.http.post(alarms, json=alarm(alarm_actions=actions)).json()

        assert user.http.put(f"{alarms}/{made['alarm_id']}/state", json="alarm").json() == "alarm"

        assert web.seen == []
    assert server.log.count("not this server's") == 3
    assert server.log.count("action was refused") == 1


@pytest.mark.slow
def test_the_example_rolls_to_new_servers_with_two_always_in_the_pool(world, sandbox):
    world.pipeline = Pipeline(
        replace(world.installation, guest_urls=GuestUrls("http://calor.invalid")), world.cloud, "test"
    )
    stack = world.up(MAIN, files=FILES)
    members = inside(POOLS, stack.physical_id("pool"), octavia("member"))
    old = {each["id"] for each in world.list(SERVERS)}
    sandbox.requests.clear()

    stack.up(MAIN, {"flavor": "m1.small"}, files=FILES)

    in_pool, servers = [2], [2]
    for method, path, status in sandbox.requests:
        if method in ("POST", "DELETE") and status < 300:
            step = 1 if method == "POST" else -1
            in_pool.append(in_pool[-1] + step * ("/members" in path))
            servers.append(servers[-1] + step * ("/servers" in path))
    assert min(in_pool) == 2 == len(world.list(members))
    assert all(listed <= running for listed, running in zip(in_pool, servers, strict=True))
    assert not old & {each["id"] for each in world.list(SERVERS)}
    stack.down()
    assert world.added_objects() == []


@pytest.mark.parametrize(
    ("fields", "calls"), [({}, [1, 0]), ({"repeat_actions": True}, [1, 1]), ({"enabled": False}, [0, 0])]
)
def test_an_alarm_that_is_on_acts_when_its_state_changes_or_if_it_repeats(fields, calls):
    cloud = Imitation(seed=1)
    aodh = User(cloud, "demo").service("alarming", "/v2")
    actions = {"alarm_actions": ["http://calor.invalid/up"], "ok_actions": ["http://calor.invalid/down"]}
    path = f"/alarms/{aodh.post('/alarms', alarm(**actions, **fields))['alarm_id']}/state"

    for count in calls:
        aodh.put(path, "alarm")
        assert [each.url for each in cloud.sandbox.take_notifications()] == ["http://calor.invalid/up"] * count
    cloud.sandbox.close()

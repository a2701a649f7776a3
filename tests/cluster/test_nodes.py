"""Any node takes any request."""

import base64
import json
import re

from calor.cluster.workflow import WAKE
from tests.cluster.client import gate, id_of, open_gate, until
from tests.server.serving import template
from tests.world import resource


def waiting_stack(seen, name, **more):
    path = seen.user("node1").create(name, gate("ready") | more)
    seen.await_resource([path], "ready", "CREATE_IN_PROGRESS")
    seen.await_resource([path], "ready_handle", "CREATE_COMPLETE")
    return path


def test_a_signal_to_another_node_reaches_the_operation_in_hand(seen):
    path = waiting_stack(seen, "signalled")
    open_gate(seen.bystander(path), path, "ready")
    assert seen.ended([path]) == {"CREATE_COMPLETE": 1}


def test_an_update_through_another_node_overtakes_the_operation_in_hand(seen):
    path = waiting_stack(seen, "overtaken")
    assert seen.bystander(path).call("PUT", path, {"template": template({})}).status_code == 202
    assert seen.ended([path]) == {"UPDATE_COMPLETE": 1}


def test_a_request_that_waits_for_its_effect_sees_it_from_another_node(seen):
    path = waiting_stack(seen, "marked", thing=resource("OS::Heat::None"))
    seen.await_resource([path], "thing", "CREATE_COMPLETE")
    user = seen.bystander(path)
    for is_unhealthy, status in [(True, "CHECK_FAILED"), (False, "CHECK_COMPLETE")] * 3:
        assert user.call("PATCH", f"{path}/resources/thing", {"mark_unhealthy": is_unhealthy}).status_code == 200
        assert user.call("GET", f"{path}/resources/thing").json()["resource"]["resource_status"] == status
    open_gate(user, path, "ready")
    assert seen.ended([path]) == {"CREATE_COMPLETE": 1}


def test_a_node_that_is_told_to_stop_hands_its_stacks_on(cluster, seen):
    path = waiting_stack(seen, "handed")
    user, owner = seen.bystander(path), seen.owners()[id_of(path)]
    cluster.down(owner)
    assert '"message": "stopped"' in cluster.log(owner).splitlines()[-1]
    open_gate(user, path, "ready")
    assert seen.ended([path]) == {"CREATE_COMPLETE": 1}


def test_temporal_is_told_nothing_but_the_id(seen):
    path = seen.user("node2").create("discreet", {"value": resource("OS::Heat::Value", value="hush")})
    seen.ended([path])
    history = seen.temporal(lambda client: client.get_workflow_handle(id_of(path)).fetch_history()).to_json()
    carried = {json.loads(base64.b64decode(data)) for data in re.findall(r'"data": "([^"]*)"', history)}
    assert id_of(path) in carried
    assert carried <= {id_of(path), True, False}


def test_a_flood_of_wake_ups_starts_a_new_history_and_the_operation_goes_on(seen):
    path = waiting_stack(seen, "flooded")

    async def flood(client):
        workflow = client.get_workflow_handle(id_of(path))
        first = (await workflow.describe()).run_id
        while (now := await workflow.describe()).run_id == first:
            assert now.history_length < 10_000
            for _ in range(50):
                await workflow.signal(WAKE)

    seen.temporal(flood)
    until(lambda: sum(id == id_of(path) for _, _, id in seen.takeovers()) > 1)
    open_gate(seen.user("node3"), path, "ready")
    assert seen.ended([path]) == {"CREATE_COMPLETE": 1}


def test_nul_characters_are_no_server_error(seen):
    user = seen.user("balancer")
    # A body may not hold one, but a template's text may spell one.
    text = json.dumps(template({"a\0b": resource("OS::Heat::None")}, description="x\0y"))
    reply = user.call("POST", "/stacks", {"stack_name": "nul", "template": text})
    path = f"/stacks/nul/{reply.json()['stack']['id']}"
    assert user.outcome(path) == "CREATE_COMPLETE"
    assert [each["resource_name"] for each in user.call("GET", f"{path}/resources").json()["resources"]] == ["a\0b"]
    for asked in ("/stacks?tags=x%00y", "/stacks?name=%00&marker=%00", "/stacks/no%00ne", f"{path}/resources/%00"):
        assert user.call("GET", asked).status_code in (200, 400, 404)

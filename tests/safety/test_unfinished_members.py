"""A group's member is known by its server's id as soon as the server exists, even if the member never completes."""

import json

import pytest

from tests.internals import SERVERS
from tests.safety.templates import server
from tests.world import hot, ref, resource

GROUP = "OS::Heat::ResourceGroup"


def standing_for(id, resources):
    return json.dumps(hot(resources, outputs={"OS::stack_id": {"value": id}}))


def node(id=None, **after):
    last = resource("OS::Heat::TestResource", depends_on=["vm"], **after)
    return standing_for(id or ref("vm"), {"vm": server(), "last": last})


MEMBERS = {
    "server": server(),
    "template": resource("node.yaml"),
    "template in a template": resource("outer.yaml"),
    "chosen by a condition": resource("chosen.yaml"),
}


def files(**after):
    outer = standing_for(ref("inner"), {"inner": resource("node.yaml")})
    chosen = node({"if": [False, ref("last"), ref("vm")]}, **after)
    return {"node.yaml": node(**after), "outer.yaml": outer, "chosen.yaml": chosen}


def group(member, count, *removed):
    policies = [{"resource_list": list(removed)}]
    return hot({"g": resource(GROUP, count=count, resource_def=member, removal_policies=policies)})


def server_ids(world):
    return {each["id"] for each in world.list(SERVERS)}


def members(stack):
    return {address.split("/")[1] for address in stack.resources() if "/" in address}


@pytest.mark.parametrize("kind", MEMBERS)
def test_a_member_whose_server_failed_is_removed_by_the_servers_id(world, sandbox, kind):
    stack = world.up(group(MEMBERS[kind], 1), files=files())
    sound = server_ids(world)
    sandbox.faults.break_next("servers")
    stack.up(group(MEMBERS[kind], 2), files=files(), expect="UPDATE_FAILED")
    [broken] = server_ids(world) - sound

    stack.up(group(MEMBERS[kind], 2, broken), files=files())

    assert stack.last_plan.findings["removed_members"] == [{"address": "g", "indexes": ["1"]}]
    assert members(stack) == {"0", "2"}
    assert server_ids(world) > sound
    assert broken not in server_ids(world)


def test_a_member_that_failed_after_its_server_is_removed_in_place_of_the_last(world):
    stack = world.up(group(MEMBERS["template"], 2), files=files(fail=True), expect="CREATE_FAILED")
    first, second = stack.physical_id("g/0/vm"), stack.physical_id("g/1/vm")

    stack.up(group(MEMBERS["template"], 1, first), files=files())

    assert members(stack) == {"1"}
    assert server_ids(world) == {second}


def test_a_failed_member_is_not_removed_by_an_id_that_is_only_part_of_its_own(world):
    joined = {"node.yaml": node({"list_join": ["/", [ref("vm"), ref("last")]]}, fail=True)}
    stack = world.up(group(MEMBERS["template"], 1), files=joined, expect="CREATE_FAILED")

    stack.up(group(MEMBERS["template"], 1, stack.physical_id("g/0/vm")), files=joined, expect="UPDATE_FAILED")

    assert members(stack) == {"0"}


def test_a_member_that_still_waits_is_listed_and_removed_by_its_servers_id(calor, world):
    slow = files(action_wait_secs={"create": 600})
    template = group(MEMBERS["template in a template"], 2)
    template["resources"]["g"]["update_policy"] = {"batch_create": {"max_batch_size": 1}}
    body = {"stack_name": "s", "template": template, "files": slow}
    assert world.run(calor.http("POST", f"/v1/{calor.project_id}/stacks", body))[0] == 201
    world.sleep(60)
    [waiting] = server_ids(world)
    nested = calor.store.load(calor.root("s").id).stacks[calor.ids()["g"]]

    _, reply = world.run(calor.http("GET", f"/v1/{calor.project_id}/stacks/{nested.name}/{nested.id}/outputs/refs_map"))
    calor.heat("PUT", "s", body={"template": group(MEMBERS["template in a template"], 1, waiting), "files": slow})

    assert reply["output"]["output_value"] == {"0": waiting, "1": "1"}
    assert calor.outcome().state == "UPDATE_COMPLETE"
    assert server_ids(world) == {calor.ids()["g/1/inner/vm"]} != {waiting}


def test_a_failed_member_without_an_id_output_is_removed_by_its_arn(calor, world):
    plain = {"node.yaml": json.dumps(hot({"it": resource("OS::Heat::TestResource", fail=True)}))}
    body = {"stack_name": "s", "template": group(MEMBERS["template"], 2), "files": plain}
    world.run(calor.http("POST", f"/v1/{calor.project_id}/stacks", body))
    assert calor.outcome().state == "CREATE_FAILED"
    arn = calor.store.load(calor.root("s").id).stacks[calor.ids()["g/0"]].arn

    calor.heat("PUT", "s", body={"template": group(MEMBERS["template"], 1, arn), "files": files()})

    assert calor.outcome().state == "UPDATE_COMPLETE"
    assert "g/0" not in calor.ids()
    assert "g/1" in calor.ids()

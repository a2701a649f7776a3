"""Key pairs and server groups."""

import pytest
from cryptography.hazmat.primitives import serialization

from tests.internals import KEY_PAIRS, SERVERS
from tests.world import attr, hot, ref, resource

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBge46VJIeDMaF5HsSVt54UAK1hwjzV0C3H3lmmG0ZW+"
NO_NETWORK = [{"allocate_network": "none"}]


def key(name, more=None, **properties):
    values = {"ref": ref("key"), "public": attr("key", "public_key"), "private": attr("key", "private_key")}
    resources = {"key": resource("OS::Nova::KeyPair", name=name, **properties), **(more or {})}
    return hot(resources, outputs={name: {"value": value} for name, value in values.items()})


def group(**properties):
    return hot({"group": resource("OS::Nova::ServerGroup", **properties)})


def shown_group(world, id):
    return world.call("compute", "GET", f"/os-server-groups/{id}", version="2.64")["server_group"]


def test_a_new_key_pair_gives_its_private_half_and_a_server_can_use_it(world):
    stack = world.stack()
    web = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=NO_NETWORK, key_name=ref("key"))
    template = key(stack.name, {"web": web}, save_private_key=True)

    values = stack.up(template).outputs()

    public = serialization.load_pem_private_key(values["private"].encode(), None).public_key()
    assert public == serialization.load_ssh_public_key(world.get(KEY_PAIRS, stack.name)["public_key"].encode())
    assert values["ref"] == stack.name == world.get(SERVERS, stack.physical_id("web"))["key_name"]
    assert stack.actions(template) == {}
    stack.down()
    assert world.get(KEY_PAIRS, stack.name) is None


def test_a_key_pair_keeps_no_private_half_unless_asked(world):
    stack = world.stack()
    name = f"{stack.name}@example.org"

    values = stack.up(key(name, type="x509")).outputs()

    assert (values["private"], world.get(KEY_PAIRS, name)["type"]) == ("", "x509")
    assert values["public"].startswith("-----BEGIN CERTIFICATE")


def test_another_key_takes_over_the_name_and_a_rollback_brings_the_first_back(world):
    stack = world.stack()
    stack.up(key(stack.name, public_key=PUBLIC_KEY))
    failing = {"next": resource("OS::Heat::TestResource", depends_on="key", fail=True)}

    stack.up(key(stack.name, failing), rollback=True, expect="ROLLBACK_COMPLETE")
    assert world.get(KEY_PAIRS, stack.name)["public_key"] == PUBLIC_KEY

    stack.up(key(stack.name))
    assert world.get(KEY_PAIRS, stack.name)["public_key"] == stack.outputs()["public"] != PUBLIC_KEY


def test_an_administrator_makes_and_deletes_a_key_pair_for_another_user(admin_world):
    stack = admin_world.stack()
    [user] = admin_world.call("identity", "GET", "/users", name="demo")["users"]

    def names():
        return [each["name"] for each in admin_world.list(KEY_PAIRS, user_id=user["id"])]

    stack.up(key(stack.name, public_key=PUBLIC_KEY, user="demo"))
    assert stack.name in names()
    stack.down()
    assert stack.name not in names()


def test_a_key_pair_that_was_already_there_is_never_taken_over(world, sandbox):
    mine = world.get(KEY_PAIRS, "mine")
    sandbox.faults.once("POST", "/os-keypairs$", "timeout")

    world.up(key("mine", public_key=mine["public_key"]), expect="CREATE_FAILED").down()

    assert world.get(KEY_PAIRS, "mine") == mine


def test_a_server_joins_a_group_and_a_new_policy_replaces_both(world):
    def template(**properties):
        hints = {"group": ref("group")}
        web = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=NO_NETWORK, scheduler_hints=hints)
        return hot({"group": resource("OS::Nova::ServerGroup", **properties), "web": web})

    stack = world.up(template(rules={"max_server_per_host": 2}))
    found = shown_group(world, stack.physical_id("group"))
    assert (found["policy"], found["rules"]) == ("anti-affinity", {"max_server_per_host": 2})
    assert stack.actions(template(rules={"max_server_per_host": 2}, policies=["anti-affinity"])) == {}

    stack.up(template(policies=["soft-affinity"]))

    found = shown_group(world, stack.physical_id("group"))
    assert (found["policy"], found["members"]) == ("soft-affinity", [stack.physical_id("web")])
    stack.down()
    assert world.added_objects() == []


def test_rules_are_refused_for_a_policy_that_has_none(world):
    [error] = world.stack().errors(group(policies=["affinity"], rules={"max_server_per_host": 2}))

    assert "Only the anti-affinity policy takes rules" in error


@pytest.mark.parametrize("fault", ["lost_reply", "error_after", "timeout", "late"])
def test_a_lost_reply_finds_the_key_pair_and_the_group_that_were_made(world, sandbox, fault):
    namesake = world.up(group(name="twins")).physical_id("group")
    sandbox.faults.once("POST", "/os-keypairs$", fault)
    sandbox.faults.once("POST", "/os-server-groups$", fault)

    stack = world.up(key("deploy", group(name="twins")["resources"], save_private_key=True))

    assert world.get(KEY_PAIRS, "deploy")["public_key"] == stack.outputs()["public"]
    assert len(world.added_objects()) == 3
    stack.down()
    assert [id for _, id in world.added_objects()] == [namesake]

"""`OS::Heat::Stack` elsewhere. The other cloud is a sandbox server; the other region is the Heat of CALOR_TEST_HEAT."""

import dataclasses
import json
import os
from functools import partial

import pytest
import yaml

from calor.api.fetching import is_permitted
from tests.api.served import Api, serving
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import SECRETS, keystone
from tests.world import World, attr, hot, ref, resource

INNER = hot(
    {"text": resource("OS::Heat::Value", value={"list_join": [" ", [{"get_file": "word.txt"}, {"get_param": "x"}]]})},
    parameters={"x": {"type": "string", "constraints": [{"length": {"max": 9}}]}},
    outputs={"text": {"value": attr("text", "value")}},
)
FILES = {"inner.yaml": INNER, "word.txt": "over", "unrelated.txt": "stays at home"}


def template(x, **context):
    there = resource("OS::Heat::Stack", template={"get_file": "inner.yaml"}, parameters={"x": x}, context=context)
    outputs = {"text": attr("there", "outputs", "text"), "name": attr("there", "stack_name"), "id": ref("there")}
    return hot({"there": there}, outputs={name: {"value": value} for name, value in outputs.items()})


def life(world, api, **context):
    stack = world.stack()

    def theirs():
        listed = (each for each in api.get("/stacks")["stacks"] if each["stack_status"] != "DELETE_COMPLETE")
        return [each for each in listed if each["stack_name"].startswith(stack.name)]

    up_through_crashes(stack, template("there", **context), files=FILES)
    [made] = theirs()
    assert stack.outputs() == {"text": "over there", "name": made["stack_name"], "id": made["id"]}
    assert api.get(f"/stacks/{made['stack_name']}/{made['id']}/files").keys() == {"word.txt"}
    assert stack.actions(template("there", **context), files=FILES) == {}

    up_through_crashes(stack, template("again", **context), files=FILES)
    assert stack.outputs() == {"text": "over again", "name": made["stack_name"], "id": made["id"]}
    stack.up(template("far too long", **context), files=FILES, expect="UPDATE_FAILED")
    assert "Parameter 'x' is invalid" in stack.reason

    assert stack.up(template("here"), files=FILES).outputs()["text"] == "over here"
    assert theirs() == []
    down_through_crashes(stack.up(template("there", **context), files=FILES))
    assert theirs() == []

    crash_then_down(stack, template("there", **context), "POST .*/stacks$", files=FILES)
    assert theirs() == []


@pytest.fixture
def other_cloud(world, tmp_path_factory):
    """Its API, and the secret that holds a login to it."""
    world.needs("key-manager")
    with serving(tmp_path_factory.mktemp("abroad")) as clouds:
        login = {"auth_type": "password", "auth": yaml.safe_load(clouds.read_text())["clouds"]["calor"]["auth"]}
        secret = {"payload": json.dumps(login), "payload_content_type": "text/plain"}
        id = world.run(SECRETS.create(world.cloud, secret))["secret_ref"]
        yield Api("calor", clouds), id
        world.run(SECRETS.delete(world.cloud, id))


@pytest.mark.real_service
def test_a_stack_in_another_cloud_is_made_changed_brought_home_and_deleted(world, other_cloud):
    life(world, other_cloud[0], credential_secret_id=other_cloud[1])


@pytest.mark.real_service
def test_an_update_keeps_the_tags_that_were_put_on_the_stack_in_the_other_cloud(world, other_cloud):
    api, secret = other_cloud
    stack = world.up(template("one", credential_secret_id=secret), files=FILES)
    path = "/stacks/{name}/{id}".format(**stack.outputs())
    api.update(path, "PATCH", tags="audited")

    for x in ("two", "three"):
        stack.up(template(x, credential_secret_id=secret), files=FILES)

    tags = api.get(path)["stack"]["tags"]
    assert "audited" in tags and len(tags) == 2
    stack.down()


@pytest.mark.real_service
def test_a_server_does_not_reach_another_cloud_at_a_private_address(world, other_cloud):
    world.cloud.runtime = dataclasses.replace(world.runtime, may_reach=partial(is_permitted, allowed=()))

    stack = world.up(template("x", credential_secret_id=other_cloud[1]), files=FILES, expect="CREATE_FAILED")

    assert "the operator has not allowed it" in stack.reason
    assert other_cloud[0].get("/stacks")["stacks"] == []


@pytest.mark.skipif(not os.environ.get("CALOR_TEST_HEAT"), reason="needs a cloud with Heat, named by CALOR_TEST_HEAT")
def test_a_stack_in_another_region_is_kept_by_the_heat_there(admin_world, request, tmp_path_factory):
    def add(kind, **fields):
        made = admin_world.run(keystone(kind).create(admin_world.cloud, fields))
        request.addfinalizer(lambda: admin_world.run(keystone(kind).delete(admin_world.cloud, made["id"])))
        return made["id"]

    [heat] = admin_world.list(keystone("service"), type="orchestration")
    [home] = admin_world.list(keystone("endpoint"), service_id=heat["id"], interface="public")
    add("endpoint", service_id=heat["id"], interface="public", url=home["url"], region_id=add("region", id="Far"))
    # A command keeps the catalogue of its first login.
    later = World(tmp_path_factory.mktemp("later"), account="admin")
    request.addfinalizer(later.close)

    life(later, Api(os.environ["CALOR_TEST_HEAT"] + "-admin"), region_name="Far")


def test_only_what_its_template_mentions_is_sent_to_another_cloud(world):
    files = FILES | {"db.yaml": hot(parameters={"db_password": {"type": "string", "hidden": True}})}
    environment = {"resource_registry": {"My::Db": "db.yaml"}, "parameter_defaults": {"db_password": "sesame"}}
    given = template("x", credential_secret_id="a-secret")

    plan = world.stack().propose(given, files=files, environments=[environment]).plan

    sent = plan.changes["there", "calor:remote"].desired.props
    assert sent["files"] == {"word.txt": "over"}
    assert sent["environment"] == {"resource_registry": {}, "parameter_defaults": {}}


def test_settings_for_another_cloud_are_refused_for_another_region(world):
    [error] = world.stack().errors(template("x", region_name="Far", insecure=True), files=FILES)

    assert "insecure is only for another cloud" in error

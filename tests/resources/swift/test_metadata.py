"""POLL_TEMP_URL, and deployments with TEMP_URL_SIGNAL."""

import base64
import email
from dataclasses import replace
from email.utils import parsedate_to_datetime
from unittest import mock

import pytest

from calor.resources.swift import mirrors
from calor.service.guests import LocalInboxes
from calor.service.software import ProjectSoftware
from tests.api.guests.fake_guests import config, deployment, metadata_of, record_at
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import SERVERS, Control, GuestUrls, Pipeline, run_stack
from tests.resources.swift.guests import Agent, at, meanwhile, polled_urls, swift  # noqa: F401
from tests.world import attr, hot, resource, under

# ruff: noqa: F811
pytestmark = [pytest.mark.real_service, pytest.mark.slow]


def machine(transport="POLL_TEMP_URL", metadata=None, type="OS::Heat::DeployedServer", **properties):
    return resource(type, software_config_transport=transport, **properties) | {"metadata": metadata or {}}


def deployed(word, target=None):
    run = deployment(target, signal_transport="TEMP_URL_SIGNAL", input_values={"word": word})
    run["properties"]["actions"] = ["CREATE", "UPDATE", "DELETE"]
    return {"config": config(), "run": run}


def polled(stack):
    """What the agent gets, which must be what the API shows."""
    [url] = polled_urls(stack)
    found = at("GET", url).json()
    assert found == metadata_of(stack, "server")
    return found


def listening(world):
    world.installation = replace(world.installation, guest_urls=GuestUrls("http://127.0.0.1:1"))
    world.pipeline = Pipeline(world.installation, world.cloud, "test")


@under("default", "rgw")
def test_the_object_follows_metadata_and_deployments_through_crashes_with_nothing_listening(world, swift):
    stack = world.stack()

    def template(colour, word=None):
        resources = {"server": machine(metadata={"colour": colour}), **(deployed(word) if word else {})}
        return hot(resources, outputs={"said": {"value": attr("run", "deploy_stdout") if word else None}})

    with meanwhile(agent := Agent(stack)):
        for colour, word in (("red", "ash"), ("blue", "elm")):
            up_through_crashes(stack, template(colour, word))
            assert (stack.outputs()["said"], polled(stack)["colour"]) == (word, colour)
            assert (len(polled(stack)["deployments"]), len(swift.containers(stack))) == (1, 2)
        up_through_crashes(stack, template("blue"))

    assert [each["deploy_action"] for each in agent.ran.values()] == ["CREATE", "UPDATE", "DELETE"]
    assert (polled(stack)["deployments"], len(swift.containers(stack))) == ([], 1)
    assert polled(stack)["os-collect-config"]["collectors"] == ["request", "local"]
    assert at("PUT", *polled_urls(stack)).status_code in (401, 403)
    assert "temp_url_sig" not in str([world.installation.store.events_of(stack.id), stack.show()])
    down_through_crashes(stack)
    assert swift.containers(stack) == []

    for request in ("PUT .*/calor:[^/]*$", "PUT .*/metadata$"):
        crash_then_down(stack := world.stack(), template("red"), request)
        assert swift.containers(stack) == []


@under("default", "rgw")
def test_a_quick_second_change_has_a_later_last_modified(world, swift):
    stack, times = world.stack(), []
    for number in range(3):
        stack.up(hot({"server": machine(metadata={"number": number})}))
        times.append(parsedate_to_datetime(at("HEAD", *polled_urls(stack)).headers["Last-Modified"]))

    assert times == sorted(set(times))


def test_deployments_of_another_stack_and_of_the_api_reach_the_object(world, swift):
    home = world.up(hot({"server": machine()}))
    id = home.physical_id("server")
    with meanwhile(Agent(home)):
        visitor = world.up(hot(deployed("ash", id)))
        assert len(polled(home)["deployments"]) == 1
        visitor.down()
    assert polled(home)["deployments"] == []

    woken = []
    library = ProjectSoftware(world.installation, home.stored().project_id, wake=woken.append)
    config = library.create_config({"name": "loose"}).for_members()
    made = library.create_deployment({"config_id": config["id"], "server_id": id}).for_members()
    world.run(run_stack(world.installation, world.cloud, woken.pop(), Control()))
    assert [each["name"] for each in polled(home)["deployments"]] == ["loose"]
    library.delete_deployment(made["id"])
    world.run(run_stack(world.installation, world.cloud, woken.pop(), Control()))
    assert polled(home)["deployments"] == []


def test_a_late_report_on_an_earlier_config_does_not_complete_a_newer_one(world, swift):
    stack = world.stack()
    with meanwhile(agent := Agent(stack)):
        stack.up(hot({"server": machine(), **deployed("ash")}))
    [earlier] = agent.ran.values()

    def repeat():
        at("PUT", earlier["deploy_signal_id"], data='{"deploy_status_code": 0}').raise_for_status()

    with meanwhile(repeat):
        stack.up(hot({"server": machine(), **deployed("elm")}), timeout_mins=0.1, expect="UPDATE_FAILED")

    assert "timed out" in stack.reason
    with meanwhile(agent):
        stack.down()


@pytest.mark.parametrize(("report", "reason"), [('{"deploy_status_code": 7}', "code: 7"), ("oops", "not valid JSON")])
def test_a_bad_report_fails_the_deployment(world, swift, report, reason):
    stack, resources = world.stack(), deployed("ash")
    del resources["run"]["properties"]["actions"]

    with meanwhile(Agent(stack, report)):
        assert reason in stack.up(hot({"server": machine(), **resources}), expect="CREATE_FAILED").reason


def test_metadata_that_a_signal_changes_is_written_by_the_next_owner_after_a_crash(world, swift):
    listening(world)
    handle = resource("OS::Heat::WaitConditionHandle", signal_transport="NO_SIGNAL")
    wait = resource("OS::Heat::WaitCondition", handle={"get_resource": "handle"}, timeout=60)
    stack = world.up(hot({"handle": handle, "wait": wait, "server": machine(metadata={"all": attr("wait", "data")})}))
    inboxes = LocalInboxes(world.installation, lambda: None)
    world.run(inboxes.signal_record(stack.stored(), record_at(stack, "handle"), {"id": "news"}))

    with mock.patch.object(mirrors, "write", side_effect=RuntimeError("dead")), pytest.raises(RuntimeError):
        world.run(run_stack(world.installation, world.cloud, stack.id, Control()))
    assert "news" in metadata_of(stack, "server")["all"]
    world.run(run_stack(world.installation, world.cloud, stack.id, Control()))

    assert "news" in polled(stack)["all"]
    assert not world.installation.store.has_work(stack.id)


@under("default", "rgw")
def test_an_agent_learns_of_a_move_where_it_polled_before(world, swift):
    listening(world)
    name, stack = swift.name(), world.up(hot({"server": machine("POLL_SERVER_CFN")}))
    [first] = polled_urls(stack.up(hot({"server": machine()})))
    assert polled(stack)["os-collect-config"]["cfn"] is None

    up_through_crashes(stack, hot({"server": machine(deployment_swift_data={"container": name, "object": "a b/c"})}))
    [second] = polled_urls(stack)
    assert (swift.objects(name), at("GET", first).json()) == (["a b/c"], polled(stack))

    stack.up(hot({"server": machine("POLL_SERVER_CFN")}))
    agent = at("GET", second).json()["os-collect-config"]
    assert (agent["collectors"], agent["request"]) == (["cfn", "local"], None)

    down_through_crashes(stack)
    assert (swift.containers(stack), swift.head(name)) == ([], None)


def test_a_named_object_passes_to_a_successor_and_back_and_is_never_taken_from_others(world, swift):
    name = swift.name()
    swift.put(name)
    swift.put(name, "theirs", body=b"kept")

    def server(word, object="ours"):
        return machine(metadata={"word": word}, deployment_swift_data={"container": name, "object": object})

    stack = world.up(hot({"server": server("first")}))
    [url] = polled_urls(stack)
    fails = resource("OS::Heat::TestResource", depends_on="next", fail=True)
    stack.up(hot({"next": server("second"), "fails": fails}), rollback=True, expect="ROLLBACK_COMPLETE")
    assert polled(stack)["word"] == "first"
    stack.up(hot({"next": server("second")}))
    assert at("GET", url).json()["word"] == "second"

    for object in ("ours", "theirs"):
        other = world.up(hot({"server": server("other", object)}), expect="CREATE_FAILED")
        assert "is not this stack's" in other.reason
        other.down()
    assert swift.objects(name) == ["ours", "theirs"]
    stack.down()
    assert swift.objects(name) == ["theirs"]


def test_a_server_boots_with_the_url_of_its_metadata(world, admin_world, swift):
    def as_admin_sees(id):
        listed = world.sandbox.inventory()["servers"] if world.sandbox else [admin_world.get(SERVERS, id)]
        return next(each for each in listed if each["id"] == id)

    def template(colour):
        boot = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"allocate_network": "none"}]}
        server = machine(metadata={"colour": colour}, type="OS::Nova::Server", **boot)
        return hot({"server": server, **deployed("ash")})

    stack = world.stack()
    with meanwhile(Agent(stack)):
        stack.up(template("red"))
        assert polled_urls(stack)[0] in booted_with(as_admin_sees(stack.physical_id("server")))
        assert polled(stack.up(template("blue")))["colour"] == "blue"
        stack.down()

    assert swift.containers(stack) == []


def booted_with(server):
    message = email.message_from_bytes(base64.b64decode(server["OS-EXT-SRV-ATTR:user_data"]))
    [part] = (each for each in message.walk() if each.get_filename() == "cfn-init-data")
    return part.get_payload(decode=True).decode()


def test_a_retained_resource_names_the_container_that_it_leaves(world, swift):
    stack = world.up(hot({"server": machine() | {"deletion_policy": "Retain"}}))
    [container] = swift.containers(stack)

    stack.down()

    reasons = [each.reason for each in world.installation.store.events_of(stack.id) if each.name == "server"]
    assert reasons[-1] == f"Forgotten: what it made stays in the cloud: {container}"
    swift.purge(container)

"""Stacks whose guests used Swift, after the operator has taken Swift out of the catalogue."""

from dataclasses import replace

import pytest

from calor.cloud.client import Cloud
from calor.resources.swift import storage
from tests.api.guests.fake_guests import config, deployment
from tests.internals import GuestUrls, Pipeline
from tests.world import hot, resource

pytestmark = pytest.mark.slow
POLLING = {"software_config_transport": "POLL_TEMP_URL"}
NOVA = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}


def withdraw_swift(monkeypatch):
    session = Cloud.session

    async def without_swift(*arguments):
        found = await session(*arguments)
        return replace(found, endpoints={name: url for name, url in found.endpoints.items() if name != storage.SERVICE})

    monkeypatch.setattr(Cloud, "session", without_swift)


def test_the_stack_is_deleted_and_its_events_name_the_containers_that_stay(world, sandbox, monkeypatch):
    run = deployment(signal_transport="TEMP_URL_SIGNAL", actions=["SUSPEND"])
    resources = {
        "server": resource("OS::Nova::Server", user_data_format="SOFTWARE_CONFIG", **NOVA, **POLLING),
        "machine": resource("OS::Heat::DeployedServer", deployment_swift_data={"container": "common"}, **POLLING),
        "handle": resource("OS::Heat::WaitConditionHandle", signal_transport="TEMP_URL_SIGNAL"),
        "swift_handle": resource("OS::Heat::SwiftSignalHandle"),
    }
    stack = world.up(hot(resources | {"config": config(), "run": run}))
    containers = [each["name"] for each in world.call(storage.SERVICE, "GET", "", format="json")]
    withdraw_swift(monkeypatch)

    stack.down()

    reasons = " ".join(each.reason for each in world.installation.store.events_of(stack.id))
    assert len(containers) >= 4
    assert [name for name in containers if name not in reasons] == []
    assert "servers" not in dict(world.added_objects())


def test_a_server_can_change_to_another_transport(world, sandbox, monkeypatch):
    def template(transport):
        return hot({"server": resource("OS::Heat::DeployedServer", software_config_transport=transport)})

    world.installation = replace(world.installation, guest_urls=GuestUrls("http://127.0.0.1:1"))
    world.pipeline = Pipeline(world.installation, world.cloud, "test")
    stack = world.up(template("POLL_TEMP_URL"))
    server = stack.physical_id("server")
    withdraw_swift(monkeypatch)

    stack.up(template("POLL_SERVER_HEAT"))

    assert stack.physical_id("server") == server


def test_a_container_of_the_template_is_not_given_up(world, sandbox, monkeypatch):
    stack = world.up(hot({"box": resource("OS::Swift::Container")}))
    withdraw_swift(monkeypatch)

    stack.down(expect="DELETE_FAILED")

    assert "no object-store service" in stack.reason


def test_a_deployment_fails_at_once_while_its_server_still_polls_swift(world, sandbox, monkeypatch):
    def template(transport, **more):
        server = resource("OS::Heat::DeployedServer", software_config_transport=transport)
        return hot({"server": server, "config": config(), **more})

    world.installation = replace(world.installation, guest_urls=GuestUrls("http://127.0.0.1:1"))
    world.pipeline = Pipeline(world.installation, world.cloud, "test")
    stack, run = world.up(template("POLL_TEMP_URL")), deployment(signal_transport="NO_SIGNAL")
    withdraw_swift(monkeypatch)

    stack.up(template("POLL_TEMP_URL", run=run), expect="UPDATE_FAILED")

    assert "no object-store service" in stack.reason
    stack.up(template("POLL_SERVER_HEAT", run=run)).down()

"""Attaching a deployment to a server is enough, and a deployment is never silently ignored."""

import json

import pytest

from tests.acceptance.orchestration import Refused

VERSION = {"heat_template_version": "2021-04-16"}


def server(**more):
    base = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    return {"type": "OS::Nova::Server", "properties": {**base, **more}}


def deployment(target):
    script = {"group": "script", "config": "#!/bin/sh\ntrue\n"}
    binding = {"config": {"get_resource": "config"}, "server": target, "signal_transport": "NO_SIGNAL"}
    return {
        "config": {"type": "OS::Heat::SoftwareConfig", "properties": script},
        "deployment": {"type": "OS::Heat::SoftwareDeployment", "properties": binding},
    }


def deployed(**properties):
    return {**VERSION, "resources": {"server": server(**properties), **deployment({"get_resource": "server"})}}


def refusal(stack_action, action):
    """Why the service said no, whether up front or by failing the stack."""
    try:
        stack = stack_action().settled(action)
    except Refused as refused:
        return refused.text
    assert stack["stack_status"] == f"{action}_FAILED"
    return stack["stack_status_reason"]


@pytest.mark.beyond_heat
def test_a_deployment_implies_the_user_data_format(cloud):
    stack = cloud.create(deployed())

    metadata = stack.metadata("server")
    assert len(metadata["deployments"]) == 1
    assert metadata["os-collect-config"]


@pytest.mark.beyond_heat
def test_it_is_implied_through_a_nested_template(cloud):
    node = {
        **VERSION,
        "resources": {"server": server()},
        "outputs": {"id": {"value": {"get_resource": "server"}}},
    }
    template = {**VERSION, "resources": {"node": {"type": "node.yaml"}, **deployment({"get_attr": ["node", "id"]})}}

    stack = cloud.create(template, files={"node.yaml": json.dumps(node)})

    metadata = stack.nested("node").metadata("server")
    assert len(metadata["deployments"]) == 1
    assert metadata["os-collect-config"]


def test_a_stated_format_that_cannot_deploy_is_refused(cloud):
    assert "user_data_format" in refusal(lambda: cloud.start(deployed(user_data_format="RAW")), "CREATE")


@pytest.mark.beyond_heat
def test_a_server_of_another_stack_that_cannot_deploy_is_refused(cloud):
    other = cloud.create({**VERSION, "resources": {"server": server(user_data_format="RAW")}})
    template = {**VERSION, "resources": deployment(other.physical_id("server"))}

    assert "user_data_format" in refusal(lambda: cloud.start(template), "CREATE")


@pytest.mark.beyond_heat
def test_removing_the_last_deployment_does_not_replace_the_server(cloud):
    stack = cloud.create(deployed())
    before = stack.physical_id("server")

    stack.update({**VERSION, "resources": {"server": server()}})

    assert stack.physical_id("server") == before


def test_a_first_deployment_does_not_replace_a_running_server(cloud):
    stack = cloud.create({**VERSION, "resources": {"server": server()}})
    before = stack.physical_id("server")

    assert "user_data_format" in refusal(lambda: stack.start_update(deployed()), "UPDATE")
    assert stack.physical_id("server") == before

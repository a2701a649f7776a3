"""The real agents, with the credentials in a server's user data."""

import json
import shlex
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.agents.machine import LOOPBACK
from tests.api.guests.fake_guests import server
from tests.api.guests.served import metadata
from tests.api.guests.signing import of_user
from tests.api.served import until
from tests.world import attr, hot, ref, resource


def example(name):
    template = yaml.safe_load((Path(__file__).parents[2] / "examples" / f"{name}.yaml").read_text())
    return template | {"heat_template_version": str(template["heat_template_version"])}


def greeter(poll="POLL_SERVER_CFN", **more):
    template = example("deployment")
    template["resources"]["server"]["properties"]["software_config_transport"] = poll
    template["resources"]["deployment"]["properties"] |= more
    return template


@pytest.mark.parametrize(("poll", "signal"), [("POLL_SERVER_CFN", "CFN_SIGNAL"), ("POLL_SERVER_HEAT", "HEAT_SIGNAL")])
def test_a_script_is_fetched_and_run_on_each_action_and_its_outputs_arrive(api, boot, poll, signal):
    template = greeter(poll, signal_transport=signal, actions=["CREATE", "UPDATE", "DELETE"])
    stack = api.start(template)
    machine = boot(stack)

    machine.deploy("CREATE")
    assert api.outputs(api.wait(stack, "CREATE_COMPLETE")) == {"greeting": "Hello, world"}

    api.call("PUT", stack, {"template": template, "parameters": {"who": "again"}})
    machine.deploy("UPDATE")
    assert api.outputs(api.wait(stack, "UPDATE_COMPLETE")) == {"greeting": "Hello, again"}

    api.call("DELETE", stack)
    machine.deploy("DELETE")
    api.wait(stack, "DELETE_COMPLETE")


def test_a_failing_script_fails_the_stack(api, boot):
    template = greeter()
    template["resources"]["config"]["properties"]["config"] = "#!/bin/sh\nexit 7\n"
    stack = api.start(template)

    boot(stack).deploy("CREATE")

    assert "status code: 7" in api.show(api.wait(stack, "CREATE_FAILED"))["stack_status_reason"]


def test_an_agent_follows_its_server_to_another_transport(api, boot):
    stack = api.create(greeter(signal_transport="NO_SIGNAL"))
    machine = boot(stack)

    api.update(stack, template=greeter("POLL_SERVER_HEAT", signal_transport="NO_SIGNAL"))

    assert machine.collect()["os-collect-config"]["collectors"] == ["heat", "local"]
    assert len(machine.collect()["deployments"]) == 1


def test_cfn_get_metadata_sees_an_update(api, boot):
    stack = api.create(example("metadata"))
    machine = boot(stack)
    command = shlex.split(machine.files["cfn-userdata"].splitlines()[1])
    assert json.loads(machine.cfntool(*command)) == {"log_level": "info"}

    api.update(stack, template=example("metadata"), parameters={"log_level": "debug"})

    assert json.loads(machine.cfntool(*command)) == {"log_level": "debug"}


def test_cfn_signal_completes_a_wait_condition(api, boot):
    resources = {
        "handle": resource("AWS::CloudFormation::WaitConditionHandle"),
        "server": server(user_data=ref("handle")),
        "wait": resource("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout=300),
    }
    stack = api.start(hot(resources, outputs={"data": {"value": attr("wait", "Data")}}))
    machine = boot(stack)

    machine.cfntool("cfn-signal", "--id", "me", "--data", "done", machine.files["cfn-userdata"])

    assert json.loads(api.outputs(api.wait(stack, "CREATE_COMPLETE"))["data"]) == {"me": "done"}


def test_the_curl_cli_attribute_completes_a_wait_condition(api, boot):
    stack = api.start(example("signals"))
    machine = boot(stack, "leader")
    assert [urlsplit(word).hostname for word in machine.user_data.split() if "://" in word] == [LOOPBACK]

    machine.run("sh", "-c", machine.user_data)

    api.wait(stack, "CREATE_COMPLETE")
    assert json.loads(metadata(api, stack, "follower")["join_with"]) == {"leader": "token-42"}


BOTO = """
import sys
from boto.cloudformation import CloudFormationConnection
from boto.regioninfo import RegionInfo
access, secret, host, port, template = sys.argv[1:]
region = RegionInfo(name="calor", endpoint=host)
client = CloudFormationConnection(access, secret, is_secure=False, port=int(port), region=region, path="/cfn/v1")
client.create_stack("by-boto", template_body=template, disable_rollback=True)
(stack,) = client.describe_stacks("by-boto")
print(stack.stack_name, stack.disable_rollback)
"""


def test_boto_creates_and_describes_a_stack_with_a_users_credential(api, boot):
    user, url = of_user(api), urlsplit(api.root)
    machine = boot(api.create(hot({"server": server()})))

    printed = machine.run("python", "-c", BOTO, user.access, user.secret, LOOPBACK, str(url.port), json.dumps(hot()))

    assert printed.split() == ["by-boto", "True"]
    until(lambda: api.get("/stacks", name="by-boto", status="COMPLETE")["stacks"])

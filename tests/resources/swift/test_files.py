"""`files_container`, through a calor server on a cloud with real Swift."""

import json
import re
import subprocess
import sys
from pathlib import Path

import openstack.config
import pytest
import requests

from calor.api.errors import Fault
from calor.api.heat.files_container import read_files
from tests.api.served import Api, until
from tests.resources.swift.guests import at, swift  # noqa: F401
from tests.world import REAL_CLOUD, attr, hot, resource

# ruff: noqa: F811
pytestmark = [pytest.mark.real_service, pytest.mark.skipif(not REAL_CLOUD, reason="needs the lab, and large objects")]


class Direct(Api):
    """The catalogue has Heat, or no orchestration service at all."""

    def __init__(self, clouds_file):
        config = openstack.config.OpenStackConfig(config_files=[clouds_file], load_envvars=False).get_one("calor")
        session = config.get_session()
        self.url = config.get_endpoint("orchestration") % {"project_id": session.get_project_id()}
        self.http = requests.Session()
        self.http.headers["X-Auth-Token"] = session.get_token()


@pytest.fixture
def api(swift):
    command = [sys.executable, Path(__file__).parents[3] / ".ci/with-calor", "lab"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Direct(re.search(r"FILE=(\S+)", server.stdout.readline())[1])
        finally:
            server.terminate()


def test_every_request_that_takes_files_takes_them_from_a_container(swift, api):
    child = hot(outputs={"text": {"value": [{"get_file": name} for name in ("note", "empty", "sent")]}})
    template = hot(
        {"child": resource("My::Child")},
        parameters={"word": {"type": "string"}},
        outputs={"text": {"value": attr("child", "text")}, "word": {"value": {"get_param": "word"}}},
    )
    environment = {"parameters": {"word": "ash"}, "resource_registry": {"My::Child": "lib/child.yaml"}}
    stored = {"lib/child.yaml": json.dumps(child), "env.yaml": json.dumps(environment)}
    swift.put(name := swift.name())
    for file, text in (stored | {"note": "grün", "empty": "", "sent": "stored"}).items():
        swift.put(name, file, body=text.encode())
    fields = {"files_container": name, "environment_files": ["env.yaml"], "files": {"sent": "sent"}}

    assert "word" in api.call("POST", "/validate", {"template": template, **fields})["Parameters"]
    assert api.call("POST", "/stacks/preview", {"stack_name": "never", "template": template, **fields})["stack"]
    stack = api.create(template, **fields)
    assert api.outputs(stack) == {"text": ["grün", "", "sent"], "word": "ash"}

    swift.put(name, "note", body=b"blue")
    assert "resource_changes" in api.call("PUT", f"{stack}/preview", {"template": template, **fields})
    assert api.outputs(api.update(stack, "PATCH", files_container=name))["text"] == ["blue", "", "stored"]
    api.delete(stack)

    status, message = api.refusal("POST", "/validate", {"template": template, "files_container": swift.name()})
    assert (status, "no such container" in message) == (404, True)


def test_files_that_are_too_large_or_not_text_are_refused_whatever_the_listing_says(world, swift):
    def refusal(most_each, most, *sent):
        with pytest.raises(Fault) as raised:
            world.run(read_files(world.cloud, name, sent, most_each, most))
        return raised.value.message

    swift.put(name := swift.name())
    swift.put(name, "part1", body=b"x" * 60)
    swift.put(name, "part2", body=b"x" * 60)
    assert "part1 has more than 50 bytes" in refusal(50, 1000)
    assert "more than 100 bytes in all" in refusal(100, 100)

    swift.put(name, "whole", X_Object_Manifest=f"{name}/part")
    assert "whole has more than 100 bytes" in refusal(100, 1000)

    swift.put(name, "picture", body=b"\xff\xd8")
    assert "picture is not UTF-8 text" in refusal(100, 1000, "whole")


def test_a_deployment_made_through_the_api_reaches_a_server_that_polls_swift(api):
    server = resource("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")
    url = attr("server", "os_collect_config", "request", "metadata_url")
    stack = api.create(hot({"server": server}, outputs={"url": {"value": url}}))
    url, id = api.outputs(stack)["url"], api.resources(stack)["server"]["physical_resource_id"]
    config = api.call("POST", "/software_configs", {"name": "loose"})["software_config"]["id"]

    made = api.call("POST", "/software_deployments", {"config_id": config, "server_id": id})["software_deployment"]
    assert until(lambda: at("GET", url).json()["deployments"])[0]["id"] == config
    api.call("DELETE", f"/software_deployments/{made['id']}")
    until(lambda: not at("GET", url).json()["deployments"])

    api.delete(stack)

import json
from types import SimpleNamespace

import pytest

from tests.api.served import Api, serving
from tests.world import attr, hot, resource

CHILD = hot(
    {"inner": resource("OS::Heat::Value", value={"get_param": "word"})},
    parameters={"word": {"type": "string"}},
    outputs={"word": {"value": attr("inner", "value")}},
)
PARENT = hot(
    {
        "first": resource("OS::Heat::TestResource", value={"get_param": "word"}) | {"metadata": {"colour": "red"}},
        "child": resource("child.yaml", word=attr("first", "output")),
        "group": resource("OS::Heat::ResourceGroup", count=2, resource_def={"type": "OS::Heat::RandomString"}),
        "config": resource("OS::Heat::SoftwareConfig", config="true", group="script", inputs=[{"name": "a"}]),
    },
    description="A little of everything",
    parameters={"word": {"type": "string", "default": "ash"}},
    outputs={"word": {"value": attr("child", "word"), "description": "The word"}},
)


@pytest.fixture(scope="session")
def clouds(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as path:
        yield path


@pytest.fixture(scope="session")
def api(clouds):
    return Api("calor", clouds)


@pytest.fixture(scope="session")
def others(clouds):
    return SimpleNamespace(**{name: Api(f"calor-{name}", clouds) for name in ("alt", "admin", "reader")})


@pytest.fixture(scope="session")
def sample():
    """The fields of a request for a stack with nesting, a group, metadata, a config and an output."""
    return {"template": PARENT, "files": {"child.yaml": json.dumps(CHILD)}}


@pytest.fixture(scope="session")
def furnish(sample):
    """Makes one of everything that a route can name, and gives the values for the routes' paths."""

    def furnish(api):
        path = api.create(**sample, tags="blue")
        snapshot = api.call("POST", f"{path}/snapshots", {"name": "before"})["id"]
        api.wait(path, "SNAPSHOT_COMPLETE")
        fields = {"name": "hello", "group": "script", "config": "true", "options": {}, "inputs": [{"name": "a"}]}
        config = api.call("POST", "/software_configs", fields)["software_config"]["id"]
        _, _, name, id = path.split("/")
        fields = {"config_id": config, "server_id": id, "action": "CREATE", "status": "COMPLETE", "status_reason": "ok"}
        return {
            "tenant_id": api.project,
            "stack_name": name,
            "stack_id": id,
            "arn": f"openstack:heat::{api.project}:stacks/{name}/{id}",
            "resource_name": "first",
            "event_id": api.get(f"{path}/resources/first/events", sort_dir="asc")["events"][1]["id"],
            "output_key": "word",
            "snapshot_id": snapshot,
            "config_id": config,
            "deployment_id": api.call("POST", "/software_deployments", fields)["software_deployment"]["id"],
            "server_id": id,
            "type_name": "OS::Heat::RandomString",
            "template_version": "heat_template_version.2021-04-16",
        }

    return furnish

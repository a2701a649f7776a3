"""Hidden parameters, given in every way that they can be."""

import json

import pytest

from tests.internals import ROUTES
from tests.world import attr, hot, resource

HIDDEN = {"type": "string", "hidden": True}
CHILD = hot(
    {"kept": resource("OS::Heat::Value", value=[{"get_param": "passed"}, {"get_param": "deep"}])},
    parameters={"passed": {"type": "string"}, "deep": HIDDEN},
)
JOINED = {"list_join": [" ", [{"get_param": "given"}, {"get_param": "filed"}]]}
TEMPLATE = hot(
    {
        "first": resource("OS::Heat::TestResource", value=JOINED) | {"metadata": {"login": JOINED}},
        "config": resource("OS::Heat::SoftwareConfig", config=JOINED),
        "child": resource("child.yaml", passed=JOINED),
        "group": resource("OS::Heat::ResourceGroup", resource_def=resource("OS::Heat::Value", value=JOINED)),
    },
    parameters={"given": HIDDEN, "filed": HIDDEN, "plain": {"type": "string"}},
    outputs={"login": {"value": attr("config", "config")}},
)
ENVIRONMENT = "parameters: {filed: sesame-2, plain: visible}\nparameter_defaults: {deep: sesame-3}"
REQUEST = {
    "template": TEMPLATE,
    "files": {"child.yaml": json.dumps(CHILD), "env.yaml": ENVIRONMENT},
    "environment_files": ["env.yaml"],
    "parameters": {"given": "sesame-1"},
}


@pytest.fixture(scope="module")
def stack(api):
    path = api.create(**REQUEST)
    api.call("POST", f"{path}/snapshots", {})
    return api.wait(path, "SNAPSHOT_COMPLETE")


@pytest.mark.slow
def test_no_reply_about_a_stack_shows_them_but_outputs_and_metadata(api, stack):
    prefix = "/stacks/{stack_name}/{stack_id}"
    parts = [each.path.removeprefix(prefix) for each in ROUTES if each.method == "GET" and each.path.startswith(prefix)]
    replies = [api.get("/stacks/detail")]
    for path in (stack, api.nested(stack, "child"), api.nested(stack, "group")):
        replies += [api.get(path + part) for part in parts if part and "{" not in part]
        replies += [api.get(path, resolve_outputs=False), api.get(f"{path}/resources", with_detail=True)]
        replies += [api.http.get(event["links"][0]["href"]).json() for event in api.get(f"{path}/events")["events"]]
    replies += [api.call("PATCH", f"{stack}/preview", {"parameters": {"given": "sesame-4"}}, show_nested=True)]
    replies += [api.call("POST", "/stacks/preview", {"stack_name": "secretive", **REQUEST})]
    replies += [api.call("POST", "/validate", REQUEST, show_nested=True)]

    assert [reply for reply in replies if "sesame" in json.dumps(reply)] == []
    assert json.loads(api.get(f"{stack}/files")["env.yaml"])["parameters"] == {"filed": "******", "plain": "visible"}
    assert api.outputs(stack) == {"login": "sesame-1 sesame-2"}
    assert api.get(f"{stack}/resources/first/metadata")["metadata"] == {"login": "sesame-1 sesame-2"}


def test_a_value_stays_masked_once_the_template_drops_its_parameter(api):
    path = api.update(api.create(**REQUEST), "PATCH", template=hot())

    assert "sesame" not in json.dumps(api.get(f"{path}/export"))


def test_adoption_needs_them_again_and_opens_what_was_sealed_only_for_the_same_project(api, others):
    data = api.call("DELETE", f"{api.create(**REQUEST)}/abandon")
    body = {"stack_name": "adopted", "adopt_stack_data": data}
    assert "sesame" not in json.dumps(data)
    assert "must be given again: filed, given" in api.refusal("POST", "/stacks", body)[1]

    body |= {"environment": ENVIRONMENT, "parameters": REQUEST["parameters"]}

    assert "sealed by another installation or project" in others.alt.refusal("POST", "/stacks", body)[1]
    assert api.outputs(api.wait(api.start(None, **body), "ADOPT_COMPLETE")) == {"login": "sesame-1 sesame-2"}


def test_errors_do_not_repeat_them(api):
    template = hot(parameters={"given": HIDDEN | {"constraints": [{"length": {"max": 2}}]}})

    for fields in ({"environment": "parameters: {given: sesame}"}, {"parameters": ["sesame"]}):
        reply = api.send("POST", "/stacks", {"stack_name": "secretive", "template": template, **fields})
        assert reply.status_code == 400
        assert "sesame" not in reply.text

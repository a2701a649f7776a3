"""Real replies, held to the schemas that the OpenAPI document gives for them."""

import pytest
from jsonschema import Draft202012Validator

from calor import __version__
from calor.api.route import NATIVE_PREFIX
from tests.api.served import until
from tests.internals import ALL_ROUTES
from tests.world import hot, resource

QUERIES = {"with_count": "true", "with_description": "true", "with_detail": "true", "show_nested": "true"}
QUERIES |= {"kind": "nova.flavor"}
WISH = {"name": "fresh", "request": {"template": {"name": "t", "content": hot({"a": resource("OS::Heat::None")})}}}


@pytest.fixture(scope="module")
def document(api):
    """A reply with a key that is not declared fails too, so that the document stays complete."""
    found = api.http.get(f"{api.root}/openapi.json").json()
    for name, schema in found["components"]["schemas"].items():
        schema["additionalProperties"] = name == "Plan"
    return found


@pytest.fixture(scope="module")
def names(api, furnish):
    return furnish(api)


def native(api, path, body, **headers):
    return api.http.post(f"{api.root}/calor/v1/{api.project}{path}", json=body, headers=headers)


def mismatches(document, route, reply):
    responses = document["paths"][route.prefix + route.path.replace(":path}", "}")][route.method.lower()]["responses"]
    declared = responses.get(str(reply.status_code), responses["default"])
    if "content" not in declared:
        return [reply.text] if reply.text else []
    schema = {**declared["content"]["application/json"]["schema"], "components": document["components"]}
    return [f"{error.json_path}: {error.message}" for error in Draft202012Validator(schema).iter_errors(reply.json())]


def body_for(api, route, names, sample):
    if route.prefix == NATIVE_PREFIX and route.path.endswith("/actions"):
        return {"action": "mark-healthy", "address": names["resource_name"]}
    if route.prefix == NATIVE_PREFIX:
        approval = native(api, "/plans", WISH).json()["approval"]
        return {**WISH, **WISH["request"], "approval": approval}
    if route.path.endswith("/actions"):
        return {"check": None}
    if route.path.endswith("/signal"):
        return {}
    ids = {"config_id": names["config_id"], "server_id": "server"}
    return {**sample, **ids, "stack_name": f"declared{ALL_ROUTES.index(route)}", "mark_unhealthy": False}


@pytest.mark.quick_cases(10)
@pytest.mark.parametrize("route", ALL_ROUTES, ids=lambda each: f"{each.method} {each.prefix}{each.path}")
def test_each_routes_reply_is_as_declared(api, others, document, names, furnish, sample, route):
    if route.method == "DELETE" and route.status != 302:
        names = furnish(api)
        if route.path.startswith("/software_configs"):
            api.call("DELETE", f"/software_deployments/{names['deployment_id']}")
    if route.path.endswith("/signal"):
        path = api.create(hot({"handle": resource("OS::Heat::WaitConditionHandle")})).split("/")
        names = {**names, "stack_name": path[2], "stack_id": path[3], "resource_name": "handle"}
    until(lambda: "PROGRESS" not in api.show("/stacks/{stack_name}/{stack_id}".format(**names))["stack_status"])
    user = others.admin if route.path == "/services" else api
    url = api.root + (route.prefix + route.path.replace(":path}", "}")).format(**names)
    query = {key: value for key, value in QUERIES.items() if key in route.query}
    query |= {"address": names["resource_name"]} if route.path.endswith(("/resource", "/observation")) else {}
    body = route.body and body_for(api, route, names, sample)

    reply = user.http.request(route.method, url, json=body, params=query, allow_redirects=False)

    assert reply.status_code == route.status, reply.text
    assert mismatches(document, route, reply) == []


def test_the_reports_of_a_failed_stack_and_a_fault_are_as_declared(api, document):
    routes = {each.path.rpartition("/")[2]: each for each in ALL_ROUTES if each.prefix == NATIVE_PREFIX}
    path = api.wait(api.start(hot({"a": resource("OS::Heat::TestResource", fail=True)})), "CREATE_FAILED")
    url = f"{api.root}/calor/v1/{api.project}{path.rpartition('/')[0]}"

    assert api.http.get(f"{url}/why").json()["causes"]
    for kind in ("why", "history", "timeline"):
        assert mismatches(document, routes[kind], api.http.get(f"{url}/{kind}")) == []
    refused = api.send("POST", "/validate", {"template": hot({"a": resource("OS::Heat::Nope")})})
    assert refused.json()["error"]["diagnostics"]
    assert mismatches(document, routes["check"], refused) == []


def test_a_change_is_refused_without_any_one_field_of_its_approval(api):
    approval = native(api, "/plans", WISH).json()["approval"]

    for part in (approval, approval["bound"]):
        for key in list(part):
            value = part.pop(key)
            reply = native(api, "/changes", {**WISH, "approval": approval})
            part[key] = value
            assert reply.status_code == 400
            assert f'must contain "{key}"' in reply.json()["error"]["message"]
    assert native(api, "/changes", WISH).json()["error"]["message"] == 'The body must contain "approval"'


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"ignore": ["in-use", "hunter2"]},
            '"ignore.1" must be one of already-exists, in-use, needs-admin, over-quota',
        ),
        ({"request": {"tags": ["hunter2,"]}}, '"request.tags.0" must be string matching'),
        ({"request": {"imports": {"a": "x", "b": ""}}}, '"request.imports.b" must be string of length >= 1'),
        ({"request": {"layers": [{"name": "", "content": "hunter2", "kind": "values"}]}}, '"content" must be object'),
        ({"request": {"layers": [{"name": "", "content": "", "kind": "hunter2"}]}}, "one of document, secrets"),
    ],
)
def test_a_bad_field_of_a_native_request_is_named_and_its_value_is_not(api, fields, message):
    reply = native(api, "/plans", WISH | fields)

    assert reply.status_code == 400
    assert message in reply.json()["error"]["message"]
    assert "hunter2" not in reply.text


def test_a_console_page_from_another_release_is_told_to_reload(api):
    assert api.http.get(f"{api.root}/console/session").headers["X-Calor-Version"] == __version__

    reply = native(api, "/plans", WISH, **{"X-Calor-Console": "1", "X-Calor-Version": "0.1.0"})

    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "VersionMismatch")
    assert reply.json()["error"]["message"].endswith("Reload the page.")

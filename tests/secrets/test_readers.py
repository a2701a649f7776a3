"""Secrets of every kind are planted in a real server, and a reader then tries every route of every API."""

import base64
import itertools
import json
import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import requests

from calor.api.access import Role
from calor.api.cfn.actions import ACTIONS as CFN_ACTIONS
from calor.api.heat.bodies import ACTIONS
from calor.api.routes import NATIVE_ROUTES
from tests.api.guests.signing import of_user
from tests.api.served import Api, until
from tests.cli.conftest import calor
from tests.console.test_sessions import Visitor
from tests.internals import ALL_ROUTES, MASK
from tests.server.serving import Server
from tests.world import attr, hot, ref, resource

__all__ = ["calor"]

pytestmark = pytest.mark.slow

# Every secret that this test chooses holds the first word, and every value that a reader must see holds the second.
PLANTED, OPEN = "sesame", "visible"
HIDDEN, PLAIN = {"type": "string", "hidden": True}, {"type": "string"}


def param(name):
    return {"get_param": name}


def joined(*parts):
    return {"list_join": [" ", list(parts)]}


def machine(**properties):
    return resource(
        "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}], **properties
    )


def deployment(config, kind="Software", **properties):
    return resource(f"OS::Heat::{kind}Deployment", config=config, server=ref("server"), **properties)


CHILD = hot(
    {
        "kept": resource("OS::Heat::Value", value=[param("passed"), param("deep"), param("own"), param("written")]),
        "run": resource(
            "OS::Heat::SoftwareDeployment", config=param("config"), server=param("server"), signal_transport="NO_SIGNAL"
        ),
    },
    parameters={
        **dict.fromkeys(("passed", "config", "server"), PLAIN),
        **dict.fromkeys(("deep", "written", "handed"), HIDDEN),
        "own": HIDDEN | {"default": f"{PLANTED}-nested-default"},
    },
    outputs={"kept": {"value": attr("kept", "value")}},
)
INLINE = json.dumps(hot(parameters={"inner": HIDDEN | {"default": f"{PLANTED}-inline-default"}}))
OUTPUTS = [{"name": "result"}, {"name": "trouble", "error_output": True}]
RESOURCES = {
    "random": resource("OS::Heat::RandomString"),
    "key": resource("OS::Nova::KeyPair", name="planted-key", save_private_key=True),
    "holder": {"type": "OS::Heat::None", "metadata": {"login": param("given"), "note": f"{OPEN}-metadata"}},
    "child": resource(
        "child.yaml",
        passed=param("filed"),
        written=f"{PLANTED}-literal",
        handed=param("unmarked"),
        config=ref("secret_config"),
        server=ref("server"),
    ),
    "inline": resource("OS::Heat::Stack", template=INLINE),
    "group": resource("OS::Heat::ResourceGroup", resource_def=resource("OS::Heat::Value", value=param("structured"))),
    "secret_config": resource(
        "OS::Heat::SoftwareConfig",
        config=joined("é", param("defaulted"), attr("random", "value")),
        inputs=[{"name": "preset", "default": param("given")}],
        options={"word": param("given")},
        outputs=OUTPUTS,
    ),
    "open_config": resource("OS::Heat::SoftwareConfig", config=f"{OPEN}-script", outputs=OUTPUTS),
    "structure": resource("OS::Heat::StructuredConfig", config={"login": {"get_input": "word"}}),
    "cloud_config": resource("OS::Heat::CloudConfig", cloud_config={"chpasswd": param("given")}),
    "component": resource("OS::Heat::SoftwareComponent", configs=[{"tool": "script", "config": param("given")}]),
    "mime": resource(
        "OS::Heat::MultipartMime", parts=[{"config": ref("secret_config")}, {"config": ref("cloud_config")}]
    ),
    "mime_text": resource("OS::Heat::Value", value=attr("mime", "config")),
    "server": machine(user_data_format="SOFTWARE_CONFIG", admin_pass=f"{PLANTED}-admin"),
    "heat_server": machine(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_HEAT"),
    "own_server": resource("OS::Heat::DeployedServer"),
    "told": deployment(ref("open_config"), input_values={"word": param("given"), "note": f"{OPEN}-input"}),
    "scripted": deployment(ref("secret_config"), signal_transport="HEAT_SIGNAL"),
    "open": deployment(ref("open_config")),
    "echoing": deployment(ref("open_config")),
    "filled": deployment(
        ref("structure"), "Structured", input_values=param("structured"), signal_transport="NO_SIGNAL"
    ),
    "from_api": deployment(param("api_config"), signal_transport="NO_SIGNAL"),
    "result": resource("OS::Heat::Value", value=joined("got", attr("told", "result"))),
    "handle": resource("OS::Heat::WaitConditionHandle"),
    "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    "aws_handle": resource("AWS::CloudFormation::WaitConditionHandle"),
    "user": resource("AWS::IAM::User", LoginProfile={"Password": f"{PLANTED}-login"}),
    "access": resource("AWS::IAM::AccessKey", UserName=ref("user")),
    "scaled": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource={"type": "OS::Heat::None"}),
    "policy": resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("scaled"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=1,
    ),
}
GENERATED = {
    "password": attr("random", "value"),
    "private_key": attr("key", "private_key"),
    "guest_token": attr("handle", "token"),
    "guest_key": attr("access", "SecretAccessKey"),
}
SIGNED = {
    "alarm": attr("policy", "alarm_url"),
    "aws_handle": ref("aws_handle"),
    "temporary": param("temp_url"),
    "console": attr("server", "console_urls", "novnc"),
}
OTHERS = {
    "given": param("given"),
    "plain": param("plain"),
    "nested": attr("child", "kept"),
    "mime": attr("mime", "config"),
    "told": attr("told", "result"),
    "open": attr("open", "result"),
    "echoing": attr("echoing", "deploy_stdout"),
    "signals": attr("wait", "data"),
    "agent": attr("own_server", "os_collect_config"),
}
TEMPLATE = hot(
    RESOURCES,
    parameters={
        **dict.fromkeys(("plain", "unmarked", "api_config", "temp_url"), PLAIN),
        **dict.fromkeys(("given", "filed"), HIDDEN),
        "defaulted": HIDDEN | {"default": f"{PLANTED}-default"},
        "structured": {"type": "json", "hidden": True},
    },
    outputs={name: {"value": value} for name, value in (GENERATED | SIGNED | OTHERS).items()},
)
ENVIRONMENT = f"""
parameters: {{filed: {PLANTED}-filed, plain: {OPEN}-parameter}}
parameter_defaults: {{deep: {PLANTED}-deep}}
event_sinks: [{{type: webhook, target: "http://127.0.0.1:9/{PLANTED}-hook"}}]
"""
GIVEN = f'{PLANTED} "é"/1'


def inputs_of(api, path, name):
    """A deployment's inputs, as its guest gets them, once they have been offered."""

    def offered():
        id = api.resources(path)[name]["physical_resource_id"]
        return id and api.send("GET", f"/software_deployments/{id}").json().get("software_deployment")

    config = api.get(f"/software_configs/{until(offered)['config_id']}")["software_config"]
    return {each["name"]: each["value"] for each in config["inputs"]}


def play_the_guests(api, path):
    """Gives the credentials that they were handed."""
    handed = {name: inputs_of(api, path, name) for name in ("told", "scripted", "open", "echoing")}
    reports = {
        "told": {"result": f"{PLANTED}-transformed", "deploy_stdout": f"{PLANTED}-printed"},
        "scripted": {"result": {"deep": f"{PLANTED}-made"}},
        "open": {"result": f"{OPEN}-result", "deploy_stdout": f"{OPEN}-stdout"},
        "echoing": {"deploy_stdout": f"+ login {GIVEN}\n+ curl {handed['echoing']['deploy_signal_id']}"},
        "handle": {"data": json.dumps({"password": GIVEN})},
    }
    until(lambda: api.resources(path)["handle"]["resource_status"] == "CREATE_COMPLETE")
    for name, report in reports.items():
        api.call("POST", f"{path}/resources/{name}/signal", report)
    return [
        handed["scripted"]["deploy_password"],
        *(signature(handed[each]["deploy_signal_id"]) for each in ("told", "open")),
    ]


def signature(url):
    return re.search(r"(?:Signature|temp_url_sig|token)(?:=|%3D)([^&]{16})", url)[1]


def failed_stack(api, alarm_url):
    """Its deployment fails with secrets in all that it says, and it is given another stack's signed URL openly."""
    resources = {name: RESOURCES[name] for name in ("server", "open_config", "told")}
    template = hot(resources, parameters={"given": HIDDEN, "alarm": PLAIN})
    path = api.start(template, parameters={"given": GIVEN, "alarm": alarm_url})
    url = inputs_of(api, path, "told")["deploy_signal_id"]
    report = {"trouble": f"{GIVEN} at {url}", "deploy_stderr": f"{PLANTED}-transformed", "deploy_status_code": 1}
    api.call("POST", f"{path}/resources/told/signal", report)
    return api.wait(path, "CREATE_FAILED"), signature(url)


def waiting_stack(api):
    hooks = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    path = api.start(hot({"held": resource("OS::Heat::None")}), environment=hooks)
    until(lambda: "paused" in json.dumps(api.get(f"{path}/events")))
    return path


def names_for_routes(api, stacks):
    """Every set of values that a route's path can take. A route with a new placeholder fails for want of one."""
    for path in stacks:
        _, _, name, id = path.split("/")
        stack = {"stack_name": name, "stack_id": id, "arn": f"openstack:heat::{api.project}:stacks/{name}/{id}"}
        yield from (stack | {"resource_name": each} for each in api.resources(path))
        yield from (stack | {"output_key": each} for each in api.outputs(path))
        yield from (stack | {"snapshot_id": each["id"]} for each in api.get(f"{path}/snapshots")["snapshots"])
        last = {each["resource_name"]: each["id"] for each in api.get(f"{path}/events", sort_dir="asc")["events"]}
        yield from (stack | {"resource_name": each, "event_id": event_id} for each, event_id in last.items())
    yield from ({"config_id": each["id"]} for each in api.get("/software_configs")["software_configs"])
    for each in api.get("/software_deployments")["software_deployments"]:
        yield {"deployment_id": each["id"], "server_id": each["server_id"]}
    yield {"type_name": "OS::Heat::None", "template_version": "heat_template_version.2021-04-16"}


def paths_of(route, names):
    pattern = route.path.replace(":path}", "}")
    wanted = set(re.findall(r"{(\w+)}", pattern))
    found = {pattern.format(**each) for each in names if wanted <= each.keys()}
    assert found, f"Nothing was planted for {route.path}"
    return sorted(found)


def with_nested(api, path):
    yield path
    for name, each in api.resources(path).items():
        if any(link["rel"] == "nested" for link in each["links"]):
            yield from with_nested(api, api.nested(path, name))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("readers"))
    try:
        api = Api("calor", server.clouds_file)
        inputs = [{"name": "word", "default": f"{PLANTED}-api-default", "value": f"{PLANTED}-api-value"}]
        fields = {"name": f"{OPEN}-name", "config": f"{PLANTED}-api", "options": {"o": PLANTED}, "inputs": inputs}
        config = api.call("POST", "/software_configs", fields)["software_config"]["id"]
        given = {"given": GIVEN, "unmarked": f"{PLANTED}-unmarked", "api_config": config}
        given["temp_url"] = f"https://swift.test/v1/AUTH_p/c/o?temp_url_sig={'5f' * 32}&temp_url_expires=2147483647"
        path = api.start(
            TEMPLATE,
            files={"child.yaml": json.dumps(CHILD), "env.yaml": ENVIRONMENT},
            environment_files=["env.yaml"],
            parameters=given | {"structured": {"word": f"{PLANTED}-word", f"{PLANTED}_key": 1}},
        )
        secrets = [PLANTED, *play_the_guests(api, path)]
        outputs = api.outputs(api.wait(path, "CREATE_COMPLETE"))
        secrets += [outputs[name].split("\n")[2 if name == "private_key" else 0] for name in GENERATED]
        secrets += [signature(outputs[name]) for name in SIGNED]
        secrets.append(outputs["agent"]["cfn"]["secret_access_key"])
        for name, section, key in (("server", "cfn", "secret_access_key"), ("heat_server", "heat", "password")):
            secrets.append(api.get(f"{path}/resources/{name}/metadata")["metadata"]["os-collect-config"][section][key])
        encoded = base64.b64encode(f"é {PLANTED}-default".encode()).decode()[:20]  # as a MIME part has it
        server_id = api.resources(path)["server"]["physical_resource_id"]
        fields = {"config_id": config, "server_id": server_id, "input_values": {"word": f"{PLANTED}-api-input"}}
        made = api.call("POST", "/software_deployments", fields)["software_deployment"]["id"]
        report = {"output_values": {"result": f"{PLANTED}-api-output"}, "status": "FAILED", "status_reason": PLANTED}
        api.call("PUT", f"/software_deployments/{made}", report)
        api.call("POST", f"{path}/snapshots", {})
        api.wait(path, "SNAPSHOT_COMPLETE")
        failed, credential = failed_stack(api, outputs["alarm"])
        stacks = [*with_nested(api, path), failed, waiting_stack(api)]
        yield SimpleNamespace(
            server=server,
            api=api,
            reader=Api("calor-reader", server.clouds_file),
            path=path,
            stacks=stacks,
            names=list(names_for_routes(api, stacks)),
            secrets=[*secrets, credential, encoded],
            encoded=encoded,
        )
    finally:
        server.stop()


def queries(route):
    """With nothing, and with everything that makes a reply say more."""
    if route.path.endswith(("/resource", "/observation")):
        return [{"address": name} for name in TEMPLATE["resources"]]
    more = {name: "true" for name, kind in route.query.items() if kind == "boolean" and name != "disable_rollback"}
    more |= {name: value for name, value in (("nested_depth", 5), ("with_attr", "console_urls")) if name in route.query}
    return [{}, more] if more else [{}]


def read_all(planted, send, routes=ALL_ROUTES):
    """The text of each reply, by its request."""
    return {
        f"{route.prefix}{path} {query}": send(route, path, query)
        for route in routes
        if route.method == "GET"
        for path in paths_of(route, planted.names)
        for query in queries(route)
    }


def as_user(api):
    def send(route, path, query):
        url = api.root + route.prefix.format(tenant_id=api.project) + path
        reply = api.http.get(url, params=query, allow_redirects=False)
        assert reply.status_code < 500, reply.text
        return reply.text

    return send


def leaks(planted, replies):
    return [
        (request, text[max(0, at.start() - 80) : at.end() + 20])
        for request, text in replies.items()
        for secret in planted.secrets
        for at in itertools.islice(re.finditer(re.escape(secret), text), 1)
    ]


@pytest.fixture(scope="module")
def read_by_reader(planted):
    return read_all(planted, as_user(planted.reader))


def test_no_route_gives_a_reader_a_secret(planted, read_by_reader):
    assert leaks(planted, read_by_reader) == []


def test_a_member_gets_each_of_those_secrets(planted):
    told = "".join(
        read_all(planted, as_user(planted.api), [each for each in ALL_ROUTES if "event" not in each.path]).values()
    )

    assert [each for each in planted.secrets if each not in told] == []
    assert {f"{PLANTED}-{each}" for each in ("default", "api", "api-output", "transformed", "hook")} <= set(
        re.findall(rf"{PLANTED}[\w-]*", told)
    )


@pytest.mark.parametrize(
    ("route", "value"),
    [
        *((route, "parameter") for route in ("/environment", "/files", "/outputs/plain", "/history", "/snapshots")),
        ("/outputs/open", "result"),
        ("/outputs", "result"),
        ("/holder/metadata", "metadata"),
        ("/template", "script"),
        ("/software_configs", "name"),
        *(("/server/metadata", value) for value in ("script", "input")),
        *(("/software_deployments", value) for value in ("input", "stdout")),
    ],
)
def test_a_reader_still_sees_what_is_no_secret(read_by_reader, route, value):
    assert any(f"{OPEN}-{value}" in text for request, text in read_by_reader.items() if f"{route} " in request)


def test_the_console_gives_a_reader_no_secret(planted):
    visitor = Visitor(planted.server)
    visitor.log_in("reader")

    replies = read_all(planted, lambda _, path, query: visitor.api("GET", path, params=query).text, NATIVE_ROUTES)

    assert leaks(planted, replies) == []
    assert f"{OPEN}-result" in "".join(replies.values())


@pytest.mark.parametrize("form", [{}, {"ContentType": "JSON"}], ids=["XML", "JSON"])
def test_the_cloudformation_api_gives_a_reader_no_secret(planted, form):
    signer = of_user(planted.reader)
    named = [
        {"StackName": each["stack_id"], "LogicalResourceId": each["resource_name"]}
        for each in planted.names
        if "resource_name" in each and "event_id" not in each
    ]
    of_stacks = list({each["StackName"]: each for each in named}.values())

    replies = {
        f"{action} {params}": signer.v4(Action=action, **params, **form).text
        for action in CFN_ACTIONS
        for params in [{}, *(named if action == "DescribeStackResource" else of_stacks)]
    }

    assert leaks(planted, replies) == []
    assert {f"{OPEN}-{each}" for each in ("metadata", "result", "script")} <= set(re.findall(r"[\w-]+", str(replies)))


def test_the_command_line_gives_a_reader_no_secret(planted, calor, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(planted.server.clouds_file))
    name, failed = (path.split("/")[2] for path in (planted.path, planted.stacks[-2]))
    lines = [f"{command} {name}" for command in ("outputs", "show", "events", "history")] + [f"why {failed}"]

    replies = {line: calor(f"{line} --remote --os-cloud calor-reader").out for line in lines}

    assert leaks(planted, replies) == []
    assert MASK in replies[f"outputs {name}"]


def test_a_message_made_of_secret_configs_is_masked_in_plans_and_sealed_in_exports(planted):
    api, body = planted.api, {"parameters": {"plain": "other"}}
    event = api.get(f"{planted.path}/resources/mime_text/events")["events"][0]["links"][0]["href"]

    replies = {
        "export": api.get(f"{planted.path}/export"),
        "preview": api.call("PATCH", f"{planted.path}/preview", body),
    }

    assert api.http.get(event).json()["event"]["resource_properties"]["value"] == MASK
    assert [name for name, reply in replies.items() if planted.encoded in json.dumps(reply)] == []
    assert f"{PLANTED}-word" not in json.dumps(replies)


def test_a_readers_preview_cannot_read_a_stored_config(planted):
    for name in ("secret_config", "mime"):
        id = planted.api.resources(planted.path)[name]["physical_resource_id"]
        # Masking is not enough: a count or an error could spell the secret out.
        size = {"yaql": {"expression": "len(coalesce($.data, '')) + 1", "data": attr("theirs", "config")}}
        resources = {
            "theirs": {"type": "OS::Heat::SoftwareConfig", "external_id": id},
            "copy": resource("OS::Heat::Value", value=attr("theirs", "config")),
            "size": resource("OS::Heat::Value", value=size),
        }

        preview = planted.reader.call("POST", "/stacks/preview", {"stack_name": "probe", "template": hot(resources)})

        values = {each["resource_name"]: each["properties"].get("value") for each in preview["stack"]["resources"]}
        assert values == {"theirs": None, "copy": None, "size": 1}


def test_a_readers_preview_confirms_no_guess_of_a_hidden_name(planted):
    group = resource("OS::Heat::SoftwareDeploymentGroup", servers=param("servers"))
    template = hot({"it": group}, parameters={"servers": {"type": "json", "hidden": True}})
    body = {"stack_name": "probe", "template": template, "parameters": {"servers": {"guess": "server"}}}

    names = [
        re.search(r"hidden-\w+", each.send("POST", "/stacks/preview", body).text)[0]
        for each in (planted.api, planted.reader)
    ]

    assert names[0] != names[1]


def test_what_a_reader_is_not_shown_gives_no_weak_password_away(planted):
    address = "http://blog.test/wordpress/"
    parameters = {"password": HIDDEN, "database": PLAIN | {"default": "wordpress"}}
    outputs = {"address": {"value": address}, "database": {"value": param("database")}}
    template = hot({"it": machine(admin_pass=param("password"))}, parameters=parameters, outputs=outputs)
    path = planted.api.create(template, parameters={"password": "wordpress"})
    planted.api.update(path, "PATCH")

    assert planted.reader.outputs(path) == {"address": address, "database": "wordpress"}
    assert planted.reader.get(f"{path}/template") == template
    assert planted.reader.show(path)["parameters"]["password"] == MASK


def test_a_password_that_no_resource_holds_now_is_not_shown_either(planted):
    api, files = planted.api, {"c.yaml": json.dumps(hot(parameters={"word": HIDDEN}))}
    member = resource("c.yaml", word=f"{PLANTED}-unused")

    def template(default):
        resources = {
            "it": machine(admin_pass=param("root")),
            "child": resource("c.yaml", word=param("other")),
            "empty": resource("OS::Heat::ResourceGroup", count=0, resource_def=member),
        }
        return hot(resources, parameters={"root": PLAIN, "other": PLAIN | {"default": default}})

    path = api.create(template(f"{PLANTED}-1"), files=files, parameters={"root": f"{PLANTED}-2"})
    api.call("POST", f"{path}/snapshots", {})
    api.wait(path, "SNAPSHOT_COMPLETE")
    api.update(path, template=template(f"{PLANTED}-3"), files=files, parameters={"root": f"{PLANTED}-4"})

    others = [each for each in planted.names if "output_key" in each][:1]
    here = SimpleNamespace(names=[*names_for_routes(api, [path]), *others])
    assert leaks(planted, read_all(here, as_user(planted.reader))) == []


def test_a_password_is_not_shown_before_its_resource_exists(planted):
    api, files = planted.api, {"c.yaml": json.dumps(hot(parameters={"login": {"type": "json", "hidden": True}}))}
    resources = {
        "first": resource("OS::Heat::TestResource", fail=True),
        "given": machine(depends_on="first", admin_pass=param("root")),
        "joined": machine(depends_on="first", admin_pass=joined(f"{PLANTED}-1", param("root"))),
        "child": resource("c.yaml", depends_on="first", login={"word": f"{PLANTED}-2"}),
    }
    template = hot(resources, parameters={"root": PLAIN})
    path = api.wait(api.start(template, files=files, parameters={"root": f"{PLANTED}-3"}), "CREATE_FAILED")

    replies = {part: planted.reader.send("GET", path + part).text for part in ("", "/template", "/environment")}

    assert leaks(planted, replies) == [] and "cirros" in replies["/template"]


def test_a_reader_changes_nothing(planted):
    def stored():
        with closing(sqlite3.connect(planted.server.state / "state.db")) as database:
            return [line for line in database.iterdump() if not line.startswith('INSERT INTO "keys"')]

    reader, before, signer, statuses = planted.reader, stored(), of_user(planted.reader), set()
    fields = {"stack_name": "probe", "template": hot(), "mark_unhealthy": True, "config_id": "c", "server_id": "s"}
    bodies = {"/actions": [{each: None} for each in ACTIONS], "/signal": [None, {"unset_hook": "pre-create"}]}

    for route in (each for each in ALL_ROUTES if each.method != "GET" and each.status != 302):
        for path in paths_of(route, planted.names):
            for body in bodies.get(path[path.rindex("/") :], [fields]):
                url = reader.root + route.prefix.format(tenant_id=reader.project) + path
                statuses.add((reader.http.request(route.method, url, json=body).status_code, route.role))
    _, _, name, id = planted.path.split("/")
    arn = f"arn:openstack:heat::{reader.project}:stacks/{name}/{id}/resources/policy"
    signed = [
        signer.v2("POST", f"{signer.url}/signal/{requests.utils.quote(arn)}"),
        signer.v2("PUT", f"{signer.url}/waitcondition/{requests.utils.quote(arn)}"),
        *(
            signer.v4(Action=action, StackName=name, TemplateBody=json.dumps(hot()))
            for action, (role, _) in CFN_ACTIONS.items()
            if role is not Role.READER
        ),
    ]

    assert statuses == {(403, Role.MEMBER), (200, Role.READER)}
    assert {each.status_code for each in signed} == {403}
    assert stored() == before

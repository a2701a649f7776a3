"""Secrets of every kind are planted in a real server, which then works, fails and is asked everything."""

import json
import re
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from calor.cloud.transport import Received
from tests.api.served import Api, until
from tests.internals import MASK, ROUTES, Store
from tests.server.serving import Server
from tests.world import attr, hot, ref, resource

pytestmark = pytest.mark.slow

# Every hidden value holds this, so no spelling of one, in JSON or a URL, escapes the search.
PLANTED = "sesame"
# But for a default, which is part of the template's text.
AUTHORED = "abracadabra"
HIDDEN = {"type": "string", "hidden": True}


def param(name):
    return {"get_param": name}


CHILD = hot(
    {"kept": resource("OS::Heat::Value", value=[param("passed"), param("deep")])},
    parameters={"passed": {"type": "string"}, "deep": HIDDEN},
)
JOINED = {"list_join": [" ", [param("given"), param("filed"), param("inline"), param("defaulted")]]}
RESOURCES = {
    "first": resource("OS::Heat::TestResource", value=JOINED) | {"metadata": {"login": JOINED}},
    "child": resource("child.yaml", passed=JOINED),
    "group": resource("OS::Heat::ResourceGroup", resource_def=resource("OS::Heat::Value", value=param("structured"))),
    "random": resource("OS::Heat::RandomString"),
    "key": resource("OS::Nova::KeyPair", name=param("key_name"), save_private_key=True),
    "handle": resource("OS::Heat::WaitConditionHandle"),
    "user": resource("AWS::IAM::User"),
    "access": resource("AWS::IAM::AccessKey", UserName=ref("user")),
    "server": resource(
        "OS::Nova::Server",
        name=param("given"),
        image="cirros",
        flavor="m1.tiny",
        networks=[{"network": "private"}],
        key_name=ref("key"),
        admin_pass=attr("random", "value"),
        user_data=JOINED,
        metadata={"login": param("filed")},
    ),
}
GENERATED = {
    "password": attr("random", "value"),
    "private_key": attr("key", "private_key"),
    "guest_token": attr("handle", "token"),
    "guest_key": attr("access", "SecretAccessKey"),
}
PARAMETERS = dict.fromkeys(("given", "filed", "inline", "key_name"), HIDDEN) | {
    "defaulted": HIDDEN | {"default": AUTHORED},
    "structured": {"type": "json", "hidden": True},
}


def request(key_name, **more):
    environment = f"parameters: {{filed: {PLANTED}-2}}\nparameter_defaults: {{deep: {PLANTED}-3}}"
    quoted = {"parameters": {"inline": f'{PLANTED} "4" é/'}}
    outputs = {name: {"value": value} for name, value in GENERATED.items()}
    return {
        "template": hot(RESOURCES | more, parameters=PARAMETERS, outputs=outputs),
        "files": {"child.yaml": json.dumps(CHILD), "env.yaml": environment, "env.json": json.dumps(quoted)},
        "environment_files": ["env.yaml", "env.json"],
        "parameters": {"given": f"{PLANTED}-1", "key_name": key_name, "structured": {PLANTED: [PLANTED]}},
    }


def read_everything(api, path):
    """Each reply by its route. Outputs and metadata are how a template hands a value over, so they are left out."""
    prefix = "/stacks/{stack_name}/{stack_id}"
    parts = [each.path.removeprefix(prefix) for each in ROUTES if each.method == "GET" and each.path.startswith(prefix)]
    yield from ((part, api.get(path + part)) for part in parts if part and "{" not in part)
    yield "show", api.get(path, resolve_outputs=False)
    yield "details", api.get(f"{path}/resources", with_detail=True)
    for name, each in api.resources(path).items():
        yield f"resource {name}", api.get(f"{path}/resources/{name}")
        if any(link["rel"] == "nested" for link in each["links"]):
            yield from read_everything(api, api.nested(path, name))
    for event in api.get(f"{path}/events")["events"]:
        yield "event", api.http.get(event["links"][0]["href"]).json()


def plan(api, name, fields):
    layers = [
        {"name": "env.yaml", "content": fields["files"]["env.yaml"]},
        {"name": "env.json", "content": fields["files"]["env.json"]},
        {"name": "--parameter", "content": fields["parameters"], "kind": "values"},
    ]
    wish = {"template": {"name": "main", "content": fields["template"]}, "files": fields["files"], "layers": layers}
    reply = api.http.post(f"{api.root}/calor/v1/{api.project}/plans", json={"name": name, "request": wish})
    assert reply.status_code == 200, reply.text
    return reply.json()


def failure(api, resources):
    path = api.start(hot(resources, parameters={"word": HIDDEN}), parameters={"word": f"{PLANTED}-key"})
    return api.wait(path, "CREATE_FAILED")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("planted"), CALOR_SERVER_LOG_LEVEL="debug")
    try:
        api, fields, changed = Api("calor", server.clouds_file), request(f"{PLANTED}-key"), request(f"{PLANTED}-new")
        replies = [("validate", api.call("POST", "/validate", fields, show_nested=True))]
        replies += [("preview", api.call("POST", "/stacks/preview", {"stack_name": "other", **fields}))]
        replies += [("plan", plan(api, "other", fields))]
        path = api.create(**fields)
        secrets = api.outputs(path) | {"token": api.sdk.auth_token, "trust": until(server.user().trusts)[0]["id"]}
        secrets["private_key"] = secrets["private_key"].splitlines()[2]
        taken = failure(api, {"key": resource("OS::Nova::KeyPair", name=param("word"))})
        reason = api.show(taken)["stack_status_reason"]
        replies += [("update preview", api.call("PUT", f"{path}/preview", changed, show_nested=True))]
        replies += [("update plan", plan(api, path.split("/")[2], changed))]
        for wrong in (
            resource("OS::Neutron::Subnet", network=param("given"), cidr=param("filed")),
            resource("OS::Nova::KeyPair", name=param("key_name")),
            resource("OS::Heat::Value", value={"yaql": {"expression": "int($.data)", "data": param("given")}}),
            resource("OS::Heat::Value", value=param("given"), type="number"),
            {"type": "OS::Neutron::Net", "external_id": param("given")},
        ):
            body = {"stack_name": "wrong", **request(f"{PLANTED}-key", wrong=wrong)}
            replies += [("mistake", api.send("POST", "/stacks/preview", body).json())]
        api.call("POST", f"{path}/snapshots", {})
        api.wait(path, "SNAPSHOT_COMPLETE")
        replies += [*read_everything(api, path), *read_everything(api, taken), ("list", api.get("/stacks/detail"))]
        abandoned = api.call("DELETE", f"{path}/abandon")
        api.wait(path, "DELETE_COMPLETE")
        adopted = api.wait(api.start(**fields | {"template": None}, adopt_stack_data=abandoned), "ADOPT_COMPLETE")
        replies += [("abandon", abandoned), *read_everything(api, adopted)]
        with closing(Store.in_folder(server.state)) as store:
            secrets["guest_root"] = store.where(store.records, name="handle")[0].notes.data["secret"]
        api.delete(adopted)
        key_pairs = [each.name for each in api.sdk.compute.keypairs()]
        files = {file.name: file.read_bytes() for file in server.state.glob("state.db*")}
    finally:
        server.stop()
    files["stopped"] = (server.state / "state.db").read_bytes()
    return SimpleNamespace(
        replies=replies, secrets=secrets, files=files, log=server.log, reason=reason, key_pairs=key_pairs
    )


def found(text, *secrets):
    return [
        text[max(0, at.start() - 80) : at.end() + 20] for each in secrets for at in re.finditer(re.escape(each), text)
    ]


def test_no_secret_is_in_the_database_files_or_the_log(seen):
    assert all(len(each) >= 16 for each in seen.secrets.values())
    assert len(seen.files["state.db-wal"]) > 0
    assert "CREATE_FAILED" in seen.log

    for text in (seen.log, *(each.decode("latin1") for each in seen.files.values())):
        assert found(text, PLANTED, AUTHORED, *seen.secrets.values()) == []


def test_no_reply_holds_a_hidden_value(seen):
    assert [(name, leak) for name, reply in seen.replies for leak in found(json.dumps(reply), PLANTED)] == []


def test_a_hidden_default_is_only_in_replies_that_give_back_the_templates_text(seen):
    quoting = {name for name, reply in seen.replies if AUTHORED in json.dumps(reply)}

    assert quoting == {"/template", "/export", "/snapshots", "abandon", "validate"}


def without_attributes(reply):
    if isinstance(reply, dict):
        return {key: without_attributes(value) for key, value in reply.items() if key != "attributes"}
    return [without_attributes(each) for each in reply] if isinstance(reply, list) else reply


def test_no_event_plan_or_error_holds_a_generated_secret(seen):
    # These have what adoption and restoring need, which includes what calor generated.
    told = [each for each in seen.replies if each[0] not in ("/export", "abandon", "/snapshots")]
    # A member reads a resource's generated attributes, as in Heat.
    told = [(name, without_attributes(reply)) for name, reply in told]

    assert [(name, leak) for name, reply in told for leak in found(json.dumps(reply), *seen.secrets.values())] == []


def test_a_cloud_error_keeps_its_meaning_without_the_value_that_it_repeats(seen):
    assert f"'{MASK}' already exists" in seen.reason


def test_a_key_pair_with_a_hidden_name_survives_adoption_and_is_deleted(seen):
    assert seen.key_pairs == ["mine"]  # which the sandbox starts with


def test_a_hidden_external_id_is_masked_wherever_it_goes(world):
    id = world.call("network", "POST", "/networks", {"network": {"name": "theirs"}})["network"]["id"]
    resources = {
        "net": {"type": "OS::Neutron::Net", "external_id": param("id")},
        "copy": resource("OS::Heat::Value", value=ref("net")),
    }
    template = hot(resources, parameters={"id": HIDDEN})
    before = world.stack().plan(template, {"id": id})

    stack = world.up(template, {"id": id})

    assert id not in str([before, stack.resources(), world.installation.store.events_of(stack.id)])
    assert stack.physical_id("net") == MASK
    assert stack.actions(template, {"id": id}) == {}
    stack.down()
    world.call("network", "DELETE", f"/networks/{id}")


def test_a_cloud_error_met_while_reading_an_output_is_struck_out_however_it_is_spelled(world, sandbox):
    name, send = f"{PLANTED} key", world.cloud.transport.send

    async def refusing_reads(method, url, headers, body):
        if method == "GET" and PLANTED in url:
            message = f"No {name} at {url}, nor {quote(name)}"
            return Received(403, {}, json.dumps({"forbidden": {"message": message}}).encode())
        return await send(method, url, headers, body)

    world.cloud.transport = SimpleNamespace(send=refusing_reads, close=world.cloud.transport.close)
    key, outputs = resource("OS::Nova::KeyPair", name=param("word")), {"it": {"value": attr("key", "show")}}

    stack = world.up(hot({"key": key}, parameters={"word": HIDDEN}, outputs=outputs), {"word": name})

    error = stack.stored().outputs["it"]["error"]
    assert f"No {MASK} at" in error
    assert PLANTED not in error


def test_the_key_of_a_hidden_map_is_masked_when_it_is_no_property(world):
    hidden = {"type": "json", "hidden": True}
    subnet = resource("OS::Neutron::Subnet", network="private", cidr="10.7.0.0/24", allocation_pools=[param("pool")])

    told = str(world.stack().errors(hot({"it": subnet}, parameters={"pool": hidden}), {"pool": {PLANTED: 1}}))

    assert f"Unknown Property {MASK}" in told
    assert PLANTED not in told


def test_the_key_of_a_hidden_map_is_masked_when_a_type_or_the_cloud_refuses_it(world):
    declared, given = {"map": {"type": "json", "hidden": True}}, {"map": {f"{PLANTED}_key": "x"}}
    inline = resource("OS::Heat::Stack", template=json.dumps(hot()), parameters=param("map"))
    net = resource("OS::Neutron::Net", value_specs=param("map"))

    told = str(world.stack().errors(hot({"it": inline}, parameters=declared), given))
    reason = world.up(hot({"it": net}, parameters=declared), given, expect="CREATE_FAILED").reason

    assert MASK in told and MASK in reason and PLANTED not in told + reason


def test_an_inline_template_that_is_made_from_a_hidden_value_is_not_given_back(tmp_path):
    inner = json.dumps(hot({"it": resource("OS::Heat::Value", value="WORD")}))
    inline = resource(
        "OS::Heat::Stack", template={"str_replace": {"template": inner, "params": {"WORD": param("word")}}}
    )
    plain = resource("OS::Heat::Stack", template=inner)
    template, given = hot({"inline": inline, "plain": plain}, parameters={"word": HIDDEN}), {"word": PLANTED}
    server = Server(tmp_path)
    try:
        api = Api("calor", server.clouds_file)
        path = api.create(template, parameters=given)
        replies = {part: api.get(path + part) for part in ("/files", "/export")}
        replies["nested"] = api.get(api.nested(path, "inline") + "/template")
        assert api.get(api.nested(path, "plain") + "/template") == json.loads(inner)
        replies["abandon"] = api.call("DELETE", f"{path}/abandon")
        api.wait(path, "DELETE_COMPLETE")
        adopted = api.wait(api.start(None, parameters=given, adopt_stack_data=replies["abandon"]), "ADOPT_COMPLETE")
        assert api.get(api.nested(adopted, "plain") + "/template") == json.loads(inner)
    finally:
        server.stop()

    assert [name for name, reply in replies.items() if PLANTED in json.dumps(reply)] == []

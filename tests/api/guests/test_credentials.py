"""A guest's credential opens its own resource's metadata or signal, and nothing else."""

import json
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import requests

from calor.service.guests import Denied
from tests.api.guests.fake_guests import Playing, record_at
from tests.api.guests.served import metadata
from tests.api.guests.signing import Signer, ago
from tests.world import attr, hot, ref, resource

GOOD = {"Status": "SUCCESS", "Reason": "ok", "UniqueId": "1", "Data": "d"}
VALUES = {
    "url": ref("aws"),
    "token": attr("handle", "token"),
    "endpoint": attr("handle", "endpoint"),
    "login": attr("by_login", "signal"),
    "cfn": attr("server", "os_collect_config", "cfn"),
    "heat": attr("polled", "os_collect_config", "heat"),
    **{key: [ref(key), attr(key, "SecretAccessKey")] for key in ("key", "inactive")},
}
TEMPLATE = hot(
    {
        "aws": resource("AWS::CloudFormation::WaitConditionHandle"),
        "aws2": resource("AWS::CloudFormation::WaitConditionHandle"),
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "by_login": resource("OS::Heat::WaitConditionHandle", signal_transport="HEAT_SIGNAL"),
        "server": resource("OS::Heat::DeployedServer") | {"metadata": {"mine": "<é&>"}},
        "polled": resource("OS::Heat::DeployedServer", software_config_transport="POLL_SERVER_HEAT"),
        "policy": resource("OS::Heat::AccessPolicy", AllowedResources=["server"]),
        "user": resource("AWS::IAM::User", Policies=[ref("policy")], LoginProfile={"Password": "sesame"}),
        "key": resource("AWS::IAM::AccessKey", UserName=ref("user")),
        "inactive": resource("AWS::IAM::AccessKey", UserName=ref("user"), Status="Inactive"),
    },
    outputs={name: {"value": value} for name, value in VALUES.items()},
)


def furnished(api):
    path = api.create(TEMPLATE)
    it = SimpleNamespace(path=path, name=path.split("/")[2], **api.outputs(path))
    it.server = Signer(it.cfn["metadata_url"], it.cfn["access_key_id"], it.cfn["secret_access_key"])
    it.describe = {"Action": "DescribeStackResource", "StackName": it.name, "LogicalResourceId": "server"}
    return it


@pytest.fixture(scope="module")
def it(served):
    return furnished(served.api)


@pytest.fixture(scope="module")
def other(served):
    return furnished(served.api)


def log_in(auth_url, user_id, password, project_id, **_):
    identity = {"methods": ["password"], "password": {"user": {"id": user_id, "password": password}}}
    body = {"auth": {"identity": identity, "scope": {"project": {"id": project_id}}}}
    return requests.post(f"{auth_url}/auth/tokens", json=body)


def with_token(token, method, url, **more):
    return requests.request(method, url, headers={"X-Auth-Token": token}, **more).status_code


def test_a_server_reads_its_own_metadata_with_either_signature(it):
    for reply in (
        it.server.v2(**it.describe),
        it.server.v2(**it.describe, Timestamp=ago(1)),
        it.server.v4(**it.describe),
    ):
        found = ElementTree.fromstring(reply.content).find("DescribeStackResourceResult/StackResourceDetail/Metadata")
        assert json.loads(found.text)["mine"] == "<é&>"


@pytest.mark.parametrize("name", ["web.1", "web$1"])
def test_a_server_whose_name_its_agent_would_misread_is_given_another_to_ask_by(served, name):
    server = resource("OS::Heat::DeployedServer") | {"metadata": {"mine": name}}
    path = served.api.create(hot({name: server}, outputs={"cfn": {"value": attr(name, "os_collect_config", "cfn")}}))
    cfn = served.api.outputs(path)["cfn"]
    asked, field = cfn["path"].split(".", 1)

    agent = Signer(cfn["metadata_url"], cfn["access_key_id"], cfn["secret_access_key"])
    reply = agent.v2(Action="DescribeStackResource", StackName=cfn["stack_name"], LogicalResourceId=asked)

    assert "$" not in asked
    assert json.loads(ElementTree.fromstring(reply.content).find(f".//{field}").text)["mine"] == name


def test_a_key_opens_nothing_else(it, other):
    signal = it.url.partition("?")[0]
    replies = [
        it.server.v2(**it.describe | {"LogicalResourceId": it.heat["user_id"]}),
        it.server.v2(**it.describe | {"LogicalResourceId": "polled"}),
        it.server.v2(**it.describe | {"LogicalResourceId": "nothing"}),
        it.server.v2(**other.describe),
        it.server.v2("PUT", signal, json.dumps(GOOD)),
        it.server.v2("PUT", signal.replace("/aws", "/server"), json.dumps(GOOD)),
        *(it.server.v2(Action=action, StackName=it.name) for action in ("DeleteStack", "ListStacks", "GetTemplate")),
    ]

    assert [reply.status_code for reply in replies] == [403] * len(replies)


def test_a_forged_altered_or_expired_request_is_forbidden(it):
    forger = Signer(it.server.url, it.server.access, "guess")
    replies = [
        forger.v2(**it.describe),
        forger.v4(**it.describe),
        Signer(it.server.url, "0" * 32, "guess").v2(**it.describe),
        it.server.v4(**it.describe, tamper=lambda body: body + "&ContentType=JSON"),
        it.server.v4(**it.describe, minutes_ago=16),
        it.server.v2(**it.describe, Timestamp=ago(16)),
        it.server.v2(**it.describe, Timestamp=ago(-16)),
        it.server.v2(**it.describe, Expires=ago(1)),
        requests.get(it.server.url, params=it.describe),
    ]

    assert [reply.status_code for reply in replies] == [403] * len(replies)


def test_a_signed_url_signals_its_own_handle_and_no_other(api, it, other):
    base, _, query = it.url.partition("?")
    altered = [
        f"{base}2?{query}",
        f"{other.url.partition('?')[0]}?{query}",
        f"{it.url}&a=b",
        it.url.replace("Signature=", "Signature=A"),
        re.sub("&Signature=[^&]*", "", it.url),
    ]
    assert [requests.put(url, json=GOOD).status_code for url in altered] == [403] * len(altered)
    assert requests.post(it.url.replace("/waitcondition/", "/signal/"), json=GOOD).status_code == 403
    assert metadata(api, it.path, "aws2") == metadata(api, other.path, "aws") == {}

    assert requests.put(it.url, json=GOOD).status_code == 200


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[1]",
        b"\xff",
        b"[" * 5000,
        b'{"Status": "SUCCESS"}',
        json.dumps(GOOD | {"Status": "MAYBE"}).encode(),
        json.dumps(GOOD | {"Extra": 1}).encode(),
        json.dumps(GOOD | {"UniqueId": {}}).encode(),
        json.dumps(GOOD | {"Data": "x" * 70_000}).encode(),
        b" " * 1_100_000,
    ],
    ids=lambda body: f"{body[:12]}-{len(body)}",
)
def test_a_malformed_or_oversized_signal_is_refused_and_changes_nothing(api, other, body):
    assert requests.put(other.url, data=body).status_code == 400
    assert with_token(other.token, "POST", other.endpoint, data=body) == 400
    assert metadata(api, other.path, "aws") == metadata(api, other.path, "handle") == {}


def test_a_token_signals_its_own_handle_and_opens_nothing_else(api, it, other):
    stack = api.url + it.path
    tries = [
        ("POST", other.endpoint),
        ("POST", f"{stack}/resources/by_login/signal"),
        ("GET", f"{stack}/resources/handle/metadata"),
        ("GET", f"{stack}/resources/server/metadata"),
        ("GET", f"{api.url}/stacks"),
        ("GET", f"{api.url}/software_deployments"),
        ("DELETE", stack),
    ]
    assert [with_token(it.token, *each) for each in tries] == [403] * len(tries)
    assert with_token(it.token + "0", "POST", it.endpoint) == 403
    assert with_token(it.token.replace(".0.", ".9999999999."), "POST", it.endpoint) == 403
    assert with_token(it.token, "POST", it.endpoint, json={"unset_hook": "pre-update"}) == 400

    assert with_token(it.token, "POST", it.endpoint, json={"data": "a\0b"}) == 200


def test_a_login_gives_a_token_and_a_catalogue_for_that_guest_alone(api, it):
    reply, url = log_in(**it.heat), f"{api.url}{it.path}/resources"
    token = reply.headers["X-Subject-Token"]
    (service,) = (each for each in reply.json()["token"]["catalog"] if each["type"] == "orchestration")

    assert {(each["region"], each["url"]) for each in service["endpoints"]} == {(it.heat["region_name"], api.url)}
    assert [with_token(token, "GET", f"{url}/{name}/metadata") for name in ("polled", "server")] == [200, 403]
    assert [log_in(**it.heat | {key: "wrong"}).status_code for key in ("password", "user_id", "project_id")] == [
        401
    ] * 3
    signal = json.loads(it.login)
    assert with_token(log_in(**signal).headers["X-Subject-Token"], "POST", signal["alarm_url"]) == 200


def test_an_access_key_or_its_users_password_opens_what_the_policy_lists(api, it):
    key, user_id = Signer(it.server.url, *it.key), api.resources(it.path)["user"]["physical_resource_id"]
    token = log_in(it.heat["auth_url"], user_id, "sesame", api.project).headers["X-Subject-Token"]

    for name, status in (("server", 200), ("polled", 403), ("key", 403)):
        assert key.v4(**it.describe | {"LogicalResourceId": name}).status_code == status
        assert with_token(token, "GET", f"{api.url}{it.path}/resources/{name}/metadata") == status
    assert Signer(it.server.url, *it.inactive).v4(**it.describe).status_code == 403


def test_a_credential_dies_with_its_resource(api):
    it = furnished(api)
    api.update(it.path, template=hot())

    assert requests.put(it.url, json=GOOD).status_code == 403
    assert with_token(it.token, "POST", it.endpoint) == 403
    assert it.server.v2(**it.describe).status_code == 403
    assert log_in(**it.heat).status_code == 401


def test_the_token_of_a_login_expires(home):
    stack = home.up(TEMPLATE)
    guests, user = Playing(stack).guests, stack.outputs()["heat"]
    _, token, _ = home.run(guests.log_in(user["user_id"], user["password"]))
    assert home.run(guests.with_token(token)).record.id == record_at(stack, "polled").id

    home.sleep(3601)

    with pytest.raises(Denied):
        home.run(guests.with_token(token))


def test_no_credential_is_in_the_log_the_events_or_a_listing(served, api, it):
    it.server.v2(**it.describe), requests.put(it.url, json=GOOD), log_in(**it.heat)
    shown = json.dumps([api.get(f"{it.path}/events"), api.get(f"{it.path}/resources")]) + served.log.read_text()

    signature = re.search("Signature=([^&]*)", it.url)[1]
    assert [
        each for each in (signature, it.token, it.server.secret, it.heat["password"], it.key[1]) if each in shown
    ] == []


def test_a_running_guest_is_still_heard_at_its_old_address_after_its_resource_has_moved(api):
    it = furnished(api)
    moved = {
        f"new_{name}": TEMPLATE["resources"][name] | {"metadata": {"calor:moved_from": f"/{name}", "at": "new"}}
        for name in ("aws", "handle", "server")
    }

    api.update(it.path, template=hot({"inner": {"type": "in.yaml"}}), files={"in.yaml": json.dumps(hot(moved))})

    assert requests.put(it.url, json=GOOD).status_code == 200
    assert requests.post(it.endpoint, json={}, headers={"X-Auth-Token": it.token}).status_code == 200
    assert '"at": "new"' in it.server.v2(**it.describe).text

"""`calor serve` as an operator meets it."""

import json

import pytest
import requests

from calor.sandbox import ACCOUNTS, Reply
from tests.cli.served import ServedSandbox, write_certificate
from tests.server.serving import User, template, until

NET = {"net": {"type": "OS::Neutron::Net"}}
GATED = {"resource_registry": {"resources": {"net": {"hooks": "pre-create"}}}}


@pytest.mark.slow
def test_the_written_clouds_reach_the_api_as_four_accounts(server):
    users = [server.user(name) for name in ("calor", "calor-alt", "calor-admin", "calor-reader")]
    assert [user.call("GET", "/stacks").status_code for user in users] == [200] * 4
    assert len({user.project_id for user in users}) == 3
    catalogue = users[0].http.get(f"{users[0].auth_url}/auth/catalog").json()["catalog"]
    urls = {service["type"]: service["endpoints"][0]["url"] for service in catalogue}
    assert urls["orchestration"] == f"{server.url}/v1/{users[0].project_id}"
    assert urls["cloudformation"] == f"{server.url}/cfn/v1"


@pytest.mark.slow
def test_a_stack_has_a_trust_until_it_is_deleted(server):
    user = server.user()
    path = user.create("trusted", NET)

    def trusts():
        return [trust for trust in user.trusts() if path.endswith(trust["calor_stack_id"])]

    assert user.outcome(path) == "CREATE_COMPLETE"
    assert len(until(trusts)) == 1
    user.call("DELETE", path)
    assert until(lambda: not trusts())


@pytest.mark.slow
def test_webhooks_get_each_event_in_order(server, web):
    user, web.pages["/hook"] = server.user(), (204, {}, b"")
    path = user.create("hooked", NET, environment={"event_sinks": [{"type": "webhook", "target": f"{web.url}/hook"}]})
    until(lambda: len(web.seen) == 4)
    sent, stored = (
        [json.loads(body) for _, body in web.seen],
        user.call("GET", f"{path}/events?sort_dir=asc").json()["events"],
    )
    assert [(each["payload"]["resource_name"], each["payload"]["resource_status"]) for each in sent] == [
        ("hooked", "IN_PROGRESS"),
        ("net", "IN_PROGRESS"),
        ("net", "COMPLETE"),
        ("hooked", "COMPLETE"),
    ]
    assert [each["id"] for each in sent] == [each["id"] for each in stored]
    assert {each["type"] for each in sent} == {"os.heat.event"}


@pytest.mark.parametrize(
    ("sink", "cause"),
    [
        ({"type": "zaqar-queue", "target": "q"}, '"zaqar-queue" is not supported'),
        ({"type": "webhook", "target": "q"}, "http or https URL"),
        ({"type": "webhook"}, "http or https URL"),
        ("webhook", "must be a map"),
    ],
)
def test_a_sink_that_cannot_be_served_is_refused(server, sink, cause):
    body = {"stack_name": "sunk", "template": template({}), "environment": {"event_sinks": [sink]}}
    reply = server.user().call("POST", "/stacks", body)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]["message"]


def test_logs_and_metrics_describe_requests_without_their_secrets(server):
    user = server.user()
    user.outcome(user.create("watched", {}))
    id = user.call("GET", "/stacks", params={"name": "hunter2"}).headers["X-OpenStack-Request-Id"]
    until(lambda: id in server.log)
    (line,) = [line for line in map(json.loads, server.log.splitlines()) if line.get("request_id") == id]
    assert (line["method"], line["path"], line["status"]) == ("GET", f"/v1/{user.project_id}/stacks", 200)
    metrics = user.http.get(f"{server.url}/metrics").text
    assert 'calor_requests_total{method="GET",route="/v1/{tenant_id}/stacks",status="200"}' in metrics
    assert 'calor_operations_total{action="CREATE",status="COMPLETE"}' in metrics
    assert not [secret for secret in ("hunter2", user.token, "sandbox-password") if secret in server.log + metrics]
    assert user.http.get(f"{server.url}/healthz").json() == {"status": "ok"}


def test_forwarded_headers_are_ignored_unless_the_proxy_is_trusted(server):
    reply = server.user().http.get(server.url, headers={"X-Forwarded-Proto": "https"})
    assert reply.json()["versions"][0]["links"][0]["href"] == f"{server.url}/v1/"


def test_a_second_server_is_kept_off_the_state_and_the_port(server, calor):
    assert "Another calor serve is using" in calor("serve --sandbox --port 0 --state-dir", server.state, expect=4).err
    assert "Cannot listen" in calor("serve --sandbox --port", server.url.rpartition(":")[2], expect=5).err


@pytest.mark.slow
def test_sigterm_stops_cleanly_and_the_next_start_carries_on_and_purges(start, calor):
    first = start()
    user = first.user()
    path, gone = user.create("resumed", NET, environment=GATED), user.create("gone", {})
    user.call("DELETE", gone)
    assert user.outcome(gone) == "DELETE_COMPLETE"
    until(lambda: "paused" in user.call("GET", f"{path}/events").text)
    assert calor("admin purge --state-dir", first.state).out == "Purged 0 deleted stacks.\n"
    assert first.stop() == 0

    user = start(CALOR_SERVER_PURGE_AFTER_DAYS="0.000000001").user()
    assert user.call("POST", f"{path}/resources/net/signal", {"unset_hook": "pre-create"}).ok
    assert user.outcome(path) == "CREATE_COMPLETE"
    until(lambda: user.call("GET", gone).status_code == 404)
    user.call("DELETE", path)
    assert user.outcome(path) == "DELETE_COMPLETE"
    assert calor("admin purge --days 0 --state-dir", first.state).out == "Purged 1 deleted stack.\n"
    assert user.call("GET", "/stacks?show_deleted=true").json()["stacks"] == []
    assert '"level": "error"' not in first.log


@pytest.mark.slow
def test_on_a_real_cloud_the_settings_take_effect(start, tmp_path, web):
    cloud, certificate = ServedSandbox(), str(write_certificate(tmp_path / "tls.pem"))
    (config := tmp_path / "calor.toml").write_text(f"""
        server = {{tls_cert = "{certificate}", metrics = false, trusted_proxies = ["127.0.0.0/8"]}}
        keystone = {{auth_url = "{cloud.url}/identity", username = "service", password = "overridden"}}
    """)
    server = start("--config", config, CALOR_KEYSTONE_PASSWORD=ACCOUNTS["service"].password, CALOR_LIMITS_RESOURCES="1")
    user = User(server.url, f"{cloud.url}/identity/v3", "demo", ACCOUNTS["demo"].password, "demo")
    user.http.verify = certificate

    assert user.outcome(user.create("real", NET)) == "CREATE_COMPLETE"
    assert len(cloud.networks()) == 3
    two = user.call("POST", "/stacks", {"stack_name": "two", "template": template({**NET, "other": NET["net"]})})
    assert two.json()["error"]["type"] == "RequestLimitExceeded"
    assert "not a public address" in user.call("POST", "/validate", {"template_url": web.url}).text
    assert web.seen == []
    assert user.http.get(f"{server.url}/metrics").status_code == 404
    proxied = user.http.get(server.url, headers={"X-Forwarded-Proto": "http", "Host": "calor.test"})
    assert proxied.json()["versions"][0]["links"][0]["href"] == "http://calor.test/v1/"

    assert user.call("GET", "/stacks", headers={"X-Auth-Token": "forged"}).status_code == 401
    cloud.sandbox.handle = lambda *request: Reply(404, {}, b"default backend - 404")
    assert user.call("GET", "/stacks", headers={"X-Auth-Token": "unseen"}).status_code == 503
    cloud.close()
    unknown = user.call("GET", "/stacks", headers={"X-Auth-Token": "new"})
    assert unknown.status_code == requests.codes.service_unavailable

"""A server and the ways in which production Keystones differ from a new one."""

import contextlib
import json
import socket

import pytest
import requests

from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox
from tests.server.serving import Server, User, template

DEMO = ACCOUNTS["demo"]


@pytest.fixture
def cloud(calor):
    with contextlib.closing(ServedSandbox()) as cloud:
        login = f'auth_url = "{cloud.url}/identity", username = "service", password = "{ACCOUNTS["service"].password}"'
        with socket.create_server(("127.0.0.1", 0)) as free:
            cloud.calor_port = free.getsockname()[1]
        public = f"http://127.0.0.1:{cloud.calor_port}/heat"
        calor.write("calor.toml", f'server.public_url = "{public}"\nkeystone = {{{login}}}\n')
        yield cloud


@contextlib.contextmanager
def serving(calor, cloud):
    flags = "--config", calor.folder / "calor.toml", f"--port={cloud.calor_port}"
    server = Server(calor.folder, *flags, no_proxy="127.0.0.1")
    try:
        # The public URL has a prefix, which a proxy would strip.
        yield User(server.url.removesuffix("/heat"), f"{cloud.url}/identity/v3", DEMO.username, DEMO.password, "demo")
    finally:
        server.stop()


def add_region_first(cloud):
    def rewrite(path, body):
        if not path.endswith("/auth/tokens") or b'"catalog"' not in body:
            return body
        reply = json.loads(body)
        for service in reply["token"]["catalog"]:
            other = {"region": "Other", "region_id": "Other", "url": f"{cloud.url}/elsewhere"}
            service["endpoints"][:0] = [each | other for each in service["endpoints"]]
        return json.dumps(reply).encode()

    cloud.rewrite = rewrite


def test_checking_and_registering_need_the_region_if_there_are_several(calor, cloud, monkeypatch):
    add_region_first(cloud)
    admin = {"username": "admin", "project_name": "admin", "password": ACCOUNTS["admin"].password}
    admin |= {"auth_url": f"{cloud.url}/identity", "user_domain_name": "Default", "project_domain_name": "Default"}
    calor.write("clouds.yaml", {"clouds": {"admin": {"auth": admin}}})

    for task in ("check", "register", "register --os-cloud admin"):
        error = calor(f"admin {task} --config calor.toml", expect=5).err
        assert "several regions (Other, RegionOne). Set keystone.region" in error
    assert cloud.sandbox.requests.writes == 0
    monkeypatch.setenv("CALOR_KEYSTONE_REGION", "RegionOne")
    assert "Region RegionOne has" in calor("admin check --config calor.toml").out


@pytest.mark.slow
def test_a_server_never_guesses_its_region_and_keeps_the_one_that_its_stacks_are_in(calor, cloud):
    def create(user, name):
        assert user.outcome(user.create(name, {"net": {"type": "OS::Neutron::Net"}})) == "CREATE_COMPLETE"

    with serving(calor, cloud) as user:
        add_region_first(cloud)
        create(user, "while-running")
    with serving(calor, cloud) as user:
        create(user, "after-a-restart")

    fresh = calor.start("serve --port 0 --config calor.toml --state-dir fresh")
    assert (fresh.finish(), "Set keystone.region" in fresh.seen) == (4, True)


@pytest.mark.slow
def test_an_application_credential_may_send_what_its_access_rules_allow_and_no_more(calor, cloud):
    rules = [
        {"service": "orchestration", "method": "POST", "path": "/v1/*/stacks"},
        {"service": "orchestration", "method": "GET", "path": "/heat/v1/*/stacks/ci/**"},
        {"service": "compute", "method": "DELETE", "path": "/**"},
    ]
    described = b'"restricted": false'
    with_rules = described + b', "access_rules": ' + json.dumps(rules).encode()
    cloud.rewrite = lambda path, body: body.replace(described, with_rules)
    with serving(calor, cloud) as user:
        wanted = {"application_credential": {"name": "ci", "unrestricted": True}}
        made = user.http.post(f"{user.auth_url}/users/{user.id}/application_credentials", json=wanted).json()
        proof = {key: made["application_credential"][key] for key in ("id", "secret")}
        auth = {"identity": {"methods": ["application_credential"], "application_credential": proof}}
        login = requests.post(f"{user.auth_url}/auth/tokens", json={"auth": auth}, timeout=60)
        user.http.headers["X-Auth-Token"] = login.headers["X-Subject-Token"]

        path = user.create("ci", {})

        assert user.outcome(path) == "CREATE_COMPLETE"
        native = user.http.get(f"{user.url}/calor/v1/{user.project_id}/stacks")
        update = user.call("PUT", path, {"template": template({})})
        for refused in (user.call("GET", "/stacks"), user.call("DELETE", path), update, native):
            assert (refused.status_code, "access rule" in refused.text) == (401, True)
        assert cloud.sandbox.inventory()["trusts"] == []

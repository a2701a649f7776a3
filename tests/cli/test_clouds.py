"""Logging in as users do, and keeping several clouds apart."""

import json
import signal
import socket
import threading
from contextlib import closing

import pytest

from calor.cloud.login import password_auth
from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox, write_certificate
from tests.cli.shell import PATIENCE_S
from tests.server.serving import Web
from tests.world import hot, resource

UP = "up s -t t.yaml"


@pytest.fixture
def serve(calor):
    calor.write("t.yaml", hot({"net": resource("OS::Neutron::Net", name="made")}))
    servers = []

    def start(certificate=None):
        servers.append(ServedSandbox(certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


def auth(url, account="alt_demo"):
    names = {"username": account, "project_name": account, "password": ACCOUNTS[account].password}
    return {"auth_url": f"{url}/identity", "user_domain_name": "Default", "project_domain_name": "Default", **names}


def configure(calor, **clouds):
    calor.write("clouds.yaml", {"clouds": clouds})


def test_a_cloud_is_named_by_flag_or_by_variable(calor, serve, monkeypatch):
    server = serve()
    configure(calor, work={"auth": auth(server.url)}, spare={"auth": auth(server.url, "demo")})
    calor(f"{UP} --os-cloud work")
    assert "made" in server.networks()
    monkeypatch.setenv("OS_CLOUD", "work")
    assert calor("check -t t.yaml -f json").json["names_checked"]
    calor("down s --yes")
    assert "made" not in server.networks()


@pytest.mark.slow
def test_an_openrc_file_is_enough_and_looking_needs_no_login(calor, serve, monkeypatch):
    server = serve()
    for name, value in auth(server.url).items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    calor(UP)
    server.sandbox.requests.clear()
    assert calor("list -f json").json[0]["cloud"] == f"{server.url}/identity"
    for command in ("show", "outputs", "events"):
        calor(f"{command} s")
    assert not server.sandbox.requests


@pytest.mark.slow
def test_an_application_credential_logs_in(calor, serve):
    server, user = serve(), ACCOUNTS["demo"]

    def post(path, body, headers):
        return server.sandbox.handle("POST", f"/identity/v3/{path}", headers, json.dumps(body).encode())

    token = post("auth/tokens", {"auth": password_auth("demo", user.password, "demo")}, {}).headers["x-subject-token"]
    path, wanted = f"users/{user.user_id}/application_credentials", {"application_credential": {"name": "ci"}}
    made = json.loads(post(path, wanted, {"X-Auth-Token": token}).body)["application_credential"]
    proof = {f"application_credential_{key}": made[key] for key in ("id", "secret")}
    configure(
        calor, ci={"auth_type": "v3applicationcredential", "auth": {"auth_url": f"{server.url}/identity", **proof}}
    )
    calor(f"{UP} --os-cloud ci")
    assert "made" in server.networks()


def test_the_region_and_the_interface_choose_the_endpoint(calor, serve):
    server = serve()

    def with_one_true_endpoint(path, body):
        if not path.endswith("/auth/tokens"):
            return body
        reply = json.loads(body)
        for service in reply["token"]["catalog"]:
            service["endpoints"] = [
                {**service["endpoints"][0], "region": region, "region_id": region, "interface": interface}
                | ({} if (region, interface) == ("Two", "internal") else {"url": f"{server.url}/wrong"})
                for region in ("One", "Two")
                for interface in ("public", "internal")
            ]
        return json.dumps(reply).encode()

    server.rewrite = with_one_true_endpoint
    configure(calor, work={"auth": auth(server.url), "region_name": "Two", "interface": "internal"})
    calor(f"{UP} --os-cloud work")
    assert "made" in server.networks()


@pytest.mark.slow
def test_https_is_trusted_only_through_the_ca_file(calor, serve):
    certificate = write_certificate(calor.folder / "ca.pem")
    server = serve(certificate)
    login = {"auth": auth(server.url)}
    configure(calor, bare=login, lost={**login, "cacert": "gone.pem"}, good={**login, "cacert": str(certificate)})
    assert "certificate verify failed" in calor(f"{UP} --os-cloud bare", expect=5).err
    assert "gone.pem" in calor(f"{UP} --os-cloud lost", expect=5).err
    calor(f"{UP} --os-cloud good")
    assert "made" in server.networks()


@pytest.mark.slow
def test_a_wrong_password_and_a_dead_cloud_are_plain_errors(calor, serve):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        dead = {"auth": auth(f"http://127.0.0.1:{unheard.getsockname()[1]}")}
        configure(calor, dead=dead, wrong={"auth": {**auth(serve().url), "password": "hunter2"}})
        for cloud in ("dead", "wrong"):
            error = calor(f"{UP} --os-cloud {cloud}", expect=5).err
            assert error.startswith("error: Could not log in")
            assert "hunter2" not in error


def test_settings_that_cannot_log_in_are_plain_errors_for_a_command_that_only_looks(calor, serve):
    server = serve()
    login, bare = auth(server.url), {key: value for key, value in auth(server.url, "demo").items() if key != "password"}
    configure(
        calor, work={"auth": login}, bare={"auth": bare}, none={"auth_type": "none", "auth": {"endpoint": server.url}}
    )
    calor(f"{UP} --os-cloud work")
    assert "password" in calor("outputs s --os-cloud bare", expect=5).err
    assert "auth_type" in calor("outputs s --os-cloud none", expect=5).err


@pytest.mark.slow
def test_down_never_reaches_a_namesake_in_another_cloud(calor, serve, monkeypatch):
    server = serve()
    configure(calor, work={"auth": auth(server.url)})
    calor(f"{UP} --os-cloud work")
    assert "no stack s in sandbox, but there is one in work" in calor("down s --sandbox --yes", expect=4).err
    assert "There is a stack s in work" in calor(f"{UP} --sandbox").err

    assert "Several stacks are named s" in calor("show s", expect=4).err
    [listed] = calor("list --os-cloud work -f json").json
    assert calor(f"show {listed['id']} -f json").json["cloud"] == "work"
    monkeypatch.setenv("OS_CLOUD", "work")
    assert calor("show s -f json").json["cloud"] == "work"
    assert calor("show s --sandbox -f json").json["cloud"] == "sandbox"

    calor("down s --sandbox --yes")
    assert "made" in server.networks()


def test_a_cloud_with_the_sandboxs_name_and_project_id_is_still_not_the_sandbox(calor, serve):
    configure(calor, sandbox={"auth": auth(serve().url, "demo"), "region_name": "RegionOne"})
    calor(f"{UP} --os-cloud sandbox")
    assert "there is one in sandbox (clouds.yaml)" in calor("down s --sandbox --yes", expect=4).err


@pytest.mark.slow
def test_a_second_signal_does_not_wait_for_a_cloud_that_hangs(calor, serve):
    server = serve()
    asked, released = threading.Event(), threading.Event()

    def hanging(path, body):
        if "made" in server.networks():
            asked.set()
            released.wait()
        return body

    server.rewrite = hanging
    configure(calor, work={"auth": auth(server.url)})
    process = calor.start(f"{UP} --os-cloud work")
    assert asked.wait(PATIENCE_S)
    process.child.send_signal(signal.SIGINT)
    process.until("Stopping").child.send_signal(signal.SIGINT)
    assert process.finish() == 130
    released.set()
    calor(f"{UP} --os-cloud work")
    assert server.networks().count("made") == 1


@pytest.mark.slow
def test_a_missing_password_is_asked_for_on_a_terminal_and_not_shown(calor, serve):
    server = serve()
    login = auth(server.url)
    password = login.pop("password")
    configure(calor, horizon={"auth": login})

    process = calor.start(f"{UP} --os-cloud horizon", terminal=True).until("Password: ")
    process.type(f"{password}\n")

    assert (process.finish(), process.seen.count("Password: ")) == (0, 1)
    assert password not in process.seen
    assert "made" in server.networks()
    assert "Password: " not in calor.start("show s --os-cloud horizon", terminal=True).until("CREATE_COMPLETE").seen


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        ({"auth_type": "v3password"}, "OS_PASSWORD"),
        ({"auth_type": "v3totp"}, "OS_PASSCODE"),
        ({"auth_type": "v3multifactor", "auth_methods": ["v3password", "v3totp"]}, "OS_PASSWORD"),
    ],
)
def test_a_missing_secret_is_named_where_nobody_can_be_asked(calor, serve, settings, missing):
    server = serve()
    login = {key: value for key, value in auth(server.url).items() if key != "password"}
    configure(calor, bare={"auth": login | {"auth_url": f"{server.url}/identity/v3"}, **settings})

    assert missing in calor(f"{UP} --os-cloud bare", expect=5).err
    assert server.sandbox.requests.logins == 0


@pytest.mark.slow
def test_a_login_that_is_redirected_elsewhere_does_not_take_the_password_there(calor):
    with closing(Web()) as keystone, closing(Web()) as other:
        keystone.pages["/v3/auth/tokens"] = 307, {"Location": f"{other.url}/tokens"}, b""
        login = auth(keystone.url) | {"auth_url": f"{keystone.url}/v3"}
        configure(calor, moved={"auth": login, "auth_type": "v3password"})

        refusal = calor("doctor --os-cloud moved", expect=5).err

        assert other.seen == []
        assert "redirects to another address" in refusal


@pytest.mark.slow
def test_a_login_follows_a_redirect_to_https(calor, serve, tmp_path):
    server, path = serve(certificate := write_certificate(tmp_path / "ca.pem")), "/identity/v3/auth/tokens"
    with closing(Web()) as plain:
        plain.pages[path] = 301, {"Location": server.url + path}, b""
        login = auth(plain.url) | {"auth_url": f"{plain.url}/identity/v3"}
        configure(calor, work={"auth": login, "auth_type": "v3password", "cacert": str(certificate)})

        calor(f"{UP} --os-cloud work")

    assert "made" in server.networks()

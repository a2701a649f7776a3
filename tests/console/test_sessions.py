"""The console's login and guards, as a browser meets them, but without one."""

import re
import subprocess
from contextlib import closing
from unittest.mock import ANY

import pytest
import requests

from calor.sandbox import ACCOUNTS, Sandbox
from tests.cli.served import ServedSandbox
from tests.server.serving import CALOR, template, until

OWN_PAGE = {"X-Calor-Console": "1"}
DEMO = ACCOUNTS["demo"]


class Visitor:
    def __init__(self, server):
        self.url, self.http = server.url, requests.Session()
        self.http.trust_env = False
        self.http.headers.update(OWN_PAGE)

    def send(self, method, path, body=None, **options):
        return self.http.request(method, f"{self.url}/console{path}", json=body, allow_redirects=False, **options)

    def log_in(self, user="demo", headers=None, **changes):
        form = {"user": user, "password": DEMO.password, "domain": "Default", "project": "", **changes}
        return self.send("POST", "/session", form, headers=headers)

    def api(self, method, path, body=None, project_id=DEMO.project_id, **options):
        return self.send(method, f"/api/{project_id}{path}", body, **options)

    def create(self, name, resources):
        wish = {"name": name, "request": {"template": {"name": "main.yaml", "content": template(resources)}}}
        approval = self.api("POST", "/plans", wish).json()["approval"]
        return f"/stacks/{name}/{self.api('POST', '/changes', {**wish, 'approval': approval}).json()['stack_id']}"

    @property
    def cookie(self):
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())}


@pytest.fixture
def visitor(server):
    return Visitor(server)


def message(reply):
    return reply.status_code, reply.json()["error"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("project", ["", "demo", DEMO.project_id])
def test_a_login_enters_the_project_that_it_names_or_else_the_users_first(visitor, project):
    entered = visitor.log_in(project=project).json()

    demo = {"id": DEMO.project_id, "name": "demo"}
    assert entered == {
        "user": "demo",
        "user_id": DEMO.user_id,
        "project": demo,
        "projects": [demo],
        "may_change": True,
        "expires_at": ANY,
        "draft_key": ANY,
    }
    assert visitor.send("GET", "/session").json() == entered
    assert visitor.api("GET", "/stacks").status_code == 200


def test_the_token_is_kept_from_scripts_other_sites_and_the_log(server, visitor):
    reply = visitor.log_in()

    flags = [sorted(each.split("; ")[1:]) for each in reply.raw.headers.getlist("Set-Cookie")]
    assert flags == [["HttpOnly", "SameSite=strict"]] * 2
    assert reply.headers["Cache-Control"] == "no-store"
    assert "sandbox-" not in f"{reply.text}{reply.headers}"  # How the sandbox's tokens and passwords begin.
    assert DEMO.password not in server.log
    assert not [value for value in visitor.http.cookies.values() if value in server.log]


@pytest.mark.slow
def test_behind_an_https_proxy_the_cookie_is_secure_and_the_public_origin_is_the_consoles_own(start):
    visitor = Visitor(start(CALOR_SERVER_TRUSTED_PROXIES="127.0.0.1"))
    proxied = {"X-Forwarded-Proto": "https", "Host": "calor.example", "Origin": "https://calor.example"}

    assert visitor.log_in(headers=proxied).headers["Set-Cookie"].count("; Secure") == 2
    assert visitor.log_in(headers={**proxied, "Origin": "http://calor.example"}).status_code == 403


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"password": "wrong"}, (401, "The user name, password or domain is wrong.")),
        ({"user": "nobody"}, (401, "The user name, password or domain is wrong.")),
        ({"domain": "Elsewhere"}, (401, "The user name, password or domain is wrong.")),
        ({"project": "admin"}, (403, "You have no role in the project admin.")),
        ({"password": 7}, (400, 'The field "password" must be string')),
        ({"method": "magic"}, (400, 'The field "method" must be one of')),
        ({"method": "totp"}, (400, 'The body must contain "')),
        ({"or_any": "yes"}, (400, 'The field "or_any" must be boolean')),
        ({"method": "token", "token": "two\nlines é"}, (401, "The token is wrong, has expired or was revoked.")),
        ({"user": "u" * 40_000}, (400, "Request limit exceeded")),
    ],
)
def test_a_bad_login_is_told_why_and_gets_no_cookie(visitor, changes, refusal):
    status, said = message(visitor.log_in(**changes))

    assert (status, said[: len(refusal[1])]) == refusal
    assert not visitor.http.cookies


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Calor-Console": None},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_request_that_another_site_could_have_sent_is_refused_even_at_the_login(visitor, headers):
    visitor.log_in()

    replies = [
        visitor.log_in("alt_demo", headers),
        visitor.send("PUT", "/session", {"project_id": DEMO.project_id}, headers=headers),
        visitor.send("DELETE", "/session", headers=headers),
        visitor.api("GET", "/stacks", headers=headers),
        visitor.api("POST", "/plans", {"name": "any", "request": None}, headers=headers),
    ]

    assert {message(reply) for reply in replies} == {(403, "This request did not come from the console's own page.")}
    assert visitor.send("GET", "/session").json()["user"] == "demo"


def test_no_other_origin_is_granted_access(visitor):
    asking = {"Origin": "https://elsewhere.example", "Access-Control-Request-Method": "POST", "X-Calor-Console": None}

    for path in ("/session", f"/api/{DEMO.project_id}/changes"):
        reply = visitor.send("OPTIONS", path, headers=asking)
        assert reply.status_code in (403, 405)
        assert not [name for name in reply.headers if name.lower().startswith("access-control")]


def test_the_cookie_opens_only_calors_own_routes_and_only_through_the_console(server, visitor):
    visitor.log_in()

    for path in (f"/v1/{DEMO.project_id}/stacks", f"/calor/v1/{DEMO.project_id}/stacks"):
        assert visitor.http.get(server.url + path, headers=visitor.cookie).status_code == 401
    assert visitor.api("GET", f"/..%2F..%2F..%2Fv1%2F{DEMO.project_id}%2Fstacks").status_code == 404
    assert visitor.api("GET", "/resource_types").status_code == 404


def test_a_token_is_no_substitute_for_a_session(server, visitor):
    assert visitor.api("GET", "/stacks", headers={"X-Auth-Token": server.user().token}).status_code == 401


def test_a_reader_may_look_but_not_plan(visitor):
    assert visitor.log_in("reader").json()["may_change"] is False

    assert visitor.api("GET", "/stacks").status_code == 200
    assert visitor.api("POST", "/plans", {"name": "any", "request": None}).status_code == 403


def test_a_page_that_shows_another_project_is_refused_even_for_an_administrator(visitor):
    visitor.log_in("admin")

    assert message(visitor.api("GET", "/stacks", project_id=DEMO.project_id))[0] == 409


def test_entering_a_project_needs_a_role_there(visitor):
    visitor.log_in()

    assert visitor.send("PUT", "/session", {"project_id": ACCOUNTS["admin"].project_id}).status_code == 403
    assert visitor.send("PUT", "/session", {"project_id": DEMO.project_id}).status_code == 200
    assert visitor.api("GET", "/stacks").status_code == 200


def test_a_cookie_that_was_altered_or_made_up_is_no_session(visitor):
    visitor.log_in()
    real = f"calor_session={visitor.http.cookies['calor_session']}"
    swapped = f"calor_session={next(each.value for each in visitor.http.cookies if each.name != 'calor_session')}"
    altered = real[:60] + ("A" if real[60] != "A" else "B") + real[61:]

    for cookie in (altered, swapped, real[:20], real[:-9], "calor_session=", "calor_session=é", "calor_session=e30"):
        assert visitor.api("GET", "/stacks", headers={"Cookie": cookie}).status_code == 401


@pytest.mark.slow
def test_a_session_outlasts_a_restart_and_so_does_a_logout(start):
    server = start()
    staying, leaving = Visitor(server), Visitor(server)
    staying.log_in()
    leaving.log_in()
    copy = leaving.cookie

    assert leaving.send("DELETE", "/session").json() == {"revoked": True}
    assert not leaving.http.cookies
    assert leaving.api("GET", "/stacks", headers=copy).status_code == 401

    server.stop()
    staying.url = leaving.url = start().url
    assert staying.api("GET", "/stacks").status_code == 200
    assert leaving.api("GET", "/stacks", headers=copy).status_code == 401


@pytest.mark.slow
def test_a_logout_while_keystone_is_away_outlasts_a_restart_and_its_tokens_are_revoked_later(start, tmp_path):
    with closing(ServedSandbox()) as cloud:
        login = f'auth_url = "{cloud.url}/identity", username = "service", password = "{DEMO.password}"'
        (tmp_path / "calor.toml").write_text(f"keystone = {{{login}}}\n")
        server = start("--config", tmp_path / "calor.toml", no_proxy="127.0.0.1")
        visitor = Visitor(server)
        visitor.log_in()
        copy = visitor.cookie
        cloud.sandbox.faults.rates = {"error": 1}

        assert visitor.send("DELETE", "/session").json() == {"revoked": False}
        server.stop()
        cloud.sandbox.faults.clear()
        visitor.url = start("--config", tmp_path / "calor.toml", no_proxy="127.0.0.1").url

        assert visitor.api("GET", "/stacks", headers=copy).status_code == 401
        until(lambda: cloud.sandbox.requests.count(("DELETE", "/identity/v3/auth/tokens", 204)) == 2)


@pytest.mark.slow
def test_a_session_ends_with_its_token(start):
    server = start()
    visitor = Visitor(server)
    visitor.log_in()
    server.stop()
    sandbox = Sandbox(server.state / "sandbox.db")
    sandbox.faults.once("GET", "/v3$", "expire_tokens")
    sandbox.handle("GET", f"{sandbox.base_url}/identity/v3", {}, b"")
    sandbox.close()

    visitor.url = start().url

    assert message(visitor.send("GET", "/session")) == (401, "Your session has ended. Log in again.")
    assert visitor.api("GET", "/stacks").status_code == 401


@pytest.mark.slow
def test_work_goes_on_after_its_author_logs_out(server, visitor):
    visitor.log_in()
    pause = {"type": "OS::Heat::TestResource", "properties": {"wait_secs": 1}}
    path = visitor.create("left-alone", {"pause": pause, "net": {"type": "OS::Neutron::Net", "depends_on": "pause"}})
    user = server.user()
    until(user.trusts)

    visitor.send("DELETE", "/session")

    assert user.outcome(path) == "CREATE_COMPLETE"


def test_the_page_and_all_that_it_loads_come_from_the_server_under_a_strict_policy(visitor):
    page = visitor.send("GET", "/")

    policy = page.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert visitor.send("GET", "").headers["Location"] == "console/"
    loaded = re.findall(r'(?:src|href)="([^"]*)"', page.text)
    assert {"static/console.css", "static/main.js"} < set(loaded)
    assert {visitor.send("GET", f"/{path}").status_code for path in loaded} == {200}
    assert visitor.send("GET", "/static/..%2Fapp.py").status_code == 404


@pytest.mark.slow
def test_a_setting_turns_the_console_off(start):
    visitor = Visitor(start(CALOR_SERVER_CONSOLE="false"))

    assert {visitor.send("GET", "/").status_code, visitor.log_in().status_code} == {404}


@pytest.mark.slow
def test_the_server_says_where_the_console_is_and_how_to_log_in(tmp_path):
    command = [*CALOR, "serve", "--sandbox", "--port=0", "--state-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            said = "".join(server.stdout.readline() for _ in range(7))
        finally:
            server.terminate()

    assert re.search(r"The console is at http://127\.0\.0\.1:\d+/console/\n", said)
    assert f"Log in as demo, with the password {DEMO.password}" in said

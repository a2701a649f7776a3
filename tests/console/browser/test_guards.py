"""Markup in users' text, other sites' pages, sessions that end, and proxies."""

import contextlib
import http.client
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from calor.sandbox import ACCOUNTS
from tests.server.serving import template
from tests.world import resource

# Without a slash, which a resource's name cannot hold, or a comma, which a tag cannot.
MARKUP = "\"'><img src=x onerror=ran=1><svg onload=ran=1><script>ran=1"
SHOWN = "<img src=x onerror=ran=1>"


def marked_up(word):
    inner = template({MARKUP: resource("OS::Neutron::Net", name=MARKUP + word)}, description=MARKUP)
    resources = {
        MARKUP: resource(f"{MARKUP}.yaml"),
        "__proto__": resource("OS::Heat::Value", MARKUP, value={"get_param": MARKUP}),
    }
    outputs = {
        MARKUP: {"value": {MARKUP: [MARKUP]}, "description": MARKUP},
        "link": {"value": "javascript:ran=1"},
    }
    parameters = {MARKUP: {"type": "string", "default": MARKUP + word, "description": MARKUP}}
    body = template(resources, description=MARKUP, parameters=parameters, outputs=outputs)
    return {"template": body, "files": {f"{MARKUP}.yaml": json.dumps(inner)}, "tags": MARKUP}


@pytest.mark.parametrize("bypass_csp", [False, True], ids=["with the policy", "without it"])
def test_markup_in_a_stack_stays_text_on_every_page(open_console, user, bypass_csp):
    name = f"marked-{bypass_csp}"
    path = user.create(name, {}, **marked_up("1"))
    assert user.outcome(path) == "CREATE_COMPLETE"
    user.call("PUT", path, marked_up("2"))
    assert user.outcome(path) == "UPDATE_COMPLETE"
    listed = user.call("GET", f"{path}/resources", params={"nested_depth": 1}).json()["resources"]
    [id] = (each["physical_resource_id"] for each in listed if each["resource_type"] == "OS::Neutron::Net")
    user.http.put(f"{user.url}/sandbox/network/v2.0/networks/{id}", json={"network": {"name": MARKUP}})
    console = open_console(bypass_csp=bypass_csp).log_in()
    page = console.page

    def is_only_text(place):
        expect(page.locator(place).filter(has_text=SHOWN).first).to_be_attached()
        planted = page.locator("main img, main script, [onerror], [onload], a:not([href^='#/'])")
        assert (planted.count(), page.evaluate("window.ran")) == (0, None)

    def look_at(*places):
        for steps, place in places:
            console.visit("stacks", name, steps)
            expect(page.locator(".working")).to_have_count(0)
            is_only_text(place)

    is_only_text("td")
    look_at(*((tab, "td") for tab in ("details", "events", "timeline", "outputs")))
    look_at(*((tab, "dd") for tab in ("drift", "repair", "rollback/1")))
    look_at(("history", ".diff"), ("template", ".cm-line"), ("delete", "article"), ("graph", ".node"))
    page.get_by_label("Find a resource").fill(MARKUP)
    is_only_text("aside")

    console.follow("Change")
    page.locator(".parameter textarea").fill(f"{MARKUP}3")
    console.press("Review the plan")
    is_only_text("ins")
    console.follow("Back")
    console.press(f"Undo for {MARKUP}")
    console.choose({MARKUP: json.dumps(template({"a": resource(MARKUP)}))})
    is_only_text("li")
    console.press("Review the plan")
    is_only_text("[role=alert]")

    failing = marked_up("2")
    failing["template"]["resources"] = {f"failing{MARKUP}": resource("OS::Heat::TestResource", fail=True)}
    user.call("PUT", path, failing)
    assert user.outcome(path) == "UPDATE_FAILED"
    look_at(("why", ".message"), ("graph", "[role=alert]"), ("events", "td .muted"))
    console.visit()
    is_only_text(".reason")
    console.visit("stacks", MARKUP)
    is_only_text(".empty")


def test_the_pages_scripts_cannot_read_the_session(console):
    assert [cookie["path"] for cookie in console.context.cookies()] == ["/console", "/console"]
    assert console.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]


def test_another_sites_page_can_neither_log_the_user_in_or_out_nor_act_as_them(console, web):
    """On another port of the same host, where SameSite is no help."""
    web.pages["/"] = 200, {"Content-Type": "text/html"}, b"<form method=post enctype=text/plain><input></form>"
    other = console.context.new_page()
    other.goto(web.url)
    login = {"user": "alt_demo", "password": ACCOUNTS["alt_demo"].password, "domain": "Default", "project": ""}
    plans = f"api/{ACCOUNTS['demo'].project_id}/plans"
    attempt = """([url, method, body, headers]) =>
        fetch(url, {method, body, headers, credentials: "include"}).then(() => "answered", () => "blocked")"""

    for path, method in (("session", "POST"), ("session", "DELETE"), (plans, "POST")):
        for headers in ({}, {"X-Calor-Console": "1"}):
            assert other.evaluate(attempt, [console.url + path, method, json.dumps(login), headers]) == "blocked"
    with other.expect_navigation() as submitted:
        fields = [console.url + "session", json.dumps(login)[:-1] + ', "rest": "', '"}']
        script = (
            "(form, [url, name, value]) => { form.action = url; Object.assign(form[0], {name, value}); form.submit() }"
        )
        other.locator("form").evaluate(script, fields)

    assert submitted.value.status == 403
    console.page.reload()
    expect(console.page.get_by_role("banner")).to_contain_text("demo")
    expect(console.page.get_by_role("banner")).not_to_contain_text("alt_demo")


def test_after_a_session_ends_a_login_returns_to_the_same_page(console, user):
    user.outcome(path := user.create("returned-to", {}))
    console.visit("stacks", "returned-to", "history")
    console.shows("Revision 1")

    console.context.clear_cookies()
    user.call("PATCH", path, {"tags": "touched"})
    console.shows("Your session has ended")
    console.type_login(password="wrong")
    console.shows("The user name, password or domain is wrong.")
    console.type_login()

    console.shows("Revision 1")


class _Prefixing(BaseHTTPRequestHandler):
    """Serves a calor under /orchestration, and nothing else."""

    def relay(self):
        if not self.path.startswith("/orchestration/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.calor_port)) as connection:
            connection.request(self.command, self.path.removeprefix("/orchestration"), body, headers)
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.read())

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *message):
        pass


def test_the_console_works_behind_a_proxy_that_adds_a_prefix(open_console, start, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Prefixing) as proxy:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            proxy.calor_port = spare.getsockname()[1]
        url = f"http://127.0.0.1:{proxy.server_port}/orchestration"
        flags = "--sandbox", "--write-clouds", tmp_path / "clouds.yaml", f"--port={proxy.calor_port}"
        server = start(*flags, CALOR_SERVER_PUBLIC_URL=url)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        server.user().create("far", {"nothing": resource("OS::Heat::None")})
        console = open_console(url).log_in()

        console.page.goto(f"{url}/console")
        console.follow("far")
        expect(console.node("nothing")).to_be_visible()
        assert {cookie["path"] for cookie in console.context.cookies()} == {"/orchestration/console"}
        console.press("Log out")
        console.shows("User name")
        assert console.context.cookies() == []
        proxy.shutdown()


def test_a_tab_follows_a_logout_and_another_users_login_in_another_tab(console):
    other = console.context.new_page()
    other.goto(console.url)
    expect(other.get_by_role("link", name="New stack")).to_be_visible()

    console.press("Log out")
    expect(other.get_by_label("User name")).to_be_visible()
    console.type_login("reader")

    expect(other.get_by_role("banner")).to_contain_text("reader (read only)")

"""Every page says what is so, and says when it does not know."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.console.stacks import FAILING, WAITING, id_of, made, updated
from tests.server.serving import template, until
from tests.world import attr, ref, resource

SIZE = {"size": {"type": "number", "default": 8}}
SECRET = resource("OS::Heat::RandomString", length={"get_param": "size"})
ECHO = {"echo": resource("OS::Heat::Value", value={"get_param": "size"})}


def test_the_slow_step_is_the_critical_path_beside_a_replacement(console, user):
    def version(word):
        slow = resource("OS::Heat::TestResource", value=word, action_wait_secs={"update": 1.5})
        return {"slow": slow, "secret": resource("OS::Heat::RandomString", salt=word)}

    updated(user, made(user, "paced", version("a")), template=template(version("b")))

    console.visit("stacks", "paced", "timeline?critical=1")

    expect(console.page.locator("tbody a").first).to_have_text("slow")


@pytest.mark.parametrize("action", ["Create", "Update"])
def test_a_change_that_was_rolled_back_reads_as_failed_and_leads_to_its_cause(console, user, action):
    name, body = f"undone-{action}", {"template": template({"doomed": FAILING}), "disable_rollback": False}
    if action == "Create":
        path = user.create(name, {}, **body)
    else:
        user.call("PUT", path := made(user, name, {}), body)
    until(lambda: user.outcome(path) == "ROLLBACK_COMPLETE")

    console.field("Filter stacks").fill(f"failed {name}")
    console.field("Status").select_option("failed")
    expect(console.page.locator("tbody .status.failed")).to_have_text(f"{action} failed, rolled back")
    console.follow(name)
    console.reaches(f"{action} failed, rolled back")
    expect(console.page.locator(".state .good")).to_have_count(0)
    console.follow("Find the cause")

    expect(console.card("doomed")).to_contain_text("Create failed")


def test_open_pages_follow_a_scaling_signal_and_a_health_mark(open_console, user):
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=5, resource=resource("OS::Heat::None"))
    policy = resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("group"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=1,
    )
    outputs = {
        "size": {
            "value": {
                "list_join": [
                    "",
                    ["size ", {"str_replace": {"template": "N", "params": {"N": attr("group", "current_size")}}}],
                ]
            }
        }
    }
    path = made(user, "elastic", {"group": group, "grow": policy, "lone": resource("OS::Heat::None")}, outputs=outputs)
    pages = {"graph": ("3 resources", "4 resources"), "details": ("3 resources", "4 resources")}
    pages |= {"outputs": ("size 1", "size 2"), "events": ("Create complete", "Update complete")}
    consoles = {tab: open_console().log_in() for tab in pages}
    for tab, console in consoles.items():
        console.visit("stacks", "elastic", tab)
        console.shows(pages[tab][0])

    user.call("POST", f"{path}/resources/grow/signal")
    for tab, console in consoles.items():
        console.shows(pages[tab][1])
    user.call("PATCH", f"{path}/resources/lone", {"mark_unhealthy": True})
    expect(consoles["graph"].node("lone")).to_have_accessible_name(re.compile("Marked unhealthy"))
    consoles["details"].shows("Marked unhealthy")


@pytest.mark.parametrize(("steps", "button"), [("outputs", "Reveal"), ("graph/secret", "Reveal secrets")])
def test_a_revealed_secret_follows_its_rotation(console, user, steps, button):
    name = f"rotated-{steps[:5]}"
    path = made(user, name, {"secret": SECRET}, parameters=SIZE, outputs={"key": {"value": attr("secret", "value")}})

    def secret():
        return user.call("GET", f"{path}/outputs/key").json()["output"]["output_value"]

    console.visit("stacks", name, steps)
    console.press(button)
    console.shows(old := secret())

    updated(user, path, parameters={"size": 20})

    console.shows(secret())
    console.lacks(old)


def test_a_page_says_when_the_server_has_stopped_answering_and_when_it_is_back(open_console, start):
    server = start()
    server.user().create("paused", WAITING)
    console = open_console(server.url).log_in()
    console.follow("paused")
    console.reaches("Create in progress")
    expect(console.page.get_by_role("banner")).to_contain_text(re.compile(r"Live, heard at \d\d:\d\d"))

    server.process.send_signal(signal.SIGSTOP)
    try:
        warning = "Cannot reach the server. This page shows how things were on"
        expect(console.page.get_by_role("alert").first).to_contain_text(warning, timeout=40_000)
        expect(console.page.get_by_role("banner")).to_contain_text("Last heard at")
    finally:
        server.process.send_signal(signal.SIGCONT)

    console.lacks("Cannot reach")


@pytest.mark.parametrize("loss", ["the reply", "the request", "a proxy's patience"])
def test_after_a_loss_the_page_finds_out_and_the_change_runs_once(console, user, loss):
    name = "lost-" + loss.split()[-1]
    made(user, name, ECHO, parameters=SIZE)
    console.visit("stacks", name, "change")
    console.field("size").fill("9")
    console.press("Review the plan")
    held = []

    def lose(route):
        if loss != "the request":
            assert route.fetch().ok
        console.page.route("**/changes", held.append, times=1)
        route.fulfill(status=504, body="Gateway Timeout") if loss == "a proxy's patience" else route.abort()

    console.page.route("**/changes", lose, times=1)
    console.press("Apply")
    console.shows("The reply was lost, so this may have begun")
    console.lacks("out of date", "Applying does no more")
    until(lambda: console.page.wait_for_timeout(10) or held)
    held[0].continue_()

    console.reaches("Update complete")
    console.follow("History")
    expect(console.page.locator("article h2")).to_have_text(["Revision 2", "Revision 1"])


def test_a_plan_says_whom_it_would_interrupt(console, user):
    user.call("PUT", made(user, "occupied", {}), {"template": template(WAITING)})

    console.visit("stacks", "occupied", "rollback", "1")

    console.shows("demo began an update on", "Applying this plan interrupts it")
    console.lacks("Harmless")


def test_a_plan_with_errors_gives_no_verdict(console, user):
    made(user, "misplanned", ECHO, parameters=SIZE)
    console.visit("stacks", "misplanned", "change")
    wrong = {"fine": resource("OS::Heat::None"), "port": resource("OS::Neutron::Port", network="absent")}
    console.choose({"wrong.yaml": json.dumps(template(wrong))})

    console.press("Review the plan")

    console.shows("This plan has errors")
    console.lacks("Harmless", "at worst", "to create")


def test_every_page_counts_resources_alike(console):
    group = resource("OS::Heat::ResourceGroup", count=3, resource_def=resource("member.yaml"))
    member = template({"a": resource("OS::Heat::None"), "b": resource("OS::Heat::None")})
    console.follow("New stack")
    console.field("Stack name").fill("tallied")
    console.choose({"main.yaml": json.dumps(template({"group": group})), "member.yaml": json.dumps(member)})
    console.press("Review the plan")
    console.shows("6 to create", "6 resources, with 4 nested stacks")
    console.press("Apply")
    console.shows("6 resources", "6 complete")
    console.follow("Details")
    console.shows("6 resources, with 4 nested stacks")


def test_another_users_key_pair_is_not_called_gone(open_console, user):
    made(user, "keyed", {"key": resource("OS::Nova::KeyPair", name="demos-own")})
    console = open_console().log_in("reader")

    console.visit("stacks", "keyed", "drift")
    console.shows("No drift", "1 resource not compared")
    console.visit("stacks", "keyed", "graph", "key")
    expect(console.panel).to_contain_text("Read from the cloud")
    expect(console.panel).not_to_contain_text("gone")


def test_a_wait_says_for_what_and_until_when_where_the_user_lands(open_console, user):
    path = user.create(
        "awaited", {}, template=template(WAITING, outputs={"call": {"value": attr("handle", "curl_cli")}})
    )
    console = open_console(timezone_id="Asia/Kolkata").log_in()

    console.follow("awaited")

    expect(console.page.locator(".notice.busy")).to_contain_text(
        re.compile(r"ready waits for .*signal.*, until \d.* at the latest")
    )
    console.follow("Outputs")
    console.press("Reveal")
    console.shows("curl")
    console.follow("See why")
    expect(console.card("ready")).to_contain_text("Gives up")
    console.lacks("`", "UTC", re.compile(r"\d\dZ"))
    user.call("POST", f"{path}/resources/handle/signal", {"status": "SUCCESS"})
    console.shows("Nothing is wrong")


def test_an_open_plan_says_who_has_changed_what_and_can_be_made_again(console, user):
    path = made(user, "contested", ECHO, parameters=SIZE)
    console.visit("stacks", "contested", "change")
    console.field("size").fill("2")
    console.press("Review the plan")
    console.shows("1 to update")

    updated(user, path, parameters={"size": 3})

    alert = console.page.get_by_role("alert")
    expect(alert).to_contain_text("demo began an update")
    expect(alert.locator("del, ins")).to_have_text(["8", "3"])
    expect(console.page.get_by_role("button", name="Apply")).to_have_count(0)
    console.press("Plan again")
    expect(console.card("echo").locator("del, ins")).to_have_text(["3", "2"])
    console.press("Apply")
    console.reaches("Update complete")


def test_a_plan_is_refused_if_the_page_has_not_heard_of_a_change(console, user):
    path = made(user, "unheard", ECHO, parameters=SIZE)
    console.visit("stacks", "unheard", "delete")
    console.shows("1 to delete")
    console.page.route("**/summary", lambda route: route.abort())
    updated(user, path, parameters={"size": 3})

    console.press("Delete the stack")

    console.shows("Nothing was done, because the stack has changed. demo began an update", "Plan again")
    assert user.outcome(path) == "UPDATE_COMPLETE"


def test_drift_shows_an_opened_port_as_a_rule_and_not_as_good_news(console, user):
    web = {"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}
    path = made(user, "opened", {"firewall": resource("OS::Neutron::SecurityGroup", rules=[web])})
    ssh = {"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
    rule = {"security_group_rule": {**ssh, "security_group_id": id_of(user, path, "firewall")}}
    assert user.http.post(f"{user.url}/sandbox/network/v2.0/security-group-rules", json=rule).ok

    console.visit("stacks", "opened", "drift")

    console.shows(re.compile("Added in the cloud: .*22"), re.compile("As recorded: .*80"))
    expect(console.page.locator("article ins, article .good")).to_have_count(0)
    console.follow("Plan a repair")
    console.shows(re.compile("Removes the rule .*22"))
    console.lacks("port_range_min")


def test_after_applying_the_page_shows_the_new_operation_and_back_skips_the_spent_plan(console, user):
    made(user, "prompt", {})
    console.page.route("**/watch?*seen=*", lambda route: None)
    console.visit("stacks", "prompt", "change")
    console.choose({"main.yaml": json.dumps(template(WAITING))})
    console.press("Review the plan")

    console.press("Apply")

    assert console.page.locator(".state .status").inner_text() == "Update in progress"
    console.page.go_back()
    expect(console.page.get_by_role("heading", level=1)).to_have_text("Change")


def test_a_request_that_has_been_sent_is_not_offered_to_be_cancelled(console, user):
    made(user, "sent", ECHO, parameters=SIZE)
    console.page.route("**/changes", lambda route: None)
    console.visit("stacks", "sent", "delete")

    console.press("Delete the stack")

    console.shows("Sending")
    console.lacks("Cancel")


def test_an_open_plan_does_not_move_on_to_another_stack_of_the_same_name(console, user):
    path = made(user, "reborn", ECHO, parameters=SIZE)
    console.visit("stacks", "reborn", "delete")
    console.shows("1 to delete")

    user.call("DELETE", path)
    console.shows("has been deleted")
    made(user, "reborn", ECHO, parameters=SIZE)

    console.shows("Another stack has its name now")
    console.follow("Open that stack")
    console.reaches("Create complete")


def test_revealed_attributes_are_read_again_with_the_others(console, user):
    made(user, "reread", {"secret": SECRET}, parameters=SIZE)
    console.visit("stacks", "reread", "graph", "secret")
    console.press("Reveal secrets")
    expect(console.panel).not_to_contain_text("••••••")

    with console.page.expect_response("**/observation?*reveal=true") as answer:
        console.press("Read again")

    console.shows(answer.value.json()["attributes"]["value"])


def test_a_tab_that_was_hidden_asks_the_server_at_once(console):
    show = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with console.page.expect_request("**/watch?*seen=*"):
        console.page.reload()
    with console.page.expect_event("requestfailed"):
        console.page.evaluate(show, True)

    with console.page.expect_request("**/watch?*") as asked:
        console.page.evaluate(show, False)

    assert "seen" not in asked.value.url

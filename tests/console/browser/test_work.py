"""Steering a stack, and finding one's way around."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.stacks import FAILING, SERVER, WAITING, id_of, made, updated
from tests.server.serving import template
from tests.world import resource

NOTHING = resource("OS::Heat::None")


@pytest.mark.parametrize(
    ("button", "outcome", "left"),
    [("Stop", "Update stopped", 3), ("Stop and roll back", "Update stopped, rolled back", 1)],
)
def test_an_update_is_stopped_with_or_without_a_rollback(console, user, button, outcome, left):
    path = made(user, f"halted-{left}", {"old": NOTHING})
    user.call("PUT", path, {"template": template({"old": NOTHING, **WAITING})})
    console.follow(f"halted-{left}")
    console.shows("ready waits")

    console.press("Stop…")
    console.press(button)

    console.reaches(outcome)
    assert len(user.call("GET", f"{path}/resources").json()["resources"]) == left


def test_a_stop_does_not_hit_an_update_that_began_after_the_question(console, user):
    path = user.create("succeeded", WAITING)
    console.follow("succeeded")
    console.press("Stop…")
    user.call("PUT", path, {"template": template({**WAITING, "more": NOTHING})})
    console.reaches("Update in progress")

    console.press("Stop")

    expect(console.page.get_by_role("dialog")).to_contain_text("Nothing was done")
    assert user.call("GET", path).json()["stack"]["stack_status"] == "UPDATE_IN_PROGRESS"


def test_a_hook_in_a_nested_stack_is_seen_and_cleared(console, user):
    hooked = {"resource_registry": {"resources": {"outer": {"held": {"hooks": "pre-create"}}}}}
    files = {"inner.yaml": json.dumps(template({"held": NOTHING}))}
    user.create("hooked", {"outer": resource("inner.yaml")}, files=files, environment=hooked)
    console.follow("hooked")
    expect(console.node("outer/held")).to_have_accessible_name(re.compile("Held at pre-create"))
    console.shows("outer/held waits for its pre-create hook")

    console.press("Clear the hook")

    console.reaches("Create complete")


def test_one_resource_is_replaced(console, user):
    path = made(user, "renewed", {"one": resource("OS::Neutron::Net"), "two": resource("OS::Neutron::Net")})
    before = {name: id_of(user, path, name) for name in ("one", "two")}
    console.visit("stacks", "renewed", "graph", "one")

    console.follow("Replace…")
    console.shows("1 to replace", "1 unchanged")
    console.press("Apply")

    console.reaches("Update complete")
    assert [id_of(user, path, name) == id for name, id in before.items()] == [False, True]


def test_a_stack_is_suspended_resumed_and_checked(console, user):
    made(user, "rested", {"server": SERVER})
    console.follow("rested")

    for action in ("Suspend", "Resume", "Check"):
        console.page.get_by_text("More", exact=True).click()
        console.press(f"{action}…")
        console.press(action)
        console.reaches(f"{action} complete")


def test_a_resource_is_marked_unhealthy_and_healthy_again(console, user):
    made(user, "doubted", {"nothing": NOTHING})
    console.visit("stacks", "doubted", "graph", "nothing")

    console.press("Mark unhealthy")
    console.shows("1 failed")
    console.press("Mark healthy")
    console.shows("1 complete")


def test_a_servers_panel_has_its_address_name_properties_events_and_drift(open_console, user):
    path = made(user, "probed", {"server": SERVER, "net": resource("OS::Neutron::Net")})
    url = f"{user.url}/sandbox/compute/v2.1/servers/{id_of(user, path, 'server')}"
    server = user.http.get(url).json()["server"]
    address = server["addresses"]["private"][0]["addr"]
    console = open_console(permissions=["clipboard-read", "clipboard-write"]).log_in()

    console.visit("stacks", "probed", "graph", "server")

    for text in (address, server["name"], "m1.tiny", "Done in", "It is as the records say"):
        expect(console.panel).to_contain_text(text, use_inner_text=True)
    console.press(f"Copy {address}")
    expect(console.panel).to_contain_text("Copied")
    assert console.page.evaluate("navigator.clipboard.readText()") == address
    user.http.put(url, json={"server": {"name": "renamed-by-hand"}})
    console.press("Read again")
    expect(console.panel.locator("ins")).to_have_text("renamed-by-hand")
    assert len({console.node(name).locator("use").get_attribute("href") for name in ("server", "net")}) == 2


def test_history_shows_the_lines_that_changed(console, user):
    lines = [f"echo {number}" for number in range(40)]
    body = {"run": resource("OS::Heat::Value", value={"get_file": "run.sh"})}
    user.outcome(path := user.create("diffed", body, files={"run.sh": "\n".join(lines)}))
    updated(user, path, files={"run.sh": "\n".join([*lines[:20], "rm -rf /tmp/x", *lines[21:]])})

    console.visit("stacks", "diffed", "history")

    diff = console.page.get_by_role("group", name="Changes to run.sh")
    expect(diff.locator("del, ins")).to_have_text(["echo 20", "rm -rf /tmp/x"])
    expect(diff).not_to_contain_text("echo 30")


def test_a_lists_filter_and_order_survive_back_and_open_for_someone_else(console, open_console, user):
    paths = [made(user, f"sorted-{number}", {}) for number in (9, 10, 2)]
    user.outcome(user.create("sorted-failing", {"doomed": FAILING}))
    names = console.page.locator("tbody .name")

    console.field("Filter stacks").fill(paths[0].split("/")[-1])
    expect(names).to_have_text(["sorted-9"])
    console.field("Filter stacks").fill("sorted-")
    console.field("Status").select_option("complete")
    console.press("Name")
    expect(names).to_have_text(expected := ["sorted-2", "sorted-9", "sorted-10"])
    console.follow("sorted-2")
    console.shows("No resources")
    console.page.go_back()
    expect(names).to_have_text(expected)

    other = open_console()
    other.page.goto(console.page.url)
    other.type_login("reader")
    expect(other.page.locator("tbody .name")).to_have_text(expected)


def test_the_selection_is_in_the_address(console, user):
    group = resource("OS::Heat::ResourceGroup", count=40, resource_def=NOTHING)
    made(user, "pointed", {"group": group, "lone": NOTHING})
    console.follow("pointed")
    console.field("Find a resource").fill("group/33")
    expect(console.panel).to_contain_text("group/33")

    console.page.reload()

    expect(console.node("group/33")).to_have_attribute("aria-selected", "true")


def test_the_slow_step_of_a_long_timeline_is_on_the_first_page(console, user):
    quick = {f"quick{number}": NOTHING for number in range(400)}
    made(user, "drawn-out", {**quick, "slow": resource("OS::Heat::TestResource", list(quick), wait_secs=1)})

    console.visit("stacks", "drawn-out", "timeline")

    expect(console.page.locator("tbody a").first).to_have_text("slow")

import json
import math
import re
from itertools import combinations
from pathlib import Path

import yaml
from playwright.sync_api import expect

from tests.server.serving import template, until

SITE = Path(__file__).with_name("site.yaml").read_text()
CHOICES = {"Image": "cirros", "Flavor": "m1.tiny", "Network": "private", "Key": "mine", "Secret": "open-sesame"}
PASSWORD = {"Password for user": "sandbox-password"}
NOTE = {"note": {"type": "OS::Heat::Value", "properties": {"value": "one"}}}


def launch(horizon, name, text, environment=None, **fields):
    horizon.page.get_by_role("link", name="Launch Stack").click()
    horizon.give_template(text, environment)
    horizon.fill({"Stack Name": name, **PASSWORD, **fields})
    horizon.screenshot(f"launch-{name}")
    horizon.press("Launch")


def ready(horizon, user, name, resources):
    path = user.create(name, resources)
    assert user.outcome(path) == "CREATE_COMPLETE"
    horizon.page.reload()
    return path


def are_apart(boxes):
    """The topology's nodes start in one heap."""
    return all(math.dist((a["x"], a["y"]), (b["x"], b["y"])) > a["width"] for a, b in combinations(boxes, 2))


def test_a_stack_is_created_listed_shown_and_deleted(horizon, user):
    page = horizon.page
    launch(horizon, "site", SITE, Tier="live", Copies="3", Public=True, **CHOICES)
    expect(horizon.row("site")).to_contain_text("Create Complete")
    horizon.screenshot("stacks")

    horizon.follow("site")
    expect(page.locator("#heat_resource_topology g.node")).to_have_count(3)
    expect(page.locator("#heat_resource_topology line.link")).to_have_count(1)
    expect(page.locator("#stack_box")).to_contain_text("Create Complete")
    nodes = page.locator("#heat_resource_topology g.node")
    until(lambda: are_apart([node.bounding_box() for node in nodes.all()]))
    horizon.screenshot("topology")

    overview = horizon.tab("Overview")
    expect(horizon.fact("Description")).to_contain_text("A small site")
    expect(horizon.fact("Timeout")).to_have_text("60 Minutes")
    expect(horizon.fact("secret")).to_have_text("******")
    address, given = overview.locator("pre").all_inner_texts()
    assert address.startswith("10.0.")
    assert json.loads(given) == ["live", 3, True, ["east", "west"], {"team": "web"}]
    horizon.screenshot("overview")

    horizon.tab("Resources")
    for name, kind in {"port": "OS::Neutron::Port", "web": "OS::Nova::Server", "notes": "ResourceGroup"}.items():
        expect(horizon.row(name)).to_contain_text(re.compile(f"{kind}.*Create Complete", re.DOTALL))
    horizon.screenshot("resources")

    horizon.tab("Events")
    expect(horizon.row("site").first).to_contain_text("Stack CREATE completed successfully")
    expect(horizon.row("web")).to_contain_text(["Create Complete", "Create In Progress"])
    horizon.screenshot("events")

    shown = yaml.safe_load(horizon.tab("Template").locator("pre").inner_text())
    assert shown == yaml.safe_load(SITE) | {"heat_template_version": "2021-04-16"}
    horizon.screenshot("template")

    horizon.tab("Resources")
    horizon.follow("web")
    expect(horizon.fact("Stack Resource Type")).to_have_text("OS::Nova::Server")
    expect(page.locator(".detail pre")).to_contain_text('"role": "front"')
    horizon.screenshot("resource")

    page.goto("/project/stacks/")
    horizon.act("site", "Delete Stack")
    with page.expect_navigation():
        horizon.press("Delete Stack")
    expect(horizon.row("site")).to_have_count(0)
    horizon.screenshot("deleted")
    [stack] = user.call("GET", "/stacks?show_deleted=true&name=site").json()["stacks"]
    assert stack["stack_status"] == "DELETE_COMPLETE"


def test_a_stacks_template_is_changed_with_an_environment(horizon, user):
    path = ready(horizon, user, "changed", NOTE)
    changed = template(
        {"note": {"type": "Site::Note", "properties": {"value": {"get_param": "word"}}}},
        parameters={"word": {"type": "string", "default": "one"}},
        outputs={"word": {"value": {"get_attr": ["note", "value"]}}},
    )
    environment = {"parameters": {"word": "two"}, "resource_registry": {"Site::Note": "OS::Heat::Value"}}

    horizon.act("changed", "Change Stack Template")
    horizon.give_template(changed, environment)
    expect(horizon.dialog.get_by_label("word", exact=True)).to_have_value("two")
    horizon.fill(PASSWORD)
    horizon.screenshot("change")
    horizon.press("Update")

    expect(horizon.row("changed")).to_contain_text("Update Complete")
    assert user.call("GET", f"{path}/outputs/word").json()["output"]["output_value"] == "two"


def test_a_preview_shows_the_resources_and_makes_nothing(horizon, user):
    horizon.page.get_by_role("link", name="Preview Stack").click()
    horizon.give_template(template(NOTE))
    horizon.fill({"Stack Name": "imagined"})
    horizon.press("Preview")

    expect(horizon.fact("resource_type")).to_have_text("OS::Heat::Value")
    expect(horizon.fact("properties")).to_contain_text("'value': 'one'")
    horizon.screenshot("preview")
    assert user.call("GET", "/stacks").json()["stacks"] == []


def test_a_stack_is_checked_suspended_and_resumed(horizon, user):
    ready(horizon, user, "paused", NOTE)
    for action in ("Check", "Suspend", "Resume"):
        with horizon.page.expect_navigation():
            horizon.act("paused", f"{action} Stack")
        expect(horizon.row("paused")).to_contain_text(f"{action} Complete")


def test_a_groups_link_leads_to_its_nested_stack(horizon, user):
    group = {"type": "OS::Heat::ResourceGroup", "properties": {"count": 2, "resource_def": NOTE["note"]}}
    path = ready(horizon, user, "outer", {"notes": group})
    horizon.follow("outer")
    horizon.tab("Resources")
    horizon.follow(user.call("GET", f"{path}/resources/notes").json()["resource"]["physical_resource_id"])

    horizon.tab("Topology")
    expect(horizon.page.locator("#heat_resource_topology g.node")).to_have_count(2)
    horizon.tab("Resources")
    expect(horizon.column(3)).to_have_text(["OS::Heat::Value"] * 2)
    horizon.screenshot("nested")


def test_a_failed_stack_shows_its_reason(horizon):
    launch(horizon, "broken", template({"it": {"type": "OS::Heat::TestResource", "properties": {"fail": True}}}))
    expect(horizon.row("broken")).to_contain_text("Create Failed")
    horizon.follow("broken")
    horizon.tab("Overview")
    expect(horizon.fact("Status")).to_contain_text("resources.it")
    horizon.screenshot("failed")


def test_a_wrong_template_is_refused_in_the_form(horizon):
    horizon.page.get_by_role("link", name="Launch Stack").click()
    horizon.give_template(template({"it": {"type": "OS::Nova::Sever"}}))
    expect(horizon.dialog.locator(".alert-danger")).to_contain_text("OS::Nova::Sever")
    horizon.screenshot("refused")


def test_stacks_are_paged_newest_first_and_filtered(horizon, user):
    names = [f"s{number:02}" for number in range(22)]
    for name in names:
        user.outcome(user.create(name, {}))
    horizon.page.reload()
    expect(horizon.column(2)).to_have_text(names[:1:-1])
    horizon.follow("Next »")
    expect(horizon.column(2)).to_have_text(["s01", "s00"])
    horizon.follow("« Prev")
    expect(horizon.column(2)).to_have_count(20)
    expect(horizon.row("s21")).to_be_visible()

    horizon.page.locator(".table_search input[type=text]").fill("s07")
    horizon.page.get_by_role("button", name="Filter").click()
    expect(horizon.column(2)).to_have_text(["s07"])


def test_events_are_paged(horizon, user):
    ready(horizon, user, "busy", {f"note{number}": NOTE["note"] for number in range(10)})
    horizon.follow("busy")
    horizon.tab("Events")
    expect(horizon.column(5)).to_have_count(20)
    horizon.follow("Next »")
    expect(horizon.column(5)).to_have_text(["state changed", "Stack CREATE started"])

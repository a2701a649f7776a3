"""Making, changing and deleting stacks."""

import json
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from calor.sandbox import Sandbox
from tests.console.stacks import made, renamed_by_hand, upload
from tests.server.serving import template
from tests.world import attr, ref, resource

SHOP = Path(__file__).parents[3] / "examples/shop"
SIZE = {"size": {"type": "number", "default": 1}}
PROTECTED, MOVED = {"metadata": {"calor:protect": True}}, {"metadata": {"calor:moved_from": "old"}}


def test_a_folder_with_a_nested_template_and_an_environment_is_planned_applied_and_deleted(console, user):
    page = console.page
    console.follow("New stack")
    console.field("Stack name").fill("shop")
    page.get_by_label("Choose a folder").set_input_files(SHOP)
    expect(console.field("Text of shop/shop.yaml")).to_contain_text("heat_template_version")
    console.press("Add the environment shop/large.env.yaml")
    console.press("Review the plan")

    console.shows("26 to create", "web/*/server", "× 6", "Quota")
    assert user.call("GET", "/stacks/shop").status_code == 404
    console.press("Apply")
    console.reaches("Create complete")
    console.shows("26 complete")
    console.follow("Outputs")
    console.shows("http://")

    console.follow("Delete")
    expect(console.card("data")).to_contain_text("destroys data")
    expect(console.card("data")).to_contain_text("Loses")
    console.press("Delete the stack")
    expect(page.get_by_label("I accept that data will be destroyed")).to_be_focused()
    page.keyboard.press("Space")
    console.press("Delete the stack")
    console.shows("has been deleted")
    assert user.call("GET", "/stacks/shop").status_code == 404


def test_a_stack_is_watched_as_it_goes_up(console, user):
    resources = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "ready": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
        "after": resource("OS::Heat::Value", value=attr("ready", "data")),
    }
    path = user.create("rising", resources)
    console.follow("rising")

    console.reaches("Create in progress")
    expect(console.node("handle")).to_have_accessible_name("handle, OS::Heat::WaitConditionHandle, Create complete")
    expect(console.node("ready")).to_have_accessible_name("ready, OS::Heat::WaitCondition, Create waiting")
    console.shows("1 complete", "1 in progress", "1 not active")
    user.call("POST", f"{path}/resources/handle/signal", {"status": "SUCCESS"})
    console.reaches("Create complete")
    console.shows("3 complete")

    console.follow("Timeline")
    console.page.get_by_label("Only the critical path").check()
    expect(console.page.locator("tbody a")).to_have_text(["handle", "ready", "after"])
    console.follow("Events")
    console.page.get_by_label("Filter events").fill("after create")
    expect(console.page.locator("tbody .status")).to_have_text(["Create complete", "Create in progress"])


def test_a_changed_parameter_is_reviewed_applied_and_rolled_back(console, user):
    disk = resource("OS::Neutron::Net", name={"get_param": "label"})
    text = resource("OS::Heat::RandomString", length={"get_param": "size"})
    parameters = {"label": {"type": "string", "default": "before"}, **SIZE}
    path = made(user, "tuned", {"net": disk, "text": text}, parameters=parameters)
    console.visit("stacks", "tuned")

    console.follow("Change")
    console.field("label").fill("after")
    console.field("size").fill("8")
    console.press("Review the plan")
    expect(console.card("net").locator("del, ins")).to_have_text(["before", "after"])
    expect(console.card("text")).to_contain_text("forces replacement")
    for box in console.page.get_by_label("I accept").all():
        box.check()
    console.press("Apply")
    console.reaches("Update complete")
    assert user.call("GET", path).json()["stack"]["parameters"]["label"] == "after"

    console.follow("History")
    expect(console.page.get_by_role("article").first).to_contain_text("Revision 2")
    console.follow("Roll back to revision 1")
    expect(console.card("net").locator("del, ins")).to_have_text(["after", "before"])
    for box in console.page.get_by_label("I accept").all():
        box.check()
    console.press("Apply")
    console.reaches("Update complete")
    assert user.call("GET", path).json()["stack"]["parameters"]["label"] == "before"


def test_only_the_files_that_a_template_asks_for_leave_the_browser(console, user):
    main = template({"inner": resource("inner.yaml")})
    inner = template({"script": resource("OS::Heat::Value", value={"get_file": "run.sh"})}, description="See id_rsa")
    files = {"inner.yaml": json.dumps(inner), "main.yaml": json.dumps(main), "run.sh": "cat id_rsa", "id_rsa": "key"}
    upload(console, "frugal", files)
    console.apply("Create complete")

    assert sorted(user.call("GET", "/stacks/frugal/files").json()) == ["inner.yaml", "run.sh"]


def test_a_new_stack_does_not_take_the_place_of_one_with_its_name(console, user):
    made(user, "taken", {})
    upload(console, "taken", {"main.yaml": json.dumps(template({}))})
    console.press("Review the plan")

    expect(console.page.get_by_role("alert")).to_contain_text("There is a stack taken already")


def test_drift_is_shown_and_repaired_through_a_plan(console, user):
    network = renamed_by_hand(user, "drifter")

    console.visit("stacks", "drifter", "drift")
    expect(console.card("net").locator("del, ins")).to_have_text(["declared", "by-hand"])
    console.follow("Plan a repair")
    console.press("Apply")
    console.reaches("Update complete")
    console.follow("Drift")

    console.shows("No drift")
    assert user.http.get(network).json()["network"]["name"] == "declared"


def test_a_plan_shows_a_move_and_is_stopped_by_protection_and_by_quota(open_console, start, tmp_path):
    server = start()
    console, user = open_console(server.url).log_in(), server.user()
    with closing(Sandbox(tmp_path / "state" / "sandbox.db")) as cloud:
        cloud.set_quota("demo", "gigabytes", 1000)
    made(user, "guarded", {"old": resource("OS::Neutron::Net"), "kept": resource("OS::Neutron::Net") | PROTECTED})
    moved = resource("OS::Neutron::Net") | MOVED

    def plan(resources):
        console.visit("stacks", "guarded")
        console.follow("Change")
        text = json.dumps(template(resources))
        console.choose({"a.yaml": text})
        console.press("Review the plan")

    plan({"new": moved})
    expect(console.page.get_by_role("alert")).to_contain_text("protected")
    expect(console.page.get_by_role("button", name="Apply")).to_be_disabled()
    console.lacks("--unprotect")
    console.press("Plan it without protecting kept")
    console.shows("1 to delete", "planned without protecting kept")

    huge = resource("OS::Cinder::Volume", size=100_000)
    plan({"new": moved, "kept": resource("OS::Neutron::Net") | PROTECTED, "huge": huge})
    expect(console.page.get_by_role("row", name="old new OS::Neutron::Net")).to_be_visible()
    expect(console.page.get_by_role("row").filter(has_text="does not fit").first).to_contain_text("100,000")
    expect(console.page.get_by_role("button", name="Apply")).to_be_disabled()
    console.lacks("--ignore")
    console.press("Plan it despite the quota")
    console.shows("1 to create")
    console.press("Apply")
    console.reaches("Update failed")


def test_a_plan_names_the_indexes_that_a_group_remembers_as_removed(console, user):
    removal = [{"resource_list": ["1"]}]
    group = resource(
        "OS::Heat::ResourceGroup", count=2, removal_policies=removal, resource_def=resource("OS::Heat::None")
    )
    made(user, "gapped", {"web": group})

    console.visit("stacks", "gapped", "change")
    console.press("Review the plan")

    console.shows("Indexes that web remembers as removed\n1")

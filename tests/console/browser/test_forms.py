"""Forms are built from the template, and lose nothing that was typed."""

import json
import re

from playwright.sync_api import expect

from tests.console.stacks import FAILING, made, updated, upload
from tests.server.serving import template
from tests.world import resource

SHOP = """\
heat_template_version: 2021-04-16
description: A small shop.
parameter_groups:
  - {label: Machines, description: Where it runs, parameters: [size, image]}
parameters:
  size: {type: string, label: Server size, description: Larger costs more., default: m1.tiny}
  image: {type: string, constraints: [{custom_constraint: glance.image}]}
  count: {type: number, default: 3, constraints: [{range: {min: 1, max: 9}}]}
  tier: {type: string, default: silver, constraints: [{allowed_values: [silver, gold]}]}
  backups: {type: boolean, default: false}
  password: {type: string, hidden: true}
resources:
  server:
    type: OS::Nova::Server
    properties: {flavor: {get_param: size}, image: {get_param: image}, networks: [{network: private}]}
outputs:
  all: {value: [{get_param: count}, {get_param: tier}, {get_param: backups}, {get_param: password}]}
"""
COUNT = {"count": {"type": "number", "default": 3}}
ECHO = {"echo": resource("OS::Heat::Value", value={"get_param": "count"})}


def output(user, name):
    return user.call("GET", f"/stacks/{name}").json()["stack"]["outputs"][0]["output_value"]


def test_a_new_stacks_form_has_the_templates_labels_groups_choices_and_switches(console, user):
    upload(console, "formed", {"shop.yaml": SHOP})
    machines = console.page.get_by_role("group", name="Machines")
    expect(machines).to_contain_text("Where it runs")
    expect(console.field("Server size")).to_have_accessible_description(re.compile("Larger costs more.*default"))
    expect(console.field("password")).to_have_class("secret")

    console.field("count").fill("10")
    expect(console.field("count")).to_have_attribute("aria-invalid", "true")
    console.field("count").fill("4")
    console.press("Review the plan")
    expect(console.field("image")).to_be_focused()
    console.field("Choices for image").select_option("cirros")
    console.field("Choices for Server size").select_option("m1.small")
    expect(console.field("Server size")).to_have_value("m1.small")
    console.field("tier").select_option("gold")
    console.page.get_by_role("switch", name="backups").check()
    console.field("password").fill("two\nlines")
    expect(console.field("password")).to_have_css("-webkit-text-security", "disc")
    console.press("Review the plan")
    expect(console.card("server")).to_contain_text("m1.small")
    console.press("Apply")
    console.reaches("Create complete")

    assert output(user, "formed") == [4, "gold", True, "two\nlines"]


def test_a_template_is_pasted_and_its_errors_are_at_their_lines(console, user):
    console.follow("New stack")
    console.field("Stack name").fill("pasted")
    console.press("Write or paste a template")
    editor = console.field("Text of template.yaml")

    editor.fill("heat_template_version: 2021-04-16\nresources:\n  net:\n    type: OS::Neutron::Nett")

    console.shows("OS::Neutron::Net?")
    expect(console.page.locator(".cm-line:has(.cm-lintRange-error)")).to_have_text("    type: OS::Neutron::Nett")
    console.page.get_by_role("link", name="template.yaml:4").click()
    expect(editor).to_be_focused()
    console.page.keyboard.press("End")
    console.page.keyboard.press("Backspace")
    console.apply("Create complete")
    console.follow("Template")
    expect(console.field("Text of template.yaml")).to_contain_text("OS::Neutron::Net")


def test_an_environments_secret_is_masked_and_survives_an_edit_around_it(console, user):
    environment = "parameters:\n  image: cirros\n  password: hunter2-hunter2\n  count: 5\n"
    upload(console, "veiled", {"shop.yaml": SHOP, "live.yaml": environment})
    console.apply("Create complete")
    console.follow("Change")
    editor = console.open_document("live.yaml")
    expect(editor).to_contain_text("******")
    expect(editor).not_to_contain_text("hunter2")

    editor.press("Control+End")
    console.page.keyboard.type("  tier: gold")
    console.apply("Update complete")

    assert output(user, "veiled") == [5, "gold", False, "hunter2-hunter2"]


def test_what_was_typed_survives_back_a_reload_and_a_new_login_but_no_secret_is_stored(console, user):
    page = console.page
    upload(console, "kept", {"shop.yaml": SHOP, "live.yaml": "parameters: {image: cirros, password: in-the-file}"})
    console.field("count").fill("7")
    console.field("password").fill("typed-secret")
    console.field("Tags").fill("a, b")

    def is_whole(password):
        typed = {"Stack name": "kept", "count": "7", "image": "cirros", "Tags": "a, b", "password": password}
        for label, text in typed.items():
            expect(console.field(label)).to_have_value(text)

    console.press("Review the plan")
    console.shows("1 to create")
    page.go_back()
    is_whole("typed-secret")

    console.context.clear_cookies()
    console.field("count").fill("07")
    console.type_login()
    console.field("count").fill("7")
    is_whole("typed-secret")

    stored = page.evaluate("JSON.stringify([sessionStorage, localStorage, history.state, location.href])")
    assert "calorDraft" in stored
    assert not [word for word in ("typed-secret", "in-the-file") if word in stored or word.encode().hex() in stored]
    page.reload()
    is_whole("")
    console.press("Review the plan")
    console.shows("Type password again")
    console.field("password").fill("typed-again")
    console.apply("Create complete")
    assert output(user, "kept") == [7, "silver", False, "typed-again"]
    assert page.evaluate("sessionStorage.length") == 0


def test_logging_out_drops_what_was_typed(console):
    console.follow("New stack")
    console.field("Stack name").fill("private-plans")

    console.press("Log out")
    console.shows("User name")

    assert console.page.evaluate("sessionStorage.length") == 0
    console.type_login()
    console.follow("New stack")
    expect(console.field("Stack name")).to_have_value("")


def test_a_typed_value_survives_another_template(console, user):
    made(user, "retemplated", ECHO, parameters=COUNT)
    console.visit("stacks", "retemplated", "change")
    console.field("count").fill("5")

    console.choose({"other.yaml": json.dumps(template({}))})
    console.shows("You typed a value for count, which this template does not have")
    console.choose({"other.yaml": json.dumps(template({}, parameters=COUNT))})

    expect(console.field("count")).to_have_value("5")


def test_an_open_form_follows_other_peoples_values_and_keeps_its_own(console, user):
    path = made(user, "recounted", ECHO, parameters=COUNT | {"word": {"type": "string", "default": "a"}})
    console.visit("stacks", "recounted", "change")
    console.field("count").fill("")
    console.page.keyboard.type("3")

    updated(user, path, parameters={"count": 9, "word": "theirs"})

    expect(console.field("word")).to_have_value("theirs")
    expect(console.field("count")).to_be_focused()
    console.press("Review the plan")
    expect(console.card("echo").locator("del, ins")).to_have_text(["9", "3"])


def test_an_edit_does_not_silently_undo_someone_elses_edit_of_the_same_file(console, user):
    path = user.create(
        "overwritten", {"run": resource("OS::Heat::Value", value={"get_file": "run.sh"})}, files={"run.sh": "one\n"}
    )
    user.outcome(path)
    console.visit("stacks", "overwritten", "change")
    console.open_document("run.sh").fill("mine\n")

    updated(user, path, files={"run.sh": "theirs\n"})

    expect(console.page.get_by_role("alert").locator("del, ins")).to_have_text(["one", "theirs"])
    console.press("Review the plan")
    console.shows("Choose whose text to keep")
    console.press("Keep my text")
    console.apply("Update complete")
    assert user.call("GET", f"{path}/files").json() == {"run.sh": "mine\n"}


def test_a_missing_file_is_asked_for_and_a_chosen_one_can_be_removed(console):
    main = template({"run": resource("OS::Heat::Value", value={"get_file": "scripts/run.sh"})})
    upload(console, "incomplete", {"main.yaml": json.dumps(main)})
    console.shows("scripts/run.sh is mentioned, and is missing")

    console.choose({"run.sh": "true"})
    expect(console.open_document("scripts/run.sh")).to_have_text("true")
    console.lacks("is missing")
    console.press("Remove")

    console.shows("scripts/run.sh is mentioned, and is missing")


def test_an_emptied_field_stays_empty(console, user):
    body = template({}, parameters={"word": {"type": "string"}})
    user.outcome(path := user.create("emptied", {}, template=body, parameters={"word": "old"}))
    console.visit("stacks", "emptied", "change")
    with console.page.expect_response(lambda reply: '"word":"o"' in (reply.request.post_data or "")) as answer:
        console.field("word").fill("o")
    answer.value.finished()

    console.field("word").press("Backspace")
    console.apply("Update complete")

    assert user.call("GET", path).json()["stack"]["parameters"]["word"] == ""


def test_required_fields_take_an_empty_text_and_a_choice_by_keyboard(console, user):
    parameters = {"word": {"type": "string"}, "flag": {"type": "boolean"}}
    both = {"both": {"value": [{"get_param": "word"}, {"get_param": "flag"}]}}
    upload(console, "required", {"main.yaml": json.dumps(template({}, parameters=parameters, outputs=both))})

    console.field("flag").press("ArrowDown")
    console.shows("Typed here")
    expect(console.field("flag")).to_be_focused()
    console.page.keyboard.press("ArrowDown")
    console.press("Use an empty value for word")
    console.apply("Create complete")

    assert output(user, "required") == ["", False]


def test_typing_goes_on_while_the_server_does_not_answer(console, user):
    made(user, "unanswered", ECHO, parameters=COUNT)
    console.visit("stacks", "unanswered", "change")
    expect(console.field("count")).to_have_value("3")
    console.page.route("**/forms", lambda route: route.abort())

    console.field("count").fill("4")
    console.shows("The server does not answer")
    console.page.keyboard.type("2")

    expect(console.field("count")).to_have_value("42")


def test_an_edit_that_the_stack_has_by_now_is_no_conflict(console, user):
    resources = {"run": resource("OS::Heat::Value", value={"get_file": "run.sh"})}
    body = template(resources, parameters=COUNT)
    user.outcome(path := user.create("agreed", {}, template=body, files={"run.sh": "one"}))
    console.visit("stacks", "agreed", "change")
    console.open_document("run.sh").fill("two")

    updated(user, path, files={"run.sh": "two"}, parameters={"count": 4})
    expect(console.field("count")).to_have_value("4")
    console.press("Review the plan")

    console.shows("No changes")


def test_changes_that_were_rolled_back_can_be_brought_back(console, user):
    made(user, "retried", ECHO, parameters=COUNT)
    console.visit("stacks", "retried", "change")
    console.field("count").fill("5")
    console.choose({"main.yaml": json.dumps(template(ECHO | {"doomed": FAILING}, parameters=COUNT))})
    console.field("Roll back if it fails").check()
    console.apply("Update failed, rolled back")
    console.follow("Change")
    expect(console.field("count")).to_have_value("3")

    console.press("Bring back my changes")

    expect(console.field("count")).to_have_value("5")
    expect(console.field("Text of main.yaml")).to_contain_text("doomed")


def test_a_link_to_a_line_leads_there_each_time(console):
    upload(console, "relinked", {"main.yaml": "heat_template_version: 2021-04-16\nresources: {a: {type: Wrong}}\n"})

    for _ in range(2):
        console.field("Stack name").focus()
        console.page.get_by_role("link", name="main.yaml:2").click()
        expect(console.field("Text of main.yaml")).to_be_focused()


def test_edit_leads_into_the_editor_whose_cursor_stays_above_the_buttons(console, user):
    made(user, "lengthy", {}, parameters={f"p{number}": COUNT["count"] for number in range(12)})
    console.visit("stacks", "lengthy", "template")

    console.follow("Edit")
    expect(console.field("p11")).to_be_visible()
    expect(console.field("Text of template")).to_be_focused()
    console.page.keyboard.press("Control+End")

    line, buttons = console.page.locator(".cm-activeLine"), console.page.locator(".decision")
    expect(line).to_have_text("")
    expect(line).to_be_in_viewport()
    assert line.bounding_box()["y"] + line.bounding_box()["height"] <= buttons.bounding_box()["y"]


def test_a_link_leads_to_its_line_below_a_secret_of_several_lines(console, user):
    key = "parameters:\n  key:\n    type: string\n    hidden: true\n    default: |\n      one\n      two\n"
    body = f"heat_template_version: 2021-04-16\n{key}resources:\n  it:\n    type: OS::Heat::None\n"
    user.outcome(user.create("shifted", {}, template=body))
    console.visit("stacks", "shifted", "graph", "it")

    console.panel.get_by_role("link", name=":10").click()
    expect(console.page.locator(".cm-activeLine")).to_have_text("  it:")
    console.follow("Edit")

    console.shows("Planning changes nothing")
    expect(console.page.locator(".cm-activeLine")).to_have_text("  it:")


def test_typing_over_coloured_text_breaks_no_rule_of_the_pages_policy(console):
    console.follow("New stack")
    console.press("Write or paste a template")
    editor, keyboard = console.field("Text of template.yaml"), console.page.keyboard

    for keys in (["Control+a"], ["Shift+Home"], ["Shift+ArrowUp"], ["Control+Home", "ArrowRight", "Shift+ArrowDown"]):
        editor.fill('first: "one"  # a\nsecond: "two"  # b')
        expect(editor).to_contain_text("second")
        for key in keys:
            keyboard.press(key)
        keyboard.type("xy")
        expect(editor).to_contain_text("xy")

    expect(editor).to_have_text('fxyecond: "two"  # b')
    assert console.troubles == []


def test_typing_over_all_of_a_long_file_leaves_none_of_it(console, user):
    resources = {"run": resource("OS::Heat::Value", value={"get_file": "run.sh"})}
    user.outcome(path := user.create("overtyped", resources, files={"run.sh": "echo old\n" * 3000}))
    console.visit("stacks", "overtyped", "change")

    console.open_document("run.sh").press("Control+a")
    console.page.keyboard.type("new")
    console.apply("Update complete")

    assert user.call("GET", f"{path}/files").json() == {"run.sh": "new"}

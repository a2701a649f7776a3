"""What is chosen and typed reaches the plan as it would from the command line."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.cli.conftest import calor
from tests.console.stacks import made, renamed_by_hand, upload
from tests.server.serving import template
from tests.world import resource

__all__ = ["calor"]
WORD = {"word": {"type": "string", "default": "plain"}}
ECHO = {"echo": resource("OS::Heat::Value", value={"get_param": "word"})}


def shown(user, name):
    return user.call("GET", f"/stacks/{name}").json()["stack"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_templates_and_environments_are_read_in_any_encoding_that_the_command_line_takes(console, user, encoding):
    files = {
        "main.yaml": json.dumps(template({"inner": resource("é.yaml")}, parameters=WORD)),
        "é.yaml": json.dumps(template({})),
        "env.yaml": "parameters:\r\n  word: café\r\n",
    }
    upload(console, encoding, {name: text.encode(encoding) for name, text in files.items()})
    console.apply("Create complete")

    assert shown(user, encoding)["parameters"]["word"] == "café"


def test_a_chosen_file_that_cannot_be_used_is_named(console, user):
    latin = "parameters: {word: café}".encode("latin-1")
    upload(console, "latin", {"main.yaml": json.dumps(template(ECHO, parameters=WORD)), "env.yaml": latin})
    console.shows("env.yaml is not UTF-8 or UTF-16")

    made(user, "scripted", {})
    console.visit("stacks", "scripted", "change")
    console.choose({"boot.sh": "true"})
    console.shows("Nothing uses boot.sh.")


SITE = """heat_template_version: 2021-04-16
# See secrets.yaml
parameters:
  count: {type: number, default: 1}
  colour: {type: string, default: grey}
resources:
  marked: {type: OS::Heat::Value, properties: {value: {get_file: scripts/a b.ps1}}}
  wide:
    type: OS::Heat::Value
    properties:
      value:
        get_file: './scripts/wide.ps1'  # in UTF-16
"""
SITE_FILES = {
    "main.yaml": SITE.encode(),
    "live.yaml": b"parameters:\n  count: 6\n  colour: red\n",
    "scripts/a b.ps1": "é\r\n".encode("utf-8-sig"),
    "scripts/wide.ps1": ("é" * 99).encode("utf-16"),
    "secrets.yaml": b"a private key",
    "other/wide.ps1": b"a private key",
}


@pytest.fixture
def site(console, calor, server, monkeypatch, request):
    """A folder that the command line has brought up as a stack, whose form is open."""
    folder, name = calor.folder / "deploy" / "site", request.node.name[:50]
    for path, content in SITE_FILES.items():
        (folder / path).parent.mkdir(exist_ok=True, parents=True)
        (folder / path).write_bytes(content)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    command = f"up {name} -t deploy/site/main.yaml -e deploy/site/live.yaml --os-cloud calor --remote"
    calor.start(command).until("CREATE_COMPLETE").finish()
    console.visit("stacks", name, "change")
    expect(console.field("count")).to_have_value("6")
    return folder


def test_an_unchanged_folder_has_no_changes_and_sends_only_what_it_needs(console, site):
    sent = []
    console.page.on("request", lambda request: sent.append(request.post_data or ""))

    console.field("Choose a folder").set_input_files(site)
    console.press("Review the plan")

    console.shows("No changes")
    assert sent
    assert not [body for body in sent if "private key" in body]


def test_an_environment_that_was_edited_on_disk_replaces_the_stacks_copy(console, site):
    (site / "live.yaml").write_text("parameters:\n  count: 7\n")

    console.field("Choose a folder").set_input_files(site)

    expect(console.field("count")).to_have_value("7")
    expect(console.field("colour")).to_have_value("grey")
    console.apply("Update complete")
    console.follow("Details")
    expect(console.page.get_by_role("row", name="colour")).to_contain_text(f"greythe default in {site}/main.yaml")


def test_one_edited_file_updates_a_stack_that_came_from_a_folder(console, site):
    console.choose({"a b.ps1": "edited"})
    console.press("Review the plan")

    console.shows("1 to update")
    expect(console.card("marked").locator("ins")).to_have_text("edited")


def test_an_edit_in_place_keeps_a_files_line_endings(console, user, site, request):
    console.open_document("deploy/site/scripts/a b.ps1").press("Control+End")
    console.page.keyboard.type("two\nthree")
    console.apply("Update complete")

    files = user.call("GET", f"/stacks/{request.node.name[:50]}/files").json()
    assert files[f"{site}/scripts/a b.ps1"] == "\ufeffé\r\ntwo\r\nthree"


def test_a_typed_value_beats_an_environment_until_it_is_given_up(console, site):
    console.field("count").fill("2")
    console.choose({"more.yaml": "parameters: {count: 8, colour: blue}"})

    expect(console.field("colour")).to_have_value("blue")
    expect(console.field("count")).to_have_value("2")
    console.apply("Update complete")
    console.follow("Change")
    expect(console.field("count")).to_have_value("2")
    console.press(f"Use 8 from {site}/more.yaml for count")
    console.open_document("deploy/site/more.yaml")
    console.press("Remove")
    expect(console.field("count")).to_have_value("6")
    console.press("Review the plan")
    expect(console.page.locator(".comparison del, .comparison ins")).to_have_text(["2", "6", "blue", "red"])


def test_a_list_is_typed_on_a_new_stack_as_a_change_shows_it(console, user):
    listed = {"word": {"type": "comma_delimited_list"}}
    body = template({}, parameters=listed, outputs={"items": {"value": {"get_param": "word"}}})
    upload(console, "newly-listed", {"main.yaml": json.dumps(body)})

    console.field("word").fill('["a", "b"]')
    console.apply("Create complete")

    assert shown(user, "newly-listed")["outputs"][0]["output_value"] == ["a", "b"]


def test_a_large_number_keeps_its_digits_on_every_page(console, user):
    big = {"word": {"type": "json", "default": {"id": 12345678901234567890, "colour": "red"}}}
    made(user, "precise", ECHO, parameters=big, outputs={"all": {"value": {"get_param": "word"}}})
    console.visit("stacks", "precise", "change")
    field = console.field("word")
    expect(field).to_have_value(re.compile("12345678901234567890"))

    field.fill(field.input_value().replace("red", "blue"))
    console.apply("Update complete")

    assert shown(user, "precise")["outputs"][0]["output_value"] == {"id": 12345678901234567890, "colour": "blue"}
    for tab in ("Details", "Outputs", "History"):
        console.follow(tab)
        console.shows("12345678901234567890")


def test_the_timeout_can_be_cleared(console, user):
    user.outcome(user.create("timed", {}, timeout_mins=30))
    console.visit("stacks", "timed", "change")
    expect(console.field("Timeout in minutes")).to_have_value("30")

    console.field("Timeout in minutes").fill("")
    console.apply("Update complete")

    assert shown(user, "timed")["timeout_mins"] is None


def test_a_list_is_edited_as_it_is_shown_and_enter_submits(console, user):
    made(user, "listed", ECHO, parameters={"word": {"type": "comma_delimited_list", "default": "a,b"}})
    console.visit("stacks", "listed", "change")
    field = console.field("word")
    expect(field).to_have_value(re.compile(r'a"?, ?"?b'))

    field.fill('["a","c"]')
    field.press("Enter")
    console.press("Apply")
    console.reaches("Update complete")

    assert shown(user, "listed")["parameters"]["word"] == "a,c"


def test_an_open_form_does_not_undo_settings_that_someone_else_has_changed(console, user):
    path = made(user, "shared", ECHO, parameters=WORD)
    console.visit("stacks", "shared", "change")
    console.field("word").fill("mine")
    user.call("PATCH", path, {"tags": "theirs", "disable_rollback": False})
    user.outcome(path)

    console.apply("Update complete")

    stack = shown(user, "shared")
    assert (stack["parameters"]["word"], stack["tags"], stack["disable_rollback"]) == ("mine", ["theirs"], False)


def test_a_repair_is_refused_once_it_would_overwrite_more_than_it_showed(console, user):
    network = renamed_by_hand(user, "twice")
    console.visit("stacks", "twice", "repair")
    console.shows("by-hand")
    user.http.put(network, json={"network": {"admin_state_up": False}})

    console.press("Apply")

    console.shows("net overwrites a change made by hand: admin_state_up set to false")
    assert user.http.get(network).json()["network"]["admin_state_up"] is False
    console.press("Plan again")
    console.shows("admin_state_up", "Applying does no more")

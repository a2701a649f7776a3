"""What is chosen and typed reaches the plan as it would from the command line."""

import json

import pytest
from playwright.sync_api import expect

from tests.cli.conftest import calor
from tests.console.browser.test_changing import made, renamed_by_hand, upload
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
    console.press("Review the plan")
    console.press("Apply")
    console.reaches("Create complete")

    assert shown(user, encoding)["parameters"]["word"] == "café"


def test_a_chosen_file_that_cannot_be_used_is_named(console, user):
    latin = "parameters: {word: café}".encode("latin-1")
    upload(console, "latin", {"main.yaml": json.dumps(template(ECHO, parameters=WORD)), "env.yaml": latin})
    console.press("Review the plan")
    console.shows("env.yaml is not UTF-8 or UTF-16")

    made(user, "scripted", {})
    console.visit("stacks", "scripted", "change")
    console.page.get_by_label("Choose files").set_input_files({"name": "boot.sh", "mimeType": "", "buffer": b"true"})
    console.shows("boot.sh")
    console.press("Review the plan")
    console.shows("Nothing uses boot.sh. Choose a template")


def test_a_folder_that_the_command_line_brought_up_has_no_changes_and_sends_only_what_it_needs(
    console, calor, server, monkeypatch
):
    folder = calor.folder / "site"
    text = """heat_template_version: 2021-04-16
# See secrets.yaml
resources:
  marked: {type: OS::Heat::Value, properties: {value: {get_file: scripts/a b.ps1}}}
  wide:
    type: OS::Heat::Value
    properties:
      value:
        get_file: './scripts/wide.ps1'  # in UTF-16
"""
    files = {"scripts/a b.ps1": "é\r\n".encode("utf-8-sig"), "scripts/wide.ps1": ("é" * 99).encode("utf-16")}
    for name, content in (files | {"main.yaml": text.encode(), "secrets.yaml": b"k", "other/wide.ps1": b"k"}).items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    calor.start("up site -t site/main.yaml --os-cloud calor --remote").until("Stack site: CREATE_COMPLETE").finish()

    console.visit("stacks", "site", "change")
    console.page.get_by_label("Choose a folder").set_input_files(folder)
    console.shows("Main template")
    with console.page.expect_response("**/plans") as planned:
        console.press("Review the plan")

    assert planned.value.json()["plan"]["changes"] == []
    assert planned.value.request.post_data_json["request"]["files"].keys() == {f"site/{name}" for name in files}


def test_a_list_is_edited_as_it_is_shown_and_enter_submits(console, user):
    made(user, "listed", ECHO, parameters={"word": {"type": "comma_delimited_list", "default": "a,b"}})
    console.visit("stacks", "listed", "change")
    field = console.page.get_by_label("Value of word")
    expect(field).to_have_value('["a","b"]')

    field.fill('["a","c"]')
    field.press("Enter")
    console.press("Apply")
    console.reaches("Update complete")

    assert shown(user, "listed")["parameters"]["word"] == "a,c"


def test_an_open_form_does_not_undo_settings_that_someone_else_has_changed(console, user):
    path = made(user, "shared", ECHO, parameters=WORD)
    console.visit("stacks", "shared", "change")
    console.page.get_by_label("Value of word").fill("mine")
    user.call("PATCH", path, {"tags": "theirs", "disable_rollback": False})
    user.outcome(path)

    console.press("Review the plan")
    console.press("Apply")
    console.reaches("Update complete")

    stack = shown(user, "shared")
    assert (stack["parameters"]["word"], stack["tags"], stack["disable_rollback"]) == ("mine", ["theirs"], False)


def test_a_repair_is_refused_once_it_would_overwrite_more_than_it_showed(console, user):
    network = renamed_by_hand(user, "twice")
    console.visit("stacks", "twice", "repair")
    console.shows("by-hand")
    user.http.put(network, json={"network": {"admin_state_up": False}})

    console.press("Apply")

    console.shows("`net` overwrites a change made by hand: admin_state_up set to false")
    assert user.http.get(network).json()["network"]["admin_state_up"] is False

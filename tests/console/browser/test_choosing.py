"""Chosen files take their right places in a stack, however the stack was made."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.stacks import upload
from tests.server.serving import template
from tests.world import resource

NOTHING = resource("OS::Heat::None")
WORD = {"word": {"type": "string", "default": "plain"}}


def text(resources, **sections):
    return json.dumps(template(resources, **sections))


def reading(name):
    return resource("OS::Heat::Value", value={"get_file": name})


def files_of(user, name):
    return user.call("GET", f"/stacks/{name}/files").json()


@pytest.fixture
def choose_folder(console, tmp_path):
    def choose_folder(name, files):
        for path, content in files.items():
            (tmp_path / name / path).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name / path).write_text(content)
        console.field("Choose a folder").set_input_files(tmp_path / name)

    return choose_folder


def made_by_heats_client(user, name):
    base = "file:///home/me/my%20site/"
    files = {
        f"{base}lib/inner.yaml": text({"run": reading(f"{base}scripts/run.sh")}),
        f"{base}scripts/run.sh": "old",
        f"{base}live.yaml": json.dumps({"parameters": {"word": "old"}}),
    }
    body = template({"inner": resource(f"{base}lib/inner.yaml")}, parameters=WORD)
    user.outcome(user.create(name, {}, template=body, files=files, environment_files=[f"{base}live.yaml"]))


def test_the_template_alone_updates_a_stack_that_heats_client_made(console, user):
    made_by_heats_client(user, "alone")
    console.visit("stacks", "alone", "change")

    console.choose({"main.yaml": text({"inner": resource("lib/inner.yaml"), "more": NOTHING}, parameters=WORD)})
    console.press("Review the plan")

    console.shows("1 to create", "0 to update", "0 to replace", "0 to delete")


def test_a_folder_updates_a_stack_that_heats_client_made(console, user, choose_folder):
    made_by_heats_client(user, "cliental")
    console.visit("stacks", "cliental", "change")

    on_disk = {
        "main.yaml": text({"inner": resource("lib/inner.yaml")}, parameters=WORD),
        "lib/inner.yaml": text({"run": reading("../scripts/run.sh")}),
        "scripts/run.sh": "new",
        "live.yaml": "parameters: {word: new}",
    }
    choose_folder("my site", on_disk)
    expect(console.field("word")).to_have_value("new")
    console.press("Review the plan")

    console.shows("0 to create", "1 to update", "0 to replace", "0 to delete")
    expect(console.card("inner/run").locator("del, ins")).to_have_text(["old", "new"])


def test_an_inner_folder_replaces_its_own_files_and_not_their_namesakes(console, user, choose_folder):
    part = {"main.yaml": text({"run": reading("run.sh")}), "run.sh": "old"}
    whole = {f"{folder}/{name}": content for folder in ("db", "web") for name, content in part.items()}
    console.follow("New stack")
    console.field("Stack name").fill("parted")
    choose_folder("site", whole | {"main.yaml": text({name: resource(f"{name}/main.yaml") for name in ("db", "web")})})
    console.open_document("site/web/run.sh")
    console.apply("Create complete")
    console.follow("Change")

    choose_folder("site/web", {"run.sh": "new", "draft.yaml": text({})})
    console.apply("Update complete")

    files = files_of(user, "parted")
    assert (files.get("site/db/run.sh"), files.get("site/web/run.sh")) == ("old", "new")
    assert len(user.call("GET", "/stacks/parted/resources").json()["resources"]) == 2


def test_a_missing_file_is_found_in_its_own_folder(console, choose_folder):
    console.follow("New stack")
    choose_folder("site", {"main.yaml": text({"run": reading("scripts/run.sh")})})
    console.shows("is missing")

    choose_folder("scripts", {"run.sh": "true"})

    expect(console.open_document("site/scripts/run.sh")).to_have_text("true")


def test_a_folder_with_nothing_of_use_says_so(console, choose_folder):
    console.follow("New stack")

    choose_folder("holiday", {"notes.txt": "sun"})

    console.shows("Nothing in holiday is")


def test_a_folder_that_was_chosen_by_mistake_leaves_no_file_in_the_stack(console, user, choose_folder):
    console.follow("New stack")
    console.field("Stack name").fill("corrected")
    choose_folder("wrong", {"first.yaml": text({"key": reading("id_rsa")}), "id_rsa": "a private key"})
    console.open_document("wrong/id_rsa")

    choose_folder("right", {"second.yaml": text({"run": reading("run.sh")}), "run.sh": "true"})
    console.apply("Create complete")

    assert files_of(user, "corrected") == {"right/run.sh": "true"}


def test_a_comment_does_not_make_the_main_template_a_nested_one(console):
    files = {
        "site.yaml": text({"db": resource("db.yaml")}),
        "db.yaml": "heat_template_version: 2021-04-16\ndescription: A part of site.yaml\n",
        "live.yaml": "# Usage: calor up -t site.yaml\nparameters: {}\n",
    }
    upload(console, "commented", files)

    expect(console.field("Text of site.yaml")).to_be_visible()


def test_a_data_file_that_looks_like_an_environment_stays_data(console, user):
    storage = "kind: StorageClass\nparameters:\n  type: ssd\n"
    upload(console, "classy", {"main.yaml": text({"class": reading("storage.yaml")}), "storage.yaml": storage})
    console.apply("Create complete")

    assert files_of(user, "classy") == {"storage.yaml": storage}


def test_json_on_one_line_is_recognised_whichever_key_comes_first(console):
    main = {
        "Description": "In CloudFormation's format",
        "AWSTemplateFormatVersion": "2010-09-09",
        "Parameters": {"Word": {"Type": "String"}},
        "Resources": {"Nothing": {"Type": "OS::Heat::None"}},
    }
    environment = {"encrypted_param_names": [], "parameters": {"Word": "given"}}
    upload(console, "minified", {"main.json": json.dumps(main), "live.json": json.dumps(environment)})

    expect(console.field("Word")).to_have_value("given")
    console.apply("Create complete")


def test_a_template_that_gave_way_to_another_can_be_had_back(console):
    console.follow("New stack")
    console.press("Write or paste a template")
    console.field("Text of template.yaml").fill(text({"typed": NOTHING}))

    console.choose({"other.yaml": text({})})
    console.press("Use the template template.yaml")
    expect(console.field("Text of template.yaml")).to_contain_text("typed")
    console.press("Use the template other.yaml")

    console.choose({"a.yaml": text({}), "b.yaml": text({})})
    console.press("Use the template b.yaml")
    expect(console.field("Text of b.yaml")).to_be_visible()
    console.lacks("Nothing uses")


def test_an_edit_changes_no_line_ending_in_a_file_that_has_both_kinds(console, user):
    user.outcome(user.create("mixed", {"run": reading("run.sh")}, files={"run.sh": "one\ntwo\r\nthree\rfour\n"}))
    console.visit("stacks", "mixed", "change")

    console.open_document("run.sh").press("Control+End")
    console.page.keyboard.type("five")
    console.apply("Update complete")

    assert files_of(user, "mixed") == {"run.sh": "one\ntwo\r\nthree\rfour\nfive"}


def test_a_folder_of_many_files_is_taken_whole(console, user, choose_folder):
    scripts = {f"scripts/{number}.sh": f"echo {number}\n" * 500 for number in range(200)}
    main = text({"all": resource("OS::Heat::None", scripts=[{"get_file": name} for name in scripts])})
    console.follow("New stack")
    console.field("Stack name").fill("plenty")

    choose_folder("site", scripts | {"main.yaml": main})
    console.apply("Create complete")

    assert files_of(user, "plenty") == {f"site/{name}": content for name, content in scripts.items()}

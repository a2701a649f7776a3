import re
import stat

import pytest

from calor import __version__
from tests.cli.shell import EXAMPLES
from tests.world import hot, resource

HELLO = f"-t {EXAMPLES}/hello.yaml"


def echo(**types):
    """A template that gives each of its parameters back."""
    parameters = {name: {"type": type, "default": ""} for name, type in types.items()}
    return hot(parameters=parameters, outputs={name: {"value": {"get_param": name}} for name in types})


def values(calor, name="s"):
    return {key: output["value"] for key, output in calor(f"outputs {name} -f json").json.items()}


def test_the_example_shop_goes_up_grows_and_comes_down(calor):
    assert "web/1/server     CREATE_COMPLETE" in calor(f"up shop --sandbox -t {EXAMPLES}/shop/shop.yaml").out
    grow = f"shop --sandbox --existing -e {EXAMPLES}/shop/large.env.yaml"
    plan = [" ".join(line.split()) for line in calor(f"plan {grow}").out.splitlines()]
    assert "~ update database OS::Nova::Server interrupting" in plan
    assert 'flavor: "m1.tiny" → "m1.small" resize' in plan
    assert "+ create web/{2..5}/server OS::Nova::Server harmless" in plan

    assert "Add --yes" in calor(f"up {grow}", expect=4).err
    assert len(values(calor, "shop")["urls"]) == 2
    calor(f"up {grow} --yes")
    assert len(values(calor, "shop")["urls"]) == 6

    assert re.search(
        r"- delete +web +OS::Heat::ResourceGroup +destroys data", calor("down shop --sandbox", expect=4).out
    )
    refused = calor("down shop --sandbox -f json", expect=4).json
    assert (refused["error"]["code"], refused["plan"]["harm"]) == ("not-approved", "destroys data")
    assert {each["address"]: each["after"] for each in refused["plan"]["changes"]}["data"] == ["data_attachment"]
    assert calor("down shop --sandbox -y -f json").json["stack"]["status"] == "DELETE_COMPLETE"
    assert calor("list").out == "There are no stacks.\n"


def test_a_plan_stores_nothing(calor):
    assert calor(f"plan s --sandbox {HELLO} -f json").json["counts"]["create"] == 2
    assert calor("list -f json").json == []


@pytest.mark.slow
def test_an_up_with_nothing_to_do_says_so_and_still_stores_its_settings(calor):
    calor(f"up s --sandbox {HELLO}")
    assert "No changes." in calor(f"up s --sandbox {HELLO}").out
    assert 'tags: [] → ["a", "b"]' in calor(f"up s --sandbox {HELLO} --tags a,b --timeout 5 --enable-rollback").out
    shown = calor("show s -f json").json
    assert (shown["tags"], shown["timeout_mins"], shown["rollback"]) == (["a", "b"], 5, True)
    calor("up s --sandbox --existing --disable-rollback")
    shown = calor("show s -f json").json
    assert (shown["tags"], shown["rollback"]) == (["a", "b"], False)


@pytest.mark.slow
def test_a_secret_output_is_shown_by_outputs_alone(calor):
    said = calor(f"up s --sandbox {HELLO}").out
    password = calor("outputs s password").out.strip()
    assert len(password) == 20
    assert "password: ******" in said
    for line in ("show s", "show s -f json", "events s", "events s -f json", "up s --sandbox --existing -f json"):
        said += calor(line).out
    assert password not in said


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--parameter 'a=1;b=x=y'", {"a": "1", "b": "x=y", "c": []}),
        ("--parameter 'a=1;2' --parameter b=é", {"a": "1;2", "b": "é", "c": []}),
        ("--parameter c=1 --parameter c=2", {"a": "", "b": "", "c": ["1", "2"]}),
        ("--parameter-file a=near.txt --parameter-file b=here.txt", {"a": "near\n", "b": "here", "c": []}),
        ("--parameter a=flag -e env.yaml", {"a": "flag", "b": "env", "c": []}),
    ],
)
def test_parameters_are_given_as_to_heats_client(calor, flags, expected):
    calor.write("sub/t.yaml", echo(a="string", b="string", c="comma_delimited_list"))
    calor.write("sub/near.txt", "near\n")
    calor.write("here.txt", "here")
    calor.write("env.yaml", {"parameters": {"a": "env", "b": "env"}})
    calor(f"up s --sandbox -t sub/t.yaml {flags}")
    assert values(calor) == expected


def test_existing_keeps_parameters_until_they_are_cleared(calor):
    calor.write("t.yaml", echo(a="string", b="string"))
    calor("up s --sandbox -t t.yaml --parameter 'a=1;b=2'")
    calor("up s --sandbox --existing --clear-parameter a")
    assert values(calor) == {"a": "", "b": "2"}
    assert "not a parameter" in calor("up s --sandbox --existing --clear-parameter z", expect=3).err


def test_a_forgotten_override_is_seen_in_the_plan(calor):
    calor.write("t.yaml", echo(a="string"))
    calor("up s --sandbox -t t.yaml --parameter a=1")
    assert 'a: "1" → ""  from the default in t.yaml; it was from --parameter' in calor("plan s --sandbox -t t.yaml").out


def test_a_plan_says_what_forces_a_replacement_and_what_may_follow_from_it(calor):
    def template(zones):
        reader = resource("OS::Heat::TestResource", update_replace_value={"get_attr": ["lan", "mtu"]})
        return hot({"lan": resource("OS::Neutron::Net", availability_zone_hints=zones), "reader": reader})

    calor.write("old.yaml", template([]))
    calor.write("new.yaml", template(["nova"]))
    calor("up s --sandbox -t old.yaml")
    plan = calor("plan s --sandbox -t new.yaml").out
    assert '→ ["nova"]  forces replacement' in plan
    assert "! may replace  reader" in plan
    assert "1 to replace, 1 perhaps to replace." in plan


def test_a_long_text_is_shown_as_a_diff(calor):
    script = "".join(f"step {number}\n" for number in range(200))
    calor.write("t.yaml", hot({"v": resource("OS::Heat::Value", value={"get_file": "script"})}))
    calor.write("script", script)
    calor("up s --sandbox -t t.yaml")
    calor.write("script", script.replace("step 150", "leap 150"))
    plan = calor("plan s --sandbox -t t.yaml").out
    assert "- step 150\n        + leap 150\n" in plan
    assert "step 10" not in plan


def test_a_thousand_like_resources_take_one_line_of_a_plan(calor):
    group = resource("OS::Heat::ResourceGroup", count=999, resource_def={"type": "OS::Heat::None"})
    calor.write("t.yaml", hot({"many": group}))
    plan = calor("plan s --sandbox -t t.yaml").out
    assert "many/{0..998}" in plan
    assert "999 to create" in plan
    assert len(plan.splitlines()) < 10


@pytest.mark.parametrize(("flag", "status"), [("", "UPDATE_FAILED"), ("--enable-rollback", "ROLLBACK_COMPLETE")])
@pytest.mark.slow
def test_a_failed_up_names_the_resource_that_failed(calor, flag, status):
    calor.write("good.yaml", hot())
    calor.write("bad.yaml", hot({"bomb": resource("OS::Heat::TestResource", fail=True)}))
    calor("up s --sandbox -t good.yaml")
    error = calor(f"up s --sandbox -t bad.yaml {flag}", expect=1).err
    assert status in error
    assert "resources.bomb" in error
    assert ("bomb", "CREATE_FAILED") in [(each["address"], each["status"]) for each in calor("events s -f json").json]


def test_names_and_values_cannot_drive_the_terminal(calor):
    hostile = "[red]\x1b[2J\x9b\r\u202e"
    template = echo(a="string") | {"description": hostile, "resources": {hostile: resource("OS::Heat::None")}}
    calor.write("t.yaml", template)
    said = calor("up s --sandbox -t t.yaml --parameter", f"a={hostile}", "--tags", hostile).out
    said += "".join(calor(line).out for line in ("list", "show s", "events s", "outputs s", "show s -f json"))
    said += calor("show", hostile, expect=4).err
    assert r"[red]\x1b[2J" in said
    assert not set(said) & set("\x1b\x9b\r\u202e")


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    ("line", "code", "name", "words"),
    [
        ("frobnicate", 2, "usage", "invalid choice"),
        ("up s --sandbox", 2, "usage", "--existing"),
        (f"up s {HELLO} --sandbox --os-cloud x", 2, "usage", "different clouds"),
        (f"up s {HELLO} --timeout 1.5", 2, "usage", "minutes"),
        (f"up s {HELLO} --clear-parameter name", 2, "usage", "needs --existing"),
        (f"up s {HELLO} --parameter 'name=a;hunter2=='", 2, "usage", "may be part of a value"),
        (f"up 9lives --sandbox {HELLO}", 4, "refused", "must start with a letter"),
        ("up s --sandbox --existing", 4, "no-such-stack", "no stack s in sandbox"),
        ("down s --sandbox", 4, "no-such-stack", "no stack s in sandbox"),
        ("show s", 4, "no-such-stack", "no stack s"),
        ("events s", 4, "no-such-stack", "no stack s"),
        (f"up s {HELLO}", 5, "cloud", "add --sandbox"),
        (f"up s {HELLO} --os-cloud absent", 5, "cloud", "absent"),
    ],
)
def test_an_error_has_its_exit_code_and_comes_as_json_when_asked(calor, line, code, name, words):
    error = calor(line, expect=code).err
    assert words in error
    assert "hunter2" not in error
    assert calor(line, "--format", "json", expect=code).json["error"]["code"] == name


def test_the_state_is_private(calor):
    calor(f"--sandbox up s {HELLO}")
    assert stat.S_IMODE((calor.folder / "state").stat().st_mode) == 0o700


@pytest.mark.parametrize("blocker", ["state", "state/state.db", "state/sandbox.db", "state/locks"])
def test_a_state_folder_that_cannot_be_used_is_named(calor, blocker):
    calor.write(blocker, "something else " * 20)
    assert str(calor.folder / "state") in calor(f"up s --sandbox {HELLO}", expect=5).err


def test_it_tells_its_version(calor):
    assert calor("--version").out == f"calor {__version__}\n"

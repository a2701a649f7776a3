import os
import subprocess
import sys

import pytest

from tests.cli.shell import EXAMPLES
from tests.world import hot, resource

MISTAKES = """\
heat_template_version: 2021-04-16
resources:
  first:
    type: OS::Heat::RandomString
    properties: {lenght: 3}
  second:
    type: OS::Heat::Value
    properties:
      value: {get_file: notes.text}
  third:
    type: chidl.yaml
"""
ACCENTED = """\
heat_template_version: 2021-04-16
outputs:
  word:
    value: crème brûlée
"""


def test_an_error_shows_its_place_its_line_a_caret_and_a_hint(calor):
    calor.write("t.yaml", MISTAKES)
    assert calor("check -t t.yaml", expect=3).err.splitlines()[1:5] == [
        "  t.yaml:5:18, in resources.first.properties.lenght",
        "  5 |     properties: {lenght: 3}",
        "    |                  ^",
        "  hint: did you mean `length`?",
    ]


@pytest.mark.parametrize("command", ["check", "plan s --sandbox", "up s --sandbox"])
def test_missing_files_and_other_mistakes_come_once_each_in_one_pass(calor, command):
    calor.write("t.yaml", MISTAKES)
    calor.write("notes.txt", "")
    calor.write("child.yaml", hot())
    found = calor(f"{command} -t t.yaml --format json", expect=3).json
    assert found["error"]["code"] == "invalid"
    assert [(each["line"], each["hint"]) for each in found["diagnostics"]] == [
        (5, "did you mean `length`?"),
        (9, "did you mean `notes.txt`?"),
        (11, "did you mean `child.yaml`?"),
    ]
    assert calor("list -f json").json == []


def test_a_file_that_the_registry_misses_is_reported_once(calor):
    calor.write("t.yaml", hot({"a": resource("My::Thing")}))
    calor.write("env.yaml", {"resource_registry": {"My::Thing": "thing.yaml"}})
    [error] = calor("check -t t.yaml -e env.yaml -f json", expect=3).json["diagnostics"]
    assert (os.path.basename(error["file"]), error["code"]) == ("env.yaml", "missing-file")


def test_every_missing_file_on_the_command_line_is_named(calor):
    errors = calor("check -t a.yaml -e b.yaml --parameter-file k=c.txt", expect=3).err
    assert all(f"Cannot read {name}: No such file" in errors for name in ("a.yaml", "b.yaml", "c.txt"))


@pytest.mark.parametrize(
    ("text", "hint"),
    [(f"```yaml\n{ACCENTED}```\n", "Markdown fence"), (ACCENTED.replace(": ", ":\xa0", 1), "line 1 has a no-break")],
)
def test_what_pasting_from_a_page_leaves_behind_is_named(calor, text, hint):
    calor.write("t.yaml", text)
    assert hint in calor("check -t t.yaml", expect=3).err


def test_a_warning_does_not_fail_the_check(calor):
    calor.write("t.yaml", hot(parameters={"idle": {"type": "string", "default": ""}}))
    result = calor("check -t t.yaml")
    assert "warning[unused-parameter]" in result.err
    assert result.out.startswith("t.yaml is valid, with 1 warning.")


def test_names_are_checked_only_when_there_is_a_cloud(calor):
    line = f"check -t {EXAMPLES}/shop/shop.yaml --parameter flavor=m1.tny -f json"
    assert calor(line).json == {"names_checked": False, "diagnostics": []}
    assert "m1.tny" in calor(line, "--sandbox", expect=3).json["diagnostics"][0]["message"]
    assert calor(line, "--os-cloud", "absent", "--offline").json["names_checked"] is False


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n")])
def test_a_template_reads_the_same_however_it_was_saved(calor, encoding, newline):
    calor.write("modèle.yaml", ACCENTED.replace("\n", newline).encode(encoding))
    calor("up s --sandbox -t modèle.yaml")
    assert calor("outputs s word").out == "crème brûlée\n"


def test_an_error_in_a_file_of_one_long_line_quotes_only_its_surroundings(calor):
    calor.write("t.json", f'{{"heat_template_version": "2021-04-16", "description": "{"x" * 900}", "resorces": {{}}}}')
    quoted, caret = calor("check -t t.json", expect=3).err.splitlines()[2:4]
    assert len(quoted) < 160
    assert quoted[caret.index("^") :].startswith('"resorces"')


def _imported_by(*argv):
    code = f"import sys; from calor.cli import main; main({argv!r}); print(*sys.modules, file=sys.stderr)"
    return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split())


def test_help_and_an_offline_check_load_nothing_heavy_and_leave_no_state(calor):
    heavy = {"sqlalchemy", "openstack", "keystoneauth1", "aiohttp", "rich", "yaql", "calor.sandbox"}
    assert not _imported_by("--help") & {*heavy, "yaml", "asyncio", "calor.service"}
    checked = _imported_by("check", "-t", f"{EXAMPLES}/shop/shop.yaml")
    assert "calor.plan" in checked
    assert not checked & heavy
    assert not (calor.folder / "state").exists()


REQUIRING = """\
heat_template_version: 2021-04-16
parameters:
  size: {type: number, default: 0}
  word: {type: string}
outputs:
  both: {value: [{get_param: size}, {get_param: word}]}
"""


@pytest.mark.parametrize("where", ["--offline", "--sandbox"])
@pytest.mark.parametrize(
    "environment", ["", "parameters: {size: 1}", "parameters: {word: }", "parameter_defaults: {word: }"]
)
def test_a_required_parameter_that_the_environments_leave_out_is_a_warning_at_its_line(calor, environment, where):
    calor.write("t.yaml", REQUIRING)
    calor.write("env.yaml", environment)

    [found] = calor(f"check -t t.yaml -e env.yaml -f json {where}").json["diagnostics"]
    [refusal] = calor("plan s --sandbox -t t.yaml -e env.yaml -f json", expect=3).json["diagnostics"]

    assert (found["severity"], found["code"], found["line"]) == ("warning", "missing-parameter", 4)
    assert (refusal["code"], refusal["line"]) == ("missing-parameter", 4)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--parameter size=1",
        "-e empty.yaml --parameter word=",
        "-e empty.yaml --parameter-file word=empty.yaml",
        "-e values.yaml -e empty.yaml",
        "-e defaults.yaml",
    ],
)
def test_a_value_from_anywhere_or_no_environment_at_all_passes_a_strict_check(calor, flags):
    calor.write("t.yaml", REQUIRING)
    calor.write("empty.yaml", "")
    calor.write("values.yaml", {"parameters": {"word": ""}})
    calor.write("defaults.yaml", {"parameter_defaults": {"word": "a"}})

    assert calor(f"check -t t.yaml --strict -f json {flags}").json["diagnostics"] == []


def test_a_broken_environment_is_not_also_blamed_for_what_it_seems_to_leave_out(calor):
    calor.write("t.yaml", REQUIRING)
    calor.write("env.yaml", "parameters: {word: [a}")

    found = calor("check -t t.yaml -e env.yaml -f json", expect=3).json["diagnostics"]

    assert [each["code"] for each in found] == ["syntax"]


def test_a_cloudformation_parameter_is_warned_of_too(calor):
    parameters = {"Word": {"Type": "String", "NoEcho": True}, "Other": {"Type": "String", "Default": ""}}
    outputs = {name: {"Value": {"Ref": name}} for name in parameters}
    calor.write("t.yaml", {"AWSTemplateFormatVersion": "2010-09-09", "Parameters": parameters, "Outputs": outputs})
    calor.write("env.yaml", "")

    [found] = calor("check -t t.yaml -e env.yaml -f json").json["diagnostics"]

    assert (found["code"], found["path"]) == ("missing-parameter", "Parameters.Word")


def test_a_nested_templates_parameter_comes_from_its_parent_or_from_parameter_defaults(calor):
    calor.write("inner.yaml", REQUIRING)
    calor.write("passes.yaml", hot({"inner": resource("inner.yaml", word="a")}))
    calor.write("omits.yaml", hot({"inner": resource("inner.yaml")}))
    calor.write("empty.yaml", "")
    calor.write("defaults.yaml", {"parameter_defaults": {"word": "a"}})

    calor("check --strict -t passes.yaml -e empty.yaml")
    calor("check --strict -t omits.yaml -e defaults.yaml")
    [found] = calor("check -t omits.yaml -e empty.yaml -f json", expect=3).json["diagnostics"]
    assert found["code"] == "missing-property"


def test_strict_fails_on_a_warning_in_every_format(calor):
    calor.write("t.yaml", REQUIRING)
    calor.write("env.yaml", "")
    line = "check -t t.yaml -e env.yaml"

    text = calor(line, "--strict", expect=3)
    document = calor(line, "--strict", "-f", "json", expect=3).json
    log = calor(line, "--strict", "-f", "sarif", expect=3).json

    assert (text.out, text.err.splitlines()[-1]) == ("", "error: Found 1 warning, and --strict allows none.")
    assert "t.yaml:4:3, in parameters.word" in text.err
    assert (document["error"]["code"], document["diagnostics"][0]["severity"]) == ("invalid", "warning")
    [result] = log["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("missing-parameter", "warning")
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 4
    assert calor(line, "-f", "sarif").json == log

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

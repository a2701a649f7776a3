"""What the console may show names no flag and no command. Only a `Hint` may, beside its plain form."""

import ast
import re
from pathlib import Path

import pytest

import calor
from calor.changes.request import Waivers
from tests.world import hot, resource

SOURCE = Path(calor.__file__).parent
FLAG_OR_COMMAND = re.compile(r"(?<![\w-])--[a-z]|`calor |\bcalor (up|down|plan|adopt|import|forget|rollback|state)\b")
# Only the user of a command line, or a server's operator, reads what these say.
FOR_THE_COMMAND_LINE = (
    *("cli/", "library/", "pytest_plugin.py", "sandbox/", "server/", "cluster/", "store/", "cloud/configured.py"),
    *("service/local/", "service/project/", "service/seeding/", "service/generating/", "service/takeover/"),
    *("service/doctor.py", "service/remote.py", "changes/saved_plans.py"),
)
# By file, a part of each text that is no advice to a user of the console.
EXCEPTIONS = {
    "rego/opa.py": "--",  # the arguments of another program
    "resources/nova/server/user_data.py": "#!/bin/sh",
    "resources/software/handles.py": "--data-binary",  # a flag of curl
    "resources/software/deployments.py": "--listen",  # A server always listens.
    "resources/aodh/base.py": "These call Heat",  # in the report of an adoption
}


def without_plain_form(code):
    """The texts that name a flag or a command, other than docstrings and the first argument of a `Hint`."""
    nodes = list(ast.walk(ast.parse(code)))
    hints = (each for each in nodes if isinstance(each, ast.Call) and getattr(each.func, "id", "") == "Hint")
    allowed = {part for each in hints for part in ast.walk(each.args[0])}
    allowed.update(each.value for each in nodes if isinstance(each, ast.Expr))
    texts = (each.value for each in nodes if isinstance(each, ast.Constant) and each not in allowed)
    return [text for text in texts if isinstance(text, str) and FLAG_OR_COMMAND.search(text)]


@pytest.mark.slow
def test_no_message_or_plain_hint_names_a_flag_or_a_command():
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}

    assert [
        (name, text)
        for name, path in files.items()
        if not name.startswith(FOR_THE_COMMAND_LINE)
        for text in without_plain_form(path.read_text())
        if name not in EXCEPTIONS or EXCEPTIONS[name] not in text
    ] == []


def test_the_search_finds_a_hint_that_has_no_plain_form():
    code = 'error("a", at, f"add --only {x}"); Hint("add --force", "insist"); Hint("a", "see `calor list`")'

    assert sorted(without_plain_form(code)) == ["add --only ", "see `calor list`"]


def diagnostics(preview):
    return [{key: each[key] for key in ("hint", "plain_hint", "waiver")} for each in preview.to_json()["diagnostics"]]


def test_a_waiver_is_what_lets_the_request_go_ahead(world, sandbox):
    stack = world.up(hot({"disk": resource("OS::Cinder::Volume", size=1) | {"metadata": {"calor:protect": True}}}))
    huge = hot({"disk": resource("OS::Cinder::Volume", size=100)})
    sandbox.set_quota("demo", "gigabytes", 10)

    (protected,) = diagnostics(stack.propose(hot()))
    (too_large,) = diagnostics(world.stack().propose(huge))

    assert protected == {
        "hint": "take calor:protect off in an update of its own first, or add `--unprotect disk` for this change alone",
        "plain_hint": "take calor:protect off in an update of its own first",
        "waiver": {"unprotect": "disk"},
    }
    assert diagnostics(stack.propose(hot(), waivers=Waivers(unprotect=["disk"]))) == []
    assert (too_large["waiver"], "--" in too_large["plain_hint"]) == ({"ignore": "over-quota"}, False)
    assert diagnostics(world.stack().propose(huge, ignore=["over-quota"])) == [too_large | {"waiver": None}]


def test_a_hint_that_names_no_flag_is_its_own_plain_form(world):
    (found,) = diagnostics(world.stack().propose(hot({"a": resource("OS::Heat::TestResource", vale="x")})))

    assert found == {"hint": "did you mean `value`?", "plain_hint": "did you mean `value`?", "waiver": None}

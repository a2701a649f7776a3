"""The names that `calor` exports, their types, and the examples of the manual."""

import re
import shutil
import subprocess
import sys

import pytest

import calor as library
from tests.cli.shell import EXAMPLES

pytest_plugins = ["pytester"]

ROOT = EXAMPLES.parent
PAGE = (ROOT / "docs" / "python.md").read_text()
PROGRAM = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```$", PAGE))
[TESTS] = re.findall(r'(?ms)^```python title="test_shop.py"\n(.*?)^```$', PAGE)


def test_every_exported_name_loads_and_is_in_the_manual():
    assert [name for name in library.__all__ if not (getattr(library, name) and name in dir(library))] == []
    assert [name for name in library.__all__ if not re.search(rf"`(calor\.)?{name}`", PAGE)] == []
    assert [name for name in library.Options.__annotations__ if f"`{name}`" not in PAGE] == []
    assert not hasattr(library, "conect")


@pytest.mark.slow
def test_importing_calor_imports_nothing_else():
    program = "import sys; before = set(sys.modules); import calor; print(set(sys.modules) - before)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'calor'}\n"


@pytest.mark.slow
def test_the_manuals_examples_run(team, calor, capsys):
    shutil.copytree(EXAMPLES, "examples")

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CALOR_STATE")
        exec(PROGRAM, {})

    printed = capsys.readouterr().out
    for text in ("web/0/server  CREATE_COMPLETE", "['http://", "update database (OS::Nova::Server)", "Hello, ada"):
        assert text in printed
    assert team("show shop --state swift://calor-state -f json").json["parameters"]["flavor"]["value"] == "m1.small"


@pytest.mark.slow
def test_the_manuals_tests_pass(pytester):
    shutil.copytree(EXAMPLES, "examples")
    pytester.makepyfile(test_shop=TESTS)

    pytester.runpytest_subprocess("test_shop.py").assert_outcomes(passed=2)


def test_the_manuals_error_is_what_calor_says(calor):
    lines = ["heat_template_version: 2021-04-16", "resources:", "  lan:", "    type: OS::Neutron::Net"]
    calor.write("app.yaml", "\n".join([*lines, "    properties:", "      nmae: office"]))

    with pytest.raises(library.Invalid) as raised:
        library.connect().check("app.yaml")

    assert f"```text\n{raised.exconly()}\n```" in PAGE


@pytest.mark.slow
def test_mypy_accepts_the_manuals_examples_and_catches_mistakes(tmp_path):
    mistakes = [
        "calor.conect()",
        'calor.connect().up("s", "t.yaml", allow="yes")',
        'calor.connect().up("s", "t.yaml", paramters={})',
        'calor.connect().apply(calor.connect().up("s", "t.yaml").plan)',
        'count: int = calor.connect().show("s").status',
    ]
    files = {"program.py": PROGRAM, "their_tests.py": TESTS, "wrong.py": "\n".join(["import calor", *mistakes])}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    # From another folder and with no settings, mypy finds calor as an installed package, through `py.typed`.
    command = ["mypy", "--strict", "--config-file=", f"--cache-dir={ROOT}/.mypy_cache/programs", *files]

    done = subprocess.run(
        [sys.executable, "-m", *command, EXAMPLES / "testing"], cwd=tmp_path, capture_output=True, text=True
    )

    expected = {("wrong.py", str(number)) for number in range(2, len(mistakes) + 2)}
    assert set(re.findall(r"(?m)^(.*?):(\d+): error", done.stdout)) == expected, done

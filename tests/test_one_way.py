"""There is one way in for requests, and one way out for calls that destroy. These read the source to hold that."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("src", "tests", "benchmarks", "scripts")

pytestmark = pytest.mark.slow  # They parse every file of the project.


@pytest.fixture(scope="module")
def calls():
    """Each (file, the text of what is called or passed to `partial`)."""
    found = set()
    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call):
                passed = node.args[:1] if ast.unparse(node.func) == "partial" else []
                found |= {(path.relative_to(ROOT).as_posix(), ast.unparse(each)) for each in (node.func, *passed)}
    return found


def callers(calls, *endings, under=""):
    return {path for path, called in calls if called.endswith(endings) and path.startswith(under)}


def test_only_the_pipeline_and_an_automatic_rollback_store_an_operation(calls):
    assert callers(calls, "store_operation") == {"src/calor/changes/pipeline.py", "src/calor/engine/drive.py"}
    # The second tests the store itself.
    assert callers(calls, "store.submit") == {
        "src/calor/engine/operations.py",
        "tests/store/databases.py",
        "tests/simulation/project/system.py",  # It passes the engine's call on, and notes the time.
    }


def test_only_the_engine_and_the_pipeline_set_a_gate(calls):
    setters = {f"src/calor/engine/{name}.py" for name in ("drive", "sweeper", "verbs", "stack_actions")}

    assert callers(calls, ".gated") == {*setters, "src/calor/changes/pipeline.py"}


def test_nothing_that_a_stack_runs_reaches_the_cloud_past_the_client(calls):
    for package in ("resources", "types", "engine", "plan", "preflight", "changes"):
        assert callers(calls, "transport.send", "Cloud", "Transport", under=f"src/calor/{package}/") <= {
            "src/calor/resources/heat/remote_stack.py"  # `OtherCloud` only names a service.
        }

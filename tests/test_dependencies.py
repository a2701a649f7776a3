"""pyproject.toml declares what the source imports, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# uvicorn loads the first when it is told to, and zoneinfo the second where the system has no time zones.
LOADED_BY_OTHERS = {"httptools", "tzdata"}


def imported_modules():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{each.name}" for each in node.names)


def normalized(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


@pytest.mark.slow
def test_the_declared_packages_are_the_imported_ones():
    project, providers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"], packages_distributions()
    extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
    declared = set(map(normalized, project["dependencies"] + extras))
    modules = set(imported_modules())
    tops = {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, "calor"}

    assert declared == {normalized(providers.get(top, [top])[0]) for top in tops} | LOADED_BY_OTHERS


@pytest.mark.slow
def test_the_standard_librarys_http_clients_are_not_used():
    assert [each for each in imported_modules() if each.startswith(("urllib.request", "http.client"))] == []

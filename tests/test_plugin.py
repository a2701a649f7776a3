import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import calor.plugin

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples/plugin"


def run(folder, *arguments, expect=0):
    environment = {**os.environ, "PYTHONPATH": str(folder / "site"), "CALOR_HOME": str(folder / "home")}
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], env=environment, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


@pytest.mark.slow
def test_the_example_plugins_types_work_once_it_is_installed(tmp_path):
    up = ("calor", "up", "s", "--sandbox", "--yes", "-t", EXAMPLE / "stack.yaml")
    assert "Example::Slug" in run(tmp_path, *up, expect=3).stderr

    run(tmp_path, "pip", "install", "--quiet", "--target", tmp_path / "site", EXAMPLE)
    run(tmp_path, *up)
    run(tmp_path, *up, "--parameter", "title=Front Desk")

    outputs = json.loads(run(tmp_path, "calor", "outputs", "s", "--sandbox", "-f", "json").stdout)
    values = {name: each["value"] for name, each in outputs.items()}
    assert values == {"name": "front-desk", "description": "Front Desk", "packet_size": 1400}
    run(tmp_path, "calor", "down", "s", "--sandbox", "--yes")


@pytest.mark.parametrize("source", ["import missing_module", "TYPES = [str]"])
def test_a_plugin_that_cannot_be_loaded_is_named(tmp_path, source):
    (tmp_path / "site/broken-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (tmp_path / "site/broken-1.dist-info/entry_points.txt").write_text("[calor.resources]\nmine = broken:TYPES\n")
    (tmp_path / "site/broken.py").write_text(source)

    done = run(tmp_path, "calor", "check", "-t", ROOT / "examples/hello.yaml", expect=5)

    assert "plug-in mine (broken:TYPES)" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_manual_names_all_that_a_plugin_may_import():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/plugins.md").read_text()))

    assert set(calor.plugin.__all__) - named == set()

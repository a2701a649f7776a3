"""scripts/manual, on a small manual that has the real one's settings."""

import subprocess

import pytest
import yaml

from tests.manual.reader import ROOT

pytestmark = pytest.mark.slow


def build(folder, index, **others):
    (folder / "docs").mkdir()
    (folder / "README.md").touch()
    for name, text in {"index": index, **others}.items():
        (folder / f"docs/{name}.md").write_text(text)
    settings = yaml.safe_load((ROOT / "mkdocs.yml").read_text())
    settings |= {"nav": ["index.md"], "hooks": [str(ROOT / hook) for hook in settings["hooks"]]}
    (folder / "mkdocs.yml").write_text(yaml.safe_dump(settings))
    return subprocess.run([ROOT / "scripts/manual", "-f", folder / "mkdocs.yml"], capture_output=True, text=True)


@pytest.mark.parametrize("target", ["absent.md", "index.md#absent", "../absent.md"])
def test_a_broken_link_fails_the_build(tmp_path, target):
    done = build(tmp_path, f"[a link]({target})")

    assert done.returncode == 1
    assert "absent" in done.stderr


def test_a_page_that_the_navigation_lacks_fails_the_build(tmp_path):
    done = build(tmp_path, "# Home", stray="# Stray")

    assert done.returncode == 1
    assert "stray.md" in done.stderr


def test_a_link_that_leaves_the_manual_becomes_the_files_path(tmp_path):
    done = build(tmp_path, "See [the start](../README.md#top).")

    assert done.returncode == 0, done.stderr
    assert "See the start (<code>README.md</code> in the repository)." in (tmp_path / "site/index.html").read_text()


def test_a_bar_in_a_tables_code_is_shown_as_a_git_viewer_shows_it(tmp_path):
    build(tmp_path, "| Flag |\n| --- |\n| `text\\|json` |\n")

    assert "<code>text|json</code>" in (tmp_path / "site/index.html").read_text()

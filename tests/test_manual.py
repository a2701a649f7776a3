import re
from pathlib import Path

import pytest

from calor.cli import main
from scripts import command_page
from scripts.type_pages import FOLDER, pages

ROOT = Path(__file__).parent.parent


def test_the_reference_is_what_the_schemas_and_the_parser_give():
    written = {page.name: page.read_text() for page in FOLDER.glob("*.md")}
    expected = pages() | {command_page.PAGE.name: command_page.page()}

    assert [name for name in written | expected if written.get(name) != expected.get(name)] == [], (
        "run scripts/reference"
    )


@pytest.mark.slow
def test_the_reference_has_every_flag_that_a_commands_help_shows(capsys):
    common, *sections = command_page.PAGE.read_text().split("\n## calor ")

    assert len(sections) > 20
    for section in sections:
        main([*section.splitlines()[0].split(), "--help"])
        flags = re.findall(r"(?m)^  (?:-\w.*, )?(--[\w-]+)", capsys.readouterr().out)
        assert flags
        assert [flag for flag in flags if not re.search(f"{flag}[ `]", common + section)] == [], section


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text())

    assert {page.name for page in (ROOT / "docs").glob("*.md")} - set(linked) == {"index.md"}


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            other = page.parent / target if target else page
            assert other.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", other.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name
                )


def test_every_test_that_the_guarantees_name_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text())

    assert named
    assert [name for name in named if f"def {name}(" not in sources] == []

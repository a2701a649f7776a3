import re
from pathlib import Path

from scripts.type_pages import FOLDER, pages

ROOT = Path(__file__).parent.parent


def test_the_reference_is_what_the_schemas_give():
    written, expected = {page.name: page.read_text() for page in FOLDER.glob("*.md")}, pages()

    assert [name for name in written | expected if written.get(name) != expected.get(name)] == [], (
        "run scripts/reference"
    )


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

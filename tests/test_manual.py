import re
from pathlib import Path

from calor.resources.catalog import installed

ROOT = Path(__file__).parent.parent


def test_the_manual_lists_exactly_the_types_that_exist():
    rows = re.findall(r"^\| `([\w:]+::)` \| (.*) \|$", (ROOT / "docs/types.md").read_text(), re.MULTILINE)

    assert {prefix + name for prefix, names in rows for name in names.split(", ")} == set(installed())


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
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

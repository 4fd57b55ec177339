import re
from pathlib import Path

from scripts import reference

ROOT = Path(__file__).parents[1]


def test_the_reference_is_what_the_docstrings_say():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert page == "\n".join(reference.lines()) + "\n", "run make reference"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)
    for page in ROOT.glob("docs/*.md"):
        assert f"(docs/{page.name})" in prose(ROOT / "README.md")

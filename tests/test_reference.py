from pathlib import Path

from scripts import reference


def test_the_reference_is_what_the_docstrings_say():
    page = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
    assert page == "\n".join(reference.lines()) + "\n", "run make reference"

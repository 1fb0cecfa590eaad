"""The manual's links lead somewhere, and its index lists every page."""

import re

import pytest
from helpers import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf_8"), flags=re.S)


def links(path):
    """Yields the file and the anchor of each relative link on a page."""
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(path)):
        yield (path.parent / target if target else path).resolve(), anchor


def anchors(path):
    """Returns the anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda path: path.stem
)
def test_every_link_resolves(path):
    broken = [
        (target, anchor)
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_in_the_index():
    listed = {target for target, _ in links(INDEX)}
    assert {page.resolve() for page in PAGES if page != INDEX} - listed == set()


def test_every_page_that_the_code_names_exists():
    files = [*(ROOT / "src").rglob("*.py"), *(ROOT / "deploy").rglob("*.toml")]
    text = "".join(file.read_text("utf_8") for file in files)
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert {name for name in named if not (ROOT / name).exists()} == set()

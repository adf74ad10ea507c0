"""Every link in the docs leads to a file and a heading that exist, and every page is in the index."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.end_to_end.docs.pages import PAGES
from tests.support.commands import ROOT

MARKDOWN = sorted({*(ROOT / page for page in PAGES), *ROOT.glob("*.md"), *ROOT.glob("tests/*/README.md")})
# Comments and messages in these name pages by their path from the repository's root.
NAMING_PAGES = ("deploy/**/*", "examples/**/*", "queueing/local/*.py")


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """Returns the anchors that GitHub gives to the page's headings."""
    tokens = _tokens(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Yields each link or image within the repository as its text, its file and its anchor."""
    for token in _tokens(page):
        for child in token.children or ():
            link = child.attrs.get("href") or child.attrs.get("src")
            if link and not (parts := urlsplit(link)).scheme:
                yield link, (page.parent / unquote(parts.path)).resolve() if parts.path else page, parts.fragment


def broken_links(page):
    return [
        link
        for link, file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n\n[1](#a-b-c) [2](#d) ![3](gone.png)\n\n| x |\n|---|\n| [4](page.md#e) |\n")
    assert broken_links(page) == ["#d", "gone.png", "page.md#e"]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/**/*.md")) - {file for _, file, _ in links_of(index)} == {index}


def test_pages_that_comments_and_messages_name_exist():
    files = [file for pattern in NAMING_PAGES for file in ROOT.glob(pattern) if file.is_file()]
    named = {name.decode() for file in files for name in re.findall(rb"docs/[\w/-]+\.md", file.read_bytes())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []

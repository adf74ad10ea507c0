"""The fenced blocks of the README and the docs."""

from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support.commands import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
LAB = "docs/tutorial-lab.md"
"""It starts a service of its own, so test_lab.py follows it."""


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    @property
    def key(self):
        """Outlives edits elsewhere on the page."""
        return self.page, " ".join(self.text.partition("\n")[0].partition(" #")[0].split())

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_in(text, page):
    """An indented block counts too, and has no language."""
    tokens = [token for token in MarkdownIt().parse(text) if token.type in ("fence", "code_block")]
    return [Block(page, token.map[0] + 1, token.info.strip(), token.content) for token in tokens]


def blocks_of(page):
    return blocks_in((ROOT / page).read_text(encoding="utf-8"), page)

"""The pages of the manual, and the code blocks, links and headings in them."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    str(path.relative_to(ROOT))
    for path in sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
]
_NOT_RUN = "<!-- not run"


@dataclass(frozen=True)
class Block:
    language: str  # "text" is the quoted output of the block before it
    code: str
    runs: bool  # False below a comment that starts as _NOT_RUN does, and gives the reason


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page, *languages):
    tokens = _tokens(page)
    found = [
        Block(token.info.strip(), token.content, not before.content.startswith(_NOT_RUN))
        for before, token in pairwise(tokens)
        if token.type in ("fence", "code_block")
    ]
    return [block for block in found if not languages or block.language in languages]


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def inline_code(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [token.attrs[key] for token in _inline(page) for key in {"href", "src"} & {*token.attrs}]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    titles = [
        "".join(child.content for child in tokens[i + 1].children)
        for i, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

"""The manual's examples, for the tests that run them. test_manual.py sees that none is left out."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[3]


class Block(NamedTuple):
    page: str
    language: str
    text: str


def blocks(page):
    """The fenced blocks of a page, which is named from the top of the source."""
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```$", (SOURCE / page).read_text(), re.M | re.S)
    return [Block(page, language, textwrap.dedent(text)) for _, language, text in found]


def example(page, words):
    """The text of the one block of a page that holds `words`. Call it with two literals."""
    found = [block.text for block in blocks(page) if words in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
    return found[0]


def adapted(text, replacements):
    """An example with, say, a free port for its fixed one. Each text to replace must be there."""
    for old, new in replacements.items():
        assert old in text, f"the example no longer has {old!r}"
        text = text.replace(old, str(new))
    return text

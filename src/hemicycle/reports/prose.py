"""Reads a model's Markdown into tokens that every display can trust.

Raw HTML is text, an image is its description and address, and a link leads to the web or nowhere.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from hemicycle.reports.safe import inert

_OPERAND = re.compile(r"[0-9A-Za-z)]")


def on_the_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


@cache
def parser(html: bool = False) -> MarkdownIt:
    # The preset's 20 levels are ten nested lists, and whatever lies deeper is dropped without a word.
    return MarkdownIt("commonmark", {"html": html, "maxNesting": 50}).enable(["table", "strikethrough"])


def read(text: str, top_heading: int = 1, links: bool = True) -> list[Token]:
    """No heading ranks above `top_heading`. Without `links`, each link is written out with its address."""
    tokens = parser().parse(inert(text))
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    shift = top_heading - min((int(token.tag[1]) for token in headings), default=top_heading)
    for token in headings:
        token.tag = f"h{min(6, int(token.tag[1]) + shift)}"
    for token in tokens:
        if token.children:
            token.children = list(_disarmed(list(_with_products(token.children)), links))
    return tokens


def _with_products(spans: Sequence[Token]) -> Iterator[Token]:
    """CommonMark reads 2*3*4 as emphasis, which would show as 234."""
    signs: list[bool] = []
    for rank, span in enumerate(spans):
        if span.type in ("em_open", "strong_open"):
            signs.append(
                rank > 0 and spans[rank - 1].type == "text" and bool(_OPERAND.fullmatch(spans[rank - 1].content[-1:]))
            )
            yield _text(span.markup) if signs[-1] else span
        elif span.type in ("em_close", "strong_close"):
            yield _text(span.markup) if signs.pop() else span
        else:
            yield span


def _disarmed(spans: Sequence[Token], links: bool) -> Iterator[Token]:
    opened: list[tuple[str, bool]] = []
    for span in spans:
        if span.type == "image":
            description = "".join(part.content for part in span.children or [])
            yield _text(f"{description} ({span.attrs['src']})".lstrip())
        elif span.type == "link_open":
            address = str(span.attrs["href"])
            kept = links and not opened and on_the_web(address)
            opened.append((address, kept))
            if kept:
                yield span.copy(attrs={"href": address})
        elif span.type == "link_close":
            address, kept = opened.pop()
            if kept:
                yield span
            elif span.markup != "autolink":
                yield _text(f" ({address})")
        else:
            # A character reference such as &#x202e; has only now become a character.
            yield span.copy(content=inert(span.content).replace("\n", " "))


def _text(content: str) -> Token:
    return Token("text", "", 0, content=inert(content).replace("\n", " "))

"""Reads a model's Markdown into tokens that every display can trust, and writes it back so that it stays inert.

Raw HTML is text, an image is its description and address, and a link leads to the web or nowhere.

The model's source is never copied: it is parsed, then written afresh with all of its text escaped.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from hemicycle.core.text import inert, inert_line

_OPERAND = re.compile(r"[0-9A-Za-z)]")

_ANYWHERE = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[#>+=]|-(?!\d)|:-))")
_ESCAPED_CITATION = re.compile(r"\\\[(S\d[S\d ,;.?a-z–-]*)\\\](?![(:])")
_LONE_BULLET = re.compile(r"^[-*•] +(?!\d)")
_EMPHASIS = {"em": "*", "strong": "**", "s": "~~"}
_ALIGNMENT = {"text-align:left": ":---", "text-align:center": ":---:", "text-align:right": "---:"}


def on_the_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


@cache
def parser(html: bool = False) -> MarkdownIt:
    # The preset's 20 levels are ten nested lists, and whatever lies deeper is dropped without a word.
    return MarkdownIt("commonmark", {"html": html, "maxNesting": 50}).enable(["table", "strikethrough"])


def read(text: str, top_heading: int | None = 1, links: bool = True) -> list[Token]:
    """No heading ranks above `top_heading`. With None they stay as they are.

    Without `links`, each link is written out with its address.
    """
    tokens = parser().parse(inert(text))
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    shift = top_heading - min((int(token.tag[1]) for token in headings), default=top_heading) if top_heading else 0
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


def literal(text: str) -> str:
    """One line that shows as written, in a paragraph, a list, a heading or a table cell."""
    line = _unmarked(_escaped(inert_line(text)))
    # A heading would take it for its closing mark.
    return re.sub(r"(?<= )#(?=#*$)", r"\\#", line)


def snippet(text: str) -> str:
    """A short field's Markdown, still to be read through `prose`. A lone line is a sentence, even "42." or "> 5 ms"."""
    text = inert(text).strip()
    return text if "\n" in text else _unmarked(_LONE_BULLET.sub("", text))


def introduced(words: str, markdown: str) -> str:
    """Plain words, then Markdown: on the same line, unless it opens with a list or another block."""
    markdown = snippet(markdown)
    runs_on = all(token.type == "paragraph_open" for token in parser().parse(markdown)[:1])
    return literal(words) + (" " if runs_on else "\n\n") + markdown


def fenced(code: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return "\n".join([fence + language, code.removesuffix("\n"), fence])


def table(rows: Sequence[Sequence[str]], rules: Sequence[str] = ()) -> str:
    """A table from cells that are already Markdown. The first row is its head."""
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rules or ["---"] * len(head), *body])


def unmentioned(markdown: str) -> str:
    """With a space of no width after each @, so that a forge notifies nobody."""
    return markdown.replace("@", "@\u200b")


def rewritten(text: str, top_heading: int | None, *, for_a_comment: bool = False) -> str:
    """A comment on a forge also has no mention, no link under other words, and no change to apply in one click."""
    tokens = read(text, top_heading, links=not for_a_comment)
    for token in tokens if for_a_comment else ():
        token.info = "" if token.info.strip().lower().startswith("suggestion") else token.info
        for span in token.children or ():
            span.content = span.content if span.type == "code_inline" else unmentioned(span.content)
    try:
        markdown = _blocks(SyntaxTreeNode(tokens).children)
    except RecursionError:
        # A model stuck on asterisks nests emphasis thousands deep, and the parser's limit does not cover it.
        return fenced(inert(text))
    # Spans that end up side by side can parse in a new way, so the result is read once more as a viewer would.
    if _harmless(parser(html=True).parse(markdown), top_heading or 1):
        return markdown
    return fenced(inert(text))


def _harmless(tokens: Iterable[Token], top_heading: int) -> bool:
    return not any(
        token.type in ("image", "html_inline", "html_block")
        or (token.type == "link_open" and not on_the_web(str(token.attrs["href"])))
        or (token.type == "heading_open" and int(token.tag[1]) < top_heading)
        or not _harmless(token.children or [], top_heading)
        for token in tokens
    )


def _blocks(nodes: Iterable[SyntaxTreeNode], gap: str = "\n\n") -> str:
    return gap.join(filter(None, map(_block, nodes)))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "heading":
            return f"{'#' * int(node.tag[1])} {_one_line(node)}"
        case "fence" | "code_block":
            language = re.match(r"[\w+#.-]*", node.info.strip())
            return fenced(node.content, language[0] if language else "")
        case "blockquote":
            return "\n".join(f"> {line}".rstrip() for line in _blocks(node.children).split("\n"))
        case "bullet_list" | "ordered_list":
            return _list(node)
        case "table":
            rows = [row.children for part in node.children for row in part.children]
            rules = [_ALIGNMENT.get(str(cell.attrs.get("style")), "---") for cell in rows[0]]
            return table([[_one_line(cell, in_table=True) for cell in row] for row in rows], rules)
        case "hr":
            return "***"
    return "\n".join(_unmarked(line.strip()) for line in _spans(node.children).split("\n"))


def _list(node: SyntaxTreeNode) -> str:
    tight = all(part.hidden for item in node.children for part in item.children if part.type == "paragraph")
    gap = "\n" if tight else "\n\n"
    items = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        mark = f"{number}{node.markup} " if node.type == "ordered_list" else f"{node.markup} "
        first, *rest = _blocks(item.children, gap).split("\n")
        items.append("\n".join([mark + first, *(line and " " * len(mark) + line for line in rest)]))
    return gap.join(items)


def _one_line(node: SyntaxTreeNode, in_table: bool = False) -> str:
    return _spans(node.children, in_table).replace("\n", " ")


def _spans(nodes: Iterable[SyntaxTreeNode], in_table: bool = False) -> str:
    written = ""
    for node in nodes:
        if node.type == "link" and written.endswith("!"):
            written = written[:-1] + "\\!"
        written += _span(node, in_table)
    return written


def _span(node: SyntaxTreeNode, in_table: bool) -> str:
    match node.type:
        case "text":
            # Bare brackets are easier to read, and are no link unless "(" or ":" follows.
            return _ESCAPED_CITATION.sub(r"[\1]", _escaped(node.content))
        case "softbreak":
            return "\n"
        case "hardbreak":
            return "\\\n"
        case "code_inline":
            return _code(node.content.replace("|", "\\|") if in_table else node.content)
        case "link":
            address = str(node.attrs["href"]).replace("(", "%28").replace(")", "%29")
            return f"[{_spans(node.children, in_table)}]({address})"
    mark = _EMPHASIS.get(node.type, "")
    return mark + _spans(node.children, in_table) + mark


def _code(code: str) -> str:
    ticks = "`" * (_longest_backticks(code) + 1)
    space = " " if "`" in code else ""
    return f"{ticks}{space}{code}{space}{ticks}" if code else ""


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _escaped(text: str) -> str:
    # Not every Markdown reader takes a backslash before "<".
    return _ENTITY.sub("&amp;", _ANYWHERE.sub(r"\\\g<0>", text)).replace("<", "&lt;")


def _unmarked(line: str) -> str:
    """Keep a line from starting a list, a quote or a heading."""
    return _BLOCK_MARK.sub(r"\1\\", line, count=1)


class Repeats:
    def __init__(self, *shown: str) -> None:
        self._seen = {"", *map(_gist, shown)}

    def fresh(self, text: str) -> str:
        """The text made inert, or nothing if it was already given."""
        text = inert(text).strip()
        gist = _gist(text)
        if gist in self._seen:
            return ""
        self._seen.add(gist)
        return text


def _gist(text: str) -> str:
    # Equality, never inclusion: "migrate" is inside "do not migrate".
    return " ".join(text.replace("**", "").casefold().split()).rstrip(".")

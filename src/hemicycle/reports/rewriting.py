"""Writes text, and a model's Markdown, as Markdown that stays inert and in its place.

The model's source is never copied: it is parsed, then written afresh with all of its text escaped.
"""

import re
from collections.abc import Iterable, Sequence

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from hemicycle.reports import prose
from hemicycle.reports.safe import inert, inert_line

_ANYWHERE = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[#>+=]|-(?!\d)|:-))")
_ESCAPED_CITATION = re.compile(r"\\\[(S\d[S\d ,;.?a-z–-]*)\\\](?![(:])")
_LONE_BULLET = re.compile(r"^[-*•] +(?!\d)")
_EMPHASIS = {"em": "*", "strong": "**", "s": "~~"}
_ALIGNMENT = {"text-align:left": ":---", "text-align:center": ":---:", "text-align:right": "---:"}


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
    runs_on = all(token.type == "paragraph_open" for token in prose.parser().parse(markdown)[:1])
    return literal(words) + (" " if runs_on else "\n\n") + markdown


def fenced(code: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return "\n".join([fence + language, code.removesuffix("\n"), fence])


def table(rows: Sequence[Sequence[str]], rules: Sequence[str] = ()) -> str:
    """A table from cells that are already Markdown. The first row is its head."""
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rules or ["---"] * len(head), *body])


def rewritten(text: str, top_heading: int) -> str:
    try:
        markdown = _blocks(SyntaxTreeNode(prose.read(text, top_heading)).children)
    except RecursionError:
        # A model stuck on asterisks nests emphasis thousands deep, and the parser's limit does not cover it.
        return fenced(inert(text))
    # Spans that end up side by side can parse in a new way, so the result is read once more as a viewer would.
    if _harmless(prose.parser(html=True).parse(markdown), top_heading):
        return markdown
    return fenced(inert(text))


def _harmless(tokens: Iterable[Token], top_heading: int) -> bool:
    return not any(
        token.type in ("image", "html_inline", "html_block")
        or (token.type == "link_open" and not prose.on_the_web(str(token.attrs["href"])))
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

"""A report as a Word document. It is the Markdown export, set in Word's own headings, lists and tables."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from hemicycle.core.data import now
from hemicycle.core.debate import Debate
from hemicycle.core.text import inert_line, one_line
from hemicycle.reports import prose
from hemicycle.reports.markdown import to_markdown

_NOT_IN_XML = re.compile("[\ufffe\uffff]")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike"}
_FONT, _CODE_FONT = "Calibri", "Consolas"
_INK, _ACCENT = "1E2229", "1F4B7A"
_ROOMY_COLUMNS = 6
_LIST_LEVELS = 3
"""Word has no style for a deeper one."""


def to_docx(debate: Debate, *, report_only: bool = False, language: str | None = None) -> bytes:
    """A Word file's content, with the options of `to_markdown`."""
    markdown = _NOT_IN_XML.sub("\ufffd", to_markdown(debate, report_only=report_only, language=language))
    writer, written = _Writer(_blank(debate, language or debate.language or "en")), io.BytesIO()
    writer.blocks(SyntaxTreeNode(prose.read(markdown, None)).children, _Place())
    writer.document.save(written)
    return written.getvalue()


def _element(name: str, **attributes: object) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(name, {qn(key.replace("_", ":")): str(value) for key, value in attributes.items()})


def _blank(debate: Debate, language: str) -> Any:
    import docx
    from docx.enum.style import WD_STYLE_TYPE
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Mm, Pt, RGBColor

    document = docx.Document()
    about, page, styles = document.core_properties, document.sections[0], document.styles
    about.title = one_line(_NOT_IN_XML.sub("", inert_line(debate.question)), 250)
    about.author = about.last_modified_by = "Hemicycle"
    about.comments, about.language, about.created, about.modified = "", inert_line(language)[:35], now(), now()
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(22)
    page.footer.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
    page.footer.paragraphs[0]._p.append(_element("w:fldSimple", w_instr="PAGE"))
    normal = styles["Normal"]
    normal.font.name, normal.font.size, normal.paragraph_format.space_after = _FONT, Pt(11), Pt(6)
    normal.paragraph_format.line_spacing = 1.1
    normal.element.get_or_add_rPr().append(_element("w:lang", w_val=about.language))
    for name, size in (("Title", 20), ("Heading 1", 16), ("Heading 2", 13), ("Heading 3", 11.5)):
        font = styles[name].font
        font.size, font.color.rgb = Pt(size), RGBColor.from_string(_INK if name == "Title" else _ACCENT)
        styles[name].paragraph_format.space_after = Pt(14 if name == "Title" else 4)
    styles["Quote"].paragraph_format.left_indent = Mm(6)
    code = styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
    code.base_style, code.font.name, code.font.size = normal, _CODE_FONT, Pt(9)
    for name, size in (("Cell", 10), ("Narrow Cell", 7.5)):
        cell = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        cell.base_style, cell.font.size = normal, Pt(size)
        cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(2)
    link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER)
    link.font.underline, link.font.color.rgb = True, RGBColor.from_string(_ACCENT)
    return document


@dataclass(frozen=True)
class _Place:
    style: str | None = None
    depth: int = 0
    """In how many lists."""


class _Writer:
    def __init__(self, document: Any) -> None:
        self.document = document
        # The library's own look-ups read the whole document each time, which is slow for a long transcript.
        self._styles = {style.name: style.style_id for style in document.styles}
        self._end = document.add_paragraph()

    def blocks(self, nodes: Iterable[SyntaxTreeNode], place: _Place) -> None:
        for node in nodes:
            match node.type:
                case "heading":
                    level = int(node.tag[1]) - 1
                    self._spans(self._paragraph(f"Heading {level}" if level else "Title"), node.children)
                case "paragraph":
                    self._spans(self._paragraph(place.style), node.children)
                case "fence" | "code_block":
                    self._paragraph("Code").add_run(node.content.rstrip("\n"))
                case "blockquote":
                    self.blocks(node.children, replace(place, style="Quote"))
                case "bullet_list" | "ordered_list":
                    self._list(node, place.depth + 1)
                case "table":
                    self._table([row.children for part in node.children for row in part.children])

    def _paragraph(self, style: str | None) -> Any:
        paragraph = self._end.insert_paragraph_before()
        paragraph._p.style = self._styles.get(style)
        return paragraph

    def _list(self, node: SyntaxTreeNode, depth: int) -> None:
        level = min(depth, _LIST_LEVELS)
        suffix, ordered = f" {level}" * (level > 1), node.type == "ordered_list"
        style = f"List {'Number' if ordered else 'Bullet'}{suffix}"
        numbering = self._numbering(style, int(node.attrs.get("start", 1))) if ordered else None
        for item in node.children:
            paragraph, rest = self._paragraph(style), item.children
            if numbering is not None:
                numbered = paragraph._p.get_or_add_pPr().get_or_add_numPr()
                numbered.get_or_add_ilvl().val, numbered.get_or_add_numId().val = 0, numbering
            if rest and rest[0].type == "paragraph":
                self._spans(paragraph, rest[0].children)
                rest = rest[1:]
            self.blocks(rest, _Place(f"List Continue{suffix}", depth))

    def _numbering(self, style: str, start: int) -> int:
        """Each list has its own, or it would count on from the one before."""
        known = self.document.part.numbering_part.element
        usual = known.num_having_numId(self.document.styles[style].element.pPr.numPr.numId.val)
        own = known.add_num(usual.abstractNumId.val)
        own.add_lvlOverride(0).add_startOverride(start)
        return int(own.numId)

    def _table(self, rows: Sequence[Sequence[SyntaxTreeNode]]) -> None:
        table = self.document.add_table(0, len(rows[0]), "Table Grid")
        style = self._styles["Narrow Cell" if len(rows[0]) > _ROOMY_COLUMNS else "Cell"]
        for rank, cells in enumerate(rows):
            row = table.add_row()
            if not rank:
                row._tr.get_or_add_trPr().append(_element("w:tblHeader"))
            for cell, node in zip(row.cells, cells, strict=False):
                cell.paragraphs[0]._p.style = style
                self._spans(cell.paragraphs[0], node.children, frozenset() if rank else frozenset({"bold"}))
        self._end._p.addprevious(table._tbl)
        # Two tables with nothing between them become one.
        self._paragraph(None)

    def _spans(self, paragraph: Any, nodes: Iterable[SyntaxTreeNode], looks: frozenset[str] = frozenset()) -> None:
        for node in nodes:
            if node.type == "link":
                self._link(paragraph, node, looks)
            elif node.children:
                self._spans(
                    paragraph, node.children, looks | {_EMPHASIS[node.type]} if node.type in _EMPHASIS else looks
                )
            else:
                font = paragraph.add_run({"softbreak": " ", "hardbreak": "\n"}.get(node.type) or node.content).font
                for look in looks:
                    setattr(font, look, True)
                if node.type == "code_inline":
                    font.name = _CODE_FONT

    def _link(self, paragraph: Any, node: SyntaxTreeNode, looks: frozenset[str]) -> None:
        """A model chooses both the words of a link and where it leads, so the reader sees both."""
        from docx.opc.constants import RELATIONSHIP_TYPE

        address, worded = str(node.attrs["href"]), node.markup != "autolink"
        if worded:
            self._spans(paragraph, node.children, looks)
            paragraph.add_run(" (")
        link = _element("w:hyperlink", r_id=paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True))
        run = paragraph.add_run(address)._r
        run.style = self._styles["Hyperlink"]
        paragraph._p.append(link)
        link.append(run)
        if worded:
            paragraph.add_run(")")

import io

from docx import Document

from hemicycle.documents.reading import read_bytes
from tests.documents.samples import docx_of_xml, png, saved


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def clause(depth, list_id=1, properties=""):
    numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return paragraph(run("x"), properties=numbered + properties)


def level(depth, style, pattern, more=""):
    shown = f'<w:numFmt w:val="{style}"/>{more}<w:lvlText w:val="{pattern}"/>'
    return f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/>{shown}</w:lvl>'


NUMBERING = (
    '<w:abstractNum w:abstractNumId="0">'
    + level(0, "upperRoman", "Article %1")
    + level(1, "decimalZero", "%1.%2", '<w:pStyle w:val="Clause"/><w:isLgl/>')
    + level(2, "lowerLetter", "(%3)")
    + '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    '<w:num w:numId="2"><w:abstractNumId w:val="0"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
)


def lines_of(raw):
    return [line for line in read_bytes("a.docx", raw).text.split("\n") if line]


def test_the_body_is_read_in_order_with_what_surrounds_it():
    document = Document()
    document.add_heading("Bail", 2)
    document.add_comment(document.add_paragraph("Le loyer", style="List Number").runs, "Trop cher", author="Zoé")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Poste"
    table.cell(0, 2).text = "Prix"
    table.cell(1, 0).text = "Eau"
    for cell, text in zip(table.cell(1, 2).add_table(2, 2)._cells, ["hiver", "9", "été", "5"], strict=True):
        cell.text = text
    document.add_paragraph("Fin", style="List Bullet")
    document.add_picture(io.BytesIO(png()))
    document.sections[0].header.paragraphs[0].text = "Confidentiel"
    document.sections[0].footer.paragraphs[0].text = "Version 2"
    assert lines_of(saved(document)) == [
        *("## Bail", "1. Le loyer[comment 1]", "Poste |  | Prix", "Eau |  | hiver, 9; été, 5", "- Fin"),
        *("## Headers", "Confidentiel", "## Footers", "Version 2", "## Comments", "[comment 1] (Zoé): Trop cher"),
    ]
    assert read_bytes("a.docx", saved(document)).caveats == ["1 image was not read."]


def test_clauses_have_the_numbers_that_word_shows():
    body = "".join(map(clause, [0, 1, 2, 2, 1, 2, 0, 1])) + clause(0, list_id=0) + clause(0, 2) + clause(0, 2)
    assert [line.removesuffix("x").strip() for line in lines_of(docx_of_xml(body, numbering=NUMBERING))] == [
        *("Article I", "1.01", "(a)", "(b)", "1.02", "(a)", "Article II", "2.01", "", "Article IX", "Article X"),
    ]


def test_a_number_and_a_heading_may_come_from_a_style():
    styles = (
        '<w:style w:styleId="Clause"><w:name w:val="heading 2"/>'
        '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="Mine"><w:basedOn w:val="Clause"/></w:style>'
    )
    body = clause(0) + paragraph(run("Rent"), properties='<w:pStyle w:val="Mine"/>')
    assert lines_of(docx_of_xml(body, numbering=NUMBERING, styles=styles)) == ["Article I x", "## 1.01 Rent"]


def test_tracked_changes_are_read_as_if_accepted():
    removed = "<w:del><w:r><w:delText>not </w:delText></w:r></w:del>"
    gone = clause(0, properties="<w:rPr><w:del/></w:rPr>").replace(run("x"), removed)
    edited = paragraph(run("It is "), removed, f"<w:ins>{run('now ')}</w:ins>", run("due"))
    moved = paragraph(f"<w:moveFrom>{run('there')}</w:moveFrom><w:moveTo>{run('here')}</w:moveTo>")
    row = f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{paragraph(run('row'))}</w:tc></w:tr></w:tbl>"
    raw = docx_of_xml(gone + clause(0) + edited + moved + row, numbering=NUMBERING)
    assert lines_of(raw) == ["Article I x", "It is now due", "here"]
    assert "tracked changes" in read_bytes("a.docx", raw).caveats[0]


def test_notes_are_numbered_as_they_are_called():
    def notes(kind, texts):
        return "".join(f'<w:{kind} w:id="{at}">{paragraph(run(text))}</w:{kind}>' for at, text in enumerate(texts))

    calls = '<w:r><w:footnoteReference w:id="2"/><w:footnoteReference w:id="1"/><w:endnoteReference w:id="0"/></w:r>'
    raw = docx_of_xml(
        paragraph(run("Rent"), calls), footnotes=notes("footnote", ["-", "b", "a"]), endnotes=notes("endnote", ["c"])
    )
    assert lines_of(raw) == ["Rent[^1][^2][^i]", "## Footnotes", "[^1]: a", "[^2]: b", "## Endnotes", "[^i]: c"]


def test_text_boxes_controls_and_fields_are_read_once():
    box = f"<w:txbxContent>{paragraph(run('Boxed'))}</w:txbxContent>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    field = f"<w:r><w:instrText>REF _Ref1</w:instrText></w:r>{run('4.2')}"
    control = "<w:sdt><w:sdtPr><w:alias w:val='n'/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"
    body = control.format(paragraph(control.format(run("See ")), f"<w:r>{both}</w:r>", field))
    assert lines_of(docx_of_xml(body)) == ["See 4.2", "Boxed"]


def test_a_link_leaves_its_sentence_whole():
    document = Document()
    address = document.part.relate_to("https://example.org/terms", "hyperlink", is_external=True)
    written = document.add_paragraph("Read ")
    link = written._p.makeelement(written._p.tag[:-1] + "hyperlink", {f"{{{written._p.nsmap['r']}}}id": address})
    link.append(written.add_run("the terms")._r)
    written._p.append(link)
    written.add_run(" first.")
    assert lines_of(saved(document)) == ["Read the terms first.", "## Links", "the terms: https://example.org/terms"]


def test_formatting_that_changes_the_sense_is_kept():
    sign = '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>'
    half = "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>"
    runs = [run("never", "<w:strike/>"), run(" "), sign, run("10"), run("3", '<w:vertAlign w:val="superscript"/>')]
    assert lines_of(docx_of_xml(paragraph(*runs) + paragraph(half))) == ["~~never~~ ≤10³", "(1)/(2)"]


def test_what_is_not_read_is_a_caveat():
    body = paragraph(run("Seen"), run("a", "<w:vanish/>"), "<w:r><w:object/><w:drawing><w:chart/></w:drawing></w:r>")
    assert read_bytes("a.docx", docx_of_xml(body + "<w:altChunk/>")).caveats == [
        "Text that a reader does not see was left out (1 character), after “Seen”.",
        "1 embedded object was not read.",
        "1 chart was not read.",
        "1 embedded document was not read.",
    ]


def test_signs_in_symbol_fonts_and_tabs_keep_their_sense():
    body = paragraph(run("\uf0b15 "), run("m", '<w:rFonts w:ascii="Symbol"/>'), run("m \uf0fe"))
    assert read_bytes("a.docx", docx_of_xml(body)).text == "±5 µm ☒"
    assert read_bytes("a.rtf", rb"{\rtf1 Sale\tab\tab 2500}").text == "Sale\t\t2500"
